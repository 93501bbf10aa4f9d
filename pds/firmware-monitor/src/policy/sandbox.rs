//! Once the guest has started, the firmware cannot reach its memory or DMA devices, and sees only
//! the registers that an SBI call takes.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use septum_protocols::firmware::{Registers, Supervisor};
use septum_protocols::id::VcpuId;
use septum_protocols::wiring::MAX_VCPUS;
use zerocopy::{FromBytes, FromZeros, IntoBytes, transmute_mut};

use super::{Fpu, Policy, UnaskedEntry};
use crate::csr::status;
use crate::hart::{Hart, Hidden, Mode, Trap, cause, interrupt};
use crate::partition::Partition;
use crate::sbi::{self, A0, Call};
use crate::view::Overlay;

/// The states of a [`Start`].
const STOPPED: u64 = 0;
const CLAIMED: u64 = 1;
const ASKED: u64 = 2;
const RUNNING: u64 = 3;
/// The firmware sees the guest's pc as 0, so this is where it returns from a call.
const AFTER_CALL: u64 = 4;
const WORDS: usize = size_of::<Registers>() / 8;

/// Where the guest wants a hart to start. The firmware decides only when.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Start {
    state: AtomicU64,
    entry: AtomicU64,
    opaque: AtomicU64,
}

impl Start {
    fn change(&self, from: u64, to: u64) -> bool {
        (self.state.compare_exchange(from, to, SeqCst, SeqCst)).is_ok()
    }
}

/// The sandbox's state for all harts.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub(crate) struct Shared {
    /// Nonzero once the guest has started.
    locked: AtomicU64,
    starts: [Start; MAX_VCPUS],
}

impl Shared {
    pub(crate) fn reset(&self) {
        self.locked.store(0, SeqCst);
        (self.starts.iter()).for_each(|start| start.state.store(STOPPED, SeqCst));
    }
}

/// Why the firmware is running, which says how it may leave.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Errand {
    /// The hart is stopped, or the guest has asked for that.
    Stop,
    Interrupt,
    Call,
    LegacyCall,
    /// A call to start this vCPU.
    Start(VcpuId),
    /// A call after which the guest may start afresh, with this pc and a1.
    Suspend(u64, u64),
}

/// The policy.
pub struct Sandbox {
    errand: Errand,
    /// Whether the guest's state is here, to go back to.
    holds_guest: bool,
    /// Its [`Registers`]. As atomics they are moved in line, at half the cost of `memcpy`.
    registers: [AtomicU64; WORDS],
    mode: Mode,
    mstatus: u64,
    mie: u64,
    mideleg: u64,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            errand: Errand::Stop,
            holds_guest: false,
            registers: FromZeros::new_zeroed(),
            mode: Mode::Supervisor,
            mstatus: 0,
            mie: 0,
            mideleg: 0,
        }
    }
}

impl Sandbox {
    /// Notes what a call allows the firmware to do, or gives the error that answers it.
    #[inline]
    fn errand(call: &Call, partition: &Partition) -> Result<Errand, u64> {
        let starts = &partition.shared.sandbox.starts;
        let [first, entry, opaque, ..] = call.arguments;
        Ok(match (call.extension, call.function) {
            (sbi::HSM, sbi::HART_START) => {
                let vcpu = partition.vcpu_of(first).ok_or(sbi::INVALID_PARAM)?;
                if !starts[vcpu].change(STOPPED, CLAIMED) {
                    return Err(sbi::ALREADY_AVAILABLE);
                }
                starts[vcpu].entry.store(entry, SeqCst);
                starts[vcpu].opaque.store(opaque, SeqCst);
                starts[vcpu].state.store(ASKED, SeqCst);
                Errand::Start(vcpu)
            }
            (sbi::HSM, sbi::HART_STOP) => {
                starts[partition.vcpu()].state.store(STOPPED, SeqCst);
                Errand::Stop
            }
            (sbi::HSM, sbi::HART_SUSPEND) if first as u32 & sbi::NON_RETENTIVE == 0 => Errand::Call,
            (sbi::HSM, sbi::HART_SUSPEND) | (sbi::SUSP, 0) => Errand::Suspend(entry, opaque),
            _ if call.is_legacy() => Errand::LegacyCall,
            _ => Errand::Call,
        })
    }

    /// Takes the guest's state out of the hart.
    #[inline(always)]
    fn hide(&mut self, hart: &mut Hart) {
        for (kept, word) in self
            .registers
            .iter()
            .zip(words(&mut hart.context.registers))
        {
            kept.store(core::mem::take(word), Relaxed);
        }
        (self.mode, self.mstatus, self.mie) = (hart.mode, hart.mstatus, hart.mie);
        (self.mideleg, self.holds_guest) = (hart.mideleg, true);
        hart.mode = Mode::Supervisor;
        hart.mstatus &= !status::SUPERVISOR;
        hart.mie &= !hart.mideleg;
    }

    /// Puts it back.
    #[inline]
    fn restore(&self, hart: &mut Hart) {
        for (kept, word) in self
            .registers
            .iter()
            .zip(words(&mut hart.context.registers))
        {
            *word = kept.load(Relaxed);
        }
        hart.mode = self.mode;
        let own = status::SUPERVISOR | status::INTERCEPTS;
        hart.mstatus = hart.mstatus & !own | self.mstatus & own;
        self.restore_enables(hart);
    }

