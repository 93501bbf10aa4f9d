//! The SBI calls that the kernel leaves to the broker.

use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::calls;
use septum_protocols::id::VcpuId;
use septum_protocols::riscv::sbi::*;
use septum_protocols::status::Cause;

use super::confidential::Lines;
use super::console::Console;
use super::counters::Counters;
use super::machine::Machine;
use crate::arch::attach::Attachments;
use crate::controller::Controller;
use crate::host::Resumption;
use crate::ids::PerVcpu;
use crate::partition::{Partition, Stop};

// Septum's own functions.
const ATTACH: u64 = calls::ATTACH as u64 & 0xffff;
const DETACH: u64 = calls::DETACH as u64 & 0xffff;
const REGISTER: u64 = calls::REGISTER as u64 & 0xffff;
const ATTEST: u64 = calls::ATTEST as u64 & 0xffff;

/// What a guest's calls leave behind.
#[derive(Debug, Default)]
pub struct Calls {
    pub console: Console,
    pub attachments: Attachments,
    pub counters: PerVcpu<Counters>,
    /// The lines of its confidential VMs.
    pub lines: Lines,
}

impl Calls {
    pub fn serve<M: Machine, C: Controller<M>>(
        &mut self,
        guest: &mut Partition<M, C>,
        vcpu: VcpuId,
        [name, arguments @ ..]: [u64; 4],
    ) -> Result<(), Stop> {
        let console = &mut self.console;
        // A call that has no result yet leaves its vCPU stopped.
        let result = match (name >> 32, name & 0xffff_ffff) {
            (HSM, HART_STOP) => {
                self.counters[vcpu] = Counters::default();
                return guest.power_off(vcpu);
            }
            (HSM, function) => Some(hart_state(guest, function, arguments)),
            (legacy::SHUTDOWN, _) => return Err(Stop::new(Cause::PoweredOff, vcpu)),
            (legacy::PUTCHAR, _) => console.call(guest, vcpu, CONSOLE_WRITE_BYTE, arguments),
            (legacy::GETCHAR, _) => {
                console.read_byte(guest, vcpu);
                None
            }
            (SRST, 0) => match reset(vcpu, arguments) {
                Some(stop) => return Err(stop),
                None => Some(INVALID_PARAM),
            },
            (DBCN, function) => console.call(guest, vcpu, function, arguments),
            (RFENCE, _) => Some(fence_vm(guest, arguments)),
            (PMU, function) => Some(self.counters[vcpu].call(&mut guest.machine, vcpu, function)),
            (COVH, _) => {
                self.lines
                    .release(&mut guest.machine, |vm| vm == arguments[0]);
                Some(SUCCESS)
            }
            (COVI, _) => Some(self.lines.inject(&mut guest.machine, arguments)),
            (COVG, function) => Some(self.lines.serve_vm(&mut guest.machine, function, arguments)),
            (SEPTUM, function) => self.serve_own(guest, vcpu, function),
            _ => Some(NOT_SUPPORTED),
        };
        if let Some(result) = result {
            guest.resume(vcpu, Resumption::after_call(result));
        }
        Ok(())
    }

    #[cold]
    fn serve_own<M: Machine, C: Controller<M>>(
        &mut self,
        guest: &mut Partition<M, C>,
        vcpu: VcpuId,
        function: u64,
    ) -> Option<u64> {
        let all @ [a0, a1, a2, a3, ..] = guest.machine.arguments(vcpu);
        let (held, may_attach) = (
            &mut self.attachments,
            Attachments::are_possible(guest.table),
        );
        let outcome = match function {
            ATTACH if may_attach => held.attach(guest, a0),
            DETACH if may_attach => held.detach(guest, a0),
            REGISTER if may_attach => held.register(guest, vcpu, [a0, a1, a2, a3]),
            ATTEST if !guest.signer().is_empty() => {
                let lines = held.registrations(guest.table);
                Err(guest
                    .request_report(vcpu, all, held.devices(), lines)
                    .err()?)
            }
            _ => return Some(NOT_SUPPORTED),
        };
        Some(outcome.map_or_else(|error| error as u64, |()| SUCCESS))
    }
}

/// Each of H's fences forgets all translations of the caller's VM, and every second stage.
fn fence_vm<M: Machine, C: Controller<M>>(
    guest: &mut Partition<M, C>,
    [mask, base, hgatp]: [u64; 3],
) -> u64 {
    let table = guest.table;
    let bit = |vcpu: VcpuId| 1 << (table.config.plic.harts[vcpu].id % 64);
    let Some(named) = harts(
        mask,
        base,
        table.vcpus().fold(0, |all, vcpu| all | bit(vcpu)),
    ) else {
        return INVALID_PARAM;
    };
    for vcpu in guest.running.filter(|&vcpu| named & bit(vcpu) != 0) {
        guest.machine.fence_vm(vcpu, hgatp);
    }
    SUCCESS
}

fn hart_state<M: Machine, C: Controller<M>>(
    guest: &mut Partition<M, C>,
    function: u64,
    [first, entry, argument]: [u64; 3],
) -> u64 {
    let (table, entry) = (guest.table, GuestPhys(entry));
    let target = (table.vcpus()).find(|&vcpu| u64::from(table.config.plic.harts[vcpu].id) == first);
    let is_on = target.is_some_and(|vcpu| guest.running.contains(vcpu));
    match (function, target) {
        (HART_START | HART_GET_STATUS, None) => INVALID_PARAM,
        (HART_START, _) if is_on => ALREADY_AVAILABLE,
        (HART_START, _) if table.in_ram(entry, 1).is_none() => INVALID_ADDRESS,
        (HART_START, Some(vcpu)) => {
            guest.power_on(vcpu, entry, argument);
            SUCCESS
        }
        (HART_GET_STATUS, _) if is_on => STARTED,
        (HART_GET_STATUS, _) => STOPPED,
        _ => NOT_SUPPORTED,
    }
}

/// What a system reset amounts to, unless its type or its reason is reserved.
fn reset(vcpu: VcpuId, [kind, reason, _]: [u64; 3]) -> Option<Stop> {
    const SYSTEM_FAILURE: u32 = 1;
    match (kind as u32, reason as u32) {
        (_, 2..0xe000_0000) | (3.., _) => None,
        (0, SYSTEM_FAILURE) => Some(Stop::at(Cause::PoweredOff, vcpu, GuestVirt(0), 1)),
        (0, _) => Some(Stop::new(Cause::PoweredOff, vcpu)),
        (1 | 2, _) => Some(Stop::new(Cause::Reset, vcpu)),
    }
}
