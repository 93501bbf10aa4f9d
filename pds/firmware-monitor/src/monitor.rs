//! From a vCPU's exit to what runs next.

use septum_protocols::firmware::{Context, Failure, exit};
use zerocopy::FromZeros;

use crate::csr::status;
use crate::file::File;
use crate::hart::{Hart, Mode, Trap, cause, handler};
use crate::partition::Partition;
use crate::pmp::config::{R, W, X};
use crate::policy::{Fpu, Policy, Served};
use crate::privileged::uses_fpu;
use crate::sbi::{self, A0, Call};
use crate::switch::Switch;
use crate::view::Reach;

/// The bits of `misa` that a virtual hart can have: MXL and ACDFIMSU.
const MISA: u64 = 3 << 62 | 0x14_112d;

/// What the kernel is to do next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Resume,
    /// Answer the SBI call in the registers.
    Call,
    /// Carry out an instruction's access, at a physical address.
    Access(u64, u32),
    /// Report a failure, with an address.
    GiveUp(Failure, u64),
}

/// One hart's monitor.
pub struct Monitor<'a, P> {
    /// The virtual hart.
    pub hart: Hart<'a>,
    pub(crate) partition: Partition<'a>,
    pub(crate) policy: P,
    pub(crate) switch: Switch,
    /// The vCPUs below this number have been started. Only the first monitor counts them.
    started: Option<usize>,
}

impl<'a, P: Policy> Monitor<'a, P> {
    /// A monitor whose vCPU has yet to start.
    pub fn new(context: &'a mut Context, partition: Partition<'a>) -> Self {
        let id = partition.hart_of(partition.vcpu());
        Self {
            hart: Hart {
                idle_csrs: &partition.extras.idle_csrs,
                ..Hart::new(context, id, partition.table.levels)
            },
            partition,
            policy: P::default(),
            switch: Switch::default(),
            started: None,
        }
    }

    /// Handles the exit in the context, and leaves there what the kernel is to do.
    #[inline]
    pub fn handle_exit(&mut self) {
        let trap = Trap {
            cause: self.hart.context.cause,
            value: self.hart.context.value,
        };
        if trap.cause == exit::START {
            self.reset();
        }
        self.leave_world();
        let next = match trap.cause {
            _ if self.started.is_some() => self.power_on(),
            // What is pending shows in `mip`.
            exit::START.. => Next::Resume,
            _ => self.exception(trap).unwrap_or_else(|trap| self.take(trap)),
        };
        if next == Next::Resume {
            self.take_interrupts();
        }
        self.enter_world(next);
    }

    #[cold]
    fn reset(&mut self) {
        self.hart.reset();
        let pending = &self.partition.shared.files[self.partition.vcpu()];
        self.hart.file = (self.partition.extras.files != 0).then(|| File::new(pending));
        self.hart.context.identity[0] &= MISA;
        self.list_plain_csrs();
        (self.policy, self.switch) = Default::default();
        self.switch.wipes_fpu = true;
        self.partition.awaited.set(0);
        if self.partition.vcpu().index() == 0 {
            self.partition.shared.reset();
            self.started = Some(1);
        } else {
            self.enter_firmware();
        }
    }

    /// Real harts all start in the firmware, so the first has the broker start the others.
    #[cold]
    fn power_on(&mut self) -> Next {
        let vcpu = self.started.take().unwrap_or(usize::MAX);
        let Some(other) = self.partition.harts().get(vcpu) else {
            self.enter_firmware();
            return Next::Resume;
        };
        self.started = Some(vcpu + 1);
        self.call_for_firmware(Call {
            extension: sbi::HSM,
            function: sbi::HART_START,
            arguments: [other.id, self.partition.table.entry, 0, 0, 0, 0],
        })
    }

    fn enter_firmware(&mut self) {
        let (table, registers) = (self.partition.table, &mut self.hart.context.registers);
        registers.zero();
        registers.pc = table.entry;
        registers.x[A0] = self.hart.id;
        registers.x[A0 + 1..A0 + 3].copy_from_slice(&table.arguments);
    }

    /// Makes a call of the monitor's own, which costs the hart its registers, and comes back.
    pub(crate) fn call_for_firmware(&mut self, call: Call) -> Next {
        call.load(&mut self.hart);
        self.partition.kick(self.partition.vcpu());
        Next::Call
    }

