//! What a guest's kernel file holds: a Linux `Image` or `zImage`, an ELF or a flat binary.

use anyhow::{Result, ensure};
use bytes::Bytes;
use septum_board::Arch;
use septum_board::extent::{Extent, LARGE_PAGE};
use septum_protocols::config::Symbol;

use crate::segment::{Segment, leave_out};

/// The marks of Linux kernels: an offset, the bytes there, and the architecture. The first two have
/// the header that Linux's Documentation/arch/arm64/booting.rst describes.
const KERNELS: [Kernel; 4] = [
    own(Arch::Aarch64, "an AArch64"),
    own(Arch::Riscv64, "a RISC-V"),
    (0x202, b"HdrS", "an x86", None),
    (ZIMAGE.0, ZIMAGE.1, "a 32-bit Arm", None),
];
/// See Linux's Documentation/arch/arm/booting.rst.
const ZIMAGE: (usize, &[u8]) = (0x24, b"\x18\x28\x6f\x01");
pub const REBUILD: &str = "rebuild it, or choose another board";

/// The mark of `lzop`.
const LZO: &[u8] = b"\x89LZO\0";
/// The refusal, whether that mark shows it or a wrapper says so.
pub const NO_LZO: &str = "is compressed with LZO, which Septum cannot unpack";

type Kernel = (usize, &'static [u8], &'static str, Option<Arch>);

const fn own(arch: Arch, kind: &'static str) -> Kernel {
    let (place, mark) = arch.image_mark();
    (place.start, mark, kind, Some(arch))
}

/// The state in which a guest's cores start.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct State {
    /// Whether their EL1 is AArch32.
    pub is_aarch32: bool,
    /// Whether their data is big-endian.
    pub is_big_endian: bool,
}

/// A guest's program.
pub enum Image {
    /// It says where it goes.
    Elf {
        segments: Vec<Segment>,
        entry: u64,
        symbols: Vec<Symbol>,
        /// Where a segment has only the file's own headers. Those are left out if there is no RAM.
        headers: Extent,
        /// Whether it relocates itself, and so may be moved. Only RISC-V has need of that.
        movable: bool,
    },
    /// It goes `offset` bytes past a 2 MiB boundary, takes `size` bytes there, and starts at its first.
    Raw {
        bytes: Bytes,
        offset: u64,
        size: u64,
        /// Whether it has Linux's header, and so can run anywhere.
        has_header: bool,
    },
}

impl Image {
    /// Works out what `bytes` are, which are no ELF file. An error reads on from the file's name.
    pub fn parse(bytes: Bytes, arch: Arch) -> Result<(Self, State)> {
        ensure!(!bytes.is_empty(), "is empty");
        let has = |at: usize, magic| bytes.get(at..).is_some_and(|rest| rest.starts_with(magic));
        ensure!(!has(0, LZO), NO_LZO);
        let is_aarch32 = arch.has_32_bit_guests() && has(ZIMAGE.0, ZIMAGE.1);
        let kernel = KERNELS.iter().find(|(at, mark, ..)| has(*at, mark));
        let (mut offset, mut size) = (0, bytes.len() as u64);
        if let Some((.., kind, built_for)) = kernel.filter(|_| !is_aarch32) {
            ensure!(
                *built_for == Some(arch),
                "is {kind} kernel, and the board is {arch}; {REBUILD}"
            );
            let field = |at: usize| u64::from_le_bytes(std::array::from_fn(|i| bytes[at + i]));
            size = size.max(field(16));
            // RISC-V's offset counts from the start of RAM, and includes the usual first 2 MiB.
            offset = match arch {
                Arch::Aarch64 => field(8),
                Arch::Riscv64 => field(8).saturating_sub(LARGE_PAGE),
            };
        }
        let image = Self::Raw {
            bytes,
            offset,
            size,
            has_header: kernel.is_some(),
        };
        // A big-endian Linux switches by itself.
        let is_big_endian = false;
        Ok((
            image,
            State {
                is_aarch32,
                is_big_endian,
            },
        ))
    }

    /// Whether it says nothing of itself.
    pub fn is_flat(&self) -> bool {
        matches!(
            self,
            Self::Raw {
                has_header: false,
                ..
            }
        )
    }

    /// Gives a flat binary the addresses at which its wrapper has it go and start. The other kinds
    /// know better.
    pub fn linked_at(self, addresses: Option<(u64, u64)>) -> Result<Self> {
        let (
            Self::Raw {
                bytes,
                size,
                has_header: false,
                ..
            },
            Some((load, entry)),
        ) = (&self, addresses)
        else {
            return Ok(self);
        };
        let (place, bytes) = (Extent::new(load, *size), bytes.clone());
        ensure!(
            place.is_valid(),
            "goes at {place}, which is no physical address"
        );
        Ok(Self::Elf {
            segments: vec![Segment { place, bytes }],
            entry,
            symbols: Vec::new(),
            headers: Extent::new(0, 0),
            movable: false,
        })
    }

    /// The addresses that it must have, lowest first, if it cannot move.
    pub fn fixed_places(&self) -> Vec<Extent> {
        let Self::Elf {
            segments,
            headers,
            movable: false,
            ..
        } = self
        else {
            return Vec::new();
        };
        let mut segments = segments.clone();
        leave_out(&mut segments, *headers);
        segments.sort_by_key(|segment| segment.place.base);
        segments.iter().map(|segment| segment.place).collect()
    }
}
