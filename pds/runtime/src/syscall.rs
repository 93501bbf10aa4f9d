//! The system-call instruction, and the IPC buffer.

use septum_protocols::sel4::{IPC_BUFFER, MESSAGE_WORDS, MessageInfo, syscall};

use crate::{Message, arch};

/// Makes a system call that may receive. Returns the badge, the message, and x6 or a6.
#[inline(always)]
pub fn enter(number: i64, slot: u64, message: Message, second_slot: u64) -> (u64, Message, u64) {
    let [a, b, c, d] = message.words;
    let registers = [slot, message.info.0, a, b, c, d];
    let ([badge, info, words @ ..], operand) = arch::system_call(number, registers, second_slot);
    let info = MessageInfo(info);
    (badge, Message { info, words }, operand)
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
