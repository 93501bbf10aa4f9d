//! The steps that need assembly, on Arm.

use core::arch::asm;

/// The word of an unknown system call's fault that holds its number.
pub const CALL_NUMBER: usize = 12;

/// Whether a memory fault's last word is that of a write: a data abort's WnR bit.
pub fn is_write(detail: u64) -> bool {
    detail >> 6 & 1 != 0
}

/// The length of an instruction.
pub fn length(_pc: u64) -> u64 {
    4
}

pub fn jump(address: u64) -> ! {
    // SAFETY: nothing comes back from there to rely on any state.
    unsafe { asm!("br {}", in(reg) address, options(noreturn)) }
}

pub fn undefined() {
    // SAFETY: the instruction only traps.
    unsafe { asm!("udf #0") }
}

pub fn unknown_call(number: u64) {
    // SAFETY: the kernel's own numbers are negative, so this only traps.
    unsafe { asm!("svc #0", in("x7") number & 0xffff) }
}

/// `seL4_Wait` or `seL4_Poll` on the PD's own notification, as libsel4 makes them. Gives the badge.
pub fn wait(blocks: bool) -> u64 {
    let badge;
    // SAFETY: the call changes only a message's registers.
    unsafe {
        asm!("svc #0", in("x7") if blocks { -9i64 } else { -10 }, inout("x0") 1u64 => badge,
            out("x1") _, out("x2") _, out("x3") _, out("x4") _, out("x5") _, in("x6") 0);
    }
    badge
}

/// A rounding mode for FPCR.
fn rounding(seed: u64) -> u64 {
    (seed & 3) << 22
}

/// Gives both halves of vector register `n` the value `seed + n`.
pub fn set_fpu(seed: u64) {
    // SAFETY: the target is soft-float, so compiled code keeps nothing in the FPU.
    unsafe {
        asm!(".arch_extension fp", ".arch_extension simd", "msr fpcr, {mode}",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "dup v\\n\\().2d, {value}", "add {value}, {value}, #1", ".endr",
            mode = in(reg) rounding(seed), value = inout(reg) seed => _);
    }
}

/// How many of the 32 vector registers and FPCR are as [`set_fpu`] left them.
pub fn check_fpu(seed: u64) -> usize {
    let mut registers = [[0u64; 2]; 32];
    let mode: u64;
    // SAFETY: the stores fill `registers` exactly.
    unsafe {
        asm!(".arch_extension fp", ".arch_extension simd", "mrs {mode}, fpcr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "str q\\n, [{to}], #16", ".endr",
            mode = out(reg) mode, to = inout(reg) registers.as_mut_ptr() => _);
    }
    let kept = (seed..).zip(registers).filter(|&(n, v)| v == [n, n]);
    kept.count() + usize::from(mode == rounding(seed))
}
