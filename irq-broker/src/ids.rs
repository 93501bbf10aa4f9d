//! The broker's own small numbers. Holding one proves that it indexes an array of its kind.

use septum_protocols::bounded;
use septum_protocols::config::{MAX_ATTACHABLE, MAX_DOORBELLS, MAX_FUNCTIONS, MAX_SPIS};
use septum_protocols::id::VcpuId;
use septum_protocols::wiring::broker as wiring;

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
    pub struct SpiSlot(u8) < MAX_SPIS;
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
