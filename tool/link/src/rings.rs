//! Doorbells that the kernel rings.

use std::collections::BTreeMap;

use septum_protocols::boot::flag;
use septum_protocols::ring::Route;

use crate::Frames;
use crate::threads::Threads;

/// The right of a guest's vCPUs to ring another guest along a route. Microkit's format cannot say this.
#[derive(Clone, Debug, PartialEq)]
pub struct Ring {
    /// The parent of the vCPUs.
    pub pd: String,
    /// The region that is the gate.
    pub gate: String,
    /// All but the gate's address.
    pub route: Route,
}

impl Ring {
    pub(crate) fn grant(&self, regions: &BTreeMap<String, Frames>, threads: &mut Threads) {
        let (parent, gate) = (threads.index_of(&self.pd), regions[&self.gate].start());
        for (index, (spec, _)) in threads.specs.iter().enumerate() {
            if spec.flags & flag::VCPU != 0 && spec.parent as usize == parent {
                let routes = threads.rings.entry(index).or_default();
                routes.push(Route { gate, ..self.route });
            }
        }
    }
}
