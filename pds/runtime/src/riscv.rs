//! The instructions that a PD needs on RISC-V.

use core::arch::asm;

use septum_protocols::riscv::TIMEBASE;
use septum_protocols::sel4::{IPC_BUFFER, slot};

/// Makes a system call with a0 to a5, and returns those and a6.
#[inline]
pub fn system_call(number: i64, mut a: [u64; 6], second_slot: u64) -> ([u64; 6], u64) {
    let operand;
    // SAFETY: the kernel changes only these registers and the IPC buffer, which is reached through
    // volatile accesses alone.
    unsafe {
        asm!("ecall", inout("a0") a[0], inout("a1") a[1], inout("a2") a[2], inout("a3") a[3],
            inout("a4") a[4], inout("a5") a[5], inout("a6") slot::REPLY as u64 => operand,
            in("a7") number, in("t0") second_slot, options(nostack));
    }
    (a, operand)
}

/// Faults.
#[inline]
pub fn trap() {
    // SAFETY: the instruction only traps.
    unsafe { asm!("unimp", options(nomem, nostack)) }
}

/// The counter, in ticks since power-on.
pub fn now() -> u64 {
    let ticks;
    // SAFETY: reading the counter has no effect.
    unsafe { asm!("rdtime {}", out(reg) ticks, options(nomem, nostack)) };
    ticks
}

pub fn frequency() -> u64 {
    // SAFETY: the kernel maps the IPC buffer there, and no message reaches its last word.
    unsafe { ((IPC_BUFFER + TIMEBASE) as *const u64).read() }
}

/// Asks for the timer's interrupt at `time`. Only the PD that receives it may call this.
pub fn set_alarm(time: u64) {
    crate::time::wake_at(time);
}

/// Marks a turn of a loop that waits for another core.
pub fn pause() {
    core::hint::spin_loop();
}

/// Zeroes at least one whole page.
///
/// # Safety
///
/// The range must be apart from Rust's memory.
pub unsafe fn zero(address: u64, size: u64) {
    // SAFETY: the range is a whole number of rounds, and the rest is the caller's promise.
    unsafe {
        asm!("0:", ".set offset, 0", ".rept 128", "sd zero, offset({at})", ".set offset, offset + 8",
            ".endr", "addi {at}, {at}, 1024", "bltu {at}, {end}, 0b",
            at = inout(reg) address => _, end = in(reg) address + size, options(nostack));
    }
}

/// Copies, with no misaligned access: some harts trap those.
///
/// # Safety
///
/// The ranges must be apart from each other, and the second from all that the caller cannot write.
pub unsafe fn copy(from: u64, to: u64, size: u64) {
    const ROUND: u64 = 256;
    let head = (to.wrapping_neg() % 8).min(size);
    let (source, shift) = ((from + head) / 8 * 8, (from + head) % 8 * 8);
    let bulk = u64::from(shift == 0) * ((size - head) / ROUND * ROUND);
    let words = (size - head) / 8 * 8;
    // SAFETY: the four parts make up the range, and the rest is the caller's promise. Each word that is
    // read has a byte of the source in it, so it is in the source's pages.
    unsafe {
        for at in (0..head).chain(head + words..size) {
            ((to + at) as *mut u8).write_volatile(((from + at) as *const u8).read_volatile());
        }
        let word = |at: u64| ((source + at) as *const u64).read_volatile();
        for at in (bulk..words).step_by(8) {
            let rest = if shift == 0 {
                0
            } else {
                word(at + 8) << (64 - shift)
            };
            ((to + head + at) as *mut u64).write_volatile(word(at) >> shift | rest);
        }
        if bulk != 0 {
            asm!("0:", ".set offset, 0", ".rept {round} / 8", "ld {word}, offset({from})",
                "sd {word}, offset({to})", ".set offset, offset + 8", ".endr",
                "addi {from}, {from}, {round}", "addi {to}, {to}, {round}", "bltu {to}, {end}, 0b",
                from = inout(reg) from + head => _, to = inout(reg) to + head => _,
                end = in(reg) to + head + bulk, word = out(reg) _, round = const ROUND,
                options(nostack));
        }
    }
}

/// The caches are coherent, so it is enough to order the writes.
pub fn write_back(_address: u64, _size: u64) {
    // SAFETY: a fence changes no data.
    unsafe { asm!("fence", options(nostack)) }
}
