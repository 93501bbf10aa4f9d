//! The registers of an APLIC's domain in MSI mode, and of an IMSIC's file. Names are those of the
//! Advanced Interrupt Architecture, version 1.0, sections 3.8 and 4.5.

#![allow(missing_docs, reason = "the names are the specification's")]

/// The registers of a domain end here, apart from those for direct delivery.
pub const DOMAIN_SIZE: u64 = 0x4000;

pub const DOMAINCFG: u64 = 0;
pub const MMSICFGADDR: u64 = 0x1bc0;
pub const SMSICFGADDR: u64 = 0x1bc8;
pub const SETIP: u64 = 0x1c00;
pub const SETIPNUM: u64 = 0x1cdc;
pub const IN_CLRIP: u64 = 0x1d00;
pub const CLRIPNUM: u64 = 0x1ddc;
pub const SETIE: u64 = 0x1e00;
pub const SETIENUM: u64 = 0x1edc;
pub const CLRIE: u64 = 0x1f00;
pub const CLRIENUM: u64 = 0x1fdc;
pub const SETIPNUM_LE: u64 = 0x2000;
pub const SETIPNUM_BE: u64 = 0x2004;
pub const GENMSI: u64 = 0x3000;

pub const fn sourcecfg(source: u32) -> u64 {
    4 * source as u64
}

pub const fn target(source: u32) -> u64 {
    GENMSI + 4 * source as u64
}

/// Bits of `domaincfg`.
pub mod domain {
    pub const ALWAYS: u32 = 0x8000_0000;
    pub const IE: u32 = 1 << 8;
    pub const DM: u32 = 1 << 2;
}

/// Values of `sourcecfg`.
pub mod mode {
    pub const INACTIVE: u32 = 0;
    pub const DETACHED: u32 = 1;
    pub const EDGE1: u32 = 4;
    pub const EDGE0: u32 = 5;
    pub const LEVEL1: u32 = 6;
    pub const LEVEL0: u32 = 7;
    /// To the first child.
    pub const DELEGATED: u32 = 1 << 10;
}

// The fields of `target` and `genmsi`.
pub const HART_SHIFT: u32 = 18;
pub const GUEST_SHIFT: u32 = 12;
pub const GUEST: u32 = 0x3f << GUEST_SHIFT;
pub const EIID: u32 = 0x7ff;

// The selectors of a file's registers. In RV64, only every other `eip` and `eie` exists.
pub const EIDELIVERY: u64 = 0x70;
pub const EITHRESHOLD: u64 = 0x72;
pub const EIP: u64 = 0x80;
pub const EIE: u64 = 0xc0;
