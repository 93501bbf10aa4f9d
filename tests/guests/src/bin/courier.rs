//! A guest that does DMA with QEMU's `edu` as its command line says: lives separated by `|`, each
//! of steps separated by `;`. The first word is its number among the couriers of the system, which
//! all share the memory `notes`. An address is hexadecimal, `secret`, or a shared memory's name.
//!
//! | Step | Does |
//! |---|---|
//! | `copy` | moves pages through the device, all over its RAM, and checks them |
//! | `read ADDRESS`, `write ADDRESS` | has the device read or write 8 bytes there |
//! | `flood ADDRESS` | has it write a page there, which QEMU does in 1,024 accesses |
//! | `show`, `peek ADDRESS` | prints the 8 bytes that the device holds; those that are there |
//! | `store ADDRESS VALUE` | writes 4 bytes itself |
//! | `launch`, `launch ADDRESS` | starts a write, by default to its RAM, and does not wait |
//! | `calm` | checks that no write lands in its RAM, and no interrupt comes |
//! | `hide`, `audit` | fills its RAM, and notes the address `secret`; checks that nothing has changed |
//! | `attach`, `detach` | takes the attachable `edu`, which later steps use; gives it up |
//! | `scan`, `meddle ADDRESS` | lists the PCI functions; tries to move every BAR there, and to use MSI |
//! | `pass N`, `await N` | makes it turn N; waits until it is |
//! | `reset`, `hang` | ends this life; waits to be stopped |

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use core::time::Duration;

use septum_guest::calls::{Attachable, Error};
use septum_guest::mmio::Mmio;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::{Node, Tree};
use septum_guest::{Controller, interrupt, power, println, timer};

/// The registers of `edu`.
mod edu {
    pub const STATUS: usize = 0x24;
    pub const ACKNOWLEDGE: usize = 0x64;
    pub const SOURCE: usize = 0x80;
    pub const DESTINATION: usize = 0x88;
    pub const COUNT: usize = 0x90;
    pub const COMMAND: usize = 0x98;
    pub const START: u64 = 1;
    pub const TO_MEMORY: u64 = 2;
    pub const INTERRUPT: u64 = 4;
    /// Its own 4 KiB, as it addresses them.
    pub const BUFFER: usize = 0x4_0000;
}

// The words of `notes`.
const TURN: usize = 0;
const SECRET: usize = 1;
const LIVES: usize = 2;

const PAGE: usize = 4096;
const WRITTEN: u64 = u64::from_le_bytes(*b"stranger");
const ATTACHED_LINE: u32 = 100;
const PRIORITY: u8 = 0x80;

