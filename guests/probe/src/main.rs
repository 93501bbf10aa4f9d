//! An EL1 guest that times the interrupt paths of whatever runs under it, and knows nothing of it.
//!
//! Under `-icount shift=0` with a 1 GHz counter a tick is an instruction, so the figures are
//! instruction counts. Each is the median of 101 samples; `_max` is the worst.

#![no_std]
#![no_main]

mod board;
mod report;
mod sample;

use core::arch::{asm, global_asm};

use board::{GICV3, RTC, RTC_LINE, TIMER_LINE};
use sample::Sample;

const SAMPLES: usize = 101;

global_asm!(
    include_str!("entry.s"),
    main = sym main,
    unexpected = sym unexpected,
    log = sym sample::LOG,
    gicv3 = const GICV3 as u8,
    xen = const board::XEN as u8,
    gicc = const board::GICC,
    rtc = const RTC,
    rtcimsc = const board::RTCIMSC,
    rtc_line = const RTC_LINE,
    timer_line = const TIMER_LINE,
    padding = const if GICV3 { 7 } else { 11 },
);

/// The sample with `rank` smaller ones. Sorting would bring in panic messages, and with them
/// absolute addresses.
fn ranked(samples: &[u64; SAMPLES], rank: usize) -> u64 {
    let reaches = |limit: &u64| samples.iter().filter(|&sample| sample <= limit).count() > rank;
    samples.iter().copied().filter(reaches).min().unwrap_or(0)
}

fn measure(name: &str, take: impl Fn() -> Option<Sample>) {
    let (mut latencies, mut round_trips) = ([0; SAMPLES], [0; SAMPLES]);
    for (latency, round_trip) in latencies.iter_mut().zip(&mut round_trips) {
        let Some(sample) = take() else {
            return report::lost(name, "_latency");
        };
        (*latency, *round_trip) = (sample.latency, sample.round_trip);
    }
    report::figure(name, "_latency", &[ranked(&latencies, SAMPLES / 2)]);
    report::figure(name, "_latency_max", &[ranked(&latencies, SAMPLES - 1)]);
    report::figure(name, "_round_trip", &[ranked(&round_trips, SAMPLES / 2)]);
    report::figure(
        name,
        "_round_trip_max",
        &[ranked(&round_trips, SAMPLES - 1)],
    );
}

/// The SGIs pend from least to most urgent, so they must arrive from 15 down to 0.
fn priority_order() {
    let Some(order) = sample::sgi_order() else {
        return report::lost("priority", "_misplaced");
    };
    let misplaced = order
        .iter()
        .zip((0..16).rev())
        .filter(|&(&got, due)| got != due);
    report::figure("priority", "_order", &order);
    report::figure("priority", "_misplaced", &[misplaced.count() as u64]);
}

extern "C" fn main(entry_time: u64) -> ! {
    report::figure("counter_hz", "", &[board::counter_hz()]);
    report::figure("entry", "", &[entry_time]);
    board::start_gic();
    board::enable(TIMER_LINE, 0x80);
    board::enable(RTC_LINE, 0x80);
    for line in 0..16 {
        board::enable(line, 0xe0 - 8 * line as u32);
    }
    board::write(RTC + board::RTCMR, board::read(RTC));

    measure("device", sample::marked::<0>(sample::device));
    measure("timer", sample::marked::<1>(sample::timer));
    measure("alternating", sample::alternating);
    let reads = core::array::from_fn(|_| sample::distributor_read());
    report::figure("distributor_read", "", &[ranked(&reads, SAMPLES / 2)]);
    measure("sgi", sample::marked::<2>(sample::sgi));
    priority_order();
    report::text("probe done\r\n");
    board::power_off()
}

extern "C" fn unexpected() -> ! {
    let syndrome;
    // SAFETY: reading the syndrome has no effect.
    unsafe { asm!("mrs {}, esr_el1", out(reg) syndrome) };
    report::figure("exception", "", &[syndrome]);
    // Powering off may be the very thing that raised the exception.
    loop {
        // SAFETY: waiting changes no state.
        unsafe { asm!("wfi") };
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    report::text("probe panic\r\n");
    board::power_off()
}