    /// The rights of the firmware, or of what runs below it.
    pub(crate) fn reach(&self, mode: Mode, data_mode: Option<Mode>) -> Reach<'_> {
        Reach {
            grants: self.partition.grants,
            pmp: &self.hart.pmp,
            overlay: (self.policy).overlay(&self.partition, mode == Mode::Machine),
            mode,
            data_mode,
        }
    }

    /// Deals with what the real hart has raised, or gives what the virtual one raises.
    #[inline]
    fn exception(&mut self, trap: Trap) -> Result<Next, Trap> {
        match self.policy.intercept(&mut self.hart, &self.partition, trap) {
            Some(Served::Done) => return Ok(Next::Resume),
            Some(Served::ByBroker) => return Ok(Next::Call),
            None => {}
        }
        match trap.cause {
            cause::ILLEGAL_INSTRUCTION => self.emulate(trap),
            cause::SUPERVISOR_ECALL => self.call(trap),
            cause::USER_ECALL => Err(Trap {
                cause: cause::USER_ECALL + self.hart.mode as u64,
                value: 0,
            }),
            cause::INSTRUCTION_ACCESS | cause::LOAD_ACCESS | cause::STORE_ACCESS
                if self.has_stale_views() =>
            {
                Ok(Next::Resume)
            }
            cause::LOAD_ACCESS | cause::STORE_ACCESS => self.emulate_access(trap),
            _ => Err(trap),
        }
    }

    #[inline]
    fn emulate(&mut self, trap: Trap) -> Result<Next, Trap> {
        let instruction = self.fetch().ok_or(Trap { value: 0, ..trap })?;
        let firmware = self.hart.mode == Mode::Machine;
        if let Err(trap) = self.hart.execute(instruction) {
            let lent = firmware && uses_fpu(instruction) && self.lend_fpu();
            return if lent { Ok(Next::Resume) } else { Err(trap) };
        }
        if firmware
            && self.hart.mode != Mode::Machine
            && (self.policy.returned(&mut self.hart, &self.partition)).is_err()
        {
            return Ok(Next::GiveUp(Failure::UnaskedEntry, self.hart.pc()));
        }
        Ok(Next::Resume)
    }

    /// The real unit is on for the firmware only while the virtual one is dirty, so that `mstatus`
    /// cannot change behind the monitor's back. Section 3.1.6.6 lets `FS` be that imprecise.
    #[cold]
    fn lend_fpu(&mut self) -> bool {
        if self.hart.mstatus & status::FS == 0 || self.firmware_has_fpu() {
            return false;
        }
        let loan = self.policy.lend_fpu();
        self.switch.wipes_fpu |= loan == Fpu::Wiped;
        if loan != Fpu::Refused {
            self.hart.mstatus |= status::FS;
        }
        loan != Fpu::Refused
    }

    #[inline]
    pub(crate) fn firmware_has_fpu(&self) -> bool {
        self.hart.mstatus & status::FS == status::FS && !self.policy.guards_fpu()
    }

    /// Whether Septum serves what runs below M-mode, as it would a guest with no firmware.
    #[inline]
    pub(crate) fn serves_guest(&self) -> bool {
        self.partition.table.has_guest != 0
            && !self.policy.is_isolated()
            && self.policy.vm().is_none()
    }

    #[inline]
    fn call(&mut self, trap: Trap) -> Result<Next, Trap> {
        let call = Call::of(&self.hart);
        if !call.is_septums(self.partition.extras.has_counters != 0) || !self.serves_guest() {
            return Err(trap);
        }
        if call.extension == sbi::BASE {
            // It is a probe for one of Septum's extensions.
            sbi::answer(&mut self.hart, sbi::SUCCESS, 1);
            return Ok(Next::Resume);
        }
        // The broker reaches all the partition's RAM, and must not do so for a guest that does not.
        if let Some((base, size, writes)) = call.buffer() {
            let (range, right) = (base..base.saturating_add(size), if writes { W } else { R });
            if !self.current_reach().covers(range, right) {
                sbi::answer(&mut self.hart, sbi::INVALID_PARAM, 0);
                return Ok(Next::Resume);
            }
        }
        Ok(Next::Call)
    }

    #[inline(always)]
    fn take(&mut self, trap: Trap) -> Next {
        if self.hart.mode == Mode::Machine {
            return self.take_in_firmware(trap);
        }
        // Either way the guest may have an exception, and is then in none of its VMs.
        self.switch.has_trapped |= !trap.is_interrupt() && trap.cause != cause::SUPERVISOR_ECALL;
        if self.hart.delegates(trap) {
            self.hart.enter_supervisor(trap);
        } else {
            let isolated = self.policy.is_isolated();
            self.policy.trapped(&mut self.hart, &self.partition, trap);
            self.switch.wipes_fpu |= isolated != self.policy.is_isolated();
        }
        Next::Resume
    }

    #[inline(never)]
    fn take_in_firmware(&mut self, trap: Trap) -> Next {
        let handler = handler(self.hart.mtvec, trap);
        // A real hart would trap for ever, and forget why.
        if !trap.is_interrupt() && !self.current_reach().permits(handler, 2, X) {
            return Next::GiveUp(Failure::Crashed, trap.value);
        }
        self.hart.enter_machine(trap);
        Next::Resume
    }

    /// Takes what is for M-mode; the real hart does the rest. It takes two turns to leave an
    /// enclave and then enter the firmware.
    #[inline]
    fn take_interrupts(&mut self) {
        while let Some(trap) = self.hart.interrupt().filter(|&it| !self.hart.delegates(it)) {
            self.hart.waiting = false;
            self.take(trap);
        }
        self.hart.waiting &= self.hart.mip & self.hart.mie == 0;
    }
}
