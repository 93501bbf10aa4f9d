//! The system-call instruction, and the IPC buffer.

use core::arch::asm;

use septum_protocols::sel4::{IPC_BUFFER, MESSAGE_WORDS, MessageInfo, slot, syscall};

use crate::Message;

/// Makes a system call that may receive. Returns the badge, the message, and x6.
#[inline(always)]
pub fn enter(number: i64, slot: u64, message: Message, second_slot: u64) -> (u64, Message, u64) {
    let [mut a, mut b, mut c, mut d] = message.words;
    let (badge, info, operand);
    // SAFETY: the kernel changes only these registers and the IPC buffer, which is reached through
    // volatile accesses alone.
    unsafe {
        asm!("svc #0", inout("x0") slot => badge, inout("x1") message.info.0 => info,
            inout("x2") a, inout("x3") b, inout("x4") c, inout("x5") d,
            inout("x6") slot::REPLY as u64 => operand, in("x7") number, in("x8") second_slot,
            options(nostack, preserves_flags));
    }
    let message = Message {
        info: MessageInfo(info),
        words: [a, b, c, d],
    };
    (badge, message, operand)
}

/// Invokes a capability, and returns the reply.
#[inline(always)]
pub fn call(slot: usize, message: Message) -> Message {
    enter(syscall::CALL, slot as u64, message, 0).1
}

/// The buffer's words follow one for the label.
fn buffer_word(index: usize) -> *mut u64 {
    (IPC_BUFFER as usize + 8 + index % MESSAGE_WORDS * 8) as *mut u64
}

pub fn read_buffer(index: usize) -> u64 {
    // SAFETY: both kernels map the buffer there.
    unsafe { buffer_word(index).read_volatile() }
}

pub fn write_buffer(index: usize, value: u64) {
    // SAFETY: as for `read_buffer`.
    unsafe { buffer_word(index).write_volatile(value) }
}
