//! What later stages need to know of any device that Septum adds.

use septum_board::Irq;
use septum_board::extent::Extent;

/// A device that exists only for one guest. From this alone it gets its line in the broker's table,
/// its grant in a firmware monitor's, its row in the map and its name in an attestation report.
pub struct Emulated {
    /// What it is, as it follows "the".
    pub name: String,
    /// Where the guest sees it.
    pub registers: Extent,
    /// Its interrupt, if it has one.
    pub line: Option<Irq>,
    /// Who answers for it, and raises its line.
    pub by: Emulator,
    /// Whether a partition's firmware may use it, and not only the guest above that.
    pub is_for_firmware: bool,
}

/// The PD that emulates a device.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Emulator {
    /// The partition's broker, which the guest trusts.
    Broker,
    /// Its VMM, which the guest does not.
    Vmm,
    /// Its gate, which the guest trusts.
    Gate,
}
