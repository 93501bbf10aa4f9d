//! What the `iommu` PD has to report.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_protocols::status::{Dma, Flaw, Trouble};
use septum_protocols::wiring::health as wiring;
use septum_runtime::Channel;

pub const IOMMU: Channel = Channel::new(wiring::IOMMU);

/// Takes and logs its latest report on the devices of the partition or driver called `name`.
#[inline(never)]
pub fn hear(name: &str, dma: &Dma) -> Option<Trouble> {
    let code = dma.trouble.load(Acquire) as usize;
    let &trouble = Trouble::ALL.get(code.wrapping_sub(1))?;
    let device = dma.device.each_ref().map(|byte| byte.load(Relaxed));
    let (device, address) = (septum_protocols::name(&device), dma.address.load(Relaxed));
    dma.trouble.store(0, Release);
    let (words, flaw) = (trouble.words(), Flaw::ALL.get(address as usize));
    match (trouble, flaw.map(|it| it.words())) {
        (Trouble::NoIommu, Some(flaw)) => {
            report_fault!(name, "cannot have {device}: {words}: {flaw}")
        }
        _ if trouble.is_final() => report_fault!(name, "cannot have {device}: {words}"),
        _ => report_fault!(name, "{words} at {address:#x} by {device}"),
    }
    Some(trouble)
}
