//! Where the kernel finds what the tool has prepared: see [`boot`].

use septum_protocols::boot;
pub use septum_protocols::boot::{core, thread};

pub const fn kernel() -> u64 {
    boot::KERNEL
}

pub const fn info() -> u64 {
    boot::BOOT_INFO
}

pub const fn status() -> u64 {
    boot::STATUS
}

pub const fn thread_index(thread: u64) -> usize {
    ((thread - boot::THREADS) / boot::THREAD_STRIDE) as usize
}

pub const fn ipc_buffer(thread: u64) -> u64 {
    thread + boot::THREAD_IPC_BUFFER
}
