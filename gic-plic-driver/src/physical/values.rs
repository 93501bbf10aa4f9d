//! What the driver reads from a CPU interface, and gives back to it later.

use zerocopy::FromZeros;

use super::frame::FIRST_GUEST_PRIORITY;
use crate::LIST_REGISTERS;
use crate::registers::gich;

/// A core, as its GIC knows it: a GICv2's bit for its CPU interface, or its affinity. Neither need
/// follow from the core's number.
#[derive(Clone, Copy, Debug)]
pub struct Target(pub u64);

/// A value for the priority mask, as the CPU interface takes it. 0 masks everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, FromZeros)]
pub struct PriorityMask(pub(super) u8);

impl PriorityMask {
    /// Masks everything.
    pub const CLOSED: Self = Self(0);
    /// Masks as little as it can.
    pub const OPEN: Self = Self(u8::MAX);
}

/// The running priority of a core that has no handler running.
pub(super) const IDLE: u8 = 0xff;

/// The priority for the line of a guest that has a CPU interface whose mask opens as far as `open`.
///
/// The guest is shown 32 priorities, and relies on all but the last being signalled. With two
/// security states the last but one is not, so that moves up a step.
pub(super) fn priority_for_guest(priority: u8, open: u8) -> u8 {
    const NEVER_SIGNALLED: u8 = 0xf8;
    match priority {
        NEVER_SIGNALLED.. => priority,
        _ => priority
            .min(open.saturating_sub(1))
            .max(FIRST_GUEST_PRIORITY),
    }
}

/// What a guest has set in a CPU interface that is lent to it. All zeros is the state at power-on.
#[derive(Clone, Copy, Debug, Default, FromZeros)]
pub struct Lent {
    pub(super) control: u64,
    pub(super) mask: u64,
    /// GICv2: the most urgent active priorities of each group. GICv3: of group 1, then its enable.
    pub(super) rest: [u64; 2],
}

/// All that a vCPU has in a virtual CPU interface.
#[derive(Clone, Copy, Debug, FromZeros)]
pub struct VirtualInterface {
    pub(super) control: u32,
    /// `GICH_VMCR` or `ICH_VMCR_EL2`.
    pub(super) settings: u32,
    /// The active priorities of group 0 and group 1. A GICv2 keeps all in the first.
    pub(super) active: [u32; 2],
    pub(super) lists: [u64; LIST_REGISTERS],
}

impl VirtualInterface {
    /// Its state at power-on, with the least binary points.
    pub const POWER_ON: Self = Self {
        control: gich::HCR_EN,
        settings: 2 << 21 | 3 << 18,
        active: [0; 2],
        lists: [0; LIST_REGISTERS],
    };
}
