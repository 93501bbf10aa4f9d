//! A guest's trapped system registers. Only the kernel can reach the real ones.

use septum_gic::physical::IS_V3;
use septum_gic::registers::icc;
use septum_kernel_core::Registers;
use septum_protocols::boot::flag;
use septum_protocols::label::Fault;
use septum_protocols::syndrome::Syndrome;

use super::outcome::{Then, exit, trapped};
use super::sgis::{offer_sgi, send_sgi};
use crate::arm::features;
use crate::arm::processor::Cpu;
use crate::image;

/// `narrow` is the real syndrome and the operand, if this one stands for a trap of AArch32.
#[inline(always)]
pub fn at_system_register(
    cpu: &mut Cpu,
    syndrome: Syndrome,
    narrow: Option<(Syndrome, u64)>,
) -> Then {
    let Some((frame, processor)) = trapped(cpu) else {
        return Then::Schedule;
    };
    let (real, operand) = narrow.unwrap_or((syndrome, frame.register(syndrome.register())));
    let name = syndrome.0 & icc::MASK;
    if IS_V3 && name == icc::SGI1R_EL1 && processor.vcpus.resident.routes.sends_sgis() {
        frame.step();
        return send_sgi(cpu, operand);
    } else if IS_V3 && name == icc::SGI1R_EL1 && narrow.is_none() {
        return match offer_sgi(cpu, operand) {
            true => Then::Schedule,
            false => exit(
                cpu,
                cpu.current(),
                Fault::Vcpu,
                [syndrome.0, 0, 0, 0],
                operand,
            ),
        };
    }
    let value = match processor.direct {
        Some(_) => processor.gic.access_for_guest(name, operand),
        None => processor.gic.access_virtual(name, operand),
    };
    let Some(value) = value else {
        return at_core_register(cpu, [syndrome, real], operand);
    };
    frame.complete(syndrome.register().into(), value);
    Then::Resume
}

/// The same, for a register that is not the GIC's.
#[inline(never)]
fn at_core_register(cpu: &mut Cpu, [syndrome, real]: [Syndrome; 2], operand: u64) -> Then {
    let id = cpu.current();
    let Some((thread, processor)) = cpu.thread_and_arch(id) else {
        return Then::Schedule;
    };
    let (vcpu, stored) = (
        &mut processor.vcpus.resident,
        (syndrome.0 & 1 == 0).then_some(operand),
    );
    let value = match syndrome.encoding() {
        [3, 0, 0, crm @ 1..=7, op2] => features::shown(image::thread(id), (crm - 1) * 8 + op2),
        [3, 0 | 3, crn, crm, op2] => vcpu.counters.access([crn, crm, op2], stored),
        [2, 0, 1, crm, _] => Some(vcpu.debug.access_lock(crm, stored)),
        [2, 0 | 3, ..] if !vcpu.debug.is_used => {
            vcpu.debug.set_used(true);
            processor.unsettle();
            return Then::Schedule;
        }
        _ => None,
    };
    let Some(value) = value else {
        // A parent that has only seL4's calls gets seL4's syndrome.
        let told = if thread.spec.flags & flag::TRAP_WAIT == 0 {
            syndrome
        } else {
            real
        };
        return exit(cpu, id, Fault::Vcpu, [told.0, 0, 0, 0], operand);
    };
    let register = if stored.is_some() {
        31
    } else {
        syndrome.register()
    };
    thread.registers.complete(register.into(), value);
    Then::Resume
}
