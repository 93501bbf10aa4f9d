//! An Arm guest that runs the workloads named on its command line, with `;` between them. Like the
//! probe, it knows nothing of what is under it, and prints `probe NAME VALUE` lines.
//!
//! | Workload | Does |
//! |---|---|
//! | `entry` | prints the time of its first instruction |
//! | `listen` | enables every line in its device tree |
//! | `sleep MICROSECONDS`, `idle` | sleeps for that long; for ever |
//! | `latency`, `order`, `storm` | see [`latency`] and [`storm`] |
//! | `send`, `receive`, `both` | see [`exchange`] |
//! | `victim ADDRESS SIZE PAUSE`, `thrash ADDRESS SIZE`, `spin` | see [`memory`] |

#![no_std]
#![no_main]

mod exchange;
mod latency;
mod memory;
mod source;
mod stamp;
mod storm;

use core::time::Duration;

use septum_guest::gic::Gic;
use septum_guest::tree::Tree;
use septum_guest::{interrupt, println, timer};

septum_guest::entry!(main);

/// It only ends a hang.
const PATIENCE: Duration = Duration::from_secs(1);
/// The timer's priority, and a doorbell's.
const URGENT: u8 = 0x40;
/// That of devices.
const ROUTINE: u8 = 0xa0;

fn main(tree: Tree) {
    let entry = stamp::read();
    let gic = Gic::for_this_cpu(tree).expect("no GIC");
    stamp::install();
    gic.distribute(true);
    gic.enable(timer::LINE, URGENT);
    for workload in tree.arguments().split(';') {
        let mut words = workload.split_whitespace();
        let name = words.next().unwrap_or_default();
        let mut number = || -> usize { words.next().and_then(|n| n.parse().ok()).expect(name) };
        match name {
            "entry" => println!("probe entry {entry}"),
            "listen" => listen(tree, gic),
            "sleep" => sleep(gic, Duration::from_micros(number() as u64)),
            "idle" => idle(),
            "latency" => latency::latency(tree, gic),
            "order" => latency::order(gic),
            "storm" => storm::storm(tree, gic),
            "send" | "receive" => exchange::between_partitions(tree, gic, name == "send"),
            "both" => exchange::between_cores(tree, gic),
            "victim" => memory::victim(gic, number(), number(), number() as u64),
            "thrash" => memory::thrash(number(), number()),
            "spin" => memory::spin(gic),
            _ => panic!("unknown workload: {name}"),
        }
    }
    println!("probe done");
}

fn listen(tree: Tree, gic: Gic) {
    let mut count = 0;
    for node in tree.nodes() {
        for first in (0..).step_by(3) {
            match [first, first + 1].map(|cell| node.cell("interrupts", cell)) {
                [Some(0), Some(spi)] => gic.enable(32 + spi, ROUTINE),
                [Some(_), _] => continue,
                _ => break,
            }
            count += 1;
        }
    }
    println!("probe lines {count}");
}

fn idle() -> ! {
    loop {
        interrupt::wait();
    }
}

/// Sleeps, on one interrupt of the timer.
fn sleep(gic: Gic, time: Duration) {
    timer::set(timer::now() + timer::ticks(time));
    let tick = loop {
        interrupt::wait();
        if let Some(tick) = gic.acknowledge() {
            break tick;
        }
    };
    timer::stop();
    gic.end(tick);
}

/// Prints the median of `samples` as `name`, and the worst as `name_max`.
fn report(name: core::fmt::Arguments, samples: &mut [u64]) {
    samples.sort_unstable();
    println!("probe {name} {}", samples[samples.len() / 2]);
    println!("probe {name}_max {}", samples[samples.len() - 1]);
}
