//! The broker's share of attestation: the evidence. The key is with the attestation PD.

use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::attestation::{ALIGNMENT, Evidence, Measured, Registration, Report};
use septum_protocols::calls::Error;
use septum_protocols::config::{MAX_SPIS, Spi, source};

use super::{Broker, Controller};
use crate::machine::Host;

const SIZE: u64 = size_of::<Report>() as u64;

/// The measurements, and the request in progress.
#[derive(Debug, Default)]
pub struct Attestation {
    measured: Measured,
    /// The number of requests, over all of the guest's lives.
    serial: u64,
    /// The vCPU that waits for the latest, and its buffer's offset in RAM.
    waiting: Option<(usize, u64)>,
}

impl Attestation {
    /// The report that is being signed must not reach the guest's next life.
    pub fn abandon(&mut self) {
        self.waiting = None;
    }
}

impl<M: Host, C> Broker<'_, M, C>
where
    Self: Controller,
{
    /// The guest is loaded, and has not run.
    pub(super) fn measure(&mut self) {
        if self.pages.config.attest != 0 {
            self.calls.attestation.measured = self.machine.measure();
        }
    }

    /// Leaves the vCPU stopped until the report is signed. The broker goes on meanwhile.
    pub(super) fn request_report(
        &mut self,
        vcpu: usize,
        address: u64,
        size: u64,
        nonce: [u64; 4],
    ) -> Result<(), Error> {
        let config = self.pages.config;
        let fits = |offset: &u64| config.ram.size - offset >= SIZE && size >= SIZE;
        let offset = (config.ram.offset(address))
            .filter(|offset| offset.is_multiple_of(ALIGNMENT) && fits(offset))
            .ok_or(Error::InvalidParameter)?;
        if self.calls.attestation.waiting.is_some() {
            return Err(Error::Busy);
        }
        let evidence = Evidence {
            nonce: core::array::from_fn(|at| nonce[at / 8].to_le_bytes()[at % 8]),
            measured: self.calls.attestation.measured,
            starts: self.pages.status.starts.load(Relaxed).into(),
            attached: self.calls.attachments.devices,
            lines: self.registrations(),
        };
        let state = &mut self.calls.attestation;
        (state.serial, state.waiting) = (state.serial + 1, Some((vcpu, offset)));
        self.machine.submit(state.serial, &evidence);
        self.machine.notify(config.attest);
        Ok(())
    }

    /// The attestation PD has signed something.
    pub(super) fn collect_report(&mut self) {
        let state = &mut self.calls.attestation;
        if let Some((vcpu, offset)) = state.waiting
            && self.machine.collect(state.serial, offset)
        {
            state.waiting = None;
            self.finish_call(vcpu, SIZE);
        }
    }

    fn registrations(&self) -> [Registration; MAX_SPIS] {
        let config = self.pages.config;
        let entry = |spi: &Spi, intid: u16| Registration {
            intid,
            physical: spi.intid as u16,
            source: spi.source,
            priority: self.priority(intid),
            ..Registration::default()
        };
        let fixed = config.spis.iter().take_while(|spi| spi.source != 0);
        let fixed = fixed.map(|spi| entry(spi, spi.intid as u16));
        let devices = config.attachable.iter().zip(&self.calls.attachments.lines);
        let attached = devices.zip(0..).flat_map(|((table, lines), device)| {
            let functions = table.lines.iter().zip(lines).zip(0..);
            functions.filter_map(move |((spi, intid), function)| {
                Some(Registration {
                    source: source::ATTACHED,
                    device,
                    function,
                    ..entry(spi, (*intid)?)
                })
            })
        });
        let mut all = fixed.chain(attached);
        core::array::from_fn(|_| all.next().unwrap_or_default())
    }
}
