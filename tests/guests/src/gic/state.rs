//! The four states of a line, and changes to a line in each of them.

use septum_guest::gic::{Bits, Interrupt};
use septum_test_guests::{EDGES, LEVELS};

use crate::order::MIXED;
use crate::rig::State::{Active, ActiveAndPending, Inactive, Pending};
use crate::rig::{Rig, State, priority};

/// One line of each kind.
const KINDS: [u32; 4] = [EDGES[2], LEVELS[2], 20, 7];

/// Each of the four set and clear registers, in each state, on a line enabled or not.
pub fn set_and_clear(rig: Rig) {
    for line in [EDGES[2], LEVELS[2], 20] {
        rig.enable(line, 0x80);
        for case in 0..32 {
            let (enabled, mut pending, mut active) = (case & 1 != 0, case & 2 != 0, case & 4 != 0);
            rig.strobe(
                if enabled {
                    Bits::SetEnable
                } else {
                    Bits::ClearEnable
                },
                line,
            );
            let set_pending = |on| {
                rig.strobe(
                    if on {
                        Bits::SetPending
                    } else {
                        Bits::ClearPending
                    },
                    line,
                )
            };
            let set_active = |on| {
                rig.strobe(
                    if on {
                        Bits::SetActive
                    } else {
                        Bits::ClearActive
                    },
                    line,
                )
            };
            set_pending(pending);
            set_active(active);
            rig.expect_state(line, State::new(pending, active));

            if case & 8 != 0 {
                pending = case & 16 != 0;
                set_pending(pending);
            } else {
                active = case & 16 != 0;
                set_active(active);
            }
            rig.expect_state(line, State::new(pending, active));
            if enabled && pending && !active {
                rig.serve(line);
            }
            rig.expect_none();
            set_pending(false);
            set_active(false);
        }
    }
}

/// States read back, and pending lines can be withdrawn, wherever they are in a long queue.
pub fn crowded_states(rig: Rig) {
    rig.enable_rising(&MIXED);
    for withdrawn in 0..9 {
        rig.pend_all(&MIXED);
        let interrupt = rig.take(MIXED[9]);
        rig.unpend(MIXED[withdrawn]);
        for (rank, line) in MIXED.into_iter().enumerate() {
            rig.expect_state(line, State::new(rank != withdrawn && rank != 9, rank == 9));
        }
        rig.end(interrupt);
        rig.serve_falling(&MIXED[withdrawn + 1..9]);
        rig.serve_falling(&MIXED[..withdrawn]);
    }
}

/// The distributor can deactivate what the CPU interface activated, and the other way round.
pub fn software_deactivation(rig: Rig) {
    rig.enable_rising(&KINDS);
    rig.split_deactivation(true);
    for line in KINDS {
        rig.pend(line);
        rig.serve(line);
        rig.pend(line);
        rig.expect_none();
        rig.strobe(Bits::ClearActive, line);
        rig.serve(line);
        rig.strobe(Bits::ClearActive, line);
        rig.expect_state(line, Inactive);
    }
    for &line in &KINDS[..3] {
        rig.strobe(Bits::SetActive, line);
        rig.pend(line);
        rig.expect_none();
        rig.deactivate(Interrupt(line));
        rig.serve(line);
        rig.deactivate(Interrupt(line));
        rig.expect_state(line, Inactive);
    }
}

pub fn pending_while_disabled(rig: Rig) {
    // GICv2 need not let SGIs be disabled.
    let lines = &KINDS[..if rig.version() == 2 { 3 } else { 4 }];
    rig.enable_rising(lines);
    for &line in lines {
        rig.strobe(Bits::ClearEnable, line);
        rig.pend(line);
        rig.expect_none();
        rig.expect_state(line, Pending);
        rig.strobe(Bits::SetEnable, line);
        rig.serve(line);

        rig.strobe(Bits::ClearEnable, line);
        rig.pend(line);
        rig.unpend(line);
        rig.strobe(Bits::SetEnable, line);
        rig.expect_none();
    }
}

pub fn pending_and_active(rig: Rig) {
    rig.enable_rising(&KINDS);
    for line in KINDS {
        rig.pend(line);
        let interrupt = rig.take(line);
        rig.expect_state(line, Active);
        rig.pend(line);
        rig.expect_state(line, ActiveAndPending);
        rig.expect_none();
        rig.end(interrupt);
        rig.expect_state(line, Pending);

        let interrupt = rig.take(line);
        rig.pend(line);
        rig.unpend(line);
        rig.expect_state(line, Active);
        rig.end(interrupt);
        rig.expect_none();
    }
}

/// A line is pending or not: it keeps no count.
pub fn coalescing(rig: Rig) {
    rig.enable_rising(&KINDS);
    for line in KINDS {
        rig.pend_all(&[line; 5]);
        let interrupt = rig.take(line);
        rig.pend_all(&[line; 5]);
        rig.end(interrupt);
        rig.serve(line);
        rig.expect_none();
    }
    rig.enable_rising(&MIXED);
    (0..3).for_each(|_| rig.pend_all(&MIXED));
    rig.serve_falling(&MIXED);
}

pub fn disable_while_busy(rig: Rig) {
    let lines = &EDGES[..7];
    rig.enable_rising(lines);
    for (rank, &line) in lines.iter().enumerate() {
        rig.pend_all(lines);
        rig.strobe(Bits::ClearEnable, line);
        rig.serve_falling(&lines[rank + 1..]);
        rig.serve_falling(&lines[..rank]);
        rig.expect_none();
        rig.strobe(Bits::SetEnable, line);

        let interrupt = rig.take(line);
        rig.pend(line);
        rig.strobe(Bits::ClearEnable, line);
        rig.expect_state(line, ActiveAndPending);
        rig.end(interrupt);
        rig.expect_none();
        rig.expect_state(line, Pending);
        rig.strobe(Bits::SetEnable, line);
        rig.serve(line);
    }
}

pub fn reprioritise_pending(rig: Rig) {
    let lines = &MIXED[..7];
    for (rank, &line) in lines.iter().enumerate() {
        for first in [true, false] {
            for (rank, &line) in lines.iter().enumerate() {
                rig.enable(line, priority(rank + 1));
            }
            rig.pend_all(lines);
            rig.set_priority(line, priority(if first { 20 } else { 0 }));
            if first {
                rig.serve(line);
            }
            rig.serve_falling(&lines[rank + 1..]);
            rig.serve_falling(&lines[..rank]);
            if !first {
                rig.serve(line);
            }
        }
    }
}

/// Whether the running priority follows is not fixed. The line must still end, and then be
/// pending at its new priority.
pub fn reprioritise_active(rig: Rig) {
    let other = EDGES[11];
    rig.enable(other, priority(10));
    for line in KINDS {
        for (before, after, order) in [(5, 15, [other, line]), (15, 5, [line, other])] {
            rig.enable(line, priority(before));
            rig.pend(line);
            let interrupt = rig.take(line);
            rig.set_priority(line, priority(after));
            rig.pend_all(&order);
            rig.end(interrupt);
            rig.serve_falling(&order);
            rig.expect_state(line, Inactive);
        }
    }
}
