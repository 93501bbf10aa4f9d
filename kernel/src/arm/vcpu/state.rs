//! A vCPU's state, and how it moves into the hardware and out again.

use septum_gic::physical::{
    Bank, FIRST_GUEST_PRIORITY, Gic, PHYSICAL_TIMER, VIRTUAL_TIMER, VirtualInterface,
};
use septum_kernel_core::Link;
use septum_protocols::boot::flag;
use septum_protocols::id::VcpuId;
use septum_protocols::irq::WiredIrq;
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

/// All that a vCPU has beside a thread's registers and FPU. It belongs to its home core.
#[derive(FromZeros)]
#[repr(C)]
pub struct Vcpu {
    pub(super) thread: Link,
    /// Whether its parent has listed a line in a list register that a route had borrowed.
    pub(super) has_bounced: bool,
    /// Its number in its guest.
    pub number: VcpuId,
    pub vttbr: u64,
    pub(super) mail: Option<&'static Mail>,
    pub events: Events,
    pub registers: SystemRegisters,
    /// These three are stale while it is resident. The last two are by [`TIMERS`].
    interface: VirtualInterface,
    active: [bool; 2],
    priorities: [u8; 2],
    pub mask: Mask,
    pub routes: Routes,
    pub debug: Debug,
    pub counters: Counters,
}

impl Resident for Vcpu {
    fn thread(&self) -> Link {
        self.thread
    }
}

impl Vcpu {
    /// Makes a zeroed one that of a thread.
    pub fn init(&mut self, thread: Present) {
        let spec = thread.spec();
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
        self.debug.zero();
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

    /// Switches its debugging and its counters on as it is loaded, or off as it is unloaded.
    #[cold]
    pub fn set_monitoring(&mut self, is_loaded: bool) {
        self.debug.switch();
        self.counters.set_loaded(is_loaded);
    }

    /// Takes its state out of the hardware. It is resident, and not loaded.
    pub fn save(&mut self, gic: &Gic) {
        self.registers.save();
        self.debug.exchange();
        self.counters.save();
        msr!(cntv_ctl_el0, 0);
        if self.has_timer(PHYSICAL_TIMER) {
            msr!(cntp_ctl_el0, 0);
        }
        self.interface = gic.save_virtual();
        self.active = TIMERS.map(|line| gic.line(line).is_active());
        self.priorities = TIMERS.map(|line| gic.line(line).priority());
        self.mask.suspend(gic);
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
            gic.line(line).set_priority(self.priorities[at]);
            gic.line(line).strobe(state);
        }
        gic.restore_virtual(&self.interface);
        self.restore_registers();
    }

    fn restore_registers(&mut self) {
        self.registers.restore();
        self.debug.exchange();
        self.counters.restore();
        world::open_timer(self.has_timer(PHYSICAL_TIMER));
    }
}
