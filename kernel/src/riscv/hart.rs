//! One hart's hardware, and the switch from one thread to the next.
//!
//! Between threads the hart is set up for a PD: nothing delegated, no S-mode interrupt enabled, and
//! the PDs' PMP entries.

use septum_inbox::Inbox;
use septum_kernel_core::{Arch, Capability, Core, Link, Tenants, Thread};
use septum_protocols::boot::{BootInfo, flag};
use septum_protocols::id::{CoreId, ThreadId};
use septum_protocols::label::Fault;
use septum_protocols::{extension, firmware};

use super::extensions::{Extensions, Lent, has};
use super::fpu::Floats;
use super::frame::Frame;
use super::shared::{self, Peer, peer};
use super::system::{counter, pending, status};
use super::timer::{self, Alarm, Timer};
use super::vcpu::{NO_STRAY, Vcpu, load_switched_pmp};
use super::{controller, counters, tables, units, vendor, windows};
use crate::boot::Adopt;
use crate::fpu::Fpu;
use crate::image::{self, Place, Present, address};
use crate::report;
use crate::residence::Residence;

/// All of a hart's state.
pub type Cpu = Core<Hart>;

/// What the examination at boot has found.
pub struct Features {
    /// The size of the smallest PMP region, in bytes.
    pub pmp_grain: u64,
    pub extensions: Extensions,
    /// What the boot loader has left in the CSRs that firmware may change.
    pub vendor_csrs: vendor::Values,
}

/// What must happen before a thread can run.
#[derive(Clone, Copy)]
pub enum Detour {
    /// No thread can run, so the hart must sleep.
    Sleep,
    /// A PD must get the FPU.
    Fpu(ThreadId),
    /// A vCPU is not settled.
    MoveIn(ThreadId),
    /// A vCPU's monitor must hear of an event.
    Monitor(ThreadId),
}

#[repr(C)]
pub struct Hart {
    pub id: CoreId,
    /// The thread whose address space is in the hardware.
    loaded: Link,
    /// Whether that is the resident vCPU.
    is_in_guest: bool,
    /// The vCPU that is resident, has the FPU, and needs nothing of [`Self::move_in`], if one is.
    settled: Link,
    pub features: Features,
    /// Its own [`peer`].
    pub shared: &'static Peer,
    pub timer: Timer,
    pub vcpus: Residence<Vcpu>,
    pub fpu: Fpu<Floats>,
}

#[inline(always)]
pub fn enter_pd_world() {
    csr!(csrw mie, pending::MACHINE);
    csr!(csrw medeleg, 0);
    csr!(csrw scounteren, counter::TIME);
    load_switched_pmp(&tables::platform().pd_pmp);
}

impl Hart {
    /// For the vector.
    pub const IS_IN_GUEST: usize = core::mem::offset_of!(Self, is_in_guest);

    /// # Safety
    ///
    /// It is called once for each hart, by that hart.
    pub unsafe fn new(id: CoreId, features: Features) -> Self {
        // SAFETY: nothing else uses that place.
        let stand_in: &mut Vcpu =
            unsafe { const { Place::new(address::CORE_VCPU) }.claim(address::core(id)) };
        stand_in.rest();
        Self {
            id,
            loaded: Link::NONE,
            is_in_guest: false,
            settled: Link::NONE,
            timer: Timer::new(id, features.extensions.has(has::SSTC)),
            features,
            shared: peer(id),
            vcpus: Residence::new(stand_in),
            // SAFETY: the caller's promise.
            fpu: unsafe { Fpu::new(id) },
        }
    }

    /// Whether the thread that is loaded is a vCPU.
    pub fn is_in_guest(&self) -> bool {
        self.is_in_guest
    }

    /// Makes a vCPU of this hart the resident one.
    pub fn make_resident(&mut self, vcpu: ThreadId) {
        if !self.vcpus.is_resident(vcpu) {
            self.exchange(Link::to(vcpu));
        }
    }

    /// The same, and takes it out of the hardware far enough for its fields to be changed.
    pub fn set_aside(&mut self, vcpu: ThreadId) -> &mut Vcpu {
        self.make_resident(vcpu);
        self.unload();
        self.vcpus.resident
    }

    /// Makes one resident that is not, or the stand-in.
    #[cold]
    pub fn exchange(&mut self, vcpu: Link) {
        self.unload();
        self.settled = Link::NONE;
        if let Some((old, new)) = self.vcpus.exchange(vcpu) {
            old.save(&self.timer);
            new.restore(&mut self.timer);
            old.save_extras(&self.features.extensions, &self.features.vendor_csrs);
            new.restore_extras(&self.features.extensions);
        }
    }

    /// Sets the hardware up for a thread, apart from its frame.
    #[inline(always)]
    pub fn load(&mut self, id: ThreadId, thread: &Thread<Frame>) -> Result<(), Detour> {
        let (flags, is_vcpu) = (thread.spec.flags, thread.is_vcpu());
        if !is_vcpu {
            if flags & flag::FPU != 0 && !self.fpu.is_owned_by(id) {
                self.settled = Link::NONE;
                return Err(Detour::Fpu(id));
            }
        } else if self.settled != Link::to(id) {
            return Err(Detour::MoveIn(id));
        } else if self.vcpus.resident.has_event_for_monitor() {
            return Err(Detour::Monitor(id));
        }
        if self.loaded == Link::to(id) {
            return Ok(());
        }
        if is_vcpu {
            self.vcpus.resident.load(&self.features.extensions);
            self.is_in_guest = true;
            csr!(csrw satp, self.vcpus.resident.satp);
        } else {
            self.unload();
            csr!(csrw satp, thread.spec.vttbr);
        }
        // A guest may use every ASID, and a TLB may hold the PMP's verdicts, so all of it goes.
        barrier!("sfence.vma");
        self.loaded = Link::to(id);
        Ok(())
    }

