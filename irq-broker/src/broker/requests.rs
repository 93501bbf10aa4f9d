//! The requests of the VMM, and of any other back end. Nothing in them is believed.

use septum_protocols::id::VcpuId;
use septum_protocols::irq::VirtIrq;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::{Lines, Request, RequestKind};

use super::events::Broker;
use crate::arch::{Architecture, Verdict};
use crate::controller::Controller;
use crate::host::{Host, Resumption};
use crate::ids::{BackEndId, LOCAL};
use crate::partition::Question;

const INJECT: u8 = RequestKind::Inject.number();

impl<M: Host, A: Architecture<M>> Broker<'_, M, A> {
    #[inline(always)] // For the target for `checked` latency.
    pub(super) fn take_requests(&mut self, from: BackEndId) {
        match self.partition.back_ends[from].take_requests() {
            Ok(requests) => {
                for request in requests {
                    // For one line and the local vCPU, the loops and indices of an injection fold
                    // away. The target for `checked` latency needs that.
                    let Request {
                        kind,
                        vcpu,
                        serial,
                        value,
                    } = request;
                    let outcome = match (from, kind, vcpu, u16::try_from(value)) {
                        (BackEndId::VMM, INJECT, 0, Ok(one @ 1..)) => {
                            self.inject(LOCAL, serial, Lines(one.into()))
                        }
                        _ => self.serve(from, kind, vcpu, serial, value),
                    };
                    if let Err(refusal) = outcome {
                        self.refuse(refusal);
                    }
                }
            }
            Err(refusal) => self.refuse(refusal),
        }
    }

    /// Only the VMM has a say in injections.
    #[inline(never)] // For the target for `checked` latency.
    fn serve(
        &mut self,
        from: BackEndId,
        kind: u8,
        vcpu: u8,
        serial: u32,
        value: u64,
    ) -> Result<(), Refusal> {
        let vcpu = self.partition.table.vcpu(vcpu.into());
        match (RequestKind::from_number(kind), vcpu, from) {
            (Some(RequestKind::Inject), Some(vcpu), BackEndId::VMM) => {
                self.inject(vcpu, serial, Lines(value))
            }
            // What was asked for a guest that has stopped since is of no account.
            _ if self.partition.running.is_empty() => Ok(()),
            (Some(RequestKind::Answer), Some(vcpu), _) => self.answer(from, vcpu, serial, value),
            (Some(RequestKind::Raise), Some(_), _) => self.set_level(from, value, true),
            (Some(RequestKind::Lower), Some(_), _) => self.set_level(from, value, false),
            _ => Err(Refusal::Malformed),
        }
    }

    #[cold]
    fn refuse(&mut self, refusal: Refusal) {
        self.refused[refusal as usize] += 1;
        trace!(REFUSED, 0, refusal);
    }

    #[inline(always)] // For the target for `checked` latency.
    fn inject(&mut self, vcpu: VcpuId, serial: u32, lines: Lines) -> Result<(), Refusal> {
        let partition = &mut self.partition;
        match (partition.controller).inject(&mut partition.machine, vcpu, lines) {
            Ok(()) if lines.is_empty() => {}
            Ok(()) => partition.offers.note_injection(vcpu),
            // No offer has ever had that line.
            Err(Refusal::NotOwned) => return Err(Refusal::NotOwned),
            Err(refusal) => {
                let is_outdated =
                    (partition.controller).is_outdated(vcpu, partition.offers.lines(vcpu));
                if !partition.offers.excuse(vcpu, serial, is_outdated) {
                    return Err(refusal);
                }
            }
        }
        Ok(())
    }

    fn set_level(&mut self, from: BackEndId, number: u64, high: bool) -> Result<(), Refusal> {
        let irq = VirtIrq(number.try_into().map_err(|_| Refusal::NotOwned)?);
        let partition = &mut self.partition;
        let is_gates = irq.0 != 0 && partition.table.config.gate.lines.contains(&irq.0);
        if is_gates || from != BackEndId::VMM {
            return Err(Refusal::NotEmulated);
        }
        (partition.controller).set_level(&mut partition.machine, irq, high)
    }

    fn answer(
        &mut self,
        from: BackEndId,
        vcpu: VcpuId,
        serial: u32,
        value: u64,
    ) -> Result<(), Refusal> {
        let partition = &mut self.partition;
        let verdict = match partition.back_ends[from].question(vcpu, serial)? {
            Question::Access(access) => Verdict::Resume(Resumption::after_access(access, value)),
            Question::Call => self.arch.answer(partition, vcpu, value)?,
        };
        if !matches!(verdict, Verdict::AskedAgain) {
            partition.back_ends[from].withdraw(vcpu);
        }
        match verdict {
            Verdict::Resume(how) => partition.resume(vcpu, how),
            Verdict::Stop(stop) => self.stop(stop),
            Verdict::Off | Verdict::AskedAgain => {}
        }
        Ok(())
    }
}
