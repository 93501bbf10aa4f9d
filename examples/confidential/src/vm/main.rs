//! A VM that asks to be made confidential, and then uses all that it can have.

#![no_std]
#![no_main]

mod calls;

use core::arch::asm;
use core::fmt::Write;

use calls::{Console, PAGE, call, power_off, spare_page};
use septum_protocols::riscv::cove::*;
use septum_protocols::riscv::sbi::BASE;

// The Goldfish clock's registers.
const ALARM_LOW: usize = 0x08;
const IRQ_ENABLED: usize = 0x10;
const CLEAR_INTERRUPT: usize = 0x1c;
/// In `sie` and `sip`.
const EXTERNAL: usize = 1 << 9;

/// Its hypervisor says whether this is a benchmark, and where the clock and its line are.
extern "C" fn main(is_benchmark: bool, clock: usize, line: usize) -> ! {
    if is_benchmark {
        loop {
            _ = call(BASE, 0, [0, 0]);
        }
    }
    call(COVH, PROMOTE_TO_TVM, [0, 0]).expect("not promoted");
    let (mut console, page) = (Console::open(), spare_page(0));

    call(COVG, READ_MEASUREMENT, [page as usize, PAGE]).expect("no measurement");
    // SAFETY: the page is spare.
    let start = u64::from_be(unsafe { page.read_volatile() });
    _ = writeln!(console, "vm: my measurement starts with {start:016x}");

    call(COVG, ALLOW_EXTERNAL_INTERRUPT, [line, 0]).expect("cannot register the line");
    call(COVG, SHARE_MEMORY_REGION, [page as usize, PAGE]).expect("cannot share");
    // SAFETY: as above.
    unsafe { page.write_volatile(42) };
    call(COVG, UNSHARE_MEMORY_REGION, [page as usize, PAGE]).expect("cannot unshare");

    // SAFETY: these are the clock's registers.
    let set = |register, value| unsafe { ((clock + register) as *mut u32).write_volatile(value) };
    set(IRQ_ENABLED, 1);
    set(ALARM_LOW, 0);
    let source = loop {
        // SAFETY: interrupts stay masked, so one only ends the wait.
        unsafe { asm!("csrs sie, {}", "wfi", in(reg) EXTERNAL) };
        if let Ok(source @ 1..) = call(COVG, CLAIM, [0, 0]) {
            break source;
        }
    };
    set(CLEAR_INTERRUPT, 1);
    call(COVG, COMPLETE, [source, 0]).expect("cannot complete");
    _ = writeln!(console, "vm: the clock has interrupted, as source {source}");
    power_off()
}
