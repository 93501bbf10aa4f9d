//! Random A64 instructions, which name only x0 to x7.

use core::arch::{asm, global_asm};

use fastrand::Rng;
use septum_guest::start::{MAX_CPUS, this_cpu};
use septum_protocols::calls;

use crate::{Values, Vandal};

const RET: u32 = 0xd65f_03c0;
const ICC_BPR1: u32 = 3 << 14 | 12 << 7 | 12 << 3 | 3;

// Any exception ends the instruction, as if that had returned.
global_asm!(
    ".balign 0x800",
    "vandal_vectors:",
    ".rept 16",
    ".balign 0x80",
    "br x20",
    ".endr",
);

/// A page for each core, since QEMU translates a page's code again after each store to it.
#[repr(C, align(4096))]
struct Page([u32; 2]);
static mut CODE: [Page; MAX_CPUS] = [const { Page([0; 2]) }; MAX_CPUS];

pub fn run(instruction: u32, x: Values) {
    // SAFETY: it is not: this guest exists to do harm, and needs to survive only most of its acts.
    unsafe {
        let code = &raw mut CODE[this_cpu()];
        code.write_volatile(Page([instruction, RET]));
        asm!("dsb sy", "ic iallu", "dsb sy", "mrs x21, vbar_el1", "adr x20, vandal_vectors",
            "msr vbar_el1, x20", "adr x20, 1f", "isb", "blr x9",
            "1: msr daifset, #15", "msr spsel, #1", "msr vbar_el1, x21",
            in("x0") x[0], in("x1") x[1], in("x2") x[2], in("x3") x[3], in("x4") x[4], in("x5") x[5],
            in("x6") x[6], in("x7") x[7], in("x9") code, out("x20") _, out("x21") _, clobber_abi("C"));
    }
}

pub fn ipi(rng: &mut Rng) -> u32 {
    rng.u32(..16)
}

/// A load or a store at x0.
pub fn access(rng: &mut Rng) -> u32 {
    let (register, is_load) = (rng.u32(1..8), rng.u32(..2));
    match rng.u8(..8) {
        0..4 => 0xb900_0000 | is_load << 22 | register,
        4 | 5 => rng.u32(..4) << 30 | 0x3900_0000 | is_load << 22 | register,
        // Anything else of that group, with a small offset.
        _ => rng.u32(..) & 0xf5e0_1c00 | 0x0800_0000 | rng.u32(..8) << 16 | register,
    }
}

/// An `MRS`, an `MSR`, or an instruction for caches and TLBs.
pub fn use_system_register(vandal: &mut Vandal) {
    let rng = &mut vandal.rng;
    // As op0, op1 and CRn: the GIC, the counters, the timers, debugging, the ID registers and caches.
    let usual = [
        (3, 0, 12),
        (3, 3, 9),
        (3, 3, 14),
        (2, 0, 0),
        (3, 0, 0),
        (1, 0, 7),
        (1, 3, 7),
        (1, 0, 8),
    ];
    let any = (rng.u32(1..4), rng.u32(..8), rng.u32(..16));
    let (op0, op1, crn) = usual.get(rng.usize(..12)).copied().unwrap_or(any);
    let name = op0 << 14 | op1 << 11 | crn << 7 | rng.u32(..128);
    let instruction = 0xd500_0000 | rng.u32(..2) << 21 | name << 5 | rng.u32(..8);
    // QEMU 10.0 fails an assertion of its own after a reserved bit of this register is written.
    let mask = if name == ICC_BPR1 { 7 } else { !0 };
    run(instruction, vandal.values().map(|it| it & mask));
}

/// One of PSCI's, of Arm's, of the board's firmware or of Septum's own.
pub fn call(vandal: &mut Vandal) {
    const OFF: [u32; 3] = [0x8400_0002, 0x8400_0008, 0x8400_0009];
    let (mut values, rng) = (vandal.values(), &mut vandal.rng);
    let first = [
        0x8400_0000,
        0xc400_0000,
        0x8000_0000,
        0xc200_0000,
        calls::ATTACH,
        rng.u32(..),
    ];
    let function = first[rng.usize(..6)].wrapping_add(rng.u32(..24));
    if !OFF.contains(&function) || function != OFF[1] && rng.u8(..20) == 0 {
        values[0] = function.into();
        run([0xd400_0002, 0xd400_0003][rng.usize(..2)], values);
    }
}
