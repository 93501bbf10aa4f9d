//! The general registers of a stopped vCPU.

use septum_protocols::address::GuestVirt;
use septum_protocols::id::VcpuId;
use septum_protocols::operation::{REGISTERS, Registers};
use septum_protocols::sel4::context;
use septum_protocols::sel4::vcpu_register::{SCTLR, SP_EL1, TCR, TTBR0, TTBR1};
use septum_runtime::Context;

use crate::host::cap;

/// Where x0 is among a thread's registers.
pub const X0: usize = context::X[0] as usize;
/// The length of an instruction.
pub const STEP: u64 = 4;

/// The position of x0 to x30. The zero register has none.
fn position(number: u8) -> Option<usize> {
    context::X.get(usize::from(number)).map(|&at| at.into())
}

/// Reads the registers as far as the one at `last`. Each one costs time.
fn read_through(vcpu: VcpuId, last: usize, context: &mut Context) -> &mut [u64] {
    let registers = context.get_mut(..=last).unwrap_or_default();
    cap(vcpu).thread().read_registers(registers);
    registers
}

pub fn read_at(vcpu: VcpuId, position: usize) -> u64 {
    *(read_through(vcpu, position, &mut [0; context::WORDS]).last()).unwrap_or(&0)
}

pub fn all(vcpu: VcpuId) -> Registers {
    let mut all = [0; REGISTERS];
    let (general, system) = all.split_at_mut(context::WORDS);
    cap(vcpu).thread().read_registers(general);
    system.copy_from_slice(&[SP_EL1, SCTLR, TCR, TTBR0, TTBR1].map(|it| cap(vcpu).read(it)));
    all
}

pub fn pc(vcpu: VcpuId) -> GuestVirt {
    GuestVirt(read_at(vcpu, context::PC))
}

pub fn read(vcpu: VcpuId, number: u8) -> u64 {
    position(number).map_or(0, |position| read_at(vcpu, position))
}

/// A status that stays as it is is not written, since seL4 would take a 32-bit program's for wrong.
pub fn jump(vcpu: VcpuId, pc: u64, status: u64) {
    let mut old = [0; context::SPSR + 1];
    cap(vcpu).thread().read_registers(&mut old);
    let new = [pc, old[context::SP], status];
    let count = if status == old[context::SPSR] { 1 } else { 3 };
    cap(vcpu).thread().write_registers(&new[..count], false);
}

/// Sets a register. With `completes`, the vCPU then goes on after its instruction.
pub fn write(vcpu: VcpuId, number: u8, value: u64, completes: bool) {
    let (position, mut context) = (position(number), [0; context::WORDS]);
    let registers = read_through(vcpu, position.unwrap_or(context::PC), &mut context);
    if let Some(register) = position.and_then(|at| registers.get_mut(at)) {
        *register = value;
    }
    if let Some(pc) = registers.get_mut(context::PC).filter(|_| completes) {
        *pc = pc.wrapping_add(STEP);
    }
    cap(vcpu).thread().write_registers(registers, completes);
}
