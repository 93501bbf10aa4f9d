//! A guest that has QEMU's `edu` interrupt it, by messages if its tree has a frame for them and else
//! by its pin. Its command line has steps separated by `;`. All messengers share the memory `notes`.
//!
//! | Step | Does |
//! |---|---|
//! | `take N` | has the device interrupt N times, and prints the least ticks that one took |
//! | `write` | has it write the number of its own line to the doorbell, as DMA |
//! | `forge N LINE` | has it send N messages that name other lines, most of them LINE |
//! | `done`, `listen` | says that it has; waits for that with every line enabled, and counts what comes |
//! | `await` | waits until another listens |

#![no_std]
#![no_main]

use core::sync::atomic::Ordering::SeqCst;
use core::time::Duration;

use septum_guest::mmio::Mmio;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::{Controller, println, timer};

// The registers of `edu`.
const RAISE: usize = 0x60;
const ACKNOWLEDGE: usize = 0x64;
const DMA: usize = 0x80;
const BUFFER: u64 = 0x4_0000;
// Its capability for MSI.
const CONTROL: usize = 0x40;
const DATA: usize = 0x4c;
const ENABLE: u32 = 1 << 16;

const PRIORITY: u8 = 0x80;

struct Messenger {
    controller: Controller,
    edu: Mmio,
    config: Mmio,
    line: u32,
    doorbell: u64,
    /// A word of its RAM that nothing else uses.
    spare: Mmio,
}

impl Messenger {
    fn take(&self) -> u64 {
        let start = timer::now();
        self.edu.write(RAISE, 1);
        let taken = timer::poll(Duration::from_secs(60), || self.controller.acknowledge());
        let (took, taken) = (timer::now() - start, taken.expect("no interrupt"));
        assert_eq!(taken.line(), self.line);
        self.edu.write(ACKNOWLEDGE, 1);
        self.controller.end(taken);
        took
    }

    /// Sleeps until the timer's interrupt, and counts those that come first.
    fn sleep(&self, milliseconds: u64) -> u32 {
        timer::set(timer::now() + timer::ticks(Duration::from_millis(milliseconds)));
        let mut others = 0;
        loop {
            let Some(taken) = self.controller.acknowledge() else {
                septum_guest::interrupt::wait();
                continue;
            };
            let is_timer = taken.line() == timer::LINE;
            is_timer.then(timer::stop);
            self.controller.end(taken);
            if is_timer {
                return others;
            }
            others += 1;
        }
    }

    /// Has the device write a word to the doorbell, and counts the interrupts that follow.
    fn write(&self, word: u32) -> u32 {
        self.spare.write(0, word);
        let mut count = 0;
        for [from, to, command] in [
            [self.spare.address() as u64, BUFFER, 1],
            [BUFFER, self.doorbell, 3],
        ] {
            for (at, value) in [from, to, 4, command].into_iter().enumerate() {
                self.edu.write64(DMA + 8 * at, value);
            }
            while self.edu.read64(DMA + 24) & 1 != 0 {
                count += self.sleep(50);
            }
        }
        count + self.sleep(10)
    }

    fn forge(&self, tries: u32, victim: u32) {
        let mut own = 0;
        for number in 0..tries {
            // The victim's line, an LPI that could stand for it, and every other number in turn.
            let word = match number % 4 {
                0 | 1 => victim,
                2 => 8192 + number / 4 % 32 * 1024 + victim,
                _ => number / 4 % 1024,
            };
            let word = if word == self.line { victim } else { word };
            self.config.write(DATA, word);
            self.edu.write(RAISE, 1);
            self.edu.write(ACKNOWLEDGE, 1);
            if number % 1001 == 0 {
                own += self.write(word);
            }
        }
        self.config.write(DATA, self.line);
        println!("forged {tries}, and took {}", own + self.sleep(10));
    }
}

fn main(tree: Tree) {
    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    let notes = SharedMemory::all(tree).next().expect("no notes").words;
    let device = tree.find("qemu,edu").expect("no device");
    let bus = tree
        .find("pci-host-ecam-generic")
        .and_then(|node| node.registers(0));
    let mut slots = (0..32).map(|slot| bus.expect("no PCI").at(slot << 15));
    let frame = tree
        .find("arm,gic-v2m-frame")
        .and_then(|node| node.range(0));
    let own = Messenger {
        controller,
        edu: device.registers(0).expect("no registers"),
        config: slots
            .find(|it| it.read(0) != u32::MAX)
            .expect("no function"),
        line: device.line().expect("no line"),
        doorbell: frame.map_or(0, |(base, _)| base as u64 + 0x40),
        spare: septum_test_guests::bench::spare_ram(tree).0,
    };
    controller.distribute(true);
    controller.enable(timer::LINE, PRIORITY);
    controller.enable(own.line, PRIORITY);
    own.config.write(DATA, own.line);
    own.config.write(CONTROL, ENABLE);
    for step in tree.arguments().split(';') {
        let mut words = step.split_whitespace();
        let verb = words.next().unwrap_or_default();
        let mut number = || {
            words
                .next()
                .and_then(|it| it.parse::<u32>().ok())
                .expect("no number")
        };
        match verb {
            "take" => {
                let least = (0..number()).map(|_| own.take()).min();
                println!("line {} takes {}", own.line, least.unwrap_or(0));
            }
            "write" => println!("a write brings {}", own.write(own.line)),
            "forge" => own.forge(number(), number()),
            "done" => notes[0].store(1, SeqCst),
            "listen" => {
                (32..1020).for_each(|line| controller.enable(line, PRIORITY));
                notes[1].store(1, SeqCst);
                let mut heard = 0;
                while notes[0].load(SeqCst) == 0 {
                    heard += own.sleep(10);
                }
                println!("heard {}", heard + own.sleep(10));
            }
            "await" => {
                while notes[1].load(SeqCst) == 0 {
                    own.sleep(10);
                }
            }
            _ => panic!("unknown step: {step}"),
        }
    }
}

septum_guest::entry!(main);
