//! Routes: interrupts that the kernel lists by itself, as a broker has told it to.
//!
//! This is the broker's work, done here because `fast` delivery has 40 instructions for it. Whatever
//! a route cannot take, because it is closed or the list registers are full, goes to the broker as
//! if there were no route.

use septum_gic::Entry;
use septum_gic::physical::{Gic, ListRegister, Sgi};
use septum_gic::queue::Queue;
use septum_gic::registers::gich::{HCR_EN, HCR_NPIE};
use septum_protocols::address::GuestPhys;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::WiredIrq;
use septum_protocols::ring::sgi;
use zerocopy::FromZeros;

/// The list registers that routes have to themselves. The first is the broker's, and is only
/// borrowed, by the vector.
pub const OWN: Set<ListRegister> = Set::from_bits(0b1110);

/// The routes to a vCPU. The vector reads `usable`, `senders` and `lines`, and counts in `delivered`.
#[derive(FromZeros)]
#[repr(C)]
pub struct Routes {
    /// Every list register while the routes are open and no SGI is queued, and otherwise none.
    pub usable: Set<ListRegister>,
    pub delivered: u64,
    pub is_open: bool,
    may_queue: bool,
    pub queue: Queue,
    /// By a GICv2's number for a core: the fellow that runs there.
    pub senders: [VcpuId; 8],
    /// The guest's address of `GICD_SGIR` if the kernel sends its SGIs, or 0.
    sgir: u64,
    /// By SGI: its [`Entry`], or 0.
    sgis: [u32; Sgi::COUNT],
    /// By line: the value for a list register, or 0.
    pub lines: [u64; WiredIrq::COUNT],
}

/// What has become of an interrupt that has a route.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Listed,
    /// No list register is usable and free.
    Full,
    /// The broker must take it.
    Refused,
    /// It is a level that is listed already, so somebody else has deactivated it. The broker must
    /// take it, and find it still listed, or it would count it as new.
    Repeated,
}

impl Routes {
    pub fn open(&mut self, may_queue: bool) {
        (self.usable, self.is_open, self.may_queue) = (Set::ALL, true, may_queue);
    }

    /// Closes them, and gives up the queue.
    pub fn close(&mut self) -> Queue {
        (self.usable, self.is_open, self.may_queue) = (Set::EMPTY, false, false);
        core::mem::take(&mut self.queue)
    }

    /// Whether the broker must do without its list register: a route has borrowed that, or its line
    /// could overtake the queue.
    #[cold]
    pub fn need_first(&self, gic: &Gic) -> bool {
        !(gic.free_list_registers() & self.usable).contains(ListRegister::FIRST)
    }

    pub fn sends_sgis(&self) -> bool {
        self.sgir != 0
    }

    pub fn is_sgi_register(&self, address: GuestPhys) -> bool {
        address.0 == self.sgir && self.sends_sgis()
    }

    pub fn set_sgi_register(&mut self, address: GuestPhys) {
        self.sgir = address.0;
    }

    /// Sets an SGI's route, or with an empty entry removes it.
    pub fn set_sgi(&mut self, gic: &Gic, sgi: Sgi, given: Entry) {
        let route = (given != Entry::EMPTY).then(|| route(sgi.line(), given));
        self.sgis[sgi] = route.map_or(0, |route| route.0);
        if sgi::GUESTS.contains(&sgi.into()) {
            self.set_real(gic, sgi, route);
        }
    }

    /// The same for the doorbell that `sgi` rings. Its line is the guest's alone, so the broker names it.
    pub fn set_doorbell(&mut self, gic: &Gic, sgi: Sgi, given: Entry) {
        let route = route(WiredIrq::field(given.intid().into()), given).with(Entry::EOI);
        self.set_real(gic, sgi, (given != Entry::EMPTY).then_some(route));
    }

    fn set_real(&mut self, gic: &Gic, sgi: Sgi, route: Option<Entry>) {
        self.lines[sgi.line()] = route.map_or(0, |it| gic.encode(it.without(Entry::PENDING)));
    }

