//! Random RV64 instructions, which name only a0 to a7. The `rogue` firmware runs some of them for it.

use core::arch::asm;

use fastrand::Rng;
use septum_guest::sbi::{self, HSM, IPI, RFENCE, SEPTUM, TIME};
use septum_guest::start::{MAX_CPUS, this_cpu};
use septum_test_firmware::{EXECUTE, EXTENSION, RETURN};

use crate::{Values, Vandal};

const A0: u32 = 10;
const ECALL: u32 = 0x73;

/// A page for each hart, since QEMU translates a page's code again after each store to it.
#[repr(C, align(4096))]
struct Page([u32; 2]);
static mut CODE: [Page; MAX_CPUS] = [const { Page([0; 2]) }; MAX_CPUS];

/// Any exception ends the instruction, as if that had returned.
pub fn run(instruction: u32, a: Values) {
    // SAFETY: it is not: this guest exists to do harm, and needs to survive only most of its acts.
    unsafe {
        let code = &raw mut CODE[this_cpu()];
        code.write_volatile(Page([instruction, RETURN]));
        asm!("fence.i", "lla s2, 1f", "csrrw s2, stvec, s2", "jalr t1", ".balign 4",
            "1: csrci sstatus, 2", "csrw stvec, s2",
            in("a0") a[0], in("a1") a[1], in("a2") a[2], in("a3") a[3], in("a4") a[4], in("a5") a[5],
            in("a6") a[6], in("a7") a[7], in("t1") code, out("s2") _, clobber_abi("C"));
    }
}

pub fn ipi(_: &mut Rng) -> u32 {
    septum_guest::plic::SOFTWARE
}

/// A load, a store or an atomic at a0, of a1.
pub fn access(rng: &mut Rng) -> u32 {
    let size = if rng.bool() { 2 } else { rng.u32(..8) };
    let (loaded, stored) = ((A0 + 1) << 7, (A0 + 1) << 20);
    let rest = match rng.u8(..9) {
        0..4 => 0x03 | loaded,
        4..8 => 0x23 | stored,
        _ => 0x2f | loaded | stored | rng.u32(..128) << 25,
    };
    rest | size << 12 | A0 << 15
}

/// One that is near the start of a group of some modes.
fn csr(rng: &mut Rng, groups: &[u32]) -> u32 {
    let near = groups
        .get(rng.usize(..=groups.len()))
        .map(|first| first + rng.u32(..16));
    let number = near.unwrap_or_else(|| rng.u32(..0x1000));
    number << 20 | (A0 + 1) << 15 | rng.u32(1..8) << 12 | (A0 + 1) << 7 | 0x73
}

pub fn use_system_register(vandal: &mut Vandal) {
    let groups = [
        0x100, 0x140, 0x150, 0x200, 0x240, 0x600, 0x640, 0xc00, 0x300,
    ];
    run(csr(&mut vandal.rng, &groups), vandal.values());
}

pub fn call(vandal: &mut Vandal) {
    const BASE: usize = 0x10;
    let (mut values, address, rng) = (vandal.values(), vandal.address(), &mut vandal.rng);
    if rng.bool() {
        let groups = [0x300, 0x320, 0x340, 0x3a0, 0x3b0, 0x3b0, 0x7a0, 0xb00];
        let instruction = if rng.bool() {
            access(rng)
        } else {
            csr(rng, &groups)
        };
        let arguments = [instruction.into(), address, values[0], 0, 0, 0].map(|it| it as usize);
        // SAFETY: as for `run`.
        _ = unsafe { sbi::call(EXTENSION, EXECUTE, arguments) };
        return;
    }
    let named = [*b"\0PMU", *b"DBCN", *b"COVH", *b"COVI", *b"NACL"]
        .map(|it| u32::from_be_bytes(it) as usize);
    let usual = [BASE, TIME, IPI, RFENCE, HSM, SEPTUM, rng.usize(..8)];
    let extension = named
        .into_iter()
        .chain(usual)
        .nth(rng.usize(..12))
        .unwrap_or(BASE);
    let function = rng.u64(..8) + if extension == SEPTUM { 0x100 } else { 0 };
    // Its hart would stop.
    if (extension, function) != (HSM, 1) || rng.u8(..20) == 0 {
        (values[6], values[7]) = (function, extension as u64);
        run(ECALL, values);
    }
}
