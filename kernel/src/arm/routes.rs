//! Routes: interrupts that the kernel lists by itself, as a broker has told it to.
//!
//! Whatever a route cannot take, because it is closed or the list registers are full, goes to the
//! broker as if there were no route.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::AtomicU16;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_gic::intid::{FIRST_PPI, FIRST_SPI, VIRTUAL_TIMER};
use septum_gic::registers::icc;
use septum_gic::{Entry, sgi};
use septum_protocols::Bits;
use septum_protocols::boot::{LINES, MAX_CORES, cap};
use septum_protocols::sel4::{error, slot};
use septum_protocols::syndrome::{Syndrome, class};

use super::mask::{self, Mask};
use super::{Gic, direct, interrupt, kick, vcpu};
use crate::cpu::Cpu;
use crate::invoke::{Invocation, Outcome};
use crate::thread::Thread;

/// The list registers that open routes use.
pub const ALL_OPEN: u32 = 0b1111;
/// Those that they have to themselves. The first is the broker's, and is only borrowed.
pub const OWN: u32 = 0b1110;

const V3: bool = cfg!(feature = "gicv3");

/// The routes to a core's vCPU.
#[repr(C)]
pub struct Routes {
    /// [`ALL_OPEN`] or 0.
    pub open: Cell<u32>,
    /// Nonzero if any guest in the system is direct. Such a guest can deactivate a line that is
    /// listed here, so the list registers must be searched before one is filled.
    pub wary: Cell<u32>,
    pub delivered: Cell<u64>,
    /// The guest-physical address of `GICD_SGIR` if the kernel sends this vCPU's SGIs, or 0.
    pub sgir: Cell<u64>,
    sgis: [Cell<Entry>; FIRST_PPI as usize],
    /// SGIs from other cores, as bits, by sender.
    incoming: [AtomicU16; MAX_CORES],
    pub mask: Mask,
    /// By physical interrupt: the value for a list register, or 0.
    pub lines: [Cell<u64>; LINES],
}

/// See [`septum_protocols::extension::label::ROUTE`].
pub fn set(cpu: &Cpu, request: &Invocation) -> Outcome {
    let [intid, entry, slot] = request.arguments()?;
    let (intid, cap) = (intid as u16 & 0x3ff, request.caller.cap(slot));
    let given = Entry(entry as u32);
    let route = Entry::new(
        intid,
        given.priority(),
        given.0 & Entry::GROUP1 | Entry::PENDING,
    );
    if let Some(sgi) = cpu.routes.sgis.get(usize::from(intid)) {
        sgi.set(if entry == 0 { Entry::EMPTY } else { route });
        return Ok(0);
    }
    if intid != VIRTUAL_TIMER && (intid < FIRST_SPI || cap.kind != cap::IRQ || cap.target != intid)
    {
        return Err(error::INVALID_ARGUMENT);
    }
    let route = route.with(given.0 & Entry::HW);
    // The vector skips its search for a route that is marked pending. A level stays active while
    // it is listed, and so cannot come again, unless a direct guest deactivates it.
    let is_single = route.has(Entry::HW) && cpu.routes.wary.get() == 0;
    let route = route.without(if is_single { 0 } else { Entry::PENDING });
    let routed = given.has(Entry::PENDING);
    cpu.routes.lines[usize::from(intid)].set(if routed { Gic::encode(route) } else { 0 });
    // Of the lines that come together, the most urgent is listed first. None outranks the kernel's.
    let priority = (given.priority() << 3).clamp(0x20, 0xe0);
    cpu.arch.gic().line(intid).set_priority(priority);
    mask::rank(cpu, intid, (entry != 0 && !routed).then_some(priority));
    // A line whose route is removed stays here, and reaches its broker from this core.
    if intid >= FIRST_SPI && entry != 0 {
        interrupt::bring_here(cpu, intid);
    }
    Ok(0)
}

/// Lists an acknowledged interrupt if its route can take it.
#[inline(always)]
pub fn follow(cpu: &Cpu, route: u64, acknowledged: u32) -> bool {
    let entry = Gic::decode(route).with(Entry::PENDING);
    let listed = list(cpu, entry);
    if listed && !entry.has(Entry::HW) {
        cpu.arch.gic().finish(acknowledged);
    }
    listed
}

