//! A sender and a receiver: two partitions with a shared memory and its doorbells, or two cores of
//! one guest with IPIs.

use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};
use core::time::Duration;

use septum_guest::shared::{Doorbell, SharedMemory};
use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, println, start};

use crate::arch::{self, IPI, clock, stamp};
use crate::{PATIENCE, URGENT, report};

const SAMPLES: usize = 101;
/// Long enough for the receiver to be back from its own signal.
const SETTLE: Duration = Duration::from_micros(5);
const WORDS_A_MIB: u64 = (1 << 20) / 8;
/// Each transfer's name, the words in its buffer, and whether it polls instead of interrupting.
const TRANSFERS: [(&str, usize, bool); 3] = [
    ("4k", 512, false),
    ("64k", 8192, false),
    ("4k_polled", 512, true),
];

/// The shared words. Each side counts its polled signals in the word with its own number.
const RECEIVER: usize = 0;
const SENDER: usize = 1;
const ANSWER: usize = 2;
const BUFFER: usize = 8;

static WORDS: [AtomicU64; BUFFER + 8192] = [const { AtomicU64::new(0) }; BUFFER + 8192];
static TREE: AtomicPtr<Tree> = AtomicPtr::new(ptr::null_mut());

struct Side {
    controller: Controller,
    words: &'static [AtomicU64],
    doorbell: Option<Doorbell>,
    own: usize,
    /// The interrupts so far, and the latest one's stamp.
    rung: AtomicU64,
    stamp: AtomicU64,
}

impl Side {
    fn run(
        controller: Controller,
        words: &'static [AtomicU64],
        doorbell: Option<Doorbell>,
        own: usize,
    ) {
        controller.enable(doorbell.map_or(IPI, |doorbell| doorbell.line), URGENT);
        arch::prepare_to_give_way(controller);
        let side = Self {
            controller,
            words,
            doorbell,
            own,
            rung: AtomicU64::new(0),
            stamp: AtomicU64::new(0),
        };
        let handler = || {
            if let Some(interrupt) = controller.acknowledge() {
                side.stamp.store(stamp::read(), Relaxed);
                side.rung.store(side.rung.load(Relaxed) + 1, Release);
                controller.end(interrupt);
            }
        };
        let mut ear = Ear {
            counters: [&side.rung, &words[1 - own]],
            heard: [0; 2],
            patience: clock::ticks(PATIENCE),
        };
        interrupt::with_handler(handler, || match own {
            SENDER => side.send(&mut ear),
            _ => side.receive(&mut ear),
        });
    }

    fn signal(&self, polled: bool) {
        let count = &self.words[self.own];
        match self.doorbell {
            _ if polled => count.store(count.load(Relaxed) + 1, Release),
            Some(doorbell) => doorbell.ring(),
            // The sender is core 0.
            None => self.controller.send(IPI, 1 << self.own),
        }
    }

    fn send(&self, ear: &mut Ear) {
        ear.wait(true);
        let mut latencies = [0; SAMPLES];
        for latency in &mut latencies {
            arch::give_way_for(SETTLE);
            arch::mark::<true>();
            let start = clock::now();
            self.signal(false);
            ear.wait(false);
            arch::mark::<false>();
            *latency = self.words[ANSWER].load(Acquire) - start;
        }
        report(format_args!("latency"), &mut latencies);

        for (name, length, polled) in TRANSFERS {
            let (buffer, start) = (&self.words[BUFFER..][..length], clock::now());
            for first in (0..WORDS_A_MIB).step_by(length) {
                for (word, value) in buffer.iter().zip(first..) {
                    word.store(value, Relaxed);
                }
                self.signal(polled);
                ear.wait(polled);
            }
            let time = clock::now() - start;
            let sum = self.words[ANSWER].load(Acquire);
            assert_eq!(sum, (0..WORDS_A_MIB).sum(), "the data was damaged");
            println!("probe mib_{name} {time}");
        }
    }

    fn receive(&self, ear: &mut Ear) {
        self.signal(true);
        for _ in 0..SAMPLES {
            ear.wait(false);
            self.words[ANSWER].store(self.stamp.load(Relaxed), Release);
            self.signal(false);
        }
        for (_, length, polled) in TRANSFERS {
            let (buffer, mut sum) = (&self.words[BUFFER..][..length], 0);
            for _ in (0..WORDS_A_MIB).step_by(length) {
                ear.wait(polled);
                sum += buffer.iter().map(|word| word.load(Relaxed)).sum::<u64>();
                self.words[ANSWER].store(sum, Release);
                self.signal(polled);
            }
        }
    }
}

/// The other side's interrupts and polled signals, and how many of each have been waited for.
struct Ear<'a> {
    counters: [&'a AtomicU64; 2],
    heard: [u64; 2],
    patience: u64,
}

impl Ear<'_> {
    fn wait(&mut self, polled: bool) {
        let (kind, start) = (usize::from(polled), clock::now());
        while self.counters[kind].load(Acquire) == self.heard[kind] {
            assert!(clock::now() - start < self.patience, "a signal was lost");
            arch::give_way();
        }
        self.heard[kind] += 1;
    }
}

pub fn between_partitions(tree: Tree, controller: Controller, sends: bool) {
    let memory = SharedMemory::all(tree).next().expect("no shared memory");
    let own = if sends { SENDER } else { RECEIVER };
    Side::run(controller, memory.words, memory.doorbell, own);
}

pub fn between_cores(mut tree: Tree, controller: Controller) {
    extern "C" fn receiver() {
        // SAFETY: the first core keeps the tree there until this one has answered it.
        let tree = unsafe { *TREE.load(Acquire) };
        let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
        stamp::install();
        Side::run(controller, &WORDS, None, RECEIVER);
        // Turning off would be counted in the last transfer.
        crate::idle()
    }
    TREE.store(&raw mut tree, Release);
    assert_eq!(start::cpu(1, receiver), 0, "no second core");
    Side::run(controller, &WORDS, None, SENDER);
}