    /// Does what must come before a vCPU runs, and is seldom needed.
    pub fn move_in(&mut self, id: ThreadId, frame: &mut Frame) {
        if cfg!(feature = "restless") {
            self.exchange(Link::NONE);
        }
        self.make_resident(id);
        self.take_fpu(id);
        let vcpu = &mut self.vcpus.resident;
        if core::mem::take(&mut vcpu.is_fresh) {
            let lends = image::thread(id).is_some_and(|it| it.has(flag::LENDS));
            frame.set_status(status::MPP_S | status::FS_INITIAL | (status::TW * u64::from(lends)));
        }
        vcpu.remote.catch_up();
        self.settled = Link::to(id);
    }

    /// Keeps the resident vCPU's fellows from interrupting the hart, until that vCPU next runs.
    pub fn turn_fellows_away(&mut self) {
        self.vcpus.resident.remote.turn_away();
        self.settled = Link::NONE;
    }

    /// Leaves nothing of what the resident vCPU has put in the FPU or in any extension.
    pub fn wipe_units(&mut self, id: ThreadId) {
        let vcpu = &mut self.vcpus.resident;
        (vcpu.lent, vcpu.set_aside) = (Lent::AT_REST, Lent::AT_REST);
        self.fpu.discard(id);
        units::wipe(&self.features.extensions);
        self.settled = Link::NONE;
    }

    /// Puts a vCPU's floating-point registers in the unit.
    pub fn take_fpu(&mut self, id: ThreadId) {
        if !self.fpu.is_owned_by(id) {
            self.fpu.give_to(id);
        }
    }

    /// Returns to the PDs' world.
    #[inline(always)]
    pub fn unload(&mut self) {
        self.loaded = Link::NONE;
        if self.is_in_guest {
            self.is_in_guest = false;
            self.vcpus.resident.unload(&self.features.extensions);
            enter_pd_world();
            if cfg!(feature = "restless") {
                self.settled = Link::NONE;
            }
        }
    }

    /// Leaves nothing of what a stopped vCPU ran before.
    pub fn reset_vcpu(&mut self, id: ThreadId) {
        counters::reset(self.set_aside(id).counters);
        controller::reset_guest();
        vendor::exchange(&self.features.vendor_csrs);
        self.wipe_units(id);
        self.vcpus.resident.power_on(&mut self.timer);
        self.vcpus.resident.stray = NO_STRAY;
    }

    /// Makes a thread of this hart the monitor of a vCPU, if it has the capability for that.
    ///
    /// # Safety
    ///
    /// It is called once for each thread, when all have been adopted.
    pub unsafe fn enrol_monitor(&mut self, thread: Present) {
        if let Capability::Run { vcpu } = thread.capability(extension::SLOT)
            && let Some(vcpu) = self.vcpus.get(vcpu)
        {
            let context = Self::ipc_buffer(thread) + firmware::CONTEXT;
            // SAFETY: any bytes are a context. It lies past the words of the PD's messages, and the
            // kernel has no other use for it.
            vcpu.monitor.context = Some(unsafe { &mut *(context as *mut firmware::Context) });
            vcpu.monitor.thread = Link::to(thread.id());
        }
    }
}

impl Arch for Hart {
    type Registers = Frame;

    fn info(&self) -> &'static BootInfo {
        image::info()
    }

    fn now(&self) -> u64 {
        timer::now()
    }

    fn set_alarm(&mut self, time: u64) {
        self.timer.set(Alarm::Scheduler, time);
    }

    fn inbox(&self, core: CoreId) -> &'static Inbox<Thread<Frame>> {
        &peer(core).inbox
    }

    fn kick(&self, core: CoreId) {
        shared::ask(core, shared::KICK);
    }

    /// No instruction empties a hart's caches, so the tool never asks for that.
    fn change_over(&mut self, _: Tenants, to: Tenants, _: bool) {
        windows::change_over(self, to);
    }

    fn report_unhandled(&self, thread: &Thread<Frame>, fault: Fault, detail: u64) {
        report::unhandled_fault(thread.spec, thread.registers.pc, fault, detail);
    }

    fn put_char(&self, byte: u8) {
        report::put_char(byte);
    }
}

impl Adopt for Hart {
    unsafe fn adopt(&mut self, thread: Present) -> Option<Frame> {
        // SAFETY: the caller's promise.
        unsafe { self.fpu.adopt(thread) };
        if thread.is_vcpu() {
            // SAFETY: nothing else uses that place.
            let vcpu: &mut Vcpu =
                unsafe { const { Place::new(address::THREAD_VCPU) }.claim(thread.address()) };
            vcpu.init(thread, self.id);
            // SAFETY: the same.
            vcpu.store = Some(unsafe {
                const { Place::new(address::THREAD_UNITS) }.claim(thread.address())
            });
            self.vcpus.admit(vcpu)?;
        }
        Some(Frame::new(thread.spec(), self.id))
    }

    fn ipc_buffer(thread: Present) -> u64 {
        tables::spec(thread).ipc_buffer
    }
}
