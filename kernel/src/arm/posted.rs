//! The two things that a broker asks of another core's vCPU for every interrupt. They have no
//! result, so they are left for that core, and the broker does not wait.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

use septum_gic::intid::VIRTUAL_TIMER;
use septum_gic::{Entry, LIST_REGISTERS};
use septum_protocols::boot::flag;
use septum_protocols::extension::label;

use super::{kick, vcpu};
use crate::boot;
use crate::cpu::Cpu;
use crate::invoke::Invocation;

/// What has been left for a core.
pub struct Posted {
    entries: [AtomicU32; LIST_REGISTERS],
    acknowledge_timer: AtomicBool,
}

/// Leaves a request for the vCPU on `home`, if it is of a kind that can be left.
pub fn post(cpu: &Cpu, home: &Cpu, request: &Invocation) -> bool {
    let posted = &home.arch.vcpu.posted;
    match request.arguments() {
        _ if !request.caller.has(flag::EXTENSIONS) => return false,
        Ok([word]) if request.label == label::LIST && word as u32 != 0 => {
            posted.entries[(word >> 32) as usize % LIST_REGISTERS].store(word as u32, Release);
        }
        Ok([intid])
            if request.is(boot::info().labels.vcpu_ack_vppi) && intid == VIRTUAL_TIMER.into() =>
        {
            posted.acknowledge_timer.store(true, Release);
        }
        _ => return false,
    }
    kick(cpu, home);
    true
}

/// Carries out what has been left. Every other request for the vCPU does this first.
pub fn collect(cpu: &Cpu) {
    let posted = &cpu.arch.vcpu.posted;
    for (index, entry) in posted.entries.iter().enumerate() {
        if entry.load(Relaxed) != 0 {
            vcpu::list(cpu, index, Entry(entry.swap(0, Acquire)));
        }
    }
    if posted.acknowledge_timer.swap(false, Acquire) {
        vcpu::acknowledge_timer(cpu);
    }
}
