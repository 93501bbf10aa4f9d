//! Offers that the kernel makes for a broker.

use std::collections::BTreeMap;

use septum_protocols::extension;

use crate::Frames;
use crate::threads::Threads;

/// The page in which the kernel may offer a VMM a line. Microkit's format cannot say this.
#[derive(Clone, Debug, PartialEq)]
pub struct Offers {
    /// The broker. The offers are for the vCPU on its core.
    pub pd: String,
    /// The region that it writes and its VMM reads.
    pub region: String,
}

impl Offers {
    pub(crate) fn grant(&self, regions: &BTreeMap<String, Frames>, threads: &mut Threads) {
        let (broker, _) = &threads.specs[threads.index_of(&self.pd)];
        let local = usize::from(broker.caps[extension::SLOT].target);
        if let Some(vcpu) = threads.vcpus.get_mut(&local) {
            vcpu.offers = regions[&self.region].start();
        }
    }
}
