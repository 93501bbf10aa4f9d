//! A seeded random walk over everything that one core can do to its lines, checked against
//! [`Model`] at each step.

use core::fmt::Debug;

use septum_guest::gic::{Bits, Interrupt};
use septum_guest::{println, timer};

use crate::model::{LINES, Line, Model};
use crate::rig::{PATIENCE, Rig, State, priority};
use crate::transcript::record;

const STEPS: usize = 20_000;
/// Chance alone rarely nests deeply, so the walk is led there once in this many steps.
const CLIMB_EVERY: usize = 200;

#[derive(Clone, Copy, Debug)]
enum Action {
    Pend,
    Unpend,
    Enable(bool),
    Activate(bool),
    Prioritise(u8),
    RouteHere(bool),
    Deactivate,
    Look,
    Acknowledge,
    End,
    Mask(u8),
    Distribute(bool),
}

struct Walk {
    rig: Rig,
    model: Model,
    split: bool,
    random: u64,
    step: usize,
    /// The last actions and their lines, to explain a failure.
    trail: [Option<(Action, u32)>; 32],
}

impl Walk {
    /// Marsaglia's xorshift.
    fn below(&mut self, limit: usize) -> usize {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        (self.random >> 32) as usize % limit
    }

    fn choose(&mut self) -> Action {
        match self.below(100) {
            0..22 => Action::Acknowledge,
            22..36 => Action::End,
            36..46 => Action::Pend,
            46..57 => Action::Deactivate,
            57..60 => Action::Unpend,
            60..66 => Action::Enable(self.below(4) != 0),
            66..72 => Action::Activate(self.below(5) == 0),
            72..84 => Action::Prioritise(priority(self.below(30))),
            84..88 => Action::RouteHere(self.below(4) != 0),
            88..95 => Action::Look,
            95..98 if self.below(3) == 0 => Action::Mask(priority(self.below(30))),
            95..98 => Action::Mask(0xf8),
            _ => Action::Distribute(self.below(6) != 0),
        }
    }

    /// Whether the architecture fixes the outcome, on both GICs.
    fn is_defined(&self, action: Action, line: Line) -> bool {
        let sgi = line.id < 16;
        match action {
            Action::Pend => !sgi || self.model.distributing,
            Action::Enable(_) => !sgi,
            Action::Activate(on) => !(line.running || sgi && on),
            Action::Prioritise(new) => {
                !line.running && self.model.lines.iter().all(|l| l.priority != new)
            }
            Action::RouteHere(_) => line.id >= 32,
            Action::Deactivate => self.split && line.active && !line.running,
            Action::End => line.running,
            Action::Unpend
            | Action::Look
            | Action::Acknowledge
            | Action::Mask(_)
            | Action::Distribute(_) => true,
        }
    }

    #[track_caller]
    fn see<T: Copy + Debug + PartialEq + Into<u64>>(&self, seen: T, expected: T) {
        if seen != expected {
            self.model
                .lines
                .iter()
                .for_each(|line| println!("{line:?}"));
            self.trail
                .iter()
                .flatten()
                .for_each(|(action, line)| println!("{action:?} {line}"));
            panic!("step {}: saw {seen:?}, expected {expected:?}", self.step);
        }
        record(seen.into());
    }

    fn acknowledge(&mut self) {
        let (rig, next) = (self.rig, self.model.next());
        let taken = match next {
            Some(_) => timer::poll(PATIENCE, || rig.acknowledge()),
            None => rig.acknowledge(),
        };
        self.see(
            taken.map_or(1023, Interrupt::line),
            next.map_or(1023, |index| LINES[index]),
        );
        if let Some(index) = next {
            let line = &mut self.model.lines[index];
            (line.pending, line.active, line.running) = (false, true, true);
        }
        self.see(rig.running_priority(), self.model.running_priority());
    }

