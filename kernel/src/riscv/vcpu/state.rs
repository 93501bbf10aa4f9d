//! A vCPU's state, and how it moves into the hardware and out again.

use septum_kernel_core::{Link, NEVER};
use septum_protocols::Bits;
use septum_protocols::id::CoreId;
use septum_protocols::riscv::image::{self, Pmp, pmp};
use zerocopy::FromZeros;

use super::extras::Store;
use super::monitor::{Monitor, event};
use super::remote::Remote;
use crate::image::Present;
use crate::residence::Resident;
use crate::riscv::extensions::{Extensions, Lent};
use crate::riscv::system::{counter, pending};
use crate::riscv::timer::{Alarm, Timer};
use crate::riscv::{controller, tables};

/// The exceptions that go straight to a guest: misaligned fetches, breakpoints, calls from U-mode
/// and page faults.
pub const DELEGATED: u64 = 1 << 0 | 1 << 3 | 1 << 8 | 1 << 12 | 1 << 13 | 1 << 15;
/// With H, so do those that only its VMs raise: their calls, guest-page faults and virtual instructions.
pub const FROM_VMS: u64 = 1 << 10 | 0xf << 20;
/// The setting of PMP entry 0 while the guest may reach its PLIC context.
const CONTEXT_OPEN: u8 = pmp::NAPOT | pmp::R | pmp::W;

/// All that a vCPU has beside a thread's registers and FPU. It belongs to its home hart.
#[derive(FromZeros)]
pub struct Vcpu {
    thread: Link,
    /// Whether its frame has yet to get the status of power-on. Another hart may hold that frame
    /// during a reset.
    pub is_fresh: bool,
    /// See [`septum_protocols::riscv::STRAY`]. Its pc is odd if there is none.
    pub stray: [u64; 2],

    // These are in the hardware only while it is loaded. Change them only while it is not.
    pub satp: u64,
    pub mie: u64,
    pub medeleg: u64,
    pub scounteren: u64,
    pub lent: Lent,
    /// The guest's, while the vCPU runs its firmware.
    pub set_aside: Lent,
    /// With a monitor, only the addresses that PDs have too are kept up here.
    pmp: Pmp,

    /// All that it may ever reach.
    pub granted: Option<&'static image::Thread>,
    /// The attachable devices that it reaches now, as bits.
    attached: u64,
    /// Its performance counters, as bits.
    pub counters: u64,
    pub store: Option<&'static mut Store>,
    /// Whether its broker lets it reach its PLIC context.
    is_context_open: bool,
    /// Whether its broker has a virtual source that interrupts it.
    is_signalled: bool,
    /// These are stale while it is resident.
    kept: Kept,
    /// These two are kept only outside its windows: `mcycle` and `minstret`, and its part of the controller.
    pub counts: [u64; 2],
    #[cfg(not(feature = "aia"))]
    pub context: controller::Saved,
    pub remote: Remote,
    pub monitor: Monitor,
}

/// No instruction is at an odd address.
pub const NO_STRAY: [u64; 2] = [1, 0];

/// What stays in the hart while PDs run. Nothing is delegated then, so S-mode never runs.
#[derive(FromZeros)]
struct Kept {
    stvec: u64,
    sscratch: u64,
    sepc: u64,
    scause: u64,
    stval: u64,
    mip: u64,
    mideleg: u64,
    mcounteren: u64,
    deadline: u64,
    firmware_deadline: u64,
}

impl Resident for Vcpu {
    fn thread(&self) -> Link {
        self.thread
    }
}

/// Writes consecutive `pmpaddr` registers.
macro_rules! set_addresses {
    ($addresses:expr, $($register:ident)*) => {{
        let [$($register),*] = $addresses;
        $(csr!(csrw $register, $register);)*
    }};
}

/// Loads the part of the PMP that differs between a guest and a PD. The switch of address space
/// that follows makes it take effect.
pub fn load_switched_pmp(registers: &Pmp) {
    let addresses = core::array::from_fn(|at| registers.addresses[pmp::FIRST_FOR_PDS + at]);
    set_addresses!(addresses, pmpaddr4 pmpaddr5 pmpaddr6 pmpaddr7);
    csr!(csrw pmpcfg0, registers.settings[0]);
    csr!(csrw pmpcfg2, registers.settings[1]);
}

/// Loads the addresses that stay in the PMP while PDs run.
#[inline(always)]
fn load_kept_pmp(registers: &Pmp) {
    let [a, b, c, d, _, _, _, _, rest @ ..] = registers.addresses;
    set_addresses!([a, b, c, d], pmpaddr0 pmpaddr1 pmpaddr2 pmpaddr3);
    set_addresses!(rest, pmpaddr8 pmpaddr9 pmpaddr10 pmpaddr11 pmpaddr12 pmpaddr13 pmpaddr14 pmpaddr15);
}

impl Vcpu {
    /// Makes a zeroed one that of a thread.
    pub fn init(&mut self, thread: Present, hart: CoreId) {
        self.thread = Link::to(thread.id());
        self.granted = Some(tables::spec(thread));
        self.counters = tables::spec(thread).counters;
        self.remote.init(thread, hart);
    }

    /// Makes a zeroed one a stand-in beside which PDs can run, and that has no alarm.
    pub fn rest(&mut self) {
        self.kept.mcounteren = counter::TIME;
        (self.kept.deadline, self.kept.firmware_deadline) = (NEVER, NEVER);
    }

    /// Whether an address is in its partition's RAM, which alone can be executed.
    pub fn executes(&self, address: u64) -> bool {
        self.granted.is_some_and(|it| it.pmp.executes(address))
    }

    /// The interrupt of its performance counters, if it has any.
    pub fn overflow(&self) -> u64 {
        if self.counters != 0 {
            pending::OVERFLOW
        } else {
            0
        }
    }

