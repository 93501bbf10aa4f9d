//! The lines that the VMM is offered for injection.

use core::sync::atomic::Ordering::{Relaxed, Release};

use septum_protocols::id::VcpuId;
use septum_protocols::vmm::{Lines, ToVmm};

use crate::ids::{LOCAL, PerVcpu};

/// Equal to no real offer, so that the next counts as new even if it names the same lines.
const SPENT: Lines = Lines(u64::MAX);

#[derive(Clone, Copy, Debug, Default)]
struct Offer {
    lines: Lines,
    serial: u32,
    /// The latest offer to which a failed answer has been excused.
    excused: u32,
}

/// Each vCPU's latest offer.
#[derive(Debug)]
pub struct Offers<'a> {
    page: &'a ToVmm,
    each: PerVcpu<Offer>,
}

impl<'a> Offers<'a> {
    pub fn new(page: &'a ToVmm) -> Self {
        let each = Default::default();
        Self { page, each }
    }

    /// Makes these lines the offer, and says whether the VMM must hear of that.
    pub fn publish(&mut self, vcpu: VcpuId, lines: Lines) -> bool {
        let (offer, mailbox) = (&mut self.each[vcpu], &self.page.vcpus[vcpu]);
        if lines == offer.lines {
            return false;
        }
        (offer.lines, offer.serial) = (lines, offer.serial.wrapping_add(1));
        mailbox.offer.store(lines.0, Relaxed);
        mailbox.offer_serial.store(offer.serial, Release);
        !lines.is_empty()
    }

    /// Makes the kernel's offer its own, if that has made one, and gives its lines.
    pub fn adopt(&mut self) -> Lines {
        let (offer, mailbox) = (&mut self.each[LOCAL], &self.page.vcpus[LOCAL]);
        let serial = mailbox.offer_serial.load(Relaxed);
        if serial == offer.serial {
            return Lines::default();
        }
        (offer.lines, offer.serial) = (Lines(mailbox.offer.load(Relaxed)), serial);
        offer.lines
    }

    /// The lines on offer.
    pub fn lines(&self, vcpu: VcpuId) -> Lines {
        self.each[vcpu].lines
    }

    /// Whether any line is on offer.
    pub fn is_open(&self, vcpu: VcpuId) -> bool {
        !self.each[vcpu].lines.is_empty()
    }

    /// Shows health that the VMM has injected a line.
    pub fn note_injection(&self, vcpu: VcpuId) {
        let served = &self.page.vcpus[vcpu].served;
        served.store(self.each[vcpu].serial, Relaxed);
    }

    /// Whether a failed request for the offer with this serial number is dropped without blame.
    ///
    /// An honest request may have crossed with a new offer, which the VMM will see next. So one
    /// is excused for each offer that has been superseded, as the latest is if `is_outdated`.
    pub fn excuse(&mut self, vcpu: VcpuId, serial: u32, is_outdated: bool) -> bool {
        let offer = &mut self.each[vcpu];
        let since = |serial: u32| serial.wrapping_sub(offer.excused);
        let superseded = 1..since(offer.serial).saturating_add(is_outdated.into());
        let is_excused = superseded.contains(&since(serial));
        if is_excused {
            offer.excused = serial;
            if serial == offer.serial {
                offer.lines = SPENT;
            }
        }
        is_excused
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    #[test]
    fn an_offer_of_the_kernels_is_adopted_once() {
        let (page, [own, kernels]) = (
            ToVmm::new_zeroed(),
            [33, 34].map(|it| Lines::from_iter([it])),
        );
        let (mut offers, mailbox) = (Offers::new(&page), &page.vcpus[LOCAL]);
        assert!(!offers.is_open(LOCAL));
        assert!(offers.publish(LOCAL, own) && offers.is_open(LOCAL));
        assert_eq!([offers.adopt(), offers.lines(LOCAL)], [Lines(0), own]);

        mailbox.offer.store(kernels.0, Relaxed);
        mailbox.offer_serial.fetch_add(1, Relaxed);
        assert_eq!([offers.adopt(), offers.lines(LOCAL)], [kernels; 2]);
        assert!(offers.adopt().is_empty());
        offers.note_injection(LOCAL);
        assert_eq!(mailbox.served.load(Relaxed), 2);
    }
}
