//! The state that a life leaves on RISC-V.

use septum_guest::plic::{Plic, THRESHOLD};
use septum_guest::tree::Tree;
use septum_guest::uart::ns16550;
use septum_guest::{hart, read_csr, sbi, start};
use septum_test_guests::bench::Source;

/// The line by which a core interrupts itself.
pub use septum_guest::plic::SOFTWARE as SELF;

#[track_caller]
pub fn assert_reset(plic: Plic, line: u32) {
    let bits = [plic.enables(line), plic.pending(line)].map(|word| word.read(0) >> (line % 32) & 1);
    assert_eq!((bits, plic.priority(line).read(0)), ([0; 2], 0), "{line}");
}

/// Checks that this hart is as from power-on.
pub fn fresh_core(tree: Tree) -> Plic {
    let state = [read_csr!("sie"), read_csr!("sip"), read_csr!("sscratch")];
    assert_eq!(state, [0; 3], "a CSR has outlived its guest");
    let plic = Plic::of(tree, start::this_cpu()).expect("no PLIC");
    assert_eq!(plic.page().read(THRESHOLD), 0, "the threshold is set");
    Plic::for_this_cpu(tree).expect("no PLIC")
}

/// Checks that the device, which is a UART, is at rest.
pub fn fresh_device(tree: Tree) -> Source {
    let device = Source::device(tree);
    let at_rest = matches!(device, Source::Uart(uart) if uart.read(ns16550::IER) == 0);
    assert!(at_rest, "the device is not at rest");
    device
}

/// Leaves [`SELF`] pending, and the threshold and a CSR set.
pub fn spoil(plic: Plic) {
    sbi::send_ipi(1, hart(start::this_cpu())).expect("the IPI was refused");
    plic.page().write(THRESHOLD, 7);
    // SAFETY: interrupts are masked, so the runtime has no use for it.
    unsafe { core::arch::asm!("csrwi sscratch, 1") };
}
