//! From the tool's tables to running threads.

use core::sync::atomic::{AtomicU32, Ordering};

use septum_protocols::boot::{self, BootInfo, Header, Load, MAX_CORES, flag};
use septum_protocols::sel4::{BADGE_FAULT, fault};

use crate::arch::layout;
use crate::cpu::{Cpu, extra};
use crate::thread::{State, Thread};
use crate::{arch, ipc, travel};

#[inline(always)]
pub fn info() -> &'static BootInfo {
    // SAFETY: the tool maps it there, read-only.
    unsafe { &*(layout::info() as *const BootInfo) }
}

pub fn header() -> &'static Header {
    // SAFETY: the start-up code leaves room for it in the kernel's read-only segment.
    unsafe { &*((layout::kernel() + boot::HEADER_OFFSET as u64) as *const Header) }
}

/// All that the cores share, apart from threads and inboxes. All zeros is a valid value.
#[repr(C)]
pub struct Shared {
    /// See [`boot::STATUS`].
    pub faults: AtomicU32,
    /// Held for three register accesses, while a guest changes a line's trigger.
    #[cfg(target_arch = "aarch64")]
    pub triggers: spin::mutex::TicketMutex<()>,
    /// Who has each attachable device.
    #[cfg(target_arch = "aarch64")]
    pub owners: arch::Owners,
}

const _: () = assert!(size_of::<Shared>() as u64 <= septum_protocols::PAGE);

pub fn shared() -> &'static Shared {
    // SAFETY: the tool maps a zeroed page there, which is used for nothing else.
    unsafe { &*(layout::status() as *const Shared) }
}

fn loads() -> &'static [Load] {
    let first = layout::info() + size_of::<BootInfo>() as u64;
    // SAFETY: the tool puts that many directly after the `BootInfo`.
    unsafe { core::slice::from_raw_parts(first as *const Load, info().loads as usize) }
}

pub fn threads() -> impl Iterator<Item = &'static Thread> {
    (0..info().threads as usize).map(Thread::get)
}

/// The first core to run: prepares every thread, then starts the other cores.
pub extern "C" fn first_core(number: usize) -> ! {
    for load in loads() {
        // SAFETY: the tool gives the destination to this load alone, and nothing runs yet.
        unsafe { arch::fill(load) };
    }
    let in_use = (0..MAX_CORES).filter(|&core| header().cores[core].page_table != 0);
    for core in in_use.clone() {
        let cpu = Cpu::get(core);
        cpu.number.set(core as u32);
        cpu.clock.init();
        cpu.arch.init(core);
    }
    threads().for_each(place);
    threads().for_each(prepare);
    arch::init_board(Cpu::get(number));
    in_use
        .filter(|&core| core != number)
        .for_each(arch::start_core);
    every_core(number)
}

pub extern "C" fn every_core(number: usize) -> ! {
    let cpu = Cpu::get(number);
    arch::init_core(cpu);
    // Whatever came before this core could be interrupted.
    travel::collect(cpu);
    cpu.run_again()
}

fn place(thread: &'static Thread) {
    let spec = thread.spec();
    let cpu = Cpu::get(spec.core as usize);
    cpu.threads[spec.rank as usize].set(Some(thread));
    thread.bit.set(1 << spec.rank);
    thread.peers.set(spec.peers);
    thread.home.set(Some(cpu));
    thread.place.store(spec.core, Ordering::Relaxed);
}

fn prepare(thread: &'static Thread) {
    let extras = [
        (flag::VCPU, extra::GUEST),
        (flag::FPU, extra::FPU),
        (flag::TIMER, extra::TIMER),
        (flag::METERED, extra::METERED),
        (flag::BORROWS, extra::BORROWS),
    ];
    for (_, extra) in extras.iter().filter(|&&(flag, _)| thread.has(flag)) {
        thread.extras.set(thread.extras.get() | extra);
    }
    thread.meter.init(thread.spec());
    thread.find_neighbours();

    arch::init_thread(thread);
    if thread.has(flag::WAITS) {
        await_filler(thread);
    } else if !thread.has(flag::VCPU) {
        thread.home().make_ready(thread);
    }
}

/// Leaves a PD as a fault would have, had its parent been the filler. A reply starts it.
fn await_filler(thread: &'static Thread) {
    let filler = Thread::get(info().filler.into());
    thread.state.set(State::Sending);
    thread.server.set(Some(filler));
    thread.badge.set(BADGE_FAULT);
    thread.fault.label.set(fault::VM);
    thread.place.store(filler.spec().core, Ordering::Relaxed);
    ipc::send_here(filler.home(), thread, filler);
}
