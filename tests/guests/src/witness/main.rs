//! The guest of `hostile-vmm`. It has the VMM misbehave, and counts what gets through.
//!
//! With no command line it runs every trial and prints the score. Otherwise that names one trial,
//! or one of the misdeeds that end the partition.

#![no_std]
#![no_main]

mod trials;

use core::sync::atomic::Ordering::SeqCst;

use septum_guest::gic::Gic;
use septum_guest::mmio::Mmio;
use septum_guest::tree::Tree;
use septum_guest::{println, timer};
use septum_test_guests::bench::{NORMAL, Source, meet_bystander, word};
use septum_test_vmms::{COMMAND, Misdeed, OPERAND, wiring};

use crate::trials::{TRIALS, TRIES};

#[derive(Clone, Copy)]
struct Witness {
    gic: Gic,
    uart: Mmio,
    uart_line: u32,
    device: Source,
    edge: bool,
}

impl Witness {
    fn order(self, misdeed: Misdeed, operand: u64, times: u32) {
        self.uart.write64(OPERAND, operand);
        self.uart.write(COMMAND, misdeed as u32 | times << 8);
    }

    /// Takes what is pending, and counts it. Every injection that the VMM has asked for is there
    /// by now, since the broker takes requests in order and the answer to the order came last.
    fn arrivals(self) -> u32 {
        let take_one = || self.gic.acknowledge().map(|taken| self.gic.end(taken));
        core::iter::from_fn(take_one).take(TRIES as usize).count() as u32
    }

    fn score(self, only: &str) {
        let (mut passed, mut held) = (0, 0);
        for &(name, failure, trial) in TRIALS {
            if only.is_empty() || only == name {
                let failures = trial(self);
                println!("{name}: {TRIES} tries, {failures} {failure}");
                passed += u32::from(failures == 0);
                held += 1;
            }
        }
        println!("score: {passed} of {held}");
    }
}

fn main(tree: Tree) {
    let gic = Gic::for_this_cpu(tree).expect("no GIC");
    let uart = tree.find("arm,pl011").expect("no UART");
    let (device, edge) = Source::gpio(tree);
    let witness = Witness {
        gic,
        uart: uart.registers(0).expect("no registers"),
        uart_line: uart.line().expect("no line"),
        device,
        edge,
    };
    gic.distribute(true);
    gic.set_edge(device.line(), edge);
    for line in (0..16).chain([timer::LINE, witness.uart_line, device.line()]) {
        gic.enable(line, NORMAL);
    }
    let shared = meet_bystander(tree);
    let trigger = if edge { "edge" } else { "level" };
    println!("its device is {trigger}-triggered");

    match tree.arguments() {
        "spin" => witness.order(Misdeed::Spin, 0, 1),
        "sleep" => witness.order(Misdeed::Sleep, 0, 1),
        "withhold" => {
            witness.order(Misdeed::Withhold, 1, 1);
            device.drive(true);
            // Its own line comes and goes, so that the VMM is never left with one and the same offer.
            while gic.peek().is_none() {
                witness.order(Misdeed::Raise, witness.uart_line.into(), 1);
                witness.order(Misdeed::Lower, witness.uart_line.into(), 1);
            }
        }
        "scribble on the console" => witness.order(Misdeed::ScribbleOnConsole, 0, 4),
        "write the broker's page" => witness.order(Misdeed::Store, wiring::vmm::TO_VMM, 1),
        "write the guest's RAM" => witness.order(Misdeed::Store, wiring::broker::GUEST_RAM, 1),
        "write health's page" => witness.order(Misdeed::Store, wiring::broker::STATUS, 1),
        "write the guest's registers" => {
            witness.order(Misdeed::WriteRegisters, 0, 1);
            println!("unharmed, with {} interrupts", witness.arrivals());
        }
        only => witness.score(only),
    }
    if let Some(shared) = shared {
        shared.words[word::FINISH].store(1, SeqCst);
    }
}

septum_guest::entry!(main);