    fn act(&mut self, action: Action, index: usize) {
        if !self.is_defined(action, self.model.lines[index]) {
            return;
        }
        let (rig, id) = (self.rig, LINES[index]);
        self.trail.rotate_left(1);
        self.trail[self.trail.len() - 1] = Some((action, id));
        let line = &mut self.model.lines[index];
        match action {
            Action::Pend => {
                rig.pend(id);
                line.pending = true;
            }
            Action::Unpend => {
                rig.unpend(id);
                line.pending = false;
            }
            Action::Enable(on) => {
                rig.strobe(
                    if on {
                        Bits::SetEnable
                    } else {
                        Bits::ClearEnable
                    },
                    id,
                );
                line.enabled = on;
            }
            Action::Activate(on) => {
                rig.strobe(
                    if on {
                        Bits::SetActive
                    } else {
                        Bits::ClearActive
                    },
                    id,
                );
                line.active = on;
            }
            Action::Prioritise(new) => {
                rig.set_priority(id, new);
                line.priority = new;
            }
            // Core 1 is off, so what is routed there stays pending.
            Action::RouteHere(here) => {
                rig.route(id, usize::from(!here));
                line.routed_here = here;
            }
            Action::Deactivate => {
                rig.deactivate(Interrupt(id));
                line.active = false;
            }
            Action::End => {
                rig.end(Interrupt(id));
                (line.running, line.active) = (false, self.split);
            }
            Action::Look => {
                let expected = State::new(line.pending, line.active);
                self.see(rig.state(id), expected);
            }
            Action::Acknowledge => self.acknowledge(),
            Action::Mask(mask) => {
                rig.mask_from(mask);
                self.model.mask = mask;
            }
            Action::Distribute(on) => {
                rig.distribute(on);
                self.model.distributing = on;
            }
        }
    }

    /// Nests as deep as it can, from the least urgent line up, and leaves some lines pending again.
    fn climb(&mut self) {
        let mut indices: [usize; LINES.len()] = core::array::from_fn(|index| index);
        indices.sort_unstable_by_key(|&index| self.model.lines[index].priority);
        indices
            .iter()
            .for_each(|&index| self.act(Action::Unpend, index));
        for &index in indices.iter().rev() {
            self.act(Action::Pend, index);
            self.act(Action::Acknowledge, index);
            if self.below(2) == 0 {
                self.act(Action::Pend, index);
            }
        }
    }

    /// Checks every line's final state, and leaves the GIC idle.
    fn finish(mut self) {
        while let Some(index) = self.model.innermost() {
            self.act(Action::End, index);
        }
        for index in 0..LINES.len() {
            for action in [
                Action::Look,
                Action::Unpend,
                Action::Activate(false),
                Action::Look,
            ] {
                self.act(action, index);
            }
        }
    }
}

fn walk(rig: Rig, split: bool, seed: u64) {
    rig.enable_rising(&LINES);
    rig.split_deactivation(split);
    let mut walk = Walk {
        rig,
        model: Model::new(),
        split,
        random: seed,
        step: 0,
        trail: [None; 32],
    };
    let (mut deep, mut crowded, mut idle) = (0, 0, 0);
    while walk.step < STEPS {
        if walk.step.is_multiple_of(CLIMB_EVERY) {
            walk.climb();
        }
        let action = walk.choose();
        let index = match (action, walk.model.innermost()) {
            (Action::End, Some(innermost)) => innermost,
            _ => walk.below(LINES.len()),
        };
        walk.act(action, index);
        walk.step += 1;
        let count = |wanted: fn(&&Line) -> bool| walk.model.lines.iter().filter(wanted).count();
        deep += usize::from(count(|line| line.running) > 4);
        crowded += usize::from(count(|line| line.pending) > 4);
        idle += usize::from(count(|line| line.running) == 0);
    }
    assert!(
        deep.min(crowded).min(idle) > STEPS / 50,
        "the walk is lopsided: {deep} steps deep, {crowded} crowded, {idle} idle"
    );
    walk.finish();
}

pub fn walk_joined(rig: Rig) {
    walk(rig, false, 0x9e37_79b9_7f4a_7c15);
}

pub fn walk_split(rig: Rig) {
    walk(rig, true, 0x2545_f491_4f6c_dd1d);
}
