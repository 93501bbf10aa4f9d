//! One core's hardware, and the switch from one thread to the next.

use septum_gic::physical::{Gic, KICK, PHYSICAL_TIMER};
use septum_inbox::Inbox;
use septum_kernel_core::{Arch, Core, Link, Registers, Tenants, Thread};
use septum_protocols::boot::{self, BootInfo, CoreLines, ThreadSpec, flag};
use septum_protocols::id::{CoreId, ThreadId};
use septum_protocols::label::Fault;

use super::direct::{Direct, Door};
use super::fpu::Vectors;
use super::frame::Frame;
use super::shared::peer;
use super::vcpu::{Vcpu, events};
use super::world::{self, World};
use super::{pmu, system, windows};
use crate::boot::Adopt;
use crate::fpu::Fpu;
use crate::image::{self, Place, Present, address};
use crate::report;
use crate::residence::Residence;

/// All of a core's state.
pub type Cpu = Core<Processor>;

/// What the hardware has beyond a plain PD's world.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extras {
    None,
    /// The resident vCPU's world.
    Guest,
    /// The FPU or the timer is on, for a PD.
    Units,
}

/// What a switch to a vCPU, or from it, involves.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Its [`World`].
    Usual,
    /// The CPU interface too.
    Direct,
    /// The debug registers and the counters too, whether it is direct or not.
    Monitoring,
}

/// What must happen before a thread can run. All but the first concern a vCPU.
#[derive(Clone, Copy)]
pub enum Detour {
    /// No thread can run, so the core must sleep.
    Sleep,
    /// It must become resident, or get the FPU.
    MoveIn(ThreadId),
    /// Its parent must hear of an event.
    Event(ThreadId),
    /// The core must answer a knock.
    Knock,
}

/// The vector loads the resident vCPU and the GIC's first frame as a pair.
#[repr(C)]
pub struct Processor {
    pub vcpus: Residence<Vcpu>,
    pub gic: Gic,
    /// The vCPU that is resident and has the FPU, if one is.
    settled: Link,
    extras: Extras,
    /// That of the settled vCPU.
    kind: Kind,
    /// [`World::PD`] and [`image::info`]. Loading them is shorter than building them, and `checked`
    /// latency is at its limit.
    pd_world: World,
    info: &'static BootInfo,
    /// An attached device's lines get their owner here.
    pub lines: &'static mut CoreLines,
    /// Whether any guest in the system is direct. Such a guest can deactivate any line.
    pub is_wary: bool,
    pub direct: Option<Direct>,
    /// The PD that has performance counters.
    pub regulator: Link,
    /// The vCPU in whose window the pending system error came.
    pub culprit: Link,
    /// Whether the firmware may have workarounds for Spectre.
    pub has_workarounds: bool,
    fpu: Fpu<Vectors>,
}

impl Processor {
    /// # Safety
    ///
    /// It is called once for each core, by that core.
    pub unsafe fn new(core: CoreId, gic: Gic, lines: &'static mut CoreLines) -> Self {
        // SAFETY: nothing else uses that place.
        let stand_in =
            unsafe { const { Place::new(address::CORE_VCPU) }.claim(address::core(core)) };
        Self {
            vcpus: Residence::new(stand_in),
            gic,
            settled: Link::NONE,
            pd_world: World::PD,
            info: image::info(),
            extras: Extras::None,
            is_wary: image::cores().any(|core| Door::of(core).is_some()),
            direct: Door::of(core).map(Direct::new),
            kind: Kind::Usual,
            lines,
            regulator: Link::NONE,
            culprit: Link::NONE,
            has_workarounds: false,
            // SAFETY: the caller's promise.
            fpu: unsafe { Fpu::new(core) },
        }
    }

    /// The resident vCPU, and the GIC that has its list registers.
    pub fn resident(&mut self) -> (&mut Vcpu, &Gic) {
        (self.vcpus.resident, &self.gic)
    }

    /// Whether the thread that is loaded is a vCPU.
    pub fn is_in_guest(&self) -> bool {
        self.extras == Extras::Guest
    }

    /// Whether that one's `WFI` faults, as on seL4. Any other's traps only so that the kernel can sleep for it.
    pub fn leaves_sleep_to_parent(&self) -> bool {
        self.vcpus.resident.registers.world.hcr & world::hcr::TWE != 0
    }

