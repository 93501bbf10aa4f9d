//! The instruction sets, and what goes by their names.

use std::ops::Range;

use serde::Deserialize;

/// An instruction set.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    /// 64-bit Arm, with EL2.
    Aarch64,
    /// 64-bit RISC-V, with PMP.
    Riscv64,
}

impl Arch {
    /// Its name in board files, and that of its folder in an installation.
    pub fn name(self) -> &'static str {
        match self {
            Self::Aarch64 => "aarch64",
            Self::Riscv64 => "riscv64",
        }
    }

    /// The target for which Rust compiles its guests and PDs.
    pub fn rust_target(self) -> &'static str {
        match self {
            Self::Aarch64 => "aarch64-unknown-none-softfloat",
            Self::Riscv64 => "riscv64imac-unknown-none-elf",
        }
    }

    /// Where the header of its Linux `Image` has a mark, and what that is.
    pub const fn image_mark(self) -> (Range<usize>, &'static [u8]) {
        let mark = match self {
            Self::Aarch64 => b"ARM\x64",
            Self::Riscv64 => b"RSC\x05",
        };
        (0x38..0x3c, mark)
    }

    /// Whether a guest's kernel may be 32-bit code, on a core that has that.
    pub fn has_32_bit_guests(self) -> bool {
        self == Self::Aarch64
    }

    /// Its number in a uImage, and its name in a FIT image.
    pub const fn u_boot(self) -> (u8, &'static str) {
        match self {
            Self::Aarch64 => (22, "arm64"),
            Self::Riscv64 => (26, "riscv"),
        }
    }

    /// The same for its 32-bit guests.
    pub fn u_boot_32(self) -> Option<(u8, &'static str)> {
        self.has_32_bit_guests().then_some((2, "arm"))
    }

    /// Whether `bytes` start with a Linux `Image`'s header.
    pub fn has_image_header(self, bytes: &[u8]) -> bool {
        let (place, mark) = self.image_mark();
        bytes.get(place) == Some(mark)
    }
}

impl std::fmt::Display for Arch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Aarch64 => "AArch64",
            Self::Riscv64 => "RISC-V",
        })
    }
}
