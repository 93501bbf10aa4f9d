//! The resident vCPU's list registers, as its parent and its fellows fill and empty them.

use septum_gic::Entry;
use septum_gic::physical::{
    Acknowledged, Bank, COUNTERS, Gic, IS_V3, ListRegister, Sgi, VirtualInterface,
};
use septum_gic::registers::gich::{HCR_EN, HCR_EOI_COUNT, HCR_LRENPIE, HCR_NPIE, MISR_LRENP_NP};
use septum_protocols::Bits;
use septum_protocols::extension::{give, taken};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::WiredIrq;

use septum_protocols::ring::sgi;

use super::events;
use super::routes::Listing;
use super::state::{TIMERS, Vcpu};
use crate::arm::shared;

/// A word of [`septum_protocols::extension::label::LIST`].
pub fn decode_listing(word: u64) -> Option<(ListRegister, Entry)> {
    Some((ListRegister::new(word >> 32)?, Entry(word as u32)))
}

impl Vcpu {
    /// See [`septum_protocols::extension::label::LIST`].
    #[inline(always)]
    pub fn list(&mut self, gic: &Gic, index: ListRegister, entry: Entry) {
        if self.routes.is_open && self.routes.need_first(gic) {
            self.has_bounced = true;
            return self.events.note(events::WATCHED);
        }
        let line = WiredIrq::field(entry.intid().into());
        if entry.has(Entry::HW) && self.mask.has(line) {
            // The hardware can end it, unless the kernel must lift the mask or enable the line too.
            // QEMU's GICv2 would miss a level that is still high.
            if IS_V3 && !self.is_wary && self.mask.is_least_urgent(line) {
                return gic.set_list_register(index, entry);
            }
            self.linked.insert(index);
        }
        gic.set_list_register(index, entry.without(Entry::HW).with(Entry::EOI));
    }

    /// See [`septum_protocols::extension::label::TAKE`].
    pub fn take(&mut self, gic: &Gic) -> [u64; 4] {
        if !self.linked.is_empty() {
            self.maintain(gic);
            self.linked = Set::EMPTY;
        }
        self.mask.lift(gic);
        let queue = self.routes.close();
        let mut entries = [Entry::EMPTY; ListRegister::COUNT];
        for index in ListRegister::all() {
            entries[index] = gic.list_register(index);
            gic.set_list_register(index, Entry::EMPTY);
        }
        let mut state = u64::from(gic.active_priorities());
        state |= (u64::from(queue.sender) << Sgi::COUNT | u64::from(queue.sgis)) << taken::QUEUED;
        // QEMU counts drops in priority too, which deactivate nothing.
        if gic.control() & HCR_EOI_COUNT != 0 && !gic.guest_splits_ends() {
            state |= taken::ENDED_UNLISTED;
        }
        if core::mem::take(&mut self.has_bounced) {
            state |= taken::BOUNCED;
        }
        gic.set_control(HCR_EN);
        self.events.forget(events::ENDED | events::WATCHED);
        self.events.takes += 1;
        let ([a, b, c, d], delivered) = (entries, core::mem::take(&mut self.routes.delivered));
        [Entry::pack(a, b), Entry::pack(c, d), state, delivered]
    }

    /// See [`septum_protocols::extension::label::GIVE`].
    pub fn give(&mut self, gic: &Gic, [first, second, options]: [u64; 3]) {
        for (index, entry) in ListRegister::all().zip(Entry::unpack(first, second)) {
            if entry != Entry::EMPTY {
                self.list(gic, index, entry);
            }
        }
        let mut control = HCR_EN;
        if options & give::WATCH_UNLISTED != 0 {
            control |= HCR_LRENPIE | Gic::TRAP_DEACTIVATION;
        }
        if options & give::WATCH_PENDING != 0 {
            control |= HCR_NPIE;
        }
        gic.set_control(control);
        if options & give::OPEN_ROUTES != 0 {
            self.routes.open(options & give::QUEUE_SGIS != 0);
        }
    }