    /// Whether its monitor must run before it does.
    pub fn has_event_for_monitor(&self) -> bool {
        let is_kicked = || self.remote.mail.is_some_and(|mail| mail.kicked.peek() != 0);
        self.monitor.is_present() && (self.monitor.events != 0 || is_kicked())
    }

    /// Enters its world, apart from its address space. It is resident.
    #[inline(always)]
    pub fn load(&self, extensions: &Extensions) {
        csr!(csrw mie, self.mie);
        csr!(csrw medeleg, self.medeleg);
        csr!(csrw scounteren, self.scounteren);
        load_switched_pmp(&self.pmp);
        extensions.load(&self.lent);
    }

    /// Reads what a guest can change in its world.
    #[inline(always)]
    pub fn unload(&mut self, extensions: &Extensions) {
        (self.satp, self.mie, self.scounteren) = (csrr!(satp), csrr!(mie), csrr!(scounteren));
        extensions.unload(&mut self.lent);
    }

    /// Takes the rest of its state out of the hardware. It is resident, and not loaded.
    pub fn save(&mut self, timer: &Timer) {
        self.remote.turn_away();
        self.remote.serve();
        self.kept = Kept {
            stvec: csrr!(stvec),
            sscratch: csrr!(sscratch),
            sepc: csrr!(sepc),
            scause: csrr!(scause),
            stval: csrr!(stval),
            mip: csrr!(mip) & (pending::SSIP | pending::STIP | pending::OVERFLOW),
            mideleg: csrr!(mideleg),
            mcounteren: csrr!(mcounteren),
            deadline: timer.guest(),
            firmware_deadline: timer.get(Alarm::Firmware),
        };
    }

    /// Puts that back, over all that another vCPU had there.
    pub fn restore(&self, timer: &mut Timer) {
        let kept = &self.kept;
        timer.set_for_guest(kept.deadline);
        timer.set(Alarm::Firmware, kept.firmware_deadline);
        csr!(csrw stvec, kept.stvec);
        csr!(csrw sscratch, kept.sscratch);
        csr!(csrw sepc, kept.sepc);
        csr!(csrw scause, kept.scause);
        csr!(csrw stval, kept.stval);
        csr!(csrc mip, pending::SSIP | pending::OVERFLOW);
        csr!(csrs mip, kept.mip);
        csr!(csrw mideleg, kept.mideleg);
        csr!(csrw mcounteren, kept.mcounteren);
        self.drive_signal();
        load_kept_pmp(if self.monitor.is_present() {
            self.monitor.view()
        } else {
            &self.pmp
        });
    }

    /// Gives it the state of power-on, apart from what [`Self::signal`] has set. It is resident, and
    /// not loaded.
    pub fn power_on(&mut self, timer: &mut Timer) {
        // This makes the fences. An IPI that was sent to the stopped vCPU is not for the new one.
        self.remote.catch_up();
        self.is_fresh = true;
        (self.satp, self.mie, self.medeleg) = (0, pending::MACHINE, DELEGATED | FROM_VMS);
        self.scounteren = u32::MAX.into();
        self.kept = Kept {
            mideleg: pending::SUPERVISOR | self.overflow(),
            // The other counters could watch the shared cache.
            mcounteren: counter::CYCLE | counter::TIME | counter::INSTRET | self.counters,
            deadline: NEVER,
            firmware_deadline: NEVER,
            ..Kept::new_zeroed()
        };
        if let Some(granted) = self.granted {
            self.pmp = granted.pmp;
        }
        self.attach(self.attached);
        if self.monitor.is_present() {
            (self.monitor.events, self.monitor.runs_firmware) = (event::STARTED, false);
            (self.monitor.flags, self.monitor.vm) = (0, None);
            self.monitor.views[0] = self.pmp;
        }
        self.restore(timer);
    }

    /// See [`septum_protocols::riscv::ATTACHED`]. It is not loaded.
    pub fn attach(&mut self, devices: u64) {
        let Some(granted) = self.granted else { return };
        (self.attached, self.pmp.settings) = (devices, granted.pmp.settings);
        for [low, high] in Bits(devices).filter_map(|device| granted.attachable.get(device)) {
            self.pmp.settings = [self.pmp.settings[0] | low, self.pmp.settings[1] | high];
        }
        self.set_first_entry();
    }

    /// Sets the resident vCPU's PMP entries to the view that its monitor has chosen.
    pub fn set_view(&mut self) {
        let view = self.monitor.view();
        self.pmp.settings = view.settings;
        for at in pmp::FIRST_FOR_PDS..2 * pmp::FIRST_FOR_PDS {
            self.pmp.addresses[at] = view.addresses[at];
        }
        load_kept_pmp(view);
        self.set_first_entry();
    }

    fn set_first_entry(&mut self) {
        let is_open = self.is_context_open && self.monitor.allows_claims();
        let setting = if is_open { CONTEXT_OPEN } else { 0 };
        self.pmp.settings[0] = self.pmp.settings[0] & !0xff | u64::from(setting);
    }

    /// See [`septum_protocols::riscv::SIGNAL`]. Only this hart writes the threshold directly, so it
    /// cannot change meanwhile.
    #[inline(always)]
    pub fn signal(&mut self, hart: CoreId, [open, priority]: [u64; 2]) {
        self.is_context_open = open != 0;
        self.set_first_entry();
        self.is_signalled = priority > controller::threshold(hart).into();
        self.drive_signal();
    }

    fn drive_signal(&self) {
        match self.is_signalled {
            true => csr!(csrs mip, pending::SEIP),
            false => csr!(csrc mip, pending::SEIP),
        }
    }
}
