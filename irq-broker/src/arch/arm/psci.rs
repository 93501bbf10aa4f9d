//! PSCI. The VMM decides on each call, and the broker carries it out. The VMM learns whom a call
//! names, but neither learns nor chooses an entry point.

use septum_protocols::address::GuestPhys;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::psci;
use septum_protocols::status::{Cause, Refusal};
use septum_protocols::vmm::Exit;

use super::machine::{Guest, Machine};
use crate::arch::Verdict;
use crate::host::Resumption;
use crate::ids::BackEndId;
use crate::partition::{Question, Stop};

/// The bits of an `MPIDR` that name a processor. Guests often pass all of it.
const AFFINITY: u64 = 0xff_00ff_ffff;

/// A call, as the guest made it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    function: u32,
    arguments: [u64; 3],
    /// The vCPUs that were on, which the VMM is told.
    running: Set<VcpuId>,
}

impl Call {
    /// The call with this function and x1 to x3, if it is PSCI's.
    pub fn new(function: u32, registers: [u64; 3], running: Set<VcpuId>) -> Option<Self> {
        let arguments = match function & psci::SMC64 {
            0 => registers.map(|register| register & u64::from(u32::MAX)),
            _ => registers,
        };
        let call = Self {
            function,
            arguments,
            running,
        };
        (psci::VERSION..=psci::LAST)
            .contains(&call.name())
            .then_some(call)
    }

    /// The function, whatever the width of its arguments.
    fn name(&self) -> u32 {
        self.function & !psci::SMC64
    }

    pub fn ask<M: Machine>(&self, guest: &mut Guest<M>, vcpu: VcpuId) {
        let exit = Exit::Psci {
            function: self.function,
            argument: match self.name() {
                psci::CPU_ON | psci::AFFINITY_INFO => self.arguments[0] & AFFINITY,
                psci::FEATURES => self.arguments[0] & u64::from(u32::MAX),
                _ => 0,
            },
            running: self.running.bits() as u8,
        };
        guest.ask(BackEndId::VMM, vcpu, Question::Call, exit, 0);
    }

    /// The VMM's answer is the result. With success it agrees to the call.
    pub fn complete<M: Machine>(
        &self,
        guest: &mut Guest<M>,
        vcpu: VcpuId,
        answer: u64,
    ) -> Result<Verdict, Refusal> {
        let returns = |result| Verdict::Resume(Resumption::after_call(result));
        Ok(match self.name() {
            _ if answer != psci::SUCCESS => returns(answer),
            psci::CPU_ON => returns(self.power_on(guest)?),
            psci::CPU_OFF => (guest.power_off(vcpu)).map_or_else(Verdict::Stop, |()| Verdict::Off),
            // The embedded kernel answers this call by itself, for a broker that has its extensions.
            psci::CPU_SUSPEND if guest.controller.is_idle(vcpu) && guest.machine.sleep(vcpu) => {
                guest.machine.set_register(vcpu, 0, psci::SUCCESS);
                Verdict::Off
            }
            psci::SYSTEM_OFF => Verdict::Stop(Stop::new(Cause::PoweredOff, vcpu)),
            psci::SYSTEM_RESET => Verdict::Stop(Stop::new(Cause::Reset, vcpu)),
            _ => returns(psci::SUCCESS),
        })
    }

    fn power_on<M: Machine>(&self, guest: &mut Guest<M>) -> Result<u64, Refusal> {
        let [target, entry, argument] = self.arguments;
        let target = (guest.table.vcpu(target & AFFINITY))
            .filter(|&target| !self.running.contains(target))
            .ok_or(Refusal::FalseAnswer)?;
        // Another vCPU may have asked for the same in the meantime.
        if guest.running.contains(target) {
            return Ok(psci::ALREADY_ON);
        }
        guest.power_on(target, GuestPhys(entry), argument);
        Ok(psci::SUCCESS)
    }
}
