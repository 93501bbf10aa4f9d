//! Sorts an Arm guest's exits.

use septum_gic::sgi;
use septum_protocols::Bits;
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::calls::{self, Error};
use septum_protocols::extension::{DOORBELL, WATCHED};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::label::Fault;
use septum_protocols::status::{Cause, Refusal};
use septum_protocols::syndrome::{LONG, Syndrome, class};

use super::access::{self, Abort};
use super::exception::{self, Exception};
use super::machine::{Guest, Machine};
use super::transfer::Progress;
use super::{eemi, psci, system_registers};
use crate::arch::attach::Attachments;
use crate::arch::{Architecture, Verdict};
use crate::controller::gic::{ListRegister, Vgic};
use crate::host::Resumption;
use crate::ids::{DoorbellId, PerVcpu};
use crate::partition::Stop;

const SMCCC_VERSION: u32 = 0x8000_0000;
const SMCCC_FEATURES: u32 = 0x8000_0001;

/// Arm, and what a guest's calls leave behind there.
#[derive(Debug, Default)]
pub struct Arm {
    /// What each vCPU last had the VMM asked about.
    asked: PerVcpu<Option<Asked>>,
    attachments: Attachments,
}

#[derive(Clone, Copy, Debug)]
enum Asked {
    Psci(psci::Call),
    Transfer(Progress),
}

impl<M: Machine> Architecture<M> for Arm {
    type Controller = Vgic;

    fn exit(
        &mut self,
        guest: &mut Guest<M>,
        vcpu: VcpuId,
        fault: Option<Fault>,
        words: [u64; 4],
    ) -> Result<(), Stop> {
        let [first, second, third, fourth] = words;
        match fault {
            Some(Fault::Vm) => {
                let abort = Abort {
                    vcpu,
                    pc: GuestVirt(first),
                    address: GuestPhys(second),
                    is_fetch: third != 0,
                    syndrome: Syndrome(fourth),
                };
                return abort.emulate(guest, |guest, begun| self.transfer(guest, vcpu, begun));
            }
            Some(Fault::Vcpu) => return self.trap(guest, vcpu, Syndrome(first)),
            Some(Fault::Vppi) => {
                match first.checked_sub(DOORBELL).and_then(DoorbellId::new) {
                    Some(id) => guest.take_over_ring(id),
                    None => (guest.controller).fire_private(&mut guest.machine, vcpu, first),
                }
                guest.resume_at_once(vcpu, Resumption::Retry);
            }
            Some(Fault::VgicMaintenance) => maintain(guest, vcpu, first),
            Some(Fault::Sgi) => receive_sgis(guest, vcpu, first, second),
            // seL4 takes a guest's HVC for a system call.
            Some(Fault::UnknownSyscall) => self.call(guest, vcpu),
            _ => return Err(unsupported(guest, vcpu, Syndrome(0))),
        }
        Ok(())
    }

    fn answer(
        &mut self,
        guest: &mut Guest<M>,
        vcpu: VcpuId,
        answer: u64,
    ) -> Result<Verdict, Refusal> {
        match self.asked[vcpu].as_mut().ok_or(Refusal::NoSuchExit)? {
            Asked::Psci(call) => call.complete(guest, vcpu, answer),
            Asked::Transfer(progress) => Ok(progress.go_on(guest, vcpu, Some(answer))),
        }
    }

    fn before_load(&mut self, guest: &mut Guest<M>) {
        eemi::prepare_devices(guest);
    }

    fn after_halt(&mut self, guest: &mut Guest<M>) {
        eemi::prepare_devices(guest);
        self.attachments.detach_all(guest);
    }
}

impl Arm {
    #[cold]
    fn transfer<M: Machine>(&mut self, guest: &mut Guest<M>, vcpu: VcpuId, mut progress: Progress) {
        match progress.go_on(guest, vcpu, None) {
            Verdict::Resume(how) => guest.resume(vcpu, how),
            _ => self.asked[vcpu] = Some(Asked::Transfer(progress)),
        }
    }

