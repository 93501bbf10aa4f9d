//! Every CSR, and seeded random instructions. These print what happens, to be compared with a bare
//! board.

use fastrand::Rng;
use septum_guest::println;

use crate::trap::{ECALL_FROM_U, Ending, attempt};

const RETURN: u32 = 0x8067;
const A0: u32 = 10;
const A1: u32 = 11;

/// In a page of its own, since QEMU translates a page's code again after each store to it.
#[repr(C, align(4096))]
struct Page([u32; 1024]);
static mut CODE: Page = Page([0; 1024]);
static mut DATA: Page = Page([0; 1024]);

/// Runs an instruction that writes only a0 and `DATA`, with values for a0 and a1.
fn run(instruction: u32, is_user: bool, a0: usize, a1: usize) -> Ending {
    let code = &raw mut CODE;
    // SAFETY: only this function touches the page, on one hart.
    unsafe {
        code.cast::<[u32; 2]>()
            .write_volatile([instruction, RETURN]);
        core::arch::asm!("fence.i");
    }
    let both = [code as usize, a1];
    let both = core::hint::black_box(&both).as_ptr() as usize;
    let mut ending = match is_user {
        true => attempt!(U, "ld ra, (a1); ld a1, 8(a1); jalr ra", a0, both),
        false => attempt!(S, "ld ra, (a1); ld a1, 8(a1); jalr ra", a0, both),
    };
    ending.cause = ending.cause.filter(|&cause| cause != ECALL_FROM_U);
    ending
}

/// Prints each that S-mode can read: whether that can write the value back, whether U-mode can read
/// it, and the value.
pub fn registers() {
    for number in 0..4096 {
        let (reading, writing) = (number << 20 | 0x2573, number << 20 | 0x5_1073);
        let read = run(reading, false, 0, 0);
        if read.cause.is_none() {
            let written = run(writing, false, read.result, 0).cause;
            let user = run(reading, true, 0, 0).cause;
            println!("{number:#x}, from {written:?} {user:?}: {:x}", read.result);
        } else {
            assert_eq!((read.cause, read.value), (Some(2), reading as usize));
        }
    }
}

/// Loads, stores and atomics at any alignment, arithmetic, and the opcodes that nothing here has.
pub fn random(seed: u64, count: usize) {
    const STORES: [u32; 2] = [0x23, 0x27];
    const OPCODES: [u32; 12] = [
        0x03, 0x07, 0x0b, 0x23, 0x27, 0x2b, 0x2f, 0x2f, 0x33, 0x3b, 0x57, 0x77,
    ];
    let (mut rng, data) = (Rng::with_seed(seed), &raw mut DATA as usize);
    for _ in 0..count {
        let opcode = OPCODES[rng.usize(..OPCODES.len())];
        let free = rng.u32(..)
            & if opcode == 0x2f {
                0x6000_3000
            } else {
                0x0200_7000
            };
        let target = if STORES.contains(&opcode) { 0 } else { A0 };
        let source = if opcode & !8 == 0x33 { A0 } else { A1 };
        let word = free | A0 << 20 | source << 15 | target << 7 | opcode;
        let Ending {
            cause,
            value,
            result,
            ..
        } = run(word, rng.bool(), rng.usize(..), data + rng.usize(..16));
        let offset = value.checked_sub(data).filter(|&it| it < 4096);
        let value = cause.map(|_| offset.unwrap_or(value));
        println!("{word:x}, from {cause:?} {value:x?}: {result:x}");
    }
}
