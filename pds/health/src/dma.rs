//! What the `iommu` PD has to report.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_protocols::journal::Kind;
use septum_protocols::status::{Dma, Trouble};
use septum_protocols::wiring::health as wiring;
use septum_runtime::Channel;

use crate::report::report;

pub const IOMMU: Channel = Channel::new(wiring::IOMMU);

/// Takes and records its latest report on the devices of a child's partition, or of a driver.
#[inline(never)]
pub fn hear(child: usize, dma: &Dma) -> Option<Trouble> {
    let code = (dma.trouble.load(Acquire) as usize).wrapping_sub(1);
    let &trouble = Trouble::ALL.get(code)?;
    let [a, b, c, d] = zerocopy::transmute!(dma.device.each_ref().map(|byte| byte.load(Relaxed)));
    let address = dma.address.load(Relaxed);
    report(child, Kind::Dma, &[code as u64, address, a, b, c, d]);
    dma.trouble.store(0, Release);
    Some(trouble)
}