    /// Turns the maintenance interrupt's causes into events, and so silences it.
    pub fn maintain(&mut self, gic: &Gic) {
        let ended = gic.ended_list_registers();
        for index in ended {
            let line = WiredIrq::field(gic.list_register(index).intid().into());
            self.mask.lift_for(gic, line);
            gic.set_list_register(index, Entry::EMPTY);
            if self.linked.contains(index) {
                shared::acknowledge(gic, line, self.is_wary);
            }
        }
        self.events.note_ended(ended - self.linked);
        self.linked = self.linked - ended;
        if gic.maintenance_causes() & MISR_LRENP_NP != 0 {
            gic.set_control(gic.control() & !(HCR_LRENPIE | HCR_NPIE));
            if self.routes.queue.is_empty() || !self.routes.sort(gic) {
                self.events.note(events::WATCHED);
            }
        }
    }

    /// Lets one of its private lines interrupt again, and says whether it has that line.
    pub fn acknowledge(&mut self, gic: &Gic, line: WiredIrq) -> bool {
        if line == COUNTERS {
            self.counters.set_reported(false);
        } else if self.has_timer(line) {
            self.mask.lift_for(gic, line);
            // The guest's own write to the timer has taken effect with its exit. The line's
            // acknowledgement must have, too.
            barrier!("dsb sy");
            gic.line(line).strobe(Bank::ClearActive);
        } else {
            return false;
        }
        self.events.forget(events::of_line(line));
        true
    }

    /// Lists or queues an SGI, or leaves it to the parent. A GICv3 does not tell senders apart.
    pub fn receive_sgi(&mut self, gic: &Gic, sgi: Sgi, sender: VcpuId) {
        let route = self.routes.of_sgi(sgi, sender);
        if route.is_none_or(|entry| self.routes.list(gic, entry) != Listing::Listed) {
            self.queue_sgi(gic, sgi, sender);
        }
    }

    #[cold]
    fn queue_sgi(&mut self, gic: &Gic, sgi: Sgi, sender: VcpuId) {
        let route = self.routes.of_sgi(sgi, sender);
        if !route.is_some_and(|entry| self.routes.enqueue(gic, entry)) {
            self.events.note_missed(sgi, sender);
        } else if !self.routes.sort(gic) {
            self.events.note(events::WATCHED);
        }
    }

    /// Takes a real SGI that the vector has not listed: see [`sgi`].
    #[cold]
    pub fn receive_real(&mut self, gic: &Gic, acknowledged: Acknowledged) {
        let line = acknowledged.line();
        let Some(doorbell) = u64::from(line).checked_sub(sgi::DOORBELLS.start) else {
            let sender = self.routes.senders[acknowledged.sender()];
            return self.receive_sgi(gic, Sgi::field(line.into()), sender);
        };
        let route = self
            .routes
            .of_line(line)
            .map(|entry| entry.with(Entry::EOI));
        if route.is_none_or(|entry| self.routes.list(gic, entry) != Listing::Listed) {
            self.events.note(events::RINGS << (doorbell % 4));
        }
    }

    /// Carries out what its parent has left from another core. Every other request comes after this.
    pub fn collect_requests(&mut self, gic: &Gic) {
        let Some(mail) = self.mail else { return };
        for index in ListRegister::all() {
            match mail.entries[index].take() {
                0 => {}
                entry => self.list(gic, index, Entry(entry as u32)),
            }
        }
        for line in Bits(mail.acknowledged.take()) {
            self.acknowledge(gic, WiredIrq::field(line as u64));
        }
    }

    /// Takes in all that other cores have left.
    pub fn collect(&mut self, gic: &Gic) {
        let Some(mail) = self.mail else { return };
        self.collect_requests(gic);
        for sender in VcpuId::all().take(if IS_V3 { 1 } else { VcpuId::COUNT }) {
            for sgi in Set::from_bits(mail.sgis[sender].take()) {
                self.receive_sgi(gic, sgi, sender);
            }
        }
    }

    /// Puts its virtual CPU interface in its state at power-on.
    pub fn reset_interface(&mut self, gic: &Gic) {
        gic.restore_virtual(&VirtualInterface::POWER_ON);
        self.events.forget_all();
        self.mask.forget_priorities();
        for line in TIMERS {
            self.acknowledge(gic, line);
        }
    }
}
