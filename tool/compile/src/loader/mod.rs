//! The form in which a board's boot loader takes an image. `docs/real-boards.md` has the steps.

pub mod fit;
mod hss;

use anyhow::{Result, ensure};
use septum_board::extent::PAGE;
use septum_board::{Arch, Board, Loader};
use septum_host::Size;
use septum_microkit::Contents;

use crate::image::Image;

/// What `septum build` writes, and the words for how it is started.
pub fn file(image: Image, board: &Board) -> (Contents, String) {
    let address = image.load_addr;
    match board.loader {
        Some(Loader::Hss) => {
            let payload = hss::payload(image.bytes, address);
            let mut how = format!("a payload that HSS loads at {address:#x}");
            if payload.len() > hss::USUAL_LIMIT {
                how += &format!(
                    "\nnote: HSS 2026.04 and later take at most {}, unless they are built with a \
                     larger `mHSS_MAX_BOOT_IMAGE_SIZE`",
                    Size(hss::USUAL_LIMIT as u64)
                );
            }
            (payload, how)
        }
        Some(Loader::UBoot) => (
            image.bytes,
            format!("to be loaded at {address:#x}, as U-Boot's `booti` does"),
        ),
        None => (image.bytes, format!("to be loaded at {address:#x}")),
    }
}

/// The image in what [`file`] has written.
pub fn unwrap(file: Vec<u8>) -> Result<Contents> {
    const TREE_MAGIC: [u8; 4] = 0xd00d_feed_u32.to_be_bytes();
    ensure!(
        !file.starts_with(&TREE_MAGIC),
        "this is a FIT; take the image out with `dumpimage -T flat_dt -o IMAGE`"
    );
    let start = hss::start_of_image(&file).unwrap_or(0);
    let file = Contents::from(file);
    Ok(file.slice(start..file.len()))
}

/// The header of Linux's Documentation/arch/arm64/booting.rst. It branches `entry` bytes ahead.
pub fn arm64_header(entry: u64, text_offset: u64, size: u64, flags: u64) -> Vec<u8> {
    const BRANCH: u64 = 0x1400_0000;
    let words = [BRANCH | (entry / 4), text_offset, size, flags, 0, 0, 0, 0];
    let mut bytes = words.map(u64::to_le_bytes).concat();
    let (place, mark) = Arch::Aarch64.image_mark();
    bytes[place].copy_from_slice(mark);
    bytes
}

/// Puts an arm64 `Image` header before seL4's loader, if the board starts images with `booti`.
pub fn with_header(image: Image, board: &Board) -> Image {
    match board.loader {
        Some(Loader::UBoot) => add_header(image, board),
        _ => image,
    }
}

/// The same on any board, unless it has one.
fn add_header(image: Image, board: &Board) -> Image {
    let offset = image.load_addr.checked_sub(board.memory.base + PAGE);
    let Some(text_offset) = offset.filter(|_| !image.has_header) else {
        return image;
    };
    const FLAGS_4K_PAGES: u64 = 1 << 1;
    let size = PAGE + image.bytes.len() as u64;
    let mut bytes = Contents::from(arm64_header(PAGE, text_offset, size, FLAGS_4K_PAGES));
    bytes.put(PAGE as usize, image.bytes);
    Image {
        bytes,
        load_addr: image.load_addr - PAGE,
        has_header: true,
        ..image
    }
}
