//! Sends the local vCPU, with its MMU off, to an address where nothing is, and then back.

use septum_irq_broker::ids::LOCAL;
use septum_protocols::label::Fault;
use septum_protocols::sel4::{context, vcpu_register};
use septum_protocols::syndrome::SPSR_AARCH32;
use septum_runtime::Message;

use crate::arm::registers::X0;
use crate::host::cap;

/// How a vCPU starts: at EL1 on its own stack, with every exception masked.
pub const SPSR: u64 = 0x3c5;
/// No guest has anything at this address.
pub const UNMAPPED: u64 = 0xff_ffff_f000;
/// In `SCTLR_EL1`: the MMU is on.
pub const SCTLR_M: u64 = 1;

/// The registers that a detour changes: the program counter, the stack pointer, the status, and x0
/// to x4.
type Kept = [u64; X0 + 5];

/// A detour that is under way, with what it must put back.
#[derive(Debug)]
pub struct Detour {
    kept: Kept,
    sctlr: u64,
}

/// The local vCPU's registers, unless it runs a 32-bit program: seL4 would not write the status of
/// one back.
fn registers_to_keep() -> Option<Kept> {
    let mut kept = Kept::default();
    cap(LOCAL).thread().read_registers(&mut kept);
    (kept[context::SPSR] & SPSR_AARCH32 == 0).then_some(kept)
}

impl Detour {
    pub fn is_possible() -> bool {
        registers_to_keep().is_some()
    }

    /// Starts one, if that is possible. It may go `through` code that ends by jumping to x4.
    #[cold]
    pub fn start(through: Option<u64>) -> Option<Self> {
        let (vcpu, kept) = (cap(LOCAL), registers_to_keep()?);
        let sctlr = vcpu.read(vcpu_register::SCTLR);
        vcpu.write(vcpu_register::SCTLR, sctlr & !SCTLR_M);
        let pc = through.unwrap_or(UNMAPPED);
        let registers: Kept = [pc, kept[context::SP], SPSR, 0, 0, 0, 0, UNMAPPED];
        vcpu.thread().write_registers(&registers, false);
        Some(Self { kept, sctlr })
    }

    /// Whether a fault is the one at the end of a detour.
    pub fn ends_with(fault: &Message) -> bool {
        fault.label() == Fault::Vm.number() && fault.words[0] == UNMAPPED
    }

    /// What the code on the way has left in x0 to x3.
    pub fn findings() -> [u64; 4] {
        let mut registers = [0; X0 + 4];
        cap(LOCAL).thread().read_registers(&mut registers);
        let [.., x0, x1, x2, x3] = registers;
        [x0, x1, x2, x3]
    }

    /// Puts the vCPU, which is stopped, back where it was.
    pub fn end(self) {
        cap(LOCAL).write(vcpu_register::SCTLR, self.sctlr);
        cap(LOCAL).thread().write_registers(&self.kept, false);
    }
}
