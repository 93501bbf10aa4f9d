//! Priority order and preemption, with more interrupts than a virtual GIC's four list registers.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use septum_guest::gic::{Bits, Interrupt};
use septum_guest::{interrupt, timer};
use septum_test_guests::{EDGES, LEVELS};

use crate::rig::{PATIENCE, Rig, State, priority};
use crate::transcript::see;

/// Lines of every kind, whose numbers are in no order.
pub const MIXED: [u32; 10] = [
    EDGES[5], 3, LEVELS[1], 20, EDGES[10], EDGES[0], 12, LEVELS[0], 17, EDGES[7],
];

/// The permutation of `lines` that has the given number.
fn permutation<const N: usize>(mut lines: [u32; N], mut number: usize) -> [u32; N] {
    for index in 1..N {
        lines.swap(index, number % (index + 1));
        number /= index + 1;
    }
    lines
}

pub fn every_order(rig: Rig) {
    let lines = [EDGES[3], 5, EDGES[9], 20, EDGES[0], 1];
    rig.enable_rising(&lines);
    for number in 0..720 {
        rig.pend_all(&permutation(lines, number));
        rig.serve_falling(&lines);
    }
}

pub fn many_pending(rig: Rig) {
    // Every SGI and every spare edge, interleaved by priority.
    let all: [u32; 28] = core::array::from_fn(|index| match index * 11 % 28 {
        sgi @ 0..16 => sgi as u32,
        other => EDGES[other - 16],
    });
    rig.enable_rising(&all);
    rig.pend_all(&all);
    rig.serve_falling(&all);
    all.iter().rev().for_each(|&line| rig.pend(line));
    rig.serve_falling(&all);
    rig.expect_none();

    // One write can pend several lines.
    rig.enable_rising(&EDGES);
    rig.word(Bits::SetPending, EDGES[0]).write(0, 0xff00_0000);
    rig.serve_falling(&EDGES[..8]);
}

/// An urgent line overtakes a queue that is already being served.
pub fn late_urgent(rig: Rig) {
    rig.enable_rising(&MIXED);
    let (queue, urgent) = MIXED.split_at(8);
    rig.pend_all(queue);
    for &line in queue.iter().rev() {
        let interrupt = rig.take(line);
        rig.pend_all(urgent);
        rig.serve_falling(urgent);
        rig.expect_none();
        rig.end(interrupt);
    }
}

/// Takes all of `MIXED`, each preempting the one before.
fn nest(rig: Rig) -> [Interrupt; 10] {
    core::array::from_fn(|rank| {
        rig.pend(MIXED[rank]);
        let interrupt = rig.take(MIXED[rank]);
        see(rig.running_priority(), priority(rank));
        interrupt
    })
}

pub fn nesting(rig: Rig) {
    rig.enable_rising(&MIXED);
    // With no look at the distributor on the way out.
    for _ in 0..2 {
        nest(rig)
            .into_iter()
            .rev()
            .for_each(|interrupt| rig.end(interrupt));
        rig.expect_idle();
    }
    for (rank, interrupt) in nest(rig).into_iter().enumerate().rev() {
        see(rig.running_priority(), priority(rank));
        rig.expect_state(interrupt.line(), State::Active);
        rig.end(interrupt);
        rig.expect_state(interrupt.line(), State::Inactive);
    }
    // Each level is pending again, and must come back as soon as it has ended, but no sooner.
    let stack = nest(rig);
    rig.pend_all(&MIXED);
    for interrupt in stack.into_iter().rev() {
        rig.expect_none();
        rig.end(interrupt);
        rig.serve(interrupt.line());
    }
}

/// Pends `MIXED[rank]` with IRQs unmasked. Its handler does the same for the next rank.
fn preempt(rig: Rig, rank: usize) {
    let Some(&line) = MIXED.get(rank) else {
        return;
    };
    let handled = AtomicBool::new(false);
    let handler = || {
        if let Some(interrupt) = rig.acknowledge() {
            see(interrupt.line(), line);
            preempt(rig, rank + 1);
            see(rig.running_priority(), priority(rank));
            rig.end(interrupt);
            handled.store(true, Relaxed);
        }
    };
    interrupt::with_handler(handler, || {
        rig.pend(line);
        timer::poll(PATIENCE, || handled.load(Relaxed).then_some(()));
    });
    see(handled.load(Relaxed), true);
}

pub fn nested_handlers(rig: Rig) {
    rig.enable_rising(&MIXED);
    (0..3).for_each(|_| preempt(rig, 0));
}

/// With EOImode 1, lines stay active after their end, and may be deactivated in any order.
pub fn split_deactivation(rig: Rig) {
    rig.enable_rising(&MIXED);
    rig.split_deactivation(true);
    for (number, look) in [
        (0, true),
        (1_234_567, true),
        (3_141_592, false),
        (2_718_281, false),
    ] {
        rig.pend_all(&MIXED);
        rig.serve_falling(&MIXED);
        rig.pend_all(&MIXED);
        rig.expect_idle();
        for line in permutation(MIXED, number) {
            if look {
                rig.expect_state(line, State::ActiveAndPending);
            }
            rig.deactivate(Interrupt(line));
            rig.serve(line);
            rig.expect_none();
        }
        for line in permutation(MIXED, number + 99_999) {
            rig.deactivate(Interrupt(line));
            if look {
                rig.expect_state(line, State::Inactive);
            }
        }
    }
    MIXED
        .into_iter()
        .for_each(|line| rig.expect_state(line, State::Inactive));
}

pub fn priority_mask(rig: Rig) {
    rig.enable_rising(&MIXED);
    rig.mask_from(0);
    rig.pend_all(&MIXED);
    for (rank, line) in MIXED.into_iter().enumerate().rev() {
        rig.mask_from(priority(rank));
        rig.expect_none();
        rig.mask_from(priority(rank) + 8);
        rig.serve(line);
    }
}

pub fn distributor_off(rig: Rig) {
    rig.enable_rising(&MIXED);
    rig.pend_all(&MIXED[1..]);
    let interrupt = rig.take(MIXED[9]);
    rig.distribute(false);
    rig.pend(MIXED[0]);
    rig.end(interrupt);
    rig.expect_none();
    rig.expect_state(MIXED[9], State::Inactive);
    MIXED[..9]
        .iter()
        .for_each(|&line| rig.expect_state(line, State::Pending));
    rig.distribute(true);
    rig.serve_falling(&MIXED[..9]);
}
