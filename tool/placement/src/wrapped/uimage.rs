//! U-Boot's legacy image: `struct legacy_img_hdr` in its include/image.h, and then the data.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use septum_board::Board;
use zerocopy::big_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Contents, part};
use crate::image::NO_LZO;

pub const MARK: &[u8] = b"\x27\x05\x19\x56";
const DAMAGED: &str = "is a damaged uImage";

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    mark: U32,
    header_sum: U32,
    time: U32,
    size: U32,
    load: U32,
    entry: U32,
    data_sum: U32,
    os: u8,
    architecture: u8,
    kind: u8,
    compression: u8,
    name: [u8; 32],
}

const STANDALONE: u8 = 1;
const KERNEL: u8 = 2;
const FIRMWARE: u8 = 5;
/// A kernel that runs wherever it is.
const KERNEL_NOLOAD: u8 = 14;
const LZO: u8 = 4;

fn open(file: &Bytes) -> Result<(Header, Bytes)> {
    let (header, _) = Header::read_from_prefix(file).ok().context(DAMAGED)?;
    let data = part(file, size_of::<Header>() as u64, header.size.get().into());
    let data = data.with_context(|| format!("{DAMAGED}: it is cut short"))?;
    let unsummed = Header {
        header_sum: U32::ZERO,
        ..header
    };
    ensure!(
        header.header_sum == crc32fast::hash(unsummed.as_bytes())
            && header.data_sum == crc32fast::hash(&data),
        "{DAMAGED}: a checksum is wrong"
    );
    Ok((header, data))
}

/// What follows the header, of whatever kind.
pub fn data(file: &Bytes) -> Result<Bytes> {
    Ok(open(file)?.1)
}

pub fn program(file: &Bytes, board: &Board) -> Result<Contents> {
    let (header, program) = open(file)?;
    let addresses = match header.kind {
        STANDALONE | KERNEL | FIRMWARE => {
            Some((header.load.get().into(), header.entry.get().into()))
        }
        KERNEL_NOLOAD => None,
        other => bail!("is a uImage of type {other}, which is no single program"),
    };
    let is_aarch32 = (board.arch.u_boot_32()).is_some_and(|it| it.0 == header.architecture);
    ensure!(
        is_aarch32 || header.architecture == board.arch.u_boot().0,
        "is a uImage for another architecture, and the board is {}",
        board.arch
    );
    ensure!(header.compression != LZO, NO_LZO);
    Ok(Contents {
        program,
        addresses,
        initrd: None,
        is_aarch32,
    })
}