/// Makes an interrupt pending in the routes' list registers, where it may be already.
#[inline(always)]
fn list(cpu: &Cpu, entry: Entry) -> bool {
    let (gic, routes) = (cpu.arch.gic(), &cpu.routes);
    let open = u64::from(routes.open.get() & OWN);
    let free = gic.free_list_registers() & open;
    let (mut index, mut entry) = (Bits(free).next(), entry);
    for used in Bits(open & !free) {
        let listed = gic.list_register(used);
        if listed.intid() == entry.intid() {
            if listed.source() != entry.source() {
                // One SGI from two senders must not be active twice: the broker takes turns.
                return false;
            } else if listed.has(Entry::HW) {
                // Somebody else has deactivated the line. The broker takes it over, and must find
                // it still listed, or it would count it as new.
                vcpu::hold(cpu);
                return false;
            } else if listed.has(Entry::PENDING) {
                return true;
            }
            (index, entry) = (Some(used), listed.with(Entry::PENDING));
        }
    }
    let Some(index) = index else { return false };
    gic.set_list_register(index, entry);
    routes.delivered.set(routes.delivered.get() + 1);
    trace!(cpu, INJECTED, entry.intid());
    true
}

/// Whether an abort is a guest's request for an SGI that the kernel is to send.
#[inline(always)]
pub fn is_sgi_store(cpu: &Cpu, syndrome: Syndrome, address: u64) -> bool {
    let is_word_store = || {
        syndrome
            .access()
            .is_some_and(|access| access.write && access.size == 4)
    };
    !V3 && address == cpu.routes.sgir.get() && address != 0 && is_word_store()
}

/// The same for a trapped instruction.
#[inline(always)]
pub fn is_sgi_register(cpu: &Cpu, syndrome: Syndrome) -> bool {
    V3 && syndrome.class() == class::SYSTEM_REGISTER
        && syndrome.0 & icc::MASK == icc::SGI1R_EL1
        && cpu.routes.sgir.get() != 0
}

/// Carries out a guest's request for an SGI. It can reach only the vCPUs of its own parent.
#[inline(never)]
pub fn send_sgi(cpu: &'static Cpu, sender: &'static Thread, value: u64) -> ! {
    let (id, parent) = (
        sender.spec().id as usize,
        Thread::get(sender.spec().parent as usize),
    );
    let request = match V3 {
        true => sgi::Request::from_sgi1r(value, id),
        false => sgi::Request::from_sgir(value as u32, id),
    };
    let source = if V3 { 0 } else { id % MAX_CORES };
    for target in Bits(request.targets.into()) {
        let cap = parent.cap((slot::VCPU + target) as u64);
        if cap.kind != cap::VCPU {
            break;
        }
        let home = Thread::get(cap.target.into()).home();
        if direct::is_direct(cpu) {
            interrupt::send(cpu, home, request.intid);
        } else if ptr::eq(home, cpu) {
            receive_sgi(cpu, request.intid.into(), source);
        } else {
            home.routes.incoming[source].fetch_or(1 << request.intid, Release);
            kick(cpu, home);
        }
    }
    sender.frame.complete(usize::MAX, 0);
    cpu.run()
}

/// Takes in the SGIs that vCPUs on other cores have sent.
pub fn collect_sgis(cpu: &Cpu) {
    let senders = if V3 { 1 } else { MAX_CORES };
    for (source, sgis) in cpu.routes.incoming.iter().enumerate().take(senders) {
        if sgis.load(Relaxed) != 0 {
            Bits(sgis.swap(0, Acquire).into()).for_each(|intid| receive_sgi(cpu, intid, source));
        }
    }
}

#[inline(always)]
fn receive_sgi(cpu: &Cpu, intid: usize, source: usize) {
    let route = cpu.routes.sgis[intid % usize::from(FIRST_PPI)].get();
    if route == Entry::EMPTY || !list(cpu, route.from_cpu(source as u8)) {
        vcpu::sgi_missed(cpu, intid, source);
    }
}
