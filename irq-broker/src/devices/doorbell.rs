//! The state of a partition's doorbells.

use septum_protocols::address::PdAddress;
use septum_protocols::doorbell::{self, Bell, Gate, Gates, Spacing};
use septum_protocols::id::Set;
use septum_protocols::irq::VirtIrq;

use super::pl061::Pl061;
use crate::ids::{ChannelId, DoorbellId};
use crate::table::Table;

/// One membership of a shared memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Doorbell {
    pub irq: VirtIrq,
    /// The members that the guest rings.
    pub rings: Set<ChannelId>,
    /// The rings that come in.
    pub bell: Bell,
    /// A guest that sees another model cannot change these, so each ring interrupts it.
    pub registers: Pl061,
}

/// A partition's doorbells.
#[derive(Debug)]
pub struct Doorbells<'a> {
    pub used: Set<DoorbellId>,
    /// Those to which a route leads.
    pub routed: Set<DoorbellId>,
    pub each: [Doorbell; DoorbellId::COUNT],
    pub spacing: Spacing,
    pub inward: Gates<'a>,
    pub outward: Gates<'a>,
}

impl<'a> Doorbells<'a> {
    /// Doorbells that have yet to get [their gates](Self::connect).
    pub fn new(table: Table) -> Self {
        Self {
            used: table.doorbells().map(|(id, _)| id).collect(),
            routed: Set::EMPTY,
            each: table.config.doorbells.map(|entry| Doorbell {
                irq: VirtIrq(entry.intid as u32),
                rings: Set::from_bits(entry.rings),
                bell: Bell::new(entry.rung_by, 0, 0),
                registers: Pl061::default(),
            }),
            spacing: Spacing::default(),
            inward: Gates::NONE,
            outward: Gates::NONE,
        }
    }

    /// `gate` finds the one at an address, and `ticks` converts microseconds.
    pub fn connect(
        &mut self,
        table: Table,
        gates: &doorbell::Table,
        gate: impl Fn(PdAddress) -> &'a Gate,
        ticks: impl Fn(u64) -> u64,
    ) {
        (self.inward).add(gates.inward, |at| gate(PdAddress(doorbell::inward(at))));
        (self.outward).add(gates.outward, |at| gate(PdAddress(doorbell::outward(at))));
        self.routed = Set::from_bits(gates.routed) & self.used;
        self.spacing = Spacing(ticks(gates.alarm_spacing));
        for (id, entry) in table.doorbells() {
            let interval = ticks(gates.intervals[id]);
            self.each[id].bell = Bell::new(entry.rung_by, gates.inward, interval);
        }
    }

    /// Returns to the state at power-on. Rings so far were for the guest's last life.
    pub fn reset(&mut self) {
        for id in self.used {
            self.each[id].registers = Pl061::default();
            self.each[id].bell.forget(&self.inward);
        }
    }

    /// The guest is taking this line now. If it is a doorbell's, that answers every ring so far.
    pub fn merge_rings(&mut self, irq: VirtIrq) {
        for id in self.used {
            if self.each[id].irq == irq {
                self.each[id].bell.forget(&self.inward);
            }
        }
    }
}
