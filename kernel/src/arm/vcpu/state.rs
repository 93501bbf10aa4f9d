//! A vCPU's state, and how it moves into the hardware and out again.

use septum_gic::physical::{
    Bank, FIRST_GUEST_PRIORITY, Gic, ListRegister, PHYSICAL_TIMER, VIRTUAL_TIMER, VirtualInterface,
};
use septum_kernel_core::{Link, NEVER};
use septum_protocols::boot::flag;
use septum_protocols::id::{Set, ThreadId, VcpuId};
use septum_protocols::irq::WiredIrq;
use septum_protocols::vmm::Mailbox;
use zerocopy::FromZeros;

use super::counters::Counters;
use super::debug::Debug;
use super::events::Events;
use super::mask::Mask;
use super::registers::SystemRegisters;
use super::routes::Routes;
use crate::arm::shared::{self, Mail};
use crate::arm::{pmu, world};
use crate::image::Present;
use crate::residence::Resident;

/// The lines of a core's timers that a guest can have.
pub const TIMERS: [WiredIrq; 2] = [VIRTUAL_TIMER, PHYSICAL_TIMER];

/// Where the kernel offers a vCPU's lines, and for whom.
#[derive(Clone, Copy, FromZeros)]
pub struct Offers {
    /// None, unless it does.
    pub mailbox: Option<&'static Mailbox>,
    pub broker: ThreadId,
    pub vmm: ThreadId,
    /// The bit of the VMM's channel.
    pub channel: u64,
    /// The guest's address of `GICD_SGIR`.
    pub sgi_register: u64,
}

/// All that a vCPU has beside a thread's registers and FPU. It belongs to its home core.
#[derive(FromZeros)]
#[repr(C)]
pub struct Vcpu {
    pub(super) thread: Link,
    /// Whether its parent has listed a line in a list register that a route had borrowed.
    pub(super) has_bounced: bool,
    /// Whether some guest in the system is direct.
    pub(super) is_wary: bool,
    /// The list registers at whose end the kernel acknowledges their line.
    pub(super) linked: Set<ListRegister>,
    /// Its number in its guest.
    pub number: VcpuId,
    pub vttbr: u64,
    pub(super) mail: Option<&'static Mail>,
    pub events: Events,
    pub offers: Offers,
    pub registers: SystemRegisters,
    /// These four are stale while it is resident. The last three are by [`TIMERS`].
    interface: VirtualInterface,
    active: [bool; 2],
    /// Whether the guest has made the line pending by hand.
    pended: [bool; 2],
    priorities: [u8; 2],
    pub mask: Mask,
    pub routes: Routes,
    pub debug: Debug,
    pub counters: Counters,
    /// The counters of the PD that regulates it, outside its windows.
    pub budget: pmu::Budget,
}

impl Resident for Vcpu {
    fn thread(&self) -> Link {
        self.thread
    }
}

impl Vcpu {
    /// Makes a zeroed one that of a thread.
    pub fn init(&mut self, thread: Present, is_wary: bool) {
        let spec = thread.spec();
        self.is_wary = is_wary;
        self.thread = Link::to(thread.id());
        // A plain Microkit VM may number its vCPUs higher, but then none sends SGIs through the kernel.
        (self.number, self.vttbr) = (VcpuId::new(spec.id).unwrap_or_default(), spec.vttbr);
        self.mail = Some(shared::mail(thread));
        self.priorities = [FIRST_GUEST_PRIORITY; 2];
    }

    /// Gives the resident vCPU's registers, in the hardware too, their values at power-on.
    pub fn power_on(&mut self, thread: Present) {
        let has_counters = pmu::line_of(thread).is_some();
        self.registers.power_on(thread, has_counters);
        self.debug.power_on();
        self.counters.zero();
        if has_counters {
            let events = pmu::events() - pmu::OF_PD * u64::from(thread.has(flag::REGULATED));
            self.counters.own = ((1 << events) - 1) | 1 << pmu::CYCLES;
        }
        self.restore_registers();
    }

    /// Whether a line is that of one of its timers.
    pub fn has_timer(&self, line: WiredIrq) -> bool {
        line == VIRTUAL_TIMER || line == PHYSICAL_TIMER && self.registers.has_physical_timer()
    }

    /// When the first of its timers will interrupt. It is resident.
    pub fn deadline(&self) -> u64 {
        let of = |control: u64, time: u64| if control & 0b11 == 1 { time } else { NEVER };
        let on_counter = mrs!(cntv_cval_el0).saturating_add(mrs!(cntvoff_el2));
        of(mrs!(cntv_ctl_el0), on_counter).min(of(mrs!(cntp_ctl_el0), mrs!(cntp_cval_el0)))
    }

    /// Switches its debugging and its counters on as it is loaded, or off as it is unloaded.
    #[cold]
    pub fn set_monitoring(&mut self, is_loaded: bool) {
        self.debug.switch();
        self.counters.set_loaded(is_loaded);
    }

    /// Takes its state out of the hardware. It is resident, and not loaded.
    pub fn save(&mut self, gic: &Gic) {
        self.registers.save();
        self.debug.move_over();
        self.counters.save();
        self.save_line(gic, 0, || mrs!(cntv_ctl_el0));
        msr!(cntv_ctl_el0, 0);
        if self.has_timer(PHYSICAL_TIMER) {
            self.save_line(gic, 1, || mrs!(cntp_ctl_el0));
            msr!(cntp_ctl_el0, 0);
        }
        self.interface = gic.save_virtual();
        self.mask.suspend(gic);
    }

    /// Saves the line of one of the [`TIMERS`], whose register `control` reads.
    #[inline(always)]
    fn save_line(&mut self, gic: &Gic, at: usize, control: impl FnOnce() -> u64) {
        /// `ENABLE` and `ISTATUS`, without `IMASK`.
        const FIRING: u64 = 0b101;
        let line = gic.line(TIMERS[at]);
        (self.active[at], self.priorities[at]) = (line.is_active(), line.priority());
        self.pended[at] = line.is_pending() && control() & 0b111 != FIRING;
        line.strobe(Bank::ClearPending);
    }

    /// Puts its state in the hardware, over all that another vCPU had there.
    pub fn restore(&mut self, gic: &Gic) {
        self.mask.restore(gic);
        for (at, line) in TIMERS
            .into_iter()
            .enumerate()
            .filter(|it| self.has_timer(it.1))
        {
            let state = if self.active[at] {
                Bank::SetActive
            } else {
                Bank::ClearActive
            };
            let line = gic.line(line);
            line.set_priority(self.priorities[at]);
            line.strobe(state);
            if self.pended[at] {
                line.strobe(Bank::SetPending);
            }
        }
        gic.restore_virtual(&self.interface);
        self.restore_registers();
    }

    fn restore_registers(&mut self) {
        self.registers.restore();
        self.debug.move_over();
        self.counters.restore();
        world::open_timer(self.has_timer(PHYSICAL_TIMER));
    }
}
