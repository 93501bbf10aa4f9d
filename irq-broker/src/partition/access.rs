//! Carries out a guest's load or store in an emulated window, once its architecture has decoded it.

use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::address::GuestPhys;
use septum_protocols::id::VcpuId;
use septum_protocols::syndrome::Access;
use septum_protocols::vmm::Exit;

use super::back_end::Question;
use super::state::Partition;
use crate::controller::{Controller, Registers};
use crate::devices::watchdog;
use crate::devices::windows::{Place, Target};
use crate::host::{Host, Resumption};
use crate::ids::BackEndId;

impl<M: Host, C: Controller<M>> Partition<'_, M, C> {
    /// `operand` is the register that a store writes.
    #[inline(always)] // For the target for a read of the distributor.
    pub(crate) fn access(
        &mut self,
        vcpu: VcpuId,
        at: Place<C::Frame>,
        access: Access,
        operand: u64,
    ) {
        let stored = access.write.then(|| access.stored(operand));
        let question = || Question::Access(access);
        let Some(loaded) = self.access_or_ask(vcpu, at, access.size, stored, question) else {
            return;
        };
        let how = Resumption::after_access(access, loaded);
        match self.controller.unsettled().is_empty() {
            true => self.resume_at_once(vcpu, how),
            false => self.resume(vcpu, how),
        }
    }

    /// Makes an access and gives what it loads, unless a back end must answer `question` first.
    #[inline(always)] // For the target for a read of the distributor.
    pub(crate) fn access_or_ask(
        &mut self,
        vcpu: VcpuId,
        at: Place<C::Frame>,
        size: u8,
        stored: Option<u64>,
        question: impl FnOnce() -> Question,
    ) -> Option<u64> {
        Some(match at.target {
            Target::Controller(frame) => {
                let registers = Registers {
                    vcpu,
                    frame,
                    offset: at.offset,
                    size,
                };
                self.access_controller(registers, stored)
            }
            Target::Doorbell(id, model) => self.access_doorbell(id, model, at.offset, stored),
            Target::Watchdog => {
                if stored.is_some() && watchdog::is_fed_at(at.offset) {
                    self.status.fed_at.store(self.machine.now(), Relaxed);
                }
                watchdog::read(at.offset)
            }
            Target::BackEnd(id) => {
                if id == BackEndId::GATE
                    && let Some(loaded) = self.access_shared(at.offset, stored)
                {
                    return Some(loaded);
                }
                let GuestPhys(address) = at.address;
                let exit = match stored {
                    Some(value) => Exit::Write { address, value },
                    None => Exit::Read { address },
                };
                self.ask(id, vcpu, question(), exit, size);
                return None;
            }
        })
    }

    #[inline(always)] // For the target for a read of the distributor.
    fn access_controller(&mut self, at: Registers<C::Frame>, stored: Option<u64>) -> u64 {
        if C::shows_pending(at) {
            self.show_rings();
        }
        if let Some(value) = stored {
            self.controller.write(&mut self.machine, at, value);
            return 0;
        }
        let value = self.controller.read(&mut self.machine, at);
        if let Some(irq) = C::claimed(at, value) {
            self.doorbells.merge_rings(irq);
        }
        value
    }

    /// Leaves a vCPU stopped until a back end has answered. `size` is that of the exit's access.
    pub(crate) fn ask(
        &mut self,
        id: BackEndId,
        vcpu: VcpuId,
        what: Question,
        exit: Exit,
        size: u8,
    ) {
        self.back_ends[id].ask(vcpu, what, exit, size);
        self.machine.notify_soon(self.back_ends[id].channel);
    }
}
