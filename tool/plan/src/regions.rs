//! The names of the regions that more than one part of a plan refers to.

use septum_board::extent::Extent;
use septum_model::{Driver, Partition, SharedDevice, SharedMemory};
use septum_placement::View;

/// The name of the region that holds health's log.
pub const LOG: &str = "health_log";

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
