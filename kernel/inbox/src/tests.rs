//! A few cores, in every interleaving of up to two preemptions and every reordering that the memory
//! model allows.

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::thread::spawn;

use super::*;

/// A thread's registers. `loom` fails if two cores touch them without one coming first.
type Registers = UnsafeCell<u64>;

const LOW: ThreadId = ThreadId::new(3).unwrap();
const HIGH: ThreadId = ThreadId::new(70).unwrap();

/// A core: its inbox, and the line that interrupts it.
struct Core {
    inbox: Inbox<Registers>,
    kick: Flags,
}

impl Core {
    fn new() -> Arc<Self> {
        let inbox = Inbox {
            arrived: Marks::default(),
            notified: Marks::default(),
            closed: Default::default(),
            threads: core::array::from_fn(|_| AtomicPtr::default()),
            channels: core::array::from_fn(|_| Flags::default()),
        };
        let kick = Flags::default();
        Arc::new(Self { inbox, kick })
    }

    fn send(&self, id: ThreadId, value: u64) {
        let registers = Box::leak(Box::new(Registers::new(0)));
        // SAFETY: the reference is this core's alone.
        registers.with_mut(|at| unsafe { *at = value });
        self.inbox.hand_over(id, registers);
        self.kick.raise(1);
    }

    fn notify(&self, id: ThreadId, channels: u64) {
        if self.inbox.notify(id, channels) {
            self.kick.raise(1);
        }
    }

    fn is_interrupted(&self) -> bool {
        self.kick.take() != 0
    }

    fn take_threads(&self, taken: &mut Vec<(ThreadId, u64)>) {
        self.inbox.take_threads(|id, registers| {
            // SAFETY: the reference is this core's alone.
            taken.push((id, registers.with(|at| unsafe { *at })));
        });
    }
}

/// Runs `senders` on cores of their own. The receiver takes its turn once while they run, and once
/// after they have ended.
fn race(core: &Arc<Core>, senders: [fn(&Core); 2], mut turn: impl FnMut()) {
    let senders = senders.map(|sender| {
        let core = core.clone();
        spawn(move || sender(&core))
    });
    turn();
    senders.into_iter().for_each(|it| it.join().unwrap());
    turn();
}

/// Most faults of ordering show within two preemptions, and each one more costs ten times as long.
fn model(test: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.check(test);
}

#[test]
fn each_thread_arrives_once_with_all_that_was_written_to_it() {
    model(|| {
        let (core, mut taken) = (Core::new(), Vec::new());
        let senders: [fn(&Core); 2] = [|core| core.send(LOW, 1), |core| core.send(HIGH, 2)];
        race(&core, senders, || {
            if core.is_interrupted() {
                core.take_threads(&mut taken);
            }
        });
        taken.sort();
        assert_eq!(taken, [(LOW, 1), (HIGH, 2)]);
    });
}

#[test]
fn a_thread_may_be_taken_before_its_interrupt_comes() {
    model(|| {
        let (core, mut taken) = (Core::new(), Vec::new());
        race(&core, [|core| core.send(LOW, 1), |_| {}], || {
            core.take_threads(&mut taken);
        });
        assert_eq!(taken, [(LOW, 1)]);
    });
}

const NOTIFIERS: [fn(&Core); 2] = [|core| core.notify(LOW, 1), |core| core.notify(LOW, 2)];

#[test]
fn no_notification_is_lost_or_repeated_for_a_pd_that_waits() {
    model(|| {
        let (core, mut heard) = (Core::new(), 0);
        race(&core, NOTIFIERS, || {
            if core.is_interrupted() {
                (core.inbox).take_notified(|id| heard += core.inbox.channels(id).take());
            }
        });
        assert_eq!(heard, 3);
    });
}

/// The core only looks when it is interrupted, and the PD takes its channels some time later.
#[test]
fn no_notification_is_lost_for_a_pd_that_is_busy() {
    model(|| {
        let (core, mut heard) = (Core::new(), 0);
        race(&core, NOTIFIERS, || {
            let mut noted = 0;
            if core.is_interrupted() {
                (core.inbox).take_notified(|id| noted = core.inbox.channels(id).peek());
            }
            if noted != 0 {
                heard |= noted | core.inbox.channels(LOW).take();
            }
        });
        assert_eq!(heard, 3);
    });
}

#[test]
fn a_flood_interrupts_the_core_once() {
    model(|| {
        let inbox = &Core::new().inbox;
        assert_eq!(
            [1, 1, 2].map(|it| inbox.notify(LOW, it)),
            [true, false, false]
        );
        assert_eq!(inbox.channels(LOW).take(), 3);
        assert!(inbox.notify(LOW, 1));
    });
}

#[test]
fn nothing_is_lost_that_comes_as_a_window_opens() {
    model(|| {
        let (core, mut heard) = (Core::new(), Vec::new());
        assert!(!core.inbox.close([u64::MAX; 2]));
        let sender = |core: &Core| {
            if core.inbox.notify(LOW, 1) && !core.inbox.is_closed(LOW) {
                core.kick.raise(1);
            }
        };
        let mut is_open = false;
        race(&core, [sender, |core| core.notify(HIGH, 1)], || {
            let has_work =
                !core::mem::replace(&mut is_open, true) && core.inbox.close([0, u64::MAX]);
            if has_work | core.is_interrupted() {
                core.inbox.take_notified(|id| heard.push(id));
            }
        });
        assert_eq!(heard, [LOW]);
        assert!(core.inbox.close([0; 2]), "the other still waits");
    });
}
