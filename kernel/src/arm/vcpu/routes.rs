//! Routes: interrupts that the kernel lists by itself, as a broker has told it to.
//!
//! This is the broker's work, done here because `fast` delivery has 40 instructions for it. Whatever
//! a route cannot take, because it is closed or the list registers are full, goes to the broker as
//! if there were no route.

use septum_gic::Entry;
use septum_gic::physical::{Gic, ListRegister, Sgi};
use septum_protocols::address::GuestPhys;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::WiredIrq;
use zerocopy::FromZeros;

/// The list registers that routes have to themselves. The first is the broker's, and is only
/// borrowed, by the vector.
pub const OWN: Set<ListRegister> = Set::from_bits(0b1110);

/// The routes to a vCPU. The vector reads `open` and `lines`, and counts in `delivered`.
#[derive(FromZeros)]
#[repr(C)]
pub struct Routes {
    /// Every list register, or none.
    pub open: Set<ListRegister>,
    pub delivered: u64,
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
    /// The broker must take it.
    Refused,
    /// It is a level that is listed already, so somebody else has deactivated it. The broker must
    /// take it, and find it still listed, or it would count it as new.
    Repeated,
}

impl Routes {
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
    pub fn set_sgi(&mut self, sgi: Sgi, given: Entry) {
        self.sgis[sgi] = if given == Entry::EMPTY {
            0
        } else {
            route(sgi.line(), given).0
        };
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
        let open = self.open & OWN;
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
            (index, entry) = (Some(used), listed.with(Entry::PENDING));
        }
        let Some(index) = index else {
            return Listing::Refused;
        };
        gic.set_list_register(index, entry);
        self.delivered += 1;
        trace!(INJECTED, entry.intid());
        Listing::Listed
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
