//! A payload for Hart Software Services, the boot loader of Microchip's PolarFire SoC.
//!
//! The layout is that of its `HSS_BootImage`, version 1, unsigned. Every field here has eight bytes.

use flate2::Crc;
use septum_microkit::Contents;

const MAGIC_AND_VERSION: u64 = 1 << 32 | 0xb007_c0de;
/// From release 2026.04 on, it refuses a longer payload unless it is built with another limit.
pub const USUAL_LIMIT: usize = 2 << 20;
/// The U54s. The E51, hart 0, goes on running the loader.
const HARTS: usize = 4;
const NAME_SIZE: usize = 256;
const HEADER_SIZE: usize = 1632;
const CRC_OFFSET: usize = 16;
/// One chunk and a terminator; then the terminator of the chunks that are to be zeroed.
const CHUNKS_SIZE: usize = 2 * 40;
const ZEROED_SIZE: usize = 24;
/// `PRV_M`, and in the next byte `BOOT_FLAG_SKIP_OPENSBI`.
const BARE_MACHINE_MODE: u64 = 0x40 << 8 | 3;

fn crc<'a>(runs: impl IntoIterator<Item = &'a [u8]>) -> u32 {
    let mut crc = Crc::new();
    runs.into_iter().for_each(|run| crc.update(run));
    crc.sum()
}

/// Has hart 1 copy `image` to `address`, and then every U54 enter it there.
pub fn payload(image: Contents, address: u64) -> Contents {
    let words = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let mut name = b"septum".to_vec();
    name.resize(NAME_SIZE, 0);
    let [chunks, zeroed, data] =
        [0, CHUNKS_SIZE, CHUNKS_SIZE + ZEROED_SIZE].map(|offset| (HEADER_SIZE + offset) as u64);
    let size = image.len() as u64;

    let mut bytes = words(&[MAGIC_AND_VERSION, data, 0, chunks, zeroed]);
    for hart in 0..HARTS {
        // The entry and its mode, then the number of chunks, the first and the last.
        bytes.extend(words(&[
            address,
            BARE_MACHINE_MODE,
            (hart == 0).into(),
            0,
            0,
        ]));
        bytes.extend(&name);
    }
    bytes.extend(&name);
    bytes.extend(words(&[data + size]));
    bytes.resize(HEADER_SIZE, 0);
    let sum = crc([&bytes[..]]).to_le_bytes();
    bytes[CRC_OFFSET..][..sum.len()].copy_from_slice(&sum);

    // Its owner, where it is in the file, where it goes, its size and its sum.
    bytes.extend(words(&[1, data, address, size, crc(image.runs()).into()]));
    let mut payload = Contents::from(bytes);
    payload.put(data as usize, image);
    payload
}

/// Where the image starts, if this is a payload as [`payload`] writes it.
pub fn start_of_image(file: &[u8]) -> Option<usize> {
    let start = HEADER_SIZE + CHUNKS_SIZE + ZEROED_SIZE;
    (file.starts_with(&MAGIC_AND_VERSION.to_le_bytes()) && file.len() > start).then_some(start)
}
