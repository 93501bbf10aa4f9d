//! The vocabulary of the scenarios. They run with IRQs masked, and poll the CPU interface.

use core::ops::Deref;
use core::time::Duration;

use septum_guest::gic::{Bits, Gic, Interrupt};
use septum_guest::timer;
use septum_guest::tree::Tree;
use septum_test_guests::{EDGES, LEVELS};

use crate::transcript::{record, see};

/// How long to wait for what must happen. Only a failure waits that long.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// How long to watch for what must not happen.
const WATCH: Duration = Duration::from_millis(5);

/// A line's state, in the architecture's terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Inactive,
    Pending,
    Active,
    ActiveAndPending,
}

impl State {
    pub fn new(pending: bool, active: bool) -> Self {
        match (pending, active) {
            (false, false) => Self::Inactive,
            (true, false) => Self::Pending,
            (false, true) => Self::Active,
            (true, true) => Self::ActiveAndPending,
        }
    }
}

impl From<State> for u64 {
    fn from(state: State) -> Self {
        state as u64
    }
}

/// The priority of the given rank: a higher rank is more urgent. Each has a preemption level of
/// its own in five bits, and all are above the lowest mask.
pub fn priority(rank: usize) -> u8 {
    0xf0 - 8 * rank as u8
}

/// One core's GIC, with checks.
#[derive(Clone, Copy)]
pub struct Rig {
    pub tree: Tree,
    gic: Gic,
}

impl Deref for Rig {
    type Target = Gic;

    fn deref(&self) -> &Gic {
        &self.gic
    }
}

impl Rig {
    pub fn for_this_cpu(tree: Tree) -> Self {
        Self {
            tree,
            gic: Gic::for_this_cpu(tree).expect("no GIC"),
        }
    }

    /// The first core's rig. It sets the distributor up.
    pub fn first(tree: Tree) -> Self {
        let rig = Self::for_this_cpu(tree);
        EDGES.into_iter().for_each(|line| rig.set_edge(line, true));
        LEVELS
            .into_iter()
            .for_each(|line| rig.set_edge(line, false));
        rig.distribute(true);
        rig
    }

    /// Enables `lines` for this core, each more urgent than the one before.
    pub fn enable_rising(self, lines: &[u32]) {
        for (rank, &line) in lines.iter().enumerate() {
            self.enable(line, priority(rank));
        }
    }

    /// Makes `line` pending on this core.
    pub fn pend(self, line: u32) {
        if line < 16 {
            self.send(line, 1 << septum_guest::start::this_cpu());
        } else {
            self.strobe(Bits::SetPending, line);
        }
    }

    pub fn pend_all(self, lines: &[u32]) {
        lines.iter().for_each(|&line| self.pend(line));
    }

    /// Takes `line`'s pending state away. GICv2 has a register of its own for that, for SGIs.
    pub fn unpend(self, line: u32) {
        const GICD_CPENDSGIR: usize = 0xf10;
        if line < 16 && self.version() == 2 {
            self.distributor
                .write8(GICD_CPENDSGIR + line as usize, 0xff);
        } else {
            self.strobe(Bits::ClearPending, line);
        }
    }

    pub fn state(self, line: u32) -> State {
        State::new(
            self.bit(Bits::SetPending, line),
            self.bit(Bits::SetActive, line),
        )
    }

    /// `line` must be in `state`, by both the set and the clear registers.
    #[track_caller]
    pub fn expect_state(self, line: u32, state: State) {
        see(self.state(line), state);
        see(
            State::new(
                self.bit(Bits::ClearPending, line),
                self.bit(Bits::ClearActive, line),
            ),
            state,
        );
    }

    /// `line` must reach `state`. A change by a device or by another core may take time to show.
    #[track_caller]
    pub fn await_state(self, line: u32, state: State) {
        timer::poll(PATIENCE, || (self.state(line) == state).then_some(()));
        self.expect_state(line, state);
    }

    /// `line` must become the most urgent pending interrupt.
    #[track_caller]
    pub fn await_first(self, line: u32) {
        let first = || self.peek().map_or(1023, Interrupt::line);
        timer::poll(PATIENCE, || (first() == line).then_some(()));
        see(first(), line);
    }

    /// Acknowledges the next interrupt, which must be `line`.
    #[track_caller]
    pub fn take(self, line: u32) -> Interrupt {
        let Some(interrupt) = timer::poll(PATIENCE, || self.acknowledge()) else {
            panic!("line {line} never came");
        };
        assert!(
            interrupt.line() == line,
            "line {} came instead of {line}",
            interrupt.line()
        );
        record(line.into());
        interrupt
    }

    /// Takes `line` and ends it.
    #[track_caller]
    pub fn serve(self, line: u32) {
        self.end(self.take(line));
    }

    /// Serves `lines` from the last to the first.
    #[track_caller]
    pub fn serve_falling(self, lines: &[u32]) {
        for &line in lines.iter().rev() {
            self.serve(line);
        }
    }

    /// No interrupt may come.
    #[track_caller]
    pub fn expect_none(self) {
        if let Some(interrupt) = timer::poll(WATCH, || self.acknowledge()) {
            panic!("line {} came unexpectedly", interrupt.line());
        }
        record(1023);
    }

    /// No interrupt may be in progress, or come.
    #[track_caller]
    pub fn expect_idle(self) {
        see(self.running_priority(), 0xff);
        self.expect_none();
    }
}