    /// Makes a vCPU of this core the resident one.
    pub fn make_resident(&mut self, vcpu: ThreadId) {
        if !self.vcpus.is_resident(vcpu) {
            self.exchange(Link::to(vcpu));
        }
    }

    /// The same for one that is not resident, or for the stand-in.
    #[cold]
    pub fn exchange(&mut self, vcpu: Link) {
        self.unsettle();
        if let Some((old, new)) = self.vcpus.exchange(vcpu) {
            old.save(&self.gic);
            new.restore(&self.gic);
            new.collect(&self.gic);
        }
    }

    /// Sets the hardware up for a thread, apart from its frame and its address space.
    #[inline(always)]
    pub fn load(&mut self, id: ThreadId, thread: &Thread<Frame>) -> Result<(), Detour> {
        let frame = &thread.registers;
        if frame.is_plain {
            self.unload();
        } else if self.settled != Link::to(id) {
            if frame.is_vcpu {
                return Err(Detour::MoveIn(id));
            }
            self.unload();
            self.lend_units(id, thread.spec);
        } else if self.vcpus.resident.events.any() {
            return Err(Detour::Event(id));
        } else {
            if self.extras != Extras::None && self.is_still_in_guest() {
                return Ok(());
            }
            if self.kind != Kind::Usual && !self.enter_more() {
                return Err(Detour::Knock);
            }
            self.vcpus.resident.registers.world.enter();
            self.extras = Extras::Guest;
        }
        Ok(())
    }

    /// Keeps the guest's world if that is loaded, and says so. Anything else is unloaded.
    #[cold]
    fn is_still_in_guest(&mut self) -> bool {
        if !self.is_in_guest() {
            self.unload();
        }
        self.is_in_guest()
    }

    /// Says whether the vCPU may run.
    #[inline(always)]
    fn enter_more(&mut self) -> bool {
        let may_run = self.direct.as_ref().is_none_or(|it| it.enter(&self.gic));
        if may_run && self.kind == Kind::Monitoring {
            self.vcpus.resident.set_monitoring(true);
        }
        may_run
    }

    #[inline(always)]
    fn leave_more(&mut self) {
        if let Some(direct) = &mut self.direct {
            direct.leave(&self.gic);
        }
        if self.kind == Kind::Monitoring {
            self.vcpus.resident.set_monitoring(false);
        }
    }

    fn lend_units(&mut self, id: ThreadId, spec: &ThreadSpec) {
        let (has_fpu, has_timer) = (self.fpu.is_owned_by(id), spec.flags & flag::TIMER != 0);
        if has_fpu || has_timer {
            world::lend_units(has_fpu, has_timer);
            world::open_timer(true);
            self.extras = Extras::Units;
        }
    }

    /// Makes a vCPU resident, and gives it the FPU, so that its use of that never traps.
    pub fn move_in(&mut self, vcpu: ThreadId) {
        self.unload();
        if let Some(thread) = image::thread(vcpu).filter(|_| self.is_restless()) {
            self.exchange(Link::NONE);
            self.vcpus.resident.power_on(thread);
        }
        self.make_resident(vcpu);
        self.fpu.give_to(vcpu);
        self.settled = Link::to(vcpu);
        let vcpu = &self.vcpus.resident;
        self.kind = match self.direct {
            _ if vcpu.debug.is_used || vcpu.counters.own != 0 => Kind::Monitoring,
            Some(_) => Kind::Direct,
            None => Kind::Usual,
        };
    }

    /// For tests: whether a vCPU is saved, wiped and restored each time that a PD has run.
    fn is_restless(&self) -> bool {
        cfg!(feature = "restless") && self.direct.is_none()
    }

    /// Has the resident vCPU move in again before it next runs.
    pub fn unsettle(&mut self) {
        self.unload();
        self.settled = Link::NONE;
    }

    /// One of a vCPU's vector registers.
    pub fn vector(&mut self, vcpu: ThreadId, number: u64) -> Option<&mut [u64; 32]> {
        self.unsettle();
        self.fpu.release();
        self.fpu.saved(vcpu)?.z.get_mut(number as usize)
    }