    fn trap<M: Machine>(
        &mut self,
        guest: &mut Guest<M>,
        vcpu: VcpuId,
        syndrome: Syndrome,
    ) -> Result<(), Stop> {
        // `WFIT` has a time limit, which sleep would miss.
        let is_wfi = syndrome.0 & 3 == 0;
        match syndrome.class() {
            class::SMC | class::HVC | class::SMC32 | class::HVC32 => self.call(guest, vcpu),
            class::SYSTEM_REGISTER => match system_registers::access(guest, vcpu, syndrome) {
                Some(how) => guest.resume(vcpu, how),
                None => return undefined(guest, vcpu, syndrome),
            },
            class::WFI_WFE if syndrome.0 & LONG == 0 => {
                access::allow_for_short(&mut guest.machine, vcpu);
                guest.resume_spinner(vcpu);
            }
            class::WFI_WFE if is_wfi && guest.machine.sleep(vcpu) => {}
            class::WFI_WFE => guest.resume_spinner(vcpu),
            class::SERROR => return Err(unsupported(guest, vcpu, syndrome)),
            _ => return undefined(guest, vcpu, syndrome),
        }
        Ok(())
    }

    /// A call under the SMC Calling Convention. All but PSCI's come from the guest's registers and
    /// end there, so a VMM can neither see, make nor answer one.
    #[cold]
    fn call<M: Machine>(&mut self, guest: &mut Guest<M>, vcpu: VcpuId) {
        let function = guest.machine.register(vcpu, 0) as u32;
        let [x1, x2, x3] = [1, 2, 3].map(|number| guest.machine.register(vcpu, number));
        if let Some(call) = psci::Call::new(function, [x1, x2, x3], guest.running) {
            self.asked[vcpu] = Some(Asked::Psci(call));
            return call.ask(guest, vcpu);
        }
        let [x4, x5, x6] = [4, 5, 6].map(|number| guest.machine.register(vcpu, number));
        let (held, may_attach) = (
            &mut self.attachments,
            Attachments::are_possible(guest.table),
        );
        let outcome = match function {
            SMCCC_VERSION => Ok(0x1_0001),
            SMCCC_FEATURES if matches!(x1 as u32, SMCCC_VERSION | SMCCC_FEATURES) => Ok(0),
            calls::ATTACH if may_attach => held.attach(guest, x1).map(|()| 0),
            calls::DETACH if may_attach => held.detach(guest, x1).map(|()| 0),
            calls::REGISTER if may_attach => {
                held.register(guest, vcpu, [x1, x2, x3, x4]).map(|()| 0)
            }
            calls::ATTEST if !guest.signer().is_empty() => {
                let lines = held.registrations(guest.table);
                match guest.request_report(vcpu, [x1, x2, x3, x4, x5, x6], held.devices(), lines) {
                    Ok(()) => return,
                    Err(error) => Err(error),
                }
            }
            _ => eemi::call(guest, vcpu, function, [x1, x2, x3]).ok_or(Error::NotSupported),
        };
        let x0 = outcome.unwrap_or_else(|error| error as u64);
        guest.resume(vcpu, Resumption::after_call(x0));
    }
}

fn undefined<M: Machine>(
    guest: &mut Guest<M>,
    vcpu: VcpuId,
    syndrome: Syndrome,
) -> Result<(), Stop> {
    exception::take(guest, vcpu, Exception::Undefined)
        .ok_or_else(|| unsupported(guest, vcpu, syndrome))
}

#[cold]
fn unsupported<M: Machine>(guest: &mut Guest<M>, vcpu: VcpuId, syndrome: Syndrome) -> Stop {
    Stop::at(Cause::Trap, vcpu, guest.machine.pc(vcpu), syndrome.0)
}

/// The guest has ended the line in a list register, or something that was watched has happened.
fn maintain<M: Machine>(guest: &mut Guest<M>, vcpu: VcpuId, register: u64) {
    if let Some(register) = ListRegister::new(register) {
        guest.controller.ended(&mut guest.machine, vcpu, register);
    } else if register == WATCHED {
        guest.controller.take(&mut guest.machine, vcpu);
    }
    guest.resume(vcpu, Resumption::Retry);
}

/// The kernel has had no route for some SGIs, which are given as bits.
fn receive_sgis<M: Machine>(guest: &mut Guest<M>, vcpu: VcpuId, sender: u64, sgis: u64) {
    if let Some(sender) = VcpuId::new(sender) {
        for intid in Bits(sgis & 0xffff) {
            let request = sgi::Request {
                intid: intid as u16,
                targets: Set::of(vcpu).bits() as u8,
            };
            (guest.controller).send_sgi(&mut guest.machine, sender, request, true);
        }
    }
    guest.resume(vcpu, Resumption::Retry);
}
