//! The guest's calls to the broker itself. They come from the guest's registers and end there, so
//! a VMM can neither see, make nor answer one.

use septum_protocols::attestation::{Evidence, Measured};
use septum_protocols::calls::{self, Error};
use septum_protocols::config::Attachable;

use super::attach::Attachments;
use super::attest::Attestation;
use super::{Broker, Controller};
use crate::machine::{Host, Machine, Resumption};

/// What the calls do to the world.
pub trait Services {
    /// Takes a device and maps it for the guest, unless it has an owner. Its lines are disabled.
    fn attach(&mut self, device: &Attachable) -> bool;
    /// Takes a device and its lines from the guest, resets it, and leaves it to the next owner.
    fn detach(&mut self, device: &Attachable);
    /// Hashes the images in the stopped guest's RAM, and the broker's table.
    fn measure(&mut self) -> Measured;
    /// Leaves evidence for the attestation PD.
    fn submit(&mut self, serial: u64, evidence: &Evidence);
    /// Copies the report to this offset in the guest's RAM, if the one for `serial` is ready.
    fn collect(&mut self, serial: u64, offset: u64) -> bool;
    /// Calls the board's firmware with x0 to x3, and returns x0 and x1.
    fn firmware(&mut self, arguments: [u64; 4]) -> [u64; 2];
}

/// What the calls leave behind.
#[derive(Debug, Default)]
pub struct Calls {
    pub attachments: Attachments,
    pub attestation: Attestation,
}

impl<M: Machine> Broker<'_, M> {
    /// Answers any call that is not PSCI.
    #[cold]
    pub(super) fn own_call(&mut self, vcpu: usize, function: u32) {
        let has_devices = self.attachable(0).is_ok();
        let [x1, x2, x3, x4, x5, x6] = [1, 2, 3, 4, 5, 6].map(|x| self.machine.register(vcpu, x));
        let outcome = match function {
            calls::ATTACH if has_devices => self.attach(x1),
            calls::DETACH if has_devices => self.detach(x1),
            calls::REGISTER if has_devices => self.register(x1, x2, x3, x4),
            calls::ATTEST if self.pages.config.attest != 0 => {
                match self.request_report(vcpu, x1, x2, [x3, x4, x5, x6]) {
                    Ok(()) => return,
                    refused => refused,
                }
            }
            _ if self.is_eemi(function) => return self.eemi_call(vcpu, function, [x1, x2, x3]),
            _ => Err(Error::NotSupported),
        };
        self.finish_call(vcpu, outcome.map_or_else(|error| error as u64, |()| 0));
    }
}

impl<M: Host, C> Broker<'_, M, C>
where
    Self: Controller,
{
    pub(super) fn finish_call(&mut self, vcpu: usize, value: u64) {
        self.resume(vcpu, Resumption::Complete { register: 0, value });
    }
}
