//! The names of the regions that more than one part of a plan refers to.

use septum_board::extent::Extent;
use septum_model::{Driver, Partition, SharedDevice, SharedMemory};
use septum_placement::View;

/// The name of the region that holds health's journal.
pub const LOG: &str = "health_log";
/// That of the guests' symbols, if they have any.
pub const SYMBOLS: &str = "health_symbols";

/// That of the page that a partition's broker shares with health.
pub fn status_region(partition: &Partition) -> String {
    format!("{}_status", partition.name.value)
}

/// That of one of its slots for updates.
pub fn slot_region(partition: &Partition, slot: u64) -> String {
    format!("septum-slot{slot}_{}", partition.name.value)
}

/// Those of its dump's notes and RAM.
pub fn dump_regions(partition: &Partition) -> [String; 2] {
    ["notes", "dump"].map(|part| format!("septum-{part}_{}", partition.name.value))
}

/// The name of the region that holds a PD's table.
pub fn config_region(pd: &str) -> String {
    format!("{pd}_config")
}

/// The name of the region that holds the gate from one member to another, by their positions.
pub fn gate_region(shared: &SharedMemory, from: usize, to: usize) -> String {
    format!("septum-gate{from}to{to}_{}", shared.name.value)
}

/// The name of the region that holds the table of a broker's or a relay's doorbells.
pub fn doorbell_region(pd: &str) -> String {
    format!("septum-doorbells_{pd}")
}

/// The name of the PD that is a shared device's back end.
pub fn back_end_name(device: &SharedDevice) -> String {
    format!("septum-served_{}", device.name.value)
}

/// The name of a driver's PD.
pub fn driver_name(driver: &Driver) -> String {
    match driver.model {
        Some(_) => format!("septum-driver_{}", driver.name.value),
        None => driver.name.value.clone(),
    }
}

/// The name of the region that holds the data of a driver's link. After the last come its rings.
pub fn driver_data(driver: &Driver, link: usize) -> String {
    format!("septum-dma{link}_{}", driver.name.value)
}

/// The name of the first bank of a guest's RAM.
pub fn ram_region(partition: &Partition) -> String {
    format!("{}_ram", partition.name.value)
}

/// The name of each bank, and where the guest sees it.
pub fn ram_regions(partition: &Partition, view: &View) -> impl Iterator<Item = (String, Extent)> {
    let further = (1..).map(|number| format!("septum-bank{number}_{}", partition.name.value));
    let names = [ram_region(partition)].into_iter().chain(further);
    names.zip(view.all_ram())
}
