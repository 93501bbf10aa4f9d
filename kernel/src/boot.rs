//! From the tool's tables to running threads.

use core::sync::atomic::{AtomicU32, Ordering};

use septum_protocols::boot::{self, BootInfo, Header, Load, MAX_CORES, flag};

use crate::arch::layout;
use crate::cpu::{Cpu, extra};
use crate::thread::Thread;
use crate::{arch, travel};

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
    let mut counts = [0; MAX_CORES];
    for thread in (0..info().threads as usize).map(Thread::get) {
        let rank = &mut counts[thread.spec().core as usize];
        place(thread, *rank);
        *rank += 1;
    }
    (0..info().threads as usize)
        .map(Thread::get)
        .for_each(prepare);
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

fn place(thread: &'static Thread, rank: usize) {
    let core = thread.spec().core;
    let cpu = Cpu::get(core as usize);
    cpu.threads[rank].set(Some(thread));
    thread.bit.set(1 << rank);
    thread.home.set(Some(cpu));
    thread.place.store(core, Ordering::Relaxed);
}

fn prepare(thread: &'static Thread) {
    let (spec, cpu) = (thread.spec(), thread.home());
    let neighbours = || cpu.threads.iter().map_while(|link| link.get());
    let equals = neighbours().filter(|other| other.spec().priority == spec.priority);
    let equals = equals.fold(0, |bits, equal| bits | equal.bit.get());
    thread.peers.set(equals & !thread.bit.get());

    let limited = |thread: &Thread| thread.spec().budget < thread.spec().period;
    let pays_late = thread.has(flag::PASSIVE) && neighbours().any(limited);
    let extras = [
        (extra::VCPU | extra::FPU, thread.has(flag::VCPU)),
        (extra::FPU, thread.has(flag::FPU)),
        (extra::TIMER, thread.has(flag::TIMER)),
        (
            extra::METERED,
            limited(thread) || pays_late || thread.peers.get() != 0,
        ),
        (
            extra::BORROWS,
            pays_late || (thread.has(flag::PASSIVE) && thread.peers.get() != 0),
        ),
    ];
    let needed = extras.iter().filter(|(_, needed)| *needed);
    thread
        .extras
        .set(needed.fold(0, |bits, (bit, _)| bits | bit));
    thread.meter.init(spec);
    thread.find_neighbours();

    arch::init_thread(thread);
    if !thread.has(flag::VCPU) {
        cpu.make_ready(thread);
    }
}
