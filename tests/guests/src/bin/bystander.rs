//! A periodic loop that proves itself undisturbed. It takes interrupts of the timer and of the
//! real-time clock; a lost, repeated or foreign one panics, as does changed memory.
//! It ends at a key, or when its neighbour says so.

#![no_std]
#![no_main]

use core::sync::atomic::Ordering::SeqCst;
use core::time::Duration;

use septum_guest::gic::Gic;
use septum_guest::mmio::Mmio;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::{console, println, timer};
use septum_test_guests::bench::{NORMAL, Source, sleep, spare_ram, take, word};

const PERIOD: Duration = Duration::from_millis(2);
const URGENT: u8 = 0x40;
const PERIODS_PER_KEY: u64 = 16;

fn pattern(offset: usize) -> u64 {
    (offset as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A digest of what lies below the variables: the tree, the code and the constants.
fn digest_of_image(tree: Tree) -> u64 {
    unsafe extern "C" {
        static __bss_start: u8;
    }
    let ram = tree.node("memory").and_then(|node| node.range(0));
    let base = ram.expect("no memory node").0;
    // SAFETY: it is only read, and nothing there changes once the console is set up.
    let image = unsafe { Mmio::new(base) };
    (0..&raw const __bss_start as usize - base)
        .step_by(8)
        .fold(0, |digest, at| digest.rotate_left(7) ^ image.read64(at))
}

fn main(tree: Tree) {
    let gic = Gic::for_this_cpu(tree).expect("no GIC");
    let (rtc, shared) = (Source::rtc(tree), SharedMemory::all(tree).next());
    gic.distribute(true);
    gic.enable(timer::LINE, URGENT);
    gic.enable(rtc.line(), NORMAL);
    let (ram, size) = spare_ram(tree);
    let offsets = || (0..size).step_by(8);
    offsets().for_each(|at| ram.write64(at, pattern(at)));
    println!("counting");
    let digest = digest_of_image(tree);
    if let Some(shared) = shared {
        shared.words[word::READY].store(1, SeqCst);
    }

    let mut periods = 0u64;
    loop {
        // The line is active in one period and idle in the next, so meddling meets both states.
        rtc.drive(true);
        let interrupt = take(gic, rtc.line());
        sleep(gic, PERIOD);
        rtc.drive(false);
        gic.end(interrupt);
        sleep(gic, PERIOD);
        periods += 2;
        if shared.is_some_and(|shared| shared.words[word::FINISH].load(SeqCst) != 0)
            || (periods.is_multiple_of(PERIODS_PER_KEY) && console::key().is_some())
        {
            break;
        }
    }
    assert_eq!(gic.acknowledge(), None, "an interrupt is left over");
    assert!(
        offsets().all(|at| ram.read64(at) == pattern(at)) && digest == digest_of_image(tree),
        "memory has changed"
    );
    let interrupts = periods + periods / 2;
    println!("undisturbed: {interrupts} interrupts, each once; memory unchanged");
}

septum_guest::entry!(main);
