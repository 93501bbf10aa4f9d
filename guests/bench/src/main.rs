//! A guest that runs the workloads named on its command line, with `;` between them. Like the
//! probe, it knows nothing of what is under it, and prints `probe NAME VALUE` lines.
//!
//! | Workload | Does |
//! |---|---|
//! | `entry` | prints the time of its first instruction |
//! | `listen` | enables every line in its device tree |
//! | `sleep MICROSECONDS`, `idle` | sleeps for that long; for ever |
//! | `latency` | see [`latency`] |
//! | `order`, `storm` | see the architecture's modules with those names |
//! | `hurry` | on RISC-V: see its `hurry` |
//! | `send`, `receive`, `both` | see [`exchange`] |
//! | `watch`, `busy`, `exit`, `pester` | see [`windows`] |
//! | `meter CACHE`, `rival CACHE START END` | see [`trial`] |
//! | `reboot` | has its partition restarted |
//! | `victim ADDRESS SIZE PAUSE`, `thrash ADDRESS SIZE`, `spin` | on Arm: see its `memory` |

#![no_std]
#![no_main]

#[cfg_attr(target_arch = "aarch64", path = "arm/mod.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv/mod.rs")]
mod arch;
mod exchange;
mod latency;
mod trial;
mod windows;

use core::time::Duration;

use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, println, timer};

use arch::stamp;

septum_guest::entry!(main);

/// It only ends a hang.
const PATIENCE: Duration = Duration::from_secs(1);
/// The timer's priority, and a doorbell's.
const URGENT: u8 = 0x40;
/// That of devices.
const ROUTINE: u8 = 0xa0;

fn main(tree: Tree) {
    let entry = stamp::read();
    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    stamp::install();
    controller.distribute(true);
    controller.enable(timer::LINE, URGENT);
    for workload in tree.arguments().split(';') {
        let mut words = workload.split_whitespace();
        let name = words.next().unwrap_or_default();
        let mut number = || -> usize { words.next().and_then(|n| n.parse().ok()).expect(name) };
        match name {
            "entry" => println!("probe entry {entry}"),
            "listen" => listen(tree, controller),
            "sleep" => sleep(controller, Duration::from_micros(number() as u64)),
            "idle" => idle(),
            "latency" => latency::latency(tree, controller),
            "order" => arch::order(tree, controller),
            "storm" => arch::storm(tree, controller),
            "send" | "receive" => exchange::between_partitions(tree, controller, name == "send"),
            "watch" => windows::watch(tree),
            "busy" => windows::busy(),
            "exit" => windows::exit(controller),
            "pester" => windows::pester(tree, controller),
            "meter" => trial::meter(tree, controller, number()),
            "rival" => trial::rival(tree, controller, number(), number()..number()),
            "reboot" => septum_guest::power::reset(),
            "both" => exchange::between_cores(tree, controller),
            #[cfg(target_arch = "riscv64")]
            "hurry" => arch::hurry(controller),
            #[cfg(target_arch = "aarch64")]
            "victim" => arch::memory::victim(controller, number(), number(), number() as u64),
            #[cfg(target_arch = "aarch64")]
            "thrash" => arch::memory::thrash(number(), number()),
            #[cfg(target_arch = "aarch64")]
            "spin" => arch::memory::spin(controller),
            _ => panic!("unknown workload: {name}"),
        }
    }
    println!("probe done");
}

fn listen(tree: Tree, controller: Controller) {
    let mut count = 0;
    for node in tree.nodes() {
        arch::each_line(controller, node, |line| {
            controller.enable(line, ROUTINE);
            count += 1;
        });
    }
    println!("probe lines {count}");
}

fn idle() -> ! {
    loop {
        interrupt::wait();
    }
}

/// Sleeps with interrupts masked until one comes, and takes it.
fn next_interrupt(controller: Controller) -> arch::Interrupt {
    loop {
        interrupt::wait();
        if let Some(interrupt) = controller.acknowledge() {
            return interrupt;
        }
    }
}

/// Sleeps, on one interrupt of the timer.
fn sleep(controller: Controller, time: Duration) {
    timer::set(timer::now() + timer::ticks(time));
    let tick = next_interrupt(controller);
    timer::stop();
    controller.end(tick);
}

/// Prints the median of `samples` as `name`, and the worst as `name_max`.
fn report(name: core::fmt::Arguments, samples: &mut [u64]) {
    samples.sort_unstable();
    println!("probe {name} {}", samples[samples.len() / 2]);
    println!("probe {name}_max {}", samples[samples.len() - 1]);
}
