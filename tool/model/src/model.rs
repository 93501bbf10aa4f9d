//! A whole system.

use septum_board::{Board, Device};

use crate::elements::driver::Driver;
use crate::elements::partition::Partition;
use crate::elements::schedule::Schedule;
use crate::elements::shared_device::SharedDevice;
use crate::elements::shared_memory::SharedMemory;

/// A whole system.
pub struct Model {
    /// The board, with only the cores that are in use.
    pub board: Board,
    /// The UART that is left for the console, if one is.
    pub console: Option<Device>,
    /// Whether guests can have attestation reports.
    pub measure: bool,
    /// In the file's order.
    pub partitions: Vec<Partition>,
    /// In the file's order.
    pub shared: Vec<SharedMemory>,
    /// In the file's order.
    pub shared_devices: Vec<SharedDevice>,
    /// In the file's order.
    pub schedules: Vec<Schedule>,
    /// The plain PDs that own devices, and then Septum's drivers.
    pub drivers: Vec<Driver>,
    /// The PCI bridges on the way to those devices, each before those behind it.
    pub bridges: Vec<crate::Bridge>,
    /// The plain Microkit elements.
    pub plain: septum_microkit::System,
}

impl Model {
    /// Whether it has Septum's PDs, and is not only the plain elements.
    pub fn has_health(&self) -> bool {
        !self.partitions.is_empty() || self.confined().next().is_some()
    }

    /// The UART on which the user sees the system: the console's, or else the board's, if it has one.
    pub fn shown_uart(&self) -> Option<&Device> {
        self.console.as_ref().or(self.board.console_uart())
    }
}
