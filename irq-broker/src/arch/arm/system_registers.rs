//! The system registers that trap.

use septum_gic::registers::icc;
use septum_gic::sgi;
use septum_protocols::id::VcpuId;
use septum_protocols::irq::VirtIrq;
use septum_protocols::syndrome::Syndrome;

use super::machine::{Guest, Machine};
use crate::host::Resumption;

/// Carries out an `MRS` or an `MSR`, unless its register is not supported.
pub fn access<M: Machine>(
    guest: &mut Guest<M>,
    vcpu: VcpuId,
    syndrome: Syndrome,
) -> Option<Resumption> {
    let (gic, machine) = (&mut guest.controller, &mut guest.machine);
    let (register, is_read) = (syndrome.register(), syndrome.0 & 1 != 0);
    match syndrome.0 & icc::MASK {
        name @ (icc::SGI0R_EL1 | icc::SGI1R_EL1 | icc::ASGI1R_EL1) => {
            let request = sgi::Request::from_sgi1r(machine.operand(vcpu, register), vcpu);
            gic.send_sgi(machine, vcpu, request, name == icc::SGI1R_EL1);
        }
        icc::DIR_EL1 => {
            const INTID: u32 = 0xff_ffff;
            let irq = VirtIrq(machine.operand(vcpu, register) as u32 & INTID);
            gic.deactivate(machine, vcpu, irq);
        }
        _ if !is_absent_feature(syndrome) => return None,
        _ if is_read => return Some(Resumption::Complete { register, value: 0 }),
        _ => {}
    }
    Some(Resumption::SKIP)
}

/// Whether a trapped system register is one that reads as zero and ignores writes: `ACTLR_EL1`, the
/// implementation's own, and those of error records, limited ordering regions and performance monitoring.
fn is_absent_feature(syndrome: Syndrome) -> bool {
    let [op0, _, crn, crm, _] = syndrome.encoding();
    let is_listed = matches!(
        (crn, crm),
        (1, 0) | (11 | 15, _) | (9, 0..=3 | 12..=14) | (5, 3..=5) | (10, 4) | (14, 8..)
    );
    op0 == 3 && is_listed
}
