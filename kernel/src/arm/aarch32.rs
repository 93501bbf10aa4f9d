//! The traps of AArch32 code, as the AArch64 ones that they stand for.

use septum_protocols::syndrome::{LONG, Syndrome, class};

use super::frame::Frame;

// The classes of `MRC` and `MCR` for each coprocessor, of `MRRC` and `MCRR`, and of `VMRS`.
const CP15: u64 = 0x03;
const CP15_PAIR: u64 = 0x04;
const CP14: u64 = 0x05;
const VMRS: u64 = 0x08;

/// Whether a trapped instruction has failed its condition. A core may trap it all the same.
pub fn has_failed(syndrome: Syndrome, spsr: u64) -> bool {
    let condition = match (syndrome.0 >> 24 & 1, spsr & 0x0600_0c00) {
        _ if !matches!(syndrome.class(), CP15..=0x06 | VMRS | 0x0c | class::SMC32) => return false,
        (1, _) => syndrome.0 >> 20 & 15,
        // It is Thumb's, and outside an IT block.
        (_, 0) => return false,
        _ => spsr >> 12 & 15,
    };
    let [n, z, c, v] = [31, 30, 29, 28].map(|bit| spsr >> bit & 1 != 0);
    let holds = [z, c, n, v, c && !z, n == v, n == v && !z, true][condition as usize / 2];
    condition != 15 && holds == (condition & 1 != 0)
}

/// The `MRS` or `MSR` that does the same as an access to a coprocessor, and its operand. The
/// registers that trap are numbered alike in both states, apart from `op1`.
pub fn as_system_register(syndrome: Syndrome, frame: &Frame) -> Option<(Syndrome, u64)> {
    /// `Rt`, and whether it is a read.
    const KEPT: u64 = 0x3e1;
    let register = |shift: u32| frame.register((syndrome.0 >> shift) as u8 & 0x1f) & 0xffff_ffff;
    let [_, op1, crn, crm, op2] = syndrome.encoding();
    let ([op0, op1, crn, crm, op2], upper) = match syndrome.class() {
        CP15 => ([3, op1, crn, crm, op2], 0),
        CP14 => ([2, op1, crn, crm, op2], 0),
        // `MVFR0` to `MVFR2`.
        VMRS => ([3, 0, 0, 3, !crn & 7], 0),
        // `ICC_SGI1R`, `ICC_ASGI1R` and `ICC_SGI0R`.
        CP15_PAIR if crm == 12 => ([3, 0, 12, 11, 5 + (syndrome.0 >> 16 & 3)], register(10)),
        _ => return None,
    };
    let name = op0 << 20 | op2 << 17 | op1 << 14 | crn << 10 | crm << 1;
    let wide = class::SYSTEM_REGISTER << 26 | LONG | name | syndrome.0 & KEPT;
    Some((Syndrome(wide), upper << 32 | register(5)))
}
