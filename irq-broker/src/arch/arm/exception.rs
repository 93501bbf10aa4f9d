//! The exceptions that a guest gets for what the broker does not emulate.

use septum_protocols::id::VcpuId;
use septum_protocols::sel4::vcpu_register::{ELR, ESR, FAR, SCTLR, SPSR, VBAR};
use septum_protocols::syndrome::{LONG, class};

use super::machine::{Guest, Machine};
use crate::host::Resumption;
use crate::ids::LOCAL;

/// What a bare board would raise.
#[derive(Clone, Copy, Debug)]
pub enum Exception {
    Undefined,
    /// The external abort of a fetch.
    Fetch,
    /// That of an access, at a virtual address if that is known.
    Data {
        is_write: bool,
        address: Option<u64>,
    },
}

/// Has a vCPU take an exception, if the kernel allows that.
#[cold]
pub fn take<M: Machine>(guest: &mut Guest<M>, vcpu: VcpuId, exception: Exception) -> Option<()> {
    // seL4 loses writes to the system registers of a vCPU on another core.
    if vcpu != LOCAL && !guest.table.has_extensions() {
        return None;
    }
    let machine = &mut guest.machine;
    let (pc, old) = (machine.pc(vcpu).0, machine.status(vcpu));
    match guest.table.is_aarch32() {
        #[cfg(not(feature = "portable"))]
        true => super::aarch32::take(machine, vcpu, exception, pc, old),
        _ => take_in_aarch64(machine, vcpu, exception, pc, old),
    }
    guest.resume(vcpu, Resumption::Retry);
    Some(())
}

/// `AArch64.TakeException`.
fn take_in_aarch64(
    machine: &mut impl Machine,
    vcpu: VcpuId,
    exception: Exception,
    pc: u64,
    old: u64,
) {
    const EXTERNAL: u64 = 0x10;
    const FAR_NOT_VALID: u64 = 1 << 10;
    const EL1H_MASKED: u64 = 0x3c5;
    const NZCV_DIT_PAN: u64 = 0xf140_0000;
    let offset = match old & 0x1f {
        0b00100 => 0,
        0b00101 => 0x200,
        0b00000 => 0x400,
        _ => 0x600,
    };
    // An abort from EL1 has the next class.
    let abort = |class: u64| (class + u64::from(offset < 0x400)) << 26 | EXTERNAL;
    let (syndrome, address) = match exception {
        Exception::Undefined => (class::UNKNOWN << 26, None),
        Exception::Fetch => (abort(class::INSTRUCTION_ABORT), Some(pc)),
        Exception::Data { is_write, address } => {
            let flags = u64::from(is_write) << 6 | address.map_or(FAR_NOT_VALID, |_| 0);
            (abort(class::DATA_ABORT) | flags, address)
        }
    };
    let [sctlr, vbar] = [SCTLR, VBAR].map(|number| machine.system_register(vcpu, number));
    let always = [(ESR, syndrome | LONG), (ELR, pc), (SPSR, old)];
    for (number, value) in always.into_iter().chain(address.map(|it| (FAR, it))) {
        machine.set_system_register(vcpu, number, value);
    }
    // `SPAN` reads 1 and `DSSBS` 0 on a core that lacks them.
    let (pan, ssbs) = ((!sctlr >> 23 & 1) << 22, (sctlr >> 44 & 1) << 12);
    let status = EL1H_MASKED | old & NZCV_DIT_PAN | pan | ssbs;
    machine.jump(vcpu, vbar & !0x7ff | offset, status);
}
