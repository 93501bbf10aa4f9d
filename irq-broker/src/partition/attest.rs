//! The broker's share of attestation: the evidence. The key is with the attestation PD.

use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::address::GuestPhys;
use septum_protocols::attestation::{ALIGNMENT, Evidence, Registration, Report};
use septum_protocols::calls::Error;
use septum_protocols::config::source;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;
use zerocopy::transmute;

use super::state::Partition;
use crate::controller::Controller;
use crate::host::{Host, Resumption};
use crate::ids::{AttachableId, ChannelId};

const SIZE: u64 = size_of::<Report>() as u64;

impl<M: Host, C: Controller<M>> Partition<'_, M, C> {
    /// The channel to the attestation PD, if there is one.
    pub(crate) fn signer(&self) -> Set<ChannelId> {
        Set::from_bits(self.table.config.attest)
    }

    /// The guest is loaded, and has not run.
    pub(crate) fn measure(&mut self, slot: u8) {
        if !self.signer().is_empty() {
            self.attestation.measured = self.machine.measure(slot);
        }
    }

    /// Leaves a vCPU stopped until its report is signed. The broker goes on meanwhile. The guest has
    /// attached `devices`, and registered `attached_lines` of theirs.
    pub(crate) fn request_report(
        &mut self,
        vcpu: VcpuId,
        [address, size, nonce @ ..]: [u64; 6],
        devices: Set<AttachableId>,
        attached_lines: impl Iterator<Item = Registration>,
    ) -> Result<(), Error> {
        let buffer = (self.table.in_ram(GuestPhys(address), SIZE))
            .filter(|buffer| buffer.offset().is_multiple_of(ALIGNMENT) && size >= SIZE)
            .ok_or(Error::InvalidParameter)?;
        if self.attestation.waiting.is_some() {
            return Err(Error::Busy);
        }
        let mut evidence = Evidence {
            nonce: transmute!(nonce.map(u64::to_le_bytes)),
            measured: self.attestation.measured,
            starts: self.status.starts.load(Relaxed).into(),
            attached: devices.bits(),
            lines: [Registration::default(); septum_protocols::config::MAX_SPIS],
        };
        let lines = self.fixed_lines().chain(attached_lines);
        for (place, line) in evidence.lines.iter_mut().zip(lines) {
            let priority = (self.controller).priority(&self.machine, VirtIrq(line.intid.into()));
            *place = Registration { priority, ..line };
        }
        self.attestation.serial += 1;
        self.attestation.waiting = Some((vcpu, buffer));
        self.machine.submit(self.attestation.serial, &evidence);
        self.machine.notify(self.signer());
        Ok(())
    }

    fn fixed_lines(&self) -> impl Iterator<Item = Registration> {
        let spis = self.table.config.spis.iter();
        spis.take_while(|spi| spi.source != 0)
            .map(|spi| Registration {
                intid: spi.intid as u16,
                physical: spi.intid as u16,
                source: match spi.source {
                    source::CROWDED => source::DEVICE,
                    other => other,
                },
                ..Registration::default()
            })
    }

    /// The attestation PD has signed something.
    pub(crate) fn collect_report(&mut self) {
        if let Some((vcpu, buffer)) = self.attestation.waiting
            && self.machine.collect(self.attestation.serial, buffer)
        {
            self.attestation.waiting = None;
            self.resume(vcpu, Resumption::after_call(SIZE));
        }
    }
}
