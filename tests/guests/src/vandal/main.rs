//! A guest that does whatever its seed says, on each of its cores, and judges nothing.
//!
//! It runs random instructions on random values, which favour the addresses of its own devices and of its
//! neighbours'. It may wreck itself, and its watchdog then brings it back. Its command line is the seed,
//! and then addresses to favour. All are decimal.

#![no_std]
#![no_main]

#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv.rs")]
mod arch;
mod queues;

use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use core::time::Duration;

use fastrand::Rng;
use septum_guest::mmio::Mmio;
use septum_guest::shared::{Doorbell, SharedMemory};
use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, println, start, timer, watchdog};

/// It says so after each so many acts.
const ROUND: u64 = 1000;
const MOST_PLACES: usize = 48;

/// The address of the first core's [`Tree`].
static TREE: AtomicU64 = AtomicU64::new(0);

/// What an instruction finds in its first eight registers for arguments.
type Values = [u64; 8];

struct Vandal {
    rng: Rng,
    watchdog: Mmio,
    controller: Controller,
    /// The start and the size of each range that it favours.
    places: [(usize, usize); MOST_PLACES],
    place_count: usize,
    /// What it needs of its tree, which is slow to read.
    cpus: usize,
    lines: [Option<u32>; 6],
    queues: [Option<Mmio>; 3],
    doorbell: Option<Doorbell>,
    /// RAM that holds nothing of its own.
    scratch: usize,
}

impl Vandal {
    fn new(tree: Tree) -> Self {
        let mut numbers = tree
            .arguments()
            .split(' ')
            .filter_map(|it| it.parse::<usize>().ok());
        // The time tells its lives and its cores apart.
        let seed = numbers.next().unwrap_or(0) as u64 ^ timer::now() << 20;
        let (ram, _) = tree
            .node("memory")
            .and_then(|it| it.range(0))
            .expect("no memory node");
        let own = tree
            .nodes()
            .flat_map(|node| (0..3).filter_map(move |at| node.range(at)));
        let all = numbers
            .map(|it| (it, 0x1000))
            .chain(own.filter(|it| it.0 != ram && it.1 != 0));
        let mut places = [(0, 0); MOST_PLACES];
        let place_count = places.iter_mut().zip(all).map(|(to, it)| *to = it).count();
        let mut lines = tree.nodes().filter_map(|it| it.line());
        let devices = tree.nodes().filter(|it| it.is_compatible("virtio,mmio"));
        let mut queues = devices.filter_map(|it| it.registers(0));
        Self {
            rng: Rng::with_seed(seed),
            watchdog: watchdog::refresh_frame(tree).expect("no watchdog"),
            cpus: tree.cpus(),
            lines: [(); 6].map(|()| lines.next()),
            queues: [(); 3].map(|()| queues.next()),
            doorbell: SharedMemory::all(tree).find_map(|it| it.doorbell),
            controller: Controller::for_this_cpu(tree).expect("no interrupt controller"),
            places,
            place_count,
            scratch: ram + (4 << 20),
        }
    }

    /// Registers come in banks, and most are at the start of one.
    fn address(&mut self) -> u64 {
        let (start, size) = self.places[self.rng.usize(..self.place_count)];
        let banks =
            [0, 0, 0x80, 0x100, 0x1000, 0x1_0000].map(|stride| stride * self.rng.usize(..32));
        let near = [0x10, 0x80, 0x1000][self.rng.usize(..3)];
        let offset =
            banks[self.rng.usize(..6)] + banks[self.rng.usize(..4)] + self.rng.usize(..near);
        let alignment = if self.rng.u8(..16) == 0 { 1 } else { 4 };
        (start + offset % size / alignment * alignment) as u64
    }

    fn value(&mut self) -> u64 {
        match self.rng.u8(..10) {
            0 => 0,
            1 => u64::MAX,
            2 | 3 => self.rng.u64(..40),
            4 => 1 << self.rng.u32(..64),
            5 => (self.scratch + self.rng.usize(..1 << 20)) as u64,
            6 => self.address(),
            7 => self.rng.u32(..).into(),
            _ => self.rng.u64(..),
        }
    }

    fn values(&mut self) -> Values {
        [(); 8].map(|()| self.value())
    }

    fn line(&mut self) -> u32 {
        let own = self.lines[self.rng.usize(..6)];
        own.unwrap_or_else(|| [timer::LINE, self.rng.u32(1..16)][self.rng.usize(..2)])
    }

    /// As a driver would, so that the other acts find interrupts in every state.
    fn use_interrupts(&mut self) {
        let (controller, line) = (self.controller, self.line());
        match self.rng.u8(..12) {
            0 => controller.distribute(true),
            1 | 2 => controller.enable(line, self.rng.u8(..)),
            3 => controller.disable(line),
            4 | 5 => controller.send(
                arch::ipi(&mut self.rng),
                self.rng.u8(..) & ((1 << self.cpus) - 1),
            ),
            6 => {
                timer::set(timer::now() + timer::ticks(Duration::from_micros(self.rng.u64(..200))))
            }
            7 => _ = controller.acknowledge(),
            _ => controller
                .acknowledge()
                .into_iter()
                .for_each(|it| controller.end(it)),
        }
    }

    fn act(&mut self) {
        match self.rng.u16(..1000) {
            0..400 => {
                let mut values = self.values();
                values[0] = self.address();
                arch::run(arch::access(&mut self.rng), values);
            }
            400..600 => self.use_interrupts(),
            600..750 => arch::use_system_register(self),
            750..850 => arch::call(self),
            850..970 => self.use_a_queue(),
            970..995 => self.doorbell.into_iter().for_each(Doorbell::ring),
            995..998 => _ = start::cpu(self.rng.usize(..self.cpus), later_core),
            _ => {
                timer::set(timer::now() + timer::ticks(Duration::from_micros(100)));
                self.controller.enable(timer::LINE, 0);
                interrupt::wait();
            }
        }
    }

    fn rampage(&mut self) -> ! {
        loop {
            for count in 0..ROUND {
                if count % 50 == 0 {
                    self.watchdog.write(0, 0);
                }
                self.act();
            }
            println!("\nanother thousand");
        }
    }
}

extern "C" fn later_core() {
    // SAFETY: the first core keeps its tree there until the partition dies.
    Vandal::new(unsafe { *(TREE.load(SeqCst) as *const Tree) }).rampage();
}

fn main(tree: Tree) {
    TREE.store(&raw const tree as u64, SeqCst);
    Vandal::new(tree).rampage();
}

septum_guest::entry!(main);
