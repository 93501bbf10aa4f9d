//! The second stage: where each guest's RAM, devices and images are, and its device tree.

#![forbid(unsafe_code)]

mod audit;
mod back_ends;
mod banks;
mod devices;
mod elf;
mod finder;
pub mod firmware;
mod guest;
mod hazards;
mod header;
mod image;
mod nodes;
mod physical;
mod program;
mod ram;
mod segment;
mod space;
mod tree;
mod view;
mod wrapped;

pub use back_ends::BackEnd;
pub use banks::Bank;
pub use devices::emulated::{Emulated, Emulator};
pub use finder::Finder;
pub use guest::Guest;
pub use header::header;
pub use image::State;
pub use nodes::arm::interrupts as gic_interrupts;
pub use nodes::firmware::FINISHER;
pub use nodes::writer::{Build, CONTROLLER, Cells, EMPTY};
pub use segment::Segment;
use septum_board::ram::Reserved;
use septum_model::Model;
use septum_source::{Diagnostics, Spanned};
pub use view::View;

/// What placing adds to a model.
pub struct Placement {
    /// One for each partition.
    pub guests: Vec<Guest>,
    /// The physical address of each shared memory, if the file or a guest needs it fixed.
    pub shared: Vec<Option<Spanned<u64>>>,
    /// For each driver of Septum's whose device uses physical addresses: that of its memory.
    pub drivers: Vec<Option<Spanned<u64>>>,
    /// One for each shared device.
    pub back_ends: Vec<BackEnd>,
    /// Where Septum's own memory must not go: what the board reserves, and its hazardous RAM.
    pub reserved: Vec<Reserved>,
}

/// Places the guest of partition `index` alone, as [`place`] would.
pub fn place_one(
    model: &Model,
    index: usize,
    finder: &Finder,
    report: &mut Diagnostics,
) -> Option<Guest> {
    let addresses = physical::settle(model, finder, report);
    Guest::place(model, &addresses, index, finder, report)
}

/// Places every guest. A model with errors is placed as far as it can be, to find further ones.
pub fn place(model: &Model, finder: &Finder, report: &mut Diagnostics) -> Option<Placement> {
    let addresses = physical::settle(model, finder, report);
    let reserved = hazards::check(model, &addresses, report);
    let place = |index| Guest::place(model, &addresses, index, finder, report);
    let guests = Vec::from_iter((0..model.partitions.len()).map(place));
    let devices = model.shared_devices.iter();
    Some(Placement {
        back_ends: devices
            .map(|it| back_ends::find(it, finder, report))
            .collect(),
        guests: guests.into_iter().collect::<Option<_>>()?,
        shared: addresses.shared,
        drivers: addresses.drivers,
        reserved,
    })
}
