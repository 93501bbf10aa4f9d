//! Which lines of the GIC each core checks, enables and hands on.

use septum_gic::intid::{FIRST_SPI, HYPERVISOR_TIMER, MAINTENANCE, PHYSICAL_TIMER, VIRTUAL_TIMER};
use septum_protocols::boot::{CROWDED, CoreLines, LINES, Owner, ThreadSpec, cap, flag};
use septum_protocols::extension;
use septum_protocols::id::ThreadId;
use septum_protocols::ring::sgi;
use zerocopy::FromZeros;

use crate::threads::Threads;

fn insert(set: &mut [u64; LINES / 64], line: usize) {
    set[line / 64] |= 1 << (line % 64);
}

pub(crate) fn owner(index: usize, channel: u8) -> Owner {
    let thread = ThreadId::new(index as u64).expect("the number of threads has been checked");
    Owner::new(thread, channel)
}

/// The virtual and the physical timer, each as the thread that waits for their vCPU hears of it.
pub(crate) fn timer_owners(index: usize) -> [(u16, Owner); 2] {
    let timers = [
        (VIRTUAL_TIMER, extension::TIMER),
        (PHYSICAL_TIMER, extension::PHYSICAL_TIMER),
    ];
    timers.map(|(line, bit)| (line, owner(index, bit.trailing_zeros() as u8)))
}

pub(crate) fn of_core(core: u32, threads: &Threads) -> CoreLines {
    let specs = || threads.specs.iter().map(|(spec, _)| spec).enumerate();
    let here = || specs().filter(|(_, spec)| spec.core == core);
    let knock = here()
        .map(|(_, spec)| spec.knock as usize)
        .find(|&it| it != 0);
    let mut lines = CoreLines::new_zeroed();

    // The lines that come from the core itself. Beside a direct guest, they are all that guest's.
    let own = here().flat_map(|(_, spec)| lines_from_core(spec));
    for line in own.chain([MAINTENANCE, HYPERVISOR_TIMER, VIRTUAL_TIMER]) {
        insert(&mut lines.needed, line.into());
        if knock.is_none() {
            insert(&mut lines.enabled, line.into());
        }
    }
    // Those by which other cores reach it.
    for line in knock.map_or(0..=sgi::KICK as usize, |line| line..=line) {
        for set in [&mut lines.needed, &mut lines.enabled, &mut lines.edges] {
            insert(set, line);
        }
    }

    // A shared line may be routed to any core, and reaches its receiver from there.
    for (line, spec) in threads.lines.iter().enumerate().filter(|it| it.1.used != 0) {
        let is_here = threads.specs[usize::from(spec.thread)].0.core == core;
        if spec.used == CROWDED {
            insert(&mut lines.needed, line);
        } else if is_here || line >= FIRST_SPI.into() {
            lines.owners[line] = owner(spec.thread.into(), spec.channel);
        }
        if is_here {
            insert(&mut lines.enabled, line);
        }
        if spec.edge != 0 {
            insert(&mut lines.edges, line);
        }
    }
    for (index, spec) in here() {
        for held in spec.caps.iter().filter(|held| held.kind == cap::IRQ) {
            insert(&mut lines.needed, held.target.into());
        }
        // A notification reaches it at once even if it is busy, as a fault would not.
        if spec.caps[extension::SLOT].kind == cap::WAIT {
            for (line, owner) in timer_owners(index) {
                lines.owners[usize::from(line)] = owner;
            }
        }
    }
    lines
}

/// The lines of a thread's physical timer and of its counters.
fn lines_from_core(spec: &ThreadSpec) -> impl Iterator<Item = u16> {
    let counters = spec.caps.iter().filter(|held| held.kind == cap::COUNTER);
    let timer = (spec.flags & flag::TIMER != 0).then_some(PHYSICAL_TIMER);
    counters.map(|held| held.target).chain(timer)
}
