//! What the system and board files allow. Only `agreement` and `report` look at the planner's expansion.

pub mod agreement;
mod capabilities;
mod devices;
mod dma;
mod kernel;
mod lines;
mod memories;
pub mod report;
mod sharing;
mod time;

use septum_model::Model;

use crate::facts::Facts;
use crate::findings::Findings;

pub fn check(model: &Model, facts: &Facts, findings: &mut Findings) {
    let (reaches, memories) = (facts.reaches(), memories::declared(model));
    sharing::check(model, facts, &reaches, &memories, findings);
    devices::check(model, facts, &reaches, &memories, findings);
    dma::check(model, facts, &reaches, findings);
    capabilities::check(model, facts, findings);
    lines::check(model, facts, findings);
    time::check(model, facts, findings);
    if let Some(boot) = &facts.boot {
        kernel::check(model, facts, boot, &reaches, findings);
    }
}
