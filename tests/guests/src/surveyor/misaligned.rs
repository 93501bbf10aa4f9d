//! The kernel's emulation of misaligned loads and stores.
//!
//! QEMU traps only atomic ones. So this overwrites an atomic instruction just before it runs, with
//! no `fence.i`: the hart traps on the old one, and the kernel finds the new one in memory.

use core::arch::asm;

use crate::paging::{self, PAGE, Page};

/// `amoswap.d a0, a0, (a1)`
const ATOMIC: u32 = 0x08a5_b52f;
/// In the upper half of a compressed instruction's word: `c.addi a2, 1`.
const COUNT: u32 = 0x0605 << 16;
const VALUE: u64 = 0x8182_8384_8586_8788;

/// Has `instruction` emulated at `address`, with `value` in a0 and fa0, and returns those and a2.
/// If the hart sees it after all, it goes to 16 bytes further on.
fn run(instruction: u32, address: usize, value: u64) -> [u64; 3] {
    let (integer, float, count);
    // SAFETY: this writes its own code, and memory that no reference covers. The words are
    // `fmv.d.x fa0, a0` and `fmv.x.d a3, fa0`; nothing else in this guest keeps a value there.
    unsafe {
        asm!("csrs sstatus, {fs}", ".word 0xf2050553", "lla {at}, 1f", "sw {atomic}, ({at})", "fence.i",
            ".balign 8", ".option push", ".option norvc", "sw {new}, ({at})", ".option pop",
            "1: .word 0", ".word 0xe20506d3",
            fs = in(reg) 3 << 13, at = out(reg) _, atomic = in(reg) ATOMIC, new = in(reg) instruction,
            inout("a0") value => integer, in("a1") address, inout("a2") 0u64 => count, out("a3") float);
    }
    [integer, float, count]
}

fn bytes(address: usize) -> *mut [u8; 8] {
    address as *mut _
}

/// Whether an instruction does what is expected, in one of a few tries.
fn does(instruction: u32, address: usize, before: [u64; 2], expected: (u64, [u64; 3])) -> bool {
    let [memory, register] = before;
    (0..20).any(|_| {
        // SAFETY: no reference covers the data.
        unsafe {
            bytes(address).write_volatile(memory.to_le_bytes());
            let registers = run(instruction, address, register);
            (
                u64::from_le_bytes(bytes(address).read_volatile()),
                registers,
            ) == expected
        }
    })
}

fn check_all(address: usize) {
    let (word, boxed) = (VALUE & 0xffff_ffff, VALUE | !0xffff_ffff);
    for (name, instruction, registers) in [
        ("ld", 0x0105_b503, [VALUE, 0, 0]),
        ("lw", 0x0105_a503, [boxed, 0, 0]),
        ("lwu", 0x0105_e503, [word, 0, 0]),
        ("lh", 0x0105_9503, [VALUE | !0xffff, 0, 0]),
        ("c.ld", COUNT | 0x6988, [VALUE, 0, 1]),
        ("fld", 0x0105_b507, [0, VALUE, 0]),
        ("flw", 0x0105_a507, [0, boxed, 0]),
    ] {
        let is_right = does(instruction, address, [VALUE, 0], (VALUE, registers));
        assert!(is_right, "{name} at {address:#x}");
    }
    for (name, instruction, stored) in [
        ("sd", 0x00a5_b823, VALUE),
        ("sh", 0x00a5_9823, VALUE & 0xffff),
        ("c.sw", COUNT | 0xc988, word),
        ("fsd", 0x00a5_b827, VALUE),
    ] {
        let registers = [VALUE, VALUE, (instruction & 3 != 3).into()];
        let is_right = does(instruction, address, [0, VALUE], (stored, registers));
        assert!(is_right, "{name} at {address:#x}");
    }
}

pub fn emulated() {
    static DATA: [Page; 2] = [const { Page::new() }; 2];
    for address in [1, PAGE - 3, PAGE - 1].map(|offset| DATA[0].address() + offset) {
        check_all(address);
        paging::with(|| check_all(address));
    }
}
