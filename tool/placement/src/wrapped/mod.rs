//! The files in which boot loaders take a program: U-Boot's uImage and FIT, and Linux's EFI zboot.
//!
//! An error reads on from the file's name.

mod fit;
mod uimage;

use anyhow::{Context, Result};
use bytes::Bytes;
use septum_board::Board;

const ZBOOT: &[u8] = b"MZ\0\0zimg";

/// What such a file holds.
pub struct Contents {
    /// It may be compressed.
    pub program: Bytes,
    /// Where it goes and where it starts, if the file says.
    pub addresses: Option<(u64, u64)>,
    pub initrd: Option<Bytes>,
    /// Whether the file says that the program is AArch32 code.
    pub is_aarch32: bool,
}

/// Whether a file that starts with these bytes is one.
pub fn is_wrapped(start: &[u8]) -> bool {
    [uimage::MARK, fit::MARK, ZBOOT]
        .iter()
        .any(|mark| start.starts_with(mark))
}

/// Opens a file that [`is_wrapped`].
pub fn open(file: &Bytes, board: &Board) -> Result<Contents> {
    if file.starts_with(uimage::MARK) {
        uimage::program(file, board)
    } else if file.starts_with(fit::MARK) {
        fit::open(file, board)
    } else {
        Ok(Contents {
            program: zboot(file).context("is a damaged EFI zboot file")?,
            addresses: None,
            initrd: None,
            is_aarch32: false,
        })
    }
}

/// An initrd, without the header that U-Boot may have given it.
pub fn initrd(file: Bytes) -> Result<Bytes> {
    match file.starts_with(uimage::MARK) {
        true => uimage::data(&file),
        false => Ok(file),
    }
}

/// See Linux's drivers/firmware/efi/libstub/zboot-header.S.
fn zboot(file: &Bytes) -> Option<Bytes> {
    let word = |at| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?).into());
    part(file, word(8)?, word(12)?)
}

fn part(file: &Bytes, offset: u64, size: u64) -> Option<Bytes> {
    let bytes = file.get(offset as usize..)?.get(..size as usize)?;
    Some(file.slice_ref(bytes))
}