    /// Sets a line's route, or with an entry that is not pending removes it. `is_wary` says that some
    /// guest in the system is direct.
    pub fn set_line(&mut self, gic: &Gic, line: WiredIrq, given: Entry, is_wary: bool) {
        let route = route(line, given).with(given.0 & Entry::HW);
        // The vector skips its search for a route that is marked pending. A level stays active while
        // it is listed, and so cannot come again, unless a direct guest deactivates it.
        let is_single = route.has(Entry::HW) && !is_wary;
        let route = if is_single {
            route
        } else {
            route.without(Entry::PENDING)
        };
        self.lines[line] = if given.has(Entry::PENDING) {
            gic.encode(route)
        } else {
            0
        };
    }

    /// The entry for a line, if it has a route.
    pub fn of_line(&self, line: WiredIrq) -> Option<Entry> {
        (self.lines[line] != 0).then(|| Gic::decode(self.lines[line]).with(Entry::PENDING))
    }

    /// The same for an SGI from a sender.
    pub fn of_sgi(&self, sgi: Sgi, sender: VcpuId) -> Option<Entry> {
        (self.sgis[sgi] != 0).then(|| Entry(self.sgis[sgi]).from_cpu(sender.index() as u8))
    }

    /// Makes an interrupt pending in the routes' own list registers, where it may be already.
    pub fn list(&mut self, gic: &Gic, entry: Entry) -> Listing {
        let open = self.usable & OWN;
        let free = gic.free_list_registers() & open;
        let (mut index, mut entry) = (free.first(), entry);
        for used in open - free {
            let listed = gic.list_register(used);
            if listed.intid() != entry.intid() {
                continue;
            } else if listed.source() != entry.source() {
                // One SGI from two senders must not be active twice: the broker takes turns.
                return Listing::Refused;
            } else if listed.has(Entry::HW) {
                return Listing::Repeated;
            } else if listed.has(Entry::PENDING) {
                return Listing::Listed;
            }
            (index, entry) = (Some(used), entry.with(listed.0 & Entry::ACTIVE));
        }
        let Some(index) = index else {
            return Listing::Full;
        };
        gic.set_list_register(index, entry);
        self.delivered += 1;
        trace!(INJECTED, entry.intid());
        Listing::Listed
    }

    /// Takes on an SGI that [`Self::list`] has not, unless the broker must. [`Self::sort`] comes next.
    pub fn enqueue(&mut self, gic: &Gic, sgi: Entry) -> bool {
        if !self.may_queue || !self.queue.admits(sgi) {
            return false;
        } else if self.queue.has(sgi) {
            return true;
        }
        // It may be listed already.
        let usable = core::mem::replace(&mut self.usable, Set::ALL);
        let listing = self.list(gic, sgi);
        self.usable = usable;
        if listing == Listing::Full {
            self.queue.add(sgi);
            self.delivered += 1;
            trace!(INJECTED, sgi.intid());
        }
        listing != Listing::Refused
    }

    /// Lists the most urgent SGIs, and has the hardware report when it is time for more. Says
    /// whether that keeps all in order. If not, the broker must take over.
    #[cold]
    pub fn sort(&mut self, gic: &Gic) -> bool {
        let (free, mut lists) = (
            gic.free_list_registers(),
            [Entry::EMPTY; ListRegister::COUNT],
        );
        (Set::ALL - free).for_each(|index| lists[index] = gic.list_register(index));
        let before = lists;
        let is_in_order = self.queue.sort(&mut lists);
        for index in OWN.filter(|&index| lists[index] != before[index]) {
            gic.set_list_register(index, lists[index]);
        }
        let waits = !self.queue.is_empty();
        self.usable = if waits { Set::EMPTY } else { Set::ALL };
        gic.set_control(HCR_EN | if waits && is_in_order { HCR_NPIE } else { 0 });
        is_in_order
    }
}

/// A route lists only its own line. All that the broker chooses is the priority and the group.
fn route(line: WiredIrq, given: Entry) -> Entry {
    Entry::new(
        line.index() as u16,
        given.priority(),
        given.0 & Entry::GROUP1 | Entry::PENDING,
    )
}