fn pattern(offset: usize) -> u64 {
    (offset as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

struct Courier {
    tree: Tree,
    controller: Controller,
    notes: &'static [AtomicU64],
    spare: Mmio,
    size: usize,
    /// The device that steps use, and its line.
    device: Option<(Mmio, u32)>,
}

fn device(node: Option<Node>) -> Option<(Mmio, u32)> {
    node?.registers(0).zip(node?.line())
}

impl Courier {
    fn address(&self, text: &str) -> usize {
        match SharedMemory::all(self.tree).find(|memory| memory.name == text) {
            Some(memory) => memory.words.as_ptr() as usize,
            None if text.is_empty() => self.spare.address(),
            None if text == "secret" => self.notes[SECRET].load(SeqCst) as usize,
            None => usize::from_str_radix(text, 16).expect("not an address"),
        }
    }

    /// Sleeps until the next interrupt, which must be on `line`, and silences that with `silence`.
    fn take(&self, line: u32, silence: impl FnOnce()) {
        let taken = loop {
            match self.controller.acknowledge() {
                Some(taken) => break taken,
                None => interrupt::wait(),
            }
        };
        assert_eq!(taken.line(), line, "an interrupt that nothing asked for");
        silence();
        self.controller.end(taken);
    }

    fn sleep(&self, milliseconds: u64) {
        timer::set(timer::now() + timer::ticks(Duration::from_millis(milliseconds)));
        self.take(timer::LINE, timer::stop);
    }

    fn start(&self, memory: usize, count: usize, direction: u64) {
        let (edu, _) = self.device.expect("no device");
        let (source, destination) = match direction {
            edu::TO_MEMORY => (edu::BUFFER, memory),
            _ => (memory, edu::BUFFER),
        };
        edu.write64(edu::SOURCE, source as u64);
        edu.write64(edu::DESTINATION, destination as u64);
        edu.write64(edu::COUNT, count as u64);
        edu.write64(edu::COMMAND, edu::START | direction | edu::INTERRUPT);
    }

    fn transfer(&self, memory: usize, count: usize, direction: u64) {
        let (edu, line) = self.device.expect("no device");
        self.start(memory, count, direction);
        self.take(line, || edu.write(edu::ACKNOWLEDGE, edu.read(edu::STATUS)));
    }

    /// Puts [`WRITTEN`] in the device.
    fn charge(&self) {
        self.spare.write64(0, WRITTEN);
        self.transfer(self.spare.address(), 8, 0);
        self.spare.write64(0, 0);
    }

    /// Each transfer crosses from one page to the next, which need not be its physical neighbour.
    fn copy(&self) {
        let words = || (0..PAGE).step_by(8);
        let last = self.size - PAGE - 8;
        for (from, to) in [(8, last), (0x3800, 0x7800), (0xf800, 0x1f_f800)] {
            words().for_each(|at| self.spare.write64(from + at, pattern(from + at)));
            self.transfer(self.spare.address() + from, PAGE, 0);
            self.transfer(self.spare.address() + to, PAGE, edu::TO_MEMORY);
            for at in words() {
                assert_eq!(self.spare.read64(to + at), pattern(from + at));
                self.spare.write64(to + at, 0);
                self.spare.write64(from + at, 0);
            }
        }
        println!("copied");
    }

    fn attachable(&self) -> (Attachable, Node) {
        Attachable::find(self.tree, "qemu,edu").expect("no attachable device")
    }

    fn attach(&mut self) {
        let (attachable, node) = self.attachable();
        let mut refusals = 0;
        while let Err(error) = attachable.attach() {
            assert_eq!(error, Error::Busy);
            refusals += 1;
            self.sleep(10);
        }
        attachable.register(0, ATTACHED_LINE, PRIORITY).unwrap();
        self.controller.enable(ATTACHED_LINE, PRIORITY);
        self.device = node.registers(0).map(|edu| (edu, ATTACHED_LINE));
        println!("attached after {refusals} refusals");
    }

    /// The configuration space of every function on bus 0.
    fn functions(&self) -> impl Iterator<Item = (usize, Mmio)> {
        let bridge = self.tree.find("pci-host-ecam-generic");
        let bus = bridge.and_then(|node| node.registers(0)).expect("no PCI");
        (0..256).map(move |number| (number, bus.at(number * PAGE)))
    }

    fn scan(&self) {
        for (number, function) in self.functions().filter(|(_, f)| f.read(0) != u32::MAX) {
            function.write(0x10, u32::MAX);
            let size = function.read(0x10).wrapping_neg();
            function.write(0x10, 0);
            let (id, bar) = (function.read(0), function.read(0x10));
            let capability = function.read(function.read(0x34) as usize) & 0xff;
            println!(
                "slot {}.{}: {id:x}, {size:#x} at {bar:#x}, capability {capability}",
                number / 8,
                number % 8
            );
        }
        println!("scanned");
    }

    fn act(&mut self, step: &str) {
        let (verb, operand) = step.split_once(' ').unwrap_or((step, ""));
        let turn = || operand.parse::<u64>().expect("not a turn");
        let words = || (PAGE..self.size).step_by(8);
        match verb {
            "copy" => self.copy(),
            "read" => self.transfer(self.address(operand), 8, 0),
            "write" => {
                self.charge();
                self.transfer(self.address(operand), 8, edu::TO_MEMORY);
            }
            "flood" => self.transfer(self.address(operand), PAGE, edu::TO_MEMORY),
            "peek" => {
                // SAFETY: it is only read.
                let word = unsafe { Mmio::new(self.address(operand)) };
                println!("{operand} is {:016x}", word.read64(0));
            }
            "store" => {
                let (address, value) = operand.split_once(' ').expect("no value");
                // SAFETY: tests give the addresses of registers.
                let register = unsafe { Mmio::new(self.address(address)) };
                register.write(0, self.address(value) as u32);
            }
            "show" => {
                self.spare.write64(0, u64::MAX);
                self.transfer(self.spare.address(), 8, edu::TO_MEMORY);
                println!("holds {:016x}", self.spare.read64(0));
            }
            "launch" => {
                self.charge();
                self.start(self.address(operand), 8, edu::TO_MEMORY);
            }
            "calm" => {
                self.sleep(300);
                assert_eq!(self.spare.read64(0), 0, "a write has landed");
                println!("calm");
            }
            "hide" => {
                words().for_each(|at| self.spare.write64(at, pattern(at)));
                let secret = self.spare.address() + self.size - 8;
                self.notes[SECRET].store(secret as u64, SeqCst);
                println!("secret at {secret:#x}");
            }
            "audit" => {
                assert!(words().all(|at| self.spare.read64(at) == pattern(at)));
                println!("memory unchanged");
            }
            "attach" => self.attach(),
            "detach" => {
                self.attachable().0.detach().unwrap();
                self.device = device(self.tree.find("qemu,edu"));
            }
            "scan" => self.scan(),
            "meddle" => {
                const MSI_ENABLE: u32 = 1 << 16;
                for (_, function) in self.functions() {
                    function.write(0x10, self.address(operand) as u32);
                    function.write(0x40, MSI_ENABLE);
                    function.write(0x04, 0);
                }
            }
            "pass" => self.notes[TURN].store(turn(), SeqCst),
            "await" => {
                while self.notes[TURN].load(SeqCst) < turn() {
                    self.sleep(10);
                }
            }
            "reset" => power::reset(),
            "hang" => {
                self.sleep(60_000);
                panic!("it has not been stopped");
            }
            _ => panic!("unknown step: {step}"),
        }
    }
}

fn main(tree: Tree) {
    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    let notes = SharedMemory::all(tree).find(|memory| memory.name == "notes");
    let (spare, size) = septum_test_guests::bench::spare_ram(tree);
    let mut courier = Courier {
        tree,
        controller,
        notes: notes.expect("no notes").words,
        spare,
        size,
        device: device(tree.find("qemu,edu")),
    };
    controller.distribute(true);
    controller.enable(timer::LINE, PRIORITY);
    if let Some((_, line)) = courier.device {
        controller.enable(line, PRIORITY);
    }

    let (number, lives) = tree.arguments().split_once(' ').expect("no steps");
    let lived = &courier.notes[LIVES + number.parse::<usize>().expect("no number")];
    let life = lived.load(SeqCst);
    lived.store(life + 1, SeqCst);
    let steps = lives.split('|').nth(life as usize).expect("no more lives");
    steps.split(';').for_each(|step| courier.act(step.trim()));
    println!("done");
}

septum_guest::entry!(main);
