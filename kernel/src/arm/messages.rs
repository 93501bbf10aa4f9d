//! Lines that devices raise by messages, through the ITS. Once acknowledged, each is an edge like
//! any other.

use septum_gic::physical::{Flaw, Gic, Its};
use septum_protocols::id::CoreId;
use septum_protocols::irq::WiredIrq;

use super::{shared, system};
use crate::image;

fn its() -> Option<Its<'static>> {
    let tables = &image::info().its;
    // SAFETY: the tool maps the registers and all RAM, and gives the queue to nothing else.
    (tables.registers != 0).then(|| unsafe { Its::new(tables) })
}

/// Starts the ITS, if the system needs it. Its tables are filled, and no other core runs yet.
pub fn start(gic: &Gic) -> Result<(), Flaw> {
    its().map_or(Ok(()), |its| its.start(gic))
}

/// Has the messages for any of `lines` come to this core.
pub fn add_core(
    gic: &Gic,
    core: CoreId,
    mut lines: impl Iterator<Item = WiredIrq>,
) -> Result<(), Flaw> {
    let Some(its) = its() else { return Ok(()) };
    let redistributor =
        system::locate_for_kernel(gic.gicr.address()).ok_or(Flaw::NoRedistributor)?;
    let _alone = shared::board().commands.lock();
    its.add_core(gic, core, redistributor.0)?;
    lines.try_for_each(|line| its.steer(line.index() as u16, core, true))
}

/// Moves a line's messages, if it has any. Should that fail, they reach its broker from the old core.
pub fn steer(line: WiredIrq, core: CoreId) {
    if let Some(its) = its().filter(|its| its.has(line.index() as u16)) {
        let _alone = shared::board().commands.lock();
        _ = its.steer(line.index() as u16, core, false);
    }
}
