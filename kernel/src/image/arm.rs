//! Addresses in the kernel's address space: see [`boot`].

use septum_protocols::boot;
use septum_protocols::id::{CoreId, ThreadId};

pub const fn kernel() -> u64 {
    boot::KERNEL
}

pub const fn info() -> u64 {
    boot::BOOT_INFO
}

pub const fn status() -> u64 {
    boot::STATUS
}

pub const fn core(core: CoreId) -> u64 {
    boot::core(core.index())
}

pub const fn thread(thread: ThreadId) -> u64 {
    boot::thread(thread.index())
}

/// The offset and size of what other cores may touch in a core's memory.
pub const CORE_SHARED: (u64, u64) = (boot::CORE_SHARED, septum_protocols::PAGE);
/// The same for its lines.
pub const CORE_LINES: (u64, u64) = (boot::CORE_LINES, septum_protocols::PAGE);
/// The same for the stand-in vCPU of a core.
pub const CORE_VCPU: (u64, u64) = (0x3400, boot::CORE_STATE_SIZE - 0x3400);
/// The same for a vCPU's own state in its thread's memory.
pub const THREAD_VCPU: (u64, u64) = (boot::THREAD_VCPU, boot::VCPU_SIZE);
/// The same for a thread's floating-point registers.
pub const THREAD_FPU: (u64, u64) = (boot::THREAD_FPU, boot::FPU_SIZE);
/// The offset of the top of a core's stack.
pub const STACK_TOP: u64 = boot::CORE_STACK + boot::CORE_STACK_SIZE;
