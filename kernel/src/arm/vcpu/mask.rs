//! Masking by priority: from an interrupt's arrival until the guest ends it, the real GIC holds
//! back the lines that the guest has made less urgent. It could not take them yet anyway.
//!
//! Lifting the mask is always safe. The broker sees to it that it is lifted whenever a line leaves
//! the way to the guest's end-of-interrupt: see [`septum_protocols::extension::label::ROUTE`].

use septum_gic::physical::{Gic, PriorityMask};
use septum_protocols::irq::WiredIrq;
use zerocopy::FromZeros;

/// The least difference in priority that every GIC tells apart, even in its non-secure view.
const STEP: u8 = 0x10;
/// Line 0 is an SGI, which never masks.
const NO_CAUSE: WiredIrq = WiredIrq::FIRST;

#[derive(FromZeros)]
#[repr(C)]
pub struct Mask {
    /// The line that has raised it.
    cause: WiredIrq,
    /// The mask of the least urgent line that there has been. It would hold nothing back.
    widest: PriorityMask,
    /// By line: the mask that it raises, or a closed one for none.
    lines: [PriorityMask; WiredIrq::COUNT],
}

impl Mask {
    /// Has a line raise the mask to just below `priority` from now on, or not at all.
    pub fn set(&mut self, gic: &Gic, line: WiredIrq, priority: Option<u8>) {
        let below = |priority: u8| gic.mask_from((priority / STEP * STEP).saturating_add(STEP));
        self.lines[line] = priority.map_or(PriorityMask::CLOSED, below);
        self.widest = self.widest.max(self.lines[line]);
        self.lift_for(gic, line);
    }

    /// Whether a line is a masking one.
    pub fn has(&self, line: WiredIrq) -> bool {
        self.lines[line] != PriorityMask::CLOSED
    }

    /// Whether a masking line is more urgent than another, as far as the real GIC tells them apart.
    pub fn outranks(&self, line: WiredIrq, other: WiredIrq) -> bool {
        self.lines[line] < self.lines[other]
    }

    /// Whether a masking line never raises the mask.
    pub fn is_least_urgent(&self, line: WiredIrq) -> bool {
        self.lines[line] == self.widest
    }

    /// A new guest has yet to choose priorities. A line that still masks does so as if it had.
    pub fn forget_priorities(&mut self) {
        self.widest = PriorityMask::CLOSED;
    }

    /// A line has been acknowledged, so the mask was below it.
    pub fn raise(&mut self, gic: &Gic, line: WiredIrq) {
        // Nothing reports a drop in priority that is not also a deactivation.
        if self.has(line) && !self.is_least_urgent(line) && !gic.guest_splits_ends() {
            self.cause = line;
            gic.set_priority_mask(self.lines[line]);
        }
    }

    /// Lifts the mask if this line has raised it.
    pub fn lift_for(&mut self, gic: &Gic, line: WiredIrq) {
        if self.cause == line {
            self.lift(gic);
        }
    }

    pub fn lift(&mut self, gic: &Gic) {
        self.suspend(gic);
        self.cause = NO_CAUSE;
    }

    /// Opens the GIC's mask until [`Self::restore`].
    pub fn suspend(&self, gic: &Gic) {
        if self.cause != NO_CAUSE {
            gic.set_priority_mask(PriorityMask::OPEN);
        }
    }

    pub fn restore(&self, gic: &Gic) {
        if self.cause != NO_CAUSE {
            gic.set_priority_mask(self.lines[self.cause]);
        }
    }
}
