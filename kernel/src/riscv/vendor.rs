//! The vendor's CSRs that the board file lets a partition's firmware use.

use core::arch::asm;

use septum_protocols::riscv::image::{FIRMWARE_CSRS, FirmwareCsr};

use super::tables::expected;

/// A value for each of them.
pub type Values = [u64; FIRMWARE_CSRS];

/// Clears bits of one and then sets some, as far as they are writable. Gives its old value, unless
/// the hart refuses.
#[cold]
pub fn access(csr: FirmwareCsr, clear: u64, set: u64) -> Option<u64> {
    const READ: u32 = 0x0000_2573;
    const WRITE: u32 = 0x0005_1073;
    let old = execute(READ, csr.number, 0).filter(|_| csr.number != 0)?;
    let new = old & !(clear & csr.writable) | set & csr.writable;
    match new == old {
        true => Some(old),
        false => execute(WRITE, csr.number, new).map(|_| old),
    }
}

/// Gives them these values, and returns what they had.
pub fn exchange(values: &Values) -> Values {
    let mut old = *values;
    let listed = expected()
        .firmware_csrs
        .iter()
        .take_while(|it| it.number != 0);
    for (&csr, value) in listed.zip(&mut old) {
        *value = access(csr, u64::MAX, *value).unwrap_or(0);
    }
    old
}

/// Runs a CSR instruction on a0. A CSR's number is part of the instruction, so that is made here.
fn execute(instruction: u32, number: u64, mut value: u64) -> Option<u64> {
    const RETURN: u32 = 0x0000_8067;
    let (code, done): (_, u64);
    code = [instruction | (number as u32) << 20, RETURN];
    // SAFETY: the board file vouches for the CSR. The code changes only a0, and a trap goes to the
    // label with `mstatus` as before.
    unsafe {
        asm!("fence.i", "lla {vector}, 1f", "csrrw {vector}, mtvec, {vector}", "csrr {kept}, mstatus",
            "li {done}, 0", "jalr {code}", "li {done}, 1", ".balign 4", "1: csrw mstatus, {kept}",
            "csrw mtvec, {vector}", code = in(reg) &raw const code, vector = out(reg) _,
            kept = out(reg) _, done = out(reg) done, inout("a0") value, out("ra") _, options(nostack));
    }
    (done != 0).then_some(value)
}
