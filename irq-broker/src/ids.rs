//! The broker's own small numbers. Holding one proves that it indexes an array of its kind.

use septum_protocols::config::{
    BROKER_SPIS, MAX_ATTACHABLE, MAX_DOORBELLS, MAX_FUNCTIONS, MAX_SPIS,
};
use septum_protocols::id::VcpuId;
use septum_protocols::wiring::broker as wiring;
use septum_protocols::{Bits, bounded};

/// Whether this is the build for partitions that have many lines.
pub const IS_WIDE: bool = BROKER_SPIS > MAX_SPIS;

/// The vCPU on the core of the broker and the VMM. It cannot run while either does.
pub const LOCAL: VcpuId = VcpuId::FIRST;

/// A `T` for each vCPU that a partition could have.
pub type PerVcpu<T> = [T; VcpuId::COUNT];

bounded! {
    /// A channel of the broker, which is also a bit in a notification.
    pub struct ChannelId(u8) < 64;
}

impl ChannelId {
    /// The channel to the VMM.
    pub const VMM: Self = Self::new(wiring::VMM as u64).unwrap();
    /// The channel to health.
    pub const HEALTH: Self = Self::new(wiring::HEALTH as u64).unwrap();
}

bounded! {
    /// A PD that emulates devices for the guest.
    pub struct BackEndId(u8) < 2;
}

impl BackEndId {
    /// The VMM.
    pub const VMM: Self = Self::FIRST;
    /// The gate of its shared devices.
    pub const GATE: Self = Self::new(1).unwrap();
}

bounded! {
    /// A place for one of the partition's shared lines, whatever the line's number.
    pub struct SpiSlot(u8) < BROKER_SPIS;
}

bounded! {
    /// One of the first of those. Every doorbell's line has such a one.
    pub struct FirstSlot(u8) < MAX_SPIS;
}

impl From<SpiSlot> for FirstSlot {
    fn from(slot: SpiSlot) -> Self {
        Self::field(slot.into())
    }
}

/// A set of slots. Iterating gives the lowest first.
#[derive(Clone, Copy, Debug)]
pub struct Slots([u64; SpiSlot::COUNT / 64]);

impl Slots {
    /// The set with no member.
    pub const EMPTY: Self = Self([0; _]);

    /// Adds a slot, or takes it out.
    pub fn set(&mut self, slot: SpiSlot, is_member: bool) {
        let (word, bit) = (&mut self.0[slot.index() / 64], slot.index() % 64);
        *word = *word & !(1 << bit) | u64::from(is_member) << bit;
    }

    /// The slots that it lacks.
    pub fn others(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

impl Iterator for Slots {
    type Item = SpiSlot;

    fn next(&mut self) -> Option<SpiSlot> {
        let mut words = self.0.iter().enumerate();
        let first = words.find_map(|(at, &word)| Some(64 * at + Bits(word).next()?));
        let slot = SpiSlot::field(first? as u64);
        self.set(slot, false);
        Some(slot)
    }
}

bounded! {
    /// A doorbell, by its position in the table.
    pub struct DoorbellId(u8) < MAX_DOORBELLS;
}

bounded! {
    /// A device that the guest may attach, by its position in the table.
    pub struct AttachableId(u8) < MAX_ATTACHABLE;
}

bounded! {
    /// One of such a device's interrupts.
    pub struct FunctionId(u8) < MAX_FUNCTIONS;
}