    /// `mideleg` says which bits of `mie` are the guest's, so it is restored with them.
    #[inline]
    fn restore_enables(&self, hart: &mut Hart) {
        hart.mideleg = self.mideleg;
        hart.mie = hart.mie & !hart.mideleg | self.mie & hart.mideleg;
    }

    /// The firmware starts a hart afresh: the first as it likes, and later ones as the guest asked.
    #[cold]
    fn restart(&self, hart: &mut Hart, partition: &Partition) -> Result<(), UnaskedEntry> {
        let shared = &partition.shared.sandbox;
        let start = &shared.starts[partition.vcpu()];
        if let Errand::Suspend(entry, opaque) = self.errand {
            enter_afresh(hart, entry, opaque);
            self.restore_enables(hart);
        } else if shared.locked.swap(1, SeqCst) == 0 {
            start.state.store(RUNNING, SeqCst);
            partition.announce();
        } else if start.change(ASKED, RUNNING) {
            enter_afresh(hart, start.entry.load(SeqCst), start.opaque.load(SeqCst));
            hart.mie &= !interrupt::SUPERVISOR;
        } else {
            return Err(UnaskedEntry);
        }
        Ok(())
    }
}

fn words(registers: &mut Registers) -> &mut [u64; WORDS] {
    transmute_mut!(registers)
}

/// The state that the SBI specification gives a hart that starts or resumes.
fn enter_afresh(hart: &mut Hart, entry: u64, opaque: u64) {
    let registers = &mut hart.context.registers;
    registers.x = [0; 32];
    (registers.x[A0], registers.x[A0 + 1], registers.pc) = (hart.id, opaque, entry);
    registers.supervisor = Supervisor {
        stvec: entry & !3,
        scounteren: registers.supervisor.scounteren,
        ..Supervisor::default()
    };
    (hart.mode, hart.hidden) = (Mode::Supervisor, Hidden::default());
    hart.mstatus &= !status::SUPERVISOR | status::FS;
}

impl Policy for Sandbox {
    const STRAYS_STOP: bool = true;

    #[inline(always)]
    fn trapped(&mut self, hart: &mut Hart, partition: &Partition, trap: Trap) {
        if trap.is_interrupt() {
            self.errand = Errand::Interrupt;
            self.hide(hart);
        } else if trap.cause == cause::SUPERVISOR_ECALL {
            let call = Call::of(hart);
            // Firmware that saw only some of a call's arguments would act on zeros.
            let Some(count) = call.sandboxed_count() else {
                let value = if call.is_legacy() {
                    call.arguments[1]
                } else {
                    0
                };
                return sbi::answer(hart, sbi::NOT_SUPPORTED, value);
            };
            if call.probes_the_unknown() {
                return sbi::answer(hart, sbi::SUCCESS, 0);
            }
            match Self::errand(&call, partition) {
                Ok(errand) => self.errand = errand,
                Err(error) => return sbi::answer(hart, error, 0),
            }
            self.hide(hart);
            let x = &mut hart.context.registers.x;
            for index in (A0..A0 + 6).take(count) {
                x[index] = self.registers[index].load(Relaxed);
            }
            x[A0 + 6] = if call.is_legacy() { 0 } else { call.function };
            x[A0 + 7] = call.extension;
            // The guest's enabled interrupts are what ends a suspension.
            if let (sbi::HSM, sbi::HART_SUSPEND) | (sbi::SUSP, _) = (call.extension, call.function)
            {
                self.restore_enables(hart);
            }
        } else {
            // Firmware that sees no registers can emulate nothing.
            return hart.enter_supervisor(trap);
        }
        hart.enter_machine(trap);
    }

    #[inline(always)]
    fn returned(&mut self, hart: &mut Hart, partition: &Partition) -> Result<(), UnaskedEntry> {
        let starts = &partition.shared.sandbox.starts;
        let goes_back = core::mem::take(&mut self.holds_guest);
        let failed = goes_back && hart.pc() == AFTER_CALL;
        let (error, mut value) = (
            hart.context.registers.x[A0],
            hart.context.registers.x[A0 + 1],
        );
        match self.errand {
            Errand::Stop | Errand::Suspend(..) if !failed => return self.restart(hart, partition),
            Errand::Stop => starts[partition.vcpu()].state.store(RUNNING, SeqCst),
            Errand::Start(vcpu) if error != 0 => _ = starts[vcpu].change(ASKED, STOPPED),
            Errand::LegacyCall => value = self.registers[A0 + 1].load(Relaxed),
            _ => {}
        }
        self.restore(hart);
        if self.errand != Errand::Interrupt {
            sbi::answer(hart, error, value);
        }
        Ok(())
    }

    fn overlay(&self, partition: &Partition, firmware: bool) -> Overlay {
        Overlay {
            hides_private: firmware && partition.shared.sandbox.locked.load(SeqCst) != 0,
            ..Overlay::default()
        }
    }

    #[inline]
    fn guards_fpu(&self) -> bool {
        self.holds_guest
    }

    fn lend_fpu(&mut self) -> Fpu {
        match self.errand {
            _ if !self.holds_guest => Fpu::AsIs,
            // The guest has given its registers up, and the call can no longer fail.
            Errand::Stop | Errand::Suspend(..) => {
                self.holds_guest = false;
                Fpu::Wiped
            }
            _ => Fpu::Refused,
        }
    }
}
