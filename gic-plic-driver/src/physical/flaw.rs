//! What can make a GIC unfit for the kernel.

use core::fmt;

use crate::LIST_REGISTERS;

/// Why a core cannot use its GIC.
#[derive(Clone, Copy, Debug)]
pub enum Flaw {
    /// The distributor does not report this version of the architecture.
    NotVersion(u8),
    /// The core lacks the GICv3's system registers.
    NoSystemRegisters,
    /// The firmware keeps those switched off.
    SystemRegistersOff,
    /// The distributor does not switch on, or not with affinity routing.
    DistributorOff,
    /// No redistributor has the core's affinity.
    NoRedistributor,
    /// The core's redistributor does not wake.
    Asleep,
    /// The boot loader has left LPIs on. That cannot be undone, and the kernel needs its own tables.
    LpisOn,
    /// There is no ITS that takes 16-bit LPIs and does as it is told.
    NoIts,
    /// The virtual CPU interface has only this many list registers.
    ListRegisters(u32),
    /// It has this many bits of preemption. List registers and active priorities travel with five.
    PreemptionBits(u32),
    /// The non-secure side has fewer than 16 priorities.
    TooFewPriorities,
    /// An SGI that the core sent to itself never came.
    Deaf,
    /// That SGI ran at this priority, which is no known view of the one that it was given.
    RunningPriority(u8),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::NotVersion(version) => {
                write!(
                    f,
                    "the board file has a GICv{version}, and the GIC is not one"
                )
            }
            Self::NoSystemRegisters => {
                f.write_str("the board file has a GICv3, and the core has no interface to one")
            }
            Self::SystemRegistersOff => {
                f.write_str("the firmware keeps the GIC's system registers off")
            }
            Self::DistributorOff => f.write_str("the GIC's distributor does not switch on"),
            Self::NoRedistributor => f.write_str("none of the GIC's redistributors is this core's"),
            Self::Asleep => f.write_str("its redistributor does not wake"),
            Self::LpisOn => f.write_str("the boot loader has left the GIC's LPIs on"),
            Self::NoIts => {
                f.write_str("the board file has an ITS, and none with 16-bit LPIs answers")
            }
            Self::ListRegisters(count) => write!(
                f,
                "the GIC has {count} list registers, and the kernel needs {LIST_REGISTERS}"
            ),
            Self::PreemptionBits(bits) => write!(
                f,
                "the GIC has {bits} bits of virtual preemption, and the kernel needs 5"
            ),
            Self::TooFewPriorities => {
                f.write_str("the GIC has fewer than 16 non-secure priorities")
            }
            Self::Deaf => f.write_str("SGI 7 does not arrive; the firmware may be keeping it"),
            Self::RunningPriority(priority) => write!(
                f,
                "the GIC runs an interrupt of priority 0x10 at {priority:#x}"
            ),
        }
    }
}

/// Gives `flaw` unless `holds`.
pub(super) fn require(holds: bool, flaw: Flaw) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(flaw) }
}

/// Waits at boot for what a working GIC does in microseconds.
pub(super) fn require_soon(mut holds: impl FnMut() -> bool, flaw: Flaw) -> Result<(), Flaw> {
    const POLLS: u32 = 1 << 20;
    require((0..POLLS).any(|_| holds()), flaw)
}

/// Checks `GICH_VTR` or `ICH_VTR_EL2`, and gives the number of list registers.
pub(super) fn list_registers(vtr: u32) -> Result<usize, Flaw> {
    let (count, preemption_bits) = ((vtr & 0x1f) + 1, (vtr >> 26 & 7) + 1);
    require(count as usize >= LIST_REGISTERS, Flaw::ListRegisters(count))?;
    require(preemption_bits == 5, Flaw::PreemptionBits(preemption_bits))?;
    Ok(count as usize)
}
