//! Calls to what a guest takes for firmware.

use core::time::Duration;

use septum_guest::{Controller, println, psci, timer};
use septum_test_guests::bench::{NORMAL, take};

const VERSION: u32 = 0x8000_0000;
const FEATURES: u32 = 0x8000_0001;

fn call(function: u32, argument: u32) -> i32 {
    // SAFETY: these calls only return a number.
    unsafe { psci::smccc(function, [argument as usize, 0, 0, 0, 0, 0]) as i32 }
}

pub fn calling_convention() {
    let found = [
        call(0x8400_000a, VERSION),
        call(FEATURES, FEATURES),
        call(FEATURES, 0x8000_1234),
    ];
    println!("smccc {:x}: {found:?}", call(VERSION, 0));
}

/// Asks for each of the three workarounds for Spectre, and makes it.
pub fn workarounds() {
    let results =
        [0x8000_8000, 0x8000_7fff, 0x8000_3fff].map(|it| [call(FEATURES, it), call(it, 0)]);
    println!("workarounds: {results:?}");
}

/// Counts the calls of `CPU_SUSPEND` that it takes to reach the timer's interrupt.
pub fn suspension(gic: Controller) {
    const CPU_SUSPEND: u32 = 0xc400_0001;
    gic.enable(timer::LINE, NORMAL);
    timer::set(timer::now() + timer::ticks(Duration::from_millis(100)));
    let mut calls = 0;
    while !gic.has_pending() {
        assert_eq!(call(CPU_SUSPEND, 0), 0);
        calls += 1;
    }
    // With an interrupt pending, it returns at once.
    assert_eq!(call(CPU_SUSPEND, 0), 0);
    let tick = take(gic, timer::LINE);
    timer::stop();
    gic.end(tick);
    println!("suspended {calls} times");
}
