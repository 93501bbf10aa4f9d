//! RISC-V in S-mode.

pub mod aia;
pub mod interrupt;
pub mod plic;
pub mod power;
pub mod rtc;
pub mod sbi;
pub mod start;

use core::arch::asm;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::tree::{Node, Tree};

/// What the crate has on this architecture.
pub mod public {
    pub use super::plic::{Interrupt, Plic as Controller};
    pub use super::start::hart;
    pub use super::{aia, has_extension, interrupt, plic, power, rtc, sbi};
}

/// Reads the CSR with the given name.
#[macro_export]
macro_rules! read_csr {
    ($name:literal) => {{
        let value: usize;
        // SAFETY: reading a CSR changes no memory.
        unsafe { core::arch::asm!(concat!("csrr {}, ", $name), out(reg) value, options(nostack)) };
        value
    }};
}

pub const TIMER_LINE: u32 = plic::TIMER;
/// A doorbell rings at the offset of SiFive's `output_val`, whichever GPIO block it is.
pub const DOORBELL_OUTPUT: usize = 0x0c;

static FREQUENCY: AtomicU32 = AtomicU32::new(0);
static HAS_SSTC: AtomicBool = AtomicBool::new(false);

pub fn init(tree: Tree) {
    let cpus = tree.node("cpus");
    let hertz = cpus.and_then(|node| node.cell("timebase-frequency", 0));
    FREQUENCY.store(hertz.unwrap_or_default(), Relaxed);
    HAS_SSTC.store(has_extension(tree, "sstc"), Relaxed);
    start::number_harts(tree);
}

pub fn now() -> u64 {
    read_csr!("time") as u64
}

pub fn frequency() -> u64 {
    FREQUENCY.load(Relaxed).into()
}

pub fn set_timer(deadline: Option<u64>) {
    let deadline = deadline.unwrap_or(u64::MAX);
    match HAS_SSTC.load(Relaxed) {
        // SAFETY: `stimecmp` only decides when the timer's interrupt is pending.
        true => unsafe { asm!("csrw 0x14d, {}", in(reg) deadline, options(nostack)) },
        false => sbi::set_timer(deadline),
    }
}

/// Whether the tree gives the harts an extension.
pub fn has_extension(tree: Tree, name: &str) -> bool {
    let names = tree
        .cores()
        .next()
        .and_then(|core| core.property("riscv,isa-extensions"));
    names.is_some_and(|names| {
        names
            .split(|&byte| byte == 0)
            .any(|it| it == name.as_bytes())
    })
}

pub use core::hint::spin_loop as relax;

/// Puts earlier stores to memory before later ones to devices.
pub fn publish() {
    // SAFETY: a barrier changes no state.
    unsafe { asm!("fence w, o", options(nostack)) };
}

/// The caches are coherent, so it is enough to order the guest's accesses for its gate.
pub fn exchange(_address: usize, _size: usize) {
    // SAFETY: a fence changes no data.
    unsafe { asm!("fence", options(nostack)) };
}

pub fn line(node: Node) -> Option<u32> {
    node.cell("interrupts", 0)
}

/// # Safety
/// Whatever memory the call writes must be the caller's to write.
pub unsafe fn call(function: u32, arguments: [usize; 6]) -> u64 {
    // SAFETY: the caller's promise.
    let result = unsafe { sbi::call(sbi::SEPTUM, function as usize & 0xffff, arguments) };
    result.map_or_else(|error| error as u64, |value| value as u64)
}
