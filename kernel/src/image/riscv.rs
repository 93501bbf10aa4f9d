//! Physical addresses, which lie at fixed offsets from the kernel's own: see [`image`].

use septum_protocols::id::{CoreId, ThreadId};
use septum_protocols::riscv::image;

pub fn kernel() -> u64 {
    let address;
    // SAFETY: this only computes an address.
    unsafe { core::arch::asm!("lla {}, _start", out(reg) address, options(pure, nomem, nostack)) };
    address
}

pub fn info() -> u64 {
    kernel() + image::BOOT_INFO
}

pub fn status() -> u64 {
    kernel() + image::STATUS
}

pub fn core(hart: CoreId) -> u64 {
    kernel() + image::core(hart.index())
}

pub fn thread(thread: ThreadId) -> u64 {
    kernel() + image::THREADS + u64::from(thread) * image::THREAD_STRIDE
}

/// The offset and size of the stand-in vCPU in a hart's memory.
pub const CORE_VCPU: (u64, u64) = (0x3400, 0x600);
/// The same for what other harts may touch. The stack lies above it.
pub const CORE_SHARED: (u64, u64) = (0x3a00, STACK_TOP - image::CORE_STACK_SIZE - 0x3a00);
/// The same for a vCPU's own state in its thread's memory.
pub const THREAD_VCPU: (u64, u64) = (0xa00, 0x600);
/// The same for a thread's floating-point registers.
pub const THREAD_FPU: (u64, u64) = (0x400, 0x400);
/// The same for a vCPU's other units.
pub const THREAD_UNITS: (u64, u64) = (0x2000, 0x2000);
/// The same for the owners of attachable devices, in the status page.
pub const STATUS_DEVICES: (u64, u64) = (0x800, 0x400);
/// The offset of the top of a hart's stack.
pub const STACK_TOP: u64 = image::CORE_STRIDE;
