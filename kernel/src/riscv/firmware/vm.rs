//! Exchanges a guest's units with those of one of its confidential VMs. The vCPU is not loaded.

use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::PAGE;
use septum_protocols::id::ThreadId;
use septum_protocols::riscv::units::Units;

use crate::riscv::extensions::Lent;
use crate::riscv::hart::Hart;
use crate::riscv::{fpu, units};

/// Gives the hart the units at an address, if that is in the partition's RAM.
#[inline(never)]
pub fn enter(hart: &mut Hart, id: ThreadId, address: u64) {
    let vcpu = &*hart.vcpus.resident;
    let mut pages = (0..Units::SIZE).step_by(PAGE as usize);
    if address.is_multiple_of(PAGE) && pages.all(|at| vcpu.executes(address.wrapping_add(at))) {
        // SAFETY: that is RAM which Rust does not own, and any bytes are these atomics.
        let theirs = unsafe { &*(address as *const Units) };
        exchange(hart, id, theirs, true);
        let vcpu = &mut *hart.vcpus.resident;
        let [senvcfg, hstatus, jvt, fcsr] = theirs.lent.each_ref().map(|it| it.load(Relaxed));
        let lent = Lent {
            senvcfg,
            hstatus,
            jvt,
            fcsr,
            ..Lent::AT_REST
        };
        vcpu.set_aside = core::mem::replace(&mut vcpu.lent, lent);
        vcpu.monitor.vm = Some(theirs);
    }
}

/// Gives it the guest's again.
#[inline(never)]
pub fn leave(hart: &mut Hart, id: ThreadId, theirs: &Units) {
    exchange(hart, id, theirs, false);
    let vcpu = &mut *hart.vcpus.resident;
    let lent = core::mem::replace(&mut vcpu.lent, vcpu.set_aside);
    let values = [lent.senvcfg, lent.hstatus, lent.jvt, lent.fcsr];
    (theirs.lent.iter().zip(values)).for_each(|(to, value)| to.store(value, Relaxed));
    vcpu.monitor.vm = None;
}

fn exchange(hart: &mut Hart, id: ThreadId, theirs: &Units, enters: bool) {
    hart.take_fpu(id);
    let Some(store) = &hart.vcpus.resident.store else {
        return;
    };
    let (old, new) = if enters {
        (&store.units, theirs)
    } else {
        (theirs, &store.units)
    };
    units::save(&hart.features.extensions, old);
    units::restore(&hart.features.extensions, new);
    fpu::exchange(&old.floats, &new.floats);
}