    /// Returns to the world of a plain PD.
    #[inline(always)]
    pub fn unload(&mut self) {
        let extras = self.extras;
        if extras == Extras::None {
            return;
        }
        self.extras = Extras::None;
        if extras == Extras::Units {
            world::open_timer(self.vcpus.resident.has_timer(PHYSICAL_TIMER));
            return world::lend_units(false, false);
        }
        self.vcpus.resident.registers.world.save();
        self.pd_world.enter();
        if self.kind != Kind::Usual {
            self.leave_more();
        }
        if self.is_restless() {
            self.settled = Link::NONE;
        }
    }

    /// Gives the FPU to a PD that may use it and does not have it, and says whether it did.
    pub fn lend_fpu(&mut self, id: ThreadId, spec: &ThreadSpec) -> bool {
        let lends = spec.flags & flag::FPU != 0 && !self.fpu.is_owned_by(id);
        if lends {
            self.unsettle();
            self.fpu.give_to(id);
        }
        lends
    }

    /// Runs `work` in the resident vCPU's translation regime.
    pub fn as_guest<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.unload();
        let vcpu = &self.vcpus.resident;
        let visit = || {
            world::load_address_space(vcpu.vttbr);
            vcpu.registers.world.enter();
            barrier!("isb");
            let result = work();
            World::PD.enter();
            result
        };
        match &self.direct {
            Some(direct) => direct.while_mapped(visit),
            None => visit(),
        }
    }

    /// Leaves nothing of what a vCPU ran before, in registers, the TLB or the instruction cache.
    pub fn reset_vcpu(&mut self, id: ThreadId, cpu_interface_too: bool) {
        let Some(thread) = image::thread(id) else {
            return;
        };
        self.make_resident(id);
        self.unsettle();
        self.fpu.discard(id);
        let vcpu = &mut self.vcpus.resident;
        vcpu.power_on(thread);
        match &mut self.direct {
            _ if !cpu_interface_too => {}
            Some(direct) => {
                vcpu.events.forget(events::ERROR);
                direct.reset(&self.gic);
            }
            None => vcpu.reset_interface(&self.gic),
        }
        // The invalidation is for the VMID that is loaded.
        world::load_address_space(vcpu.vttbr);
        vcpu.registers.world.enter();
        barrier!("isb", "tlbi vmalls12e1", "ic iallu", "dsb nsh", "isb");
        World::PD.enter();
    }
}

impl Arch for Processor {
    type Registers = Frame;

    fn info(&self) -> &'static BootInfo {
        self.info
    }

    fn now(&self) -> u64 {
        system::now()
    }

    fn set_alarm(&mut self, time: u64) {
        system::set_alarm(time);
    }

    fn inbox(&self, core: CoreId) -> &'static Inbox<Thread<Frame>> {
        &peer(core).inbox
    }

    fn kick(&self, core: CoreId) {
        match Door::of(core) {
            Some(door) => door.knock(&self.gic),
            None => self.gic.send(KICK, peer(core).target()),
        }
    }

    fn change_over(&mut self, from: Tenants, to: Tenants, flushes: bool) {
        windows::change_over(self, from, to, flushes);
    }

    fn report_unhandled(&self, thread: &Thread<Frame>, fault: Fault, detail: u64) {
        report::unhandled_fault(thread.spec, thread.registers.pc(), fault, detail);
    }

    fn put_char(&self, byte: u8) {
        report::put_char(byte);
    }
}

impl Adopt for Processor {
    unsafe fn adopt(&mut self, thread: Present) -> Option<Frame> {
        // SAFETY: the caller's promise.
        unsafe { self.fpu.adopt(thread) };
        if thread.is_vcpu() {
            // SAFETY: the tool maps that place for each vCPU, and nothing else uses it.
            let vcpu: &mut Vcpu =
                unsafe { const { Place::new(address::THREAD_VCPU) }.claim(thread.address()) };
            vcpu.init(thread, self.is_wary);
            self.vcpus.admit(vcpu)?;
        } else if pmu::line_of(thread).is_some() {
            self.regulator = Link::to(thread.id());
        }
        Some(Frame::new(thread.spec()))
    }

    fn ipc_buffer(thread: Present) -> u64 {
        thread.address() + boot::THREAD_IPC_BUFFER
    }
}
