//! What changes in the hardware from one time window to the next.
//!
//! A vCPU moves out whole, and takes its hart's S-mode context in the PLIC with it. Each switch of
//! thread has already emptied the TLB, and ended any reservation. Nothing could keep messages out of an
//! IMSIC's file, so the tool gives a board with those no schedule.

use septum_kernel_core::{Link, NEVER, Tenants};
use septum_protocols::id::ThreadId;

use super::counters::{COUNTS, swap};
use super::hart::{Cpu, Hart};
use super::system::pending;

/// `mcycle` and `minstret`. Every guest reads those, and they must not show what others have done.
const FIXED_COUNTERS: [usize; 2] = [0, 2];

pub fn change_over(hart: &mut Hart, to: Tenants) {
    let link = |index: u8| ThreadId::new(index.into()).map_or(Link::NONE, Link::to);
    hart.unload();
    let old = &mut *hart.vcpus.resident;
    old.counts = FIXED_COUNTERS.map(|counter| swap::<COUNTS>(counter, 0));
    #[cfg(not(feature = "aia"))]
    {
        old.context.save(hart.id);
        // A lender's sources interrupt the kernel, which then gives it the hart back.
        let watched = to.lender.map(|_| &old.context);
        super::controller::let_in(hart.id, &to.lender.unwrap_or(to.runs).lines, watched);
    }

    hart.exchange(link(to.runs.vcpu));
    let new = &hart.vcpus.resident;
    #[cfg(not(feature = "aia"))]
    new.context.restore(hart.id);
    for (counter, count) in FIXED_COUNTERS.into_iter().zip(new.counts) {
        swap::<COUNTS>(counter, count);
    }
}

/// The loaded guest, whose unused time goes to the background, has come to a `wfi`.
#[cold]
pub fn sleep(cpu: &mut Cpu) {
    let enabled = csrr!(mie);
    let until = match enabled & pending::STIP {
        0 => NEVER,
        _ => cpu.arch.timer.guest(),
    };
    if csrr!(mip) & enabled == 0 && !cpu.lend(until) {
        barrier!("wfi");
    }
}
