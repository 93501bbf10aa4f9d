//! What a guest has in a hart's floating-point unit and extensions, while that is not in the hart.

use core::sync::atomic::AtomicU64;

use zerocopy::{FromBytes, KnownLayout};

/// The numbers of CSRs.
#[allow(missing_docs, reason = "the names are the architecture's")]
pub mod csr {
    pub const VSTART: u16 = 0x008;
    pub const SISELECT: u16 = 0x150;
    pub const VSSTATUS: u16 = 0x200;
    pub const VSIE: u16 = 0x204;
    pub const VSTVEC: u16 = 0x205;
    pub const VSSCRATCH: u16 = 0x240;
    pub const VSEPC: u16 = 0x241;
    pub const VSCAUSE: u16 = 0x242;
    pub const VSTVAL: u16 = 0x243;
    pub const VSTIMECMP: u16 = 0x24d;
    pub const VSATP: u16 = 0x280;
    pub const HEDELEG: u16 = 0x602;
    pub const HIDELEG: u16 = 0x603;
    pub const HTIMEDELTA: u16 = 0x605;
    pub const HCOUNTEREN: u16 = 0x606;
    pub const HVIEN: u16 = 0x608;
    pub const HENVCFG: u16 = 0x60a;
    pub const HSTATEEN0: u16 = 0x60c;
    pub const HTVAL: u16 = 0x643;
    pub const HVIP: u16 = 0x645;
    pub const HTINST: u16 = 0x64a;
    pub const HGATP: u16 = 0x680;
}
use csr::*;

/// The CSRs of extensions that no PD reads or obeys, in the order in which they are restored.
#[rustfmt::skip]
pub const CSRS: [u16; 38] = [
    // Vectors: `vcsr` has `vxsat` and `vxrm` in it.
    VSTART, 0x00f,
    // `scountinhibit`, which QEMU does not put behind `menvcfg.CDE`; Sdtrig's `scontext` and `hcontext`.
    0x120, 0x5a8, 0x6a8, SISELECT,
    // `hstateen0` to `hstateen3`, and the same for S-mode.
    HSTATEEN0, 0x60d, 0x60e, 0x60f, 0x10c, 0x10d, 0x10e, 0x10f,
    // H, with `hgeie`; and with AIA's `hvictl`, `hviprio1` and `hviprio2`.
    HVIP, HENVCFG, HTIMEDELTA, HCOUNTEREN, 0x607, HTVAL, HTINST, HGATP, 0x609, 0x646, 0x647,
    // A guest's own guest, with `vsip` and `vsiselect`.
    VSSTATUS, VSIE, VSTVEC, VSSCRATCH, VSEPC, VSCAUSE, VSTVAL, 0x244, VSTIMECMP, 0x250, VSATP,
    // These decide which bits of the others can be written.
    HVIEN, HEDELEG,
];

/// The widest vector register that is kept, in bytes.
pub const MOST_VECTOR_BYTES: usize = 128;
/// `hstatus.VSXL` and `vsstatus.UXL`, for 64 bits.
pub const XL_64: u64 = 2 << 32;

/// What one of [`CSRS`] holds when a guest starts.
pub const fn at_rest(number: u16) -> u64 {
    match number {
        VSSTATUS => XL_64,
        VSTIMECMP => u64::MAX,
        _ => 0,
    }
}

/// The place of a CSR in [`CSRS`]. It is for constants, so that a wrong number fails the build.
pub const fn position(number: u16) -> usize {
    let mut at = 0;
    while CSRS[at] != number {
        at += 1;
    }
    at
}

/// The state. What a hart lacks is neither read nor written.
#[derive(FromBytes, KnownLayout)]
#[repr(C)]
pub struct Units {
    /// By position in [`CSRS`].
    pub csrs: [AtomicU64; CSRS.len()],
    /// `hideleg`, which is restored last of all.
    pub hideleg: AtomicU64,
    /// `senvcfg`, `hstatus`, `jvt`, and Zfinx's `fcsr`.
    pub lent: [AtomicU64; 4],
    /// f0 to f31, and `fcsr`.
    pub floats: [AtomicU64; 33],
    /// `vl` and `vtype`.
    pub shape: [AtomicU64; 2],
    /// v0 to v31, without gaps.
    pub vectors: [AtomicU64; 32 * MOST_VECTOR_BYTES / 8],
}

impl Units {
    /// The room that it is given, in whole pages.
    pub const SIZE: u64 = 2 * crate::PAGE;
    /// The place of `hstatus` in [`Self::lent`].
    pub const HSTATUS: usize = 1;
}

const _: () = assert!(size_of::<Units>() as u64 <= Units::SIZE);
