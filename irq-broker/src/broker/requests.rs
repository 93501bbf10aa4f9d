//! The VMM's requests. Nothing in them is believed.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_protocols::psci;
use septum_protocols::status::{Cause, Refusal};
use septum_protocols::vmm::{Lines, REQUESTS, Request, request};
use septum_protocols::wiring::MAX_VCPUS;

use super::{Broker, Controller, Question};
use crate::machine::{Host, Machine, Resumption};

impl<M: Machine> Broker<'_, M> {
    #[inline(always)]
    pub(super) fn check_and_inject(&mut self, request: Request) {
        // The usual request gets a copy of the code in which loops and indices have folded away.
        match u16::try_from(request.value) {
            Ok(one @ 1..) if request.vcpu == 0 => self.inject_into(0, one.into(), request.serial),
            _ => self.inject_any(request.vcpu.into(), request.value, request.serial),
        }
    }

    #[inline(never)]
    fn inject_any(&mut self, vcpu: usize, lines: u64, serial: u32) {
        self.inject_into(vcpu % MAX_VCPUS, lines, serial);
    }

    #[inline(always)]
    fn inject_into(&mut self, vcpu: usize, lines: u64, serial: u32) {
        match self.gic.inject(&mut self.machine, vcpu, Lines(lines)) {
            Ok(()) if lines == 0 => {}
            Ok(()) => {
                let served = &self.pages.to_vmm.vcpus[vcpu].served;
                served.store(self.vcpus[vcpu].offer_serial, Relaxed);
            }
            Err(refusal) => self.refuse_injection(vcpu, lines, serial, refusal),
        }
    }

    #[cold]
    fn refuse_injection(&mut self, vcpu: usize, lines: u64, serial: u32, refusal: Refusal) {
        let is_foreign = |intid| {
            self.gic.find(vcpu, intid).is_none() && !self.calls.attachments.was_registered(intid)
        };
        if Lines(lines).any(is_foreign) {
            return self.refuse(Refusal::NotOwned);
        }
        // An honest request may have crossed with a new offer, which the VMM will see next. So one
        // answer to each offer since the last such is dropped without blame.
        let unsettled = self.gic.unsettled >> vcpu & 1 != 0;
        let state = &mut self.vcpus[vcpu];
        let since = |serial: u32| serial.wrapping_sub(state.answered);
        let superseded = since(state.offer_serial).saturating_add(unsettled.into());
        if (1..superseded).contains(&since(serial)) {
            state.answered = serial;
            if serial == state.offer_serial {
                // The next offer must count as new even if it names the same lines.
                state.offer = Lines(u64::MAX);
            }
        } else {
            self.refuse(refusal);
        }
    }
}

impl<M: Host, C> Broker<'_, M, C>
where
    Self: Controller,
{
    /// Takes what is in the ring now: at most one ringful, however much the VMM claims.
    #[inline(always)]
    pub(super) fn take_requests(&mut self) {
        let written = self.pages.from_vmm.written.load(Acquire);
        let mut at = core::mem::replace(&mut self.taken, written);
        if written.wrapping_sub(at) as usize > REQUESTS {
            self.refuse(Refusal::Malformed);
            at = written;
        }
        while at != written {
            let request = self.pages.from_vmm.get(at);
            let exists = request.vcpu == 0 || usize::from(request.vcpu) < self.vcpu_count;
            if request.kind == request::INJECT && exists {
                self.inject(request);
            } else {
                self.other_request(request.kind, request.vcpu, request.serial, request.value);
            }
            at = at.wrapping_add(1);
        }
        self.pages.to_vmm.taken.store(written, Release);
    }

    #[cold]
    pub(super) fn refuse(&mut self, refusal: Refusal) {
        self.refused[refusal as usize] += 1;
        trace!(REFUSED, 0, refusal);
    }

    /// The request comes in pieces so that the caller keeps it in registers.
    #[inline(never)]
    fn other_request(&mut self, kind: u8, vcpu: u8, serial: u32, value: u64) {
        let request = Request {
            kind,
            vcpu,
            serial,
            value,
        };
        let outcome = match request.kind {
            // What the VMM asked for a guest that has stopped since is of no account.
            _ if self.running == 0 => Ok(()),
            _ if usize::from(request.vcpu) >= self.vcpu_count => Err(Refusal::Malformed),
            request::ANSWER => self.answer(request),
            request::RAISE | request::LOWER => self.drive(request),
            _ => Err(Refusal::Malformed),
        };
        if let Err(refusal) = outcome {
            self.refuse(refusal);
        }
    }

    fn drive(&mut self, request: Request) -> Result<(), Refusal> {
        let intid = u16::try_from(request.value).map_err(|_| Refusal::NotOwned)?;
        self.set_level(intid, request.kind == request::RAISE)
    }

    /// An answer sets the one register that the exit's instruction names, and nothing else.
    fn answer(&mut self, request: Request) -> Result<(), Refusal> {
        let vcpu = usize::from(request.vcpu) % MAX_VCPUS;
        let state = &self.vcpus[vcpu];
        let question = state
            .question
            .filter(|_| request.serial == state.exit_serial);
        let how = match question.ok_or(Refusal::NoSuchExit)? {
            Question::Access(access) => Some(super::access::completion(access, request.value)),
            Question::Psci {
                function,
                arguments,
                running,
            } => {
                let result = match request.value {
                    psci::SUCCESS => self.carry_out(vcpu, function, arguments, running)?,
                    other => other,
                };
                let returns = self.running >> vcpu & 1 != 0;
                returns.then_some(Resumption::Complete {
                    register: 0,
                    value: result,
                })
            }
        };
        self.vcpus[vcpu].question = None;
        self.pages.to_vmm.vcpus[vcpu].withdraw_exit();
        if let Some(how) = how {
            self.resume(vcpu, how);
        }
        Ok(())
    }

    /// Does what a PSCI call asks, now that the VMM has agreed. `running` is what it was told.
    fn carry_out(
        &mut self,
        vcpu: usize,
        function: u32,
        arguments: [u64; 3],
        running: u8,
    ) -> Result<u64, Refusal> {
        match function & !psci::SMC64 {
            psci::CPU_ON => {
                let [target, entry, argument] = arguments;
                if target >= self.vcpu_count as u64 || running >> target & 1 != 0 {
                    return Err(Refusal::FalseAnswer);
                } else if self.running >> target & 1 != 0 {
                    // Another vCPU has asked for the same in the meantime.
                    return Ok(psci::ALREADY_ON);
                }
                self.start_vcpu(target as usize, entry, argument);
            }
            psci::CPU_OFF if self.running != 1 << vcpu => {
                self.running &= !(1 << vcpu);
                self.machine.stop(vcpu);
            }
            psci::CPU_OFF | psci::SYSTEM_OFF => self.stop(Cause::PoweredOff, vcpu, 0, 0),
            psci::SYSTEM_RESET => self.stop(Cause::Reset, vcpu, 0, 0),
            _ => {}
        }
        Ok(psci::SUCCESS)
    }
}
