//! All that one core may touch of another's. It is atomics and locks, and starts as zeros.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU64};

use septum_gic::physical::{Bank, Gic, ListRegister, Target};
use septum_inbox::{Flags, Inbox};
use septum_kernel_core::Thread;
use septum_protocols::boot::{LINES, MAX_CANDIDATES};
use septum_protocols::id::{CoreId, Set, VcpuId};
use septum_protocols::irq::WiredIrq;
use spin::RelaxStrategy;
use spin::mutex::ticket::TicketMutex;

use super::frame::Frame;
use crate::image::{self, Place, Present, address};

/// Waits with the hint that lets an emulator run the core that is waited for.
pub struct Yield;

impl RelaxStrategy for Yield {
    fn relax() {
        barrier!("yield");
    }
}

/// A fair lock.
pub type Lock<T> = TicketMutex<T, Yield>;

// Zeros are an open lock.
const _: () = {
    // SAFETY: a lock of nothing is two counters.
    let counters: [usize; 2] = unsafe { core::mem::transmute(Lock::new(())) };
    assert!(matches!(counters, [0, 0]));
};

/// What concerns every core.
pub struct Board {
    /// Held while a line's trigger changes.
    triggers: Lock<()>,
    /// By attachable device: the candidate that owns it, counted from 1.
    pub device_owners: [AtomicU16; MAX_CANDIDATES],
    /// The crowded lines of which their owners have yet to hear, as bits.
    pub fired: [AtomicU64; LINES / 64],
    /// Held while a command for the ITS is under way.
    #[cfg(feature = "gicv3")]
    pub commands: Lock<()>,
}

pub fn board() -> &'static Board {
    // The count of failures comes before it, and the trace's rings after.
    const PLACE: Place<Board> = Place::new((0x40, 0xe00));
    // SAFETY: only this uses that place.
    unsafe { PLACE.share(address::status()) }
}

/// Disables a line, and sets its trigger.
pub fn set_trigger(gic: &Gic, irq: WiredIrq, is_edge: bool) {
    let line = gic.line(irq);
    line.disable();
    if line.is_edge() != is_edge {
        // Sixteen lines share the register, and their owners may be on other cores.
        let _alone = board().triggers.lock();
        line.set_edge(is_edge);
    }
}

/// Sets a line's trigger, and enables it.
pub fn enable(gic: &Gic, irq: WiredIrq, is_edge: bool) {
    set_trigger(gic, irq, is_edge);
    gic.line(irq).enable();
}

/// Lets a line interrupt again. `is_wary` says that it was disabled too, beside a direct guest.
#[inline]
pub fn acknowledge(gic: &Gic, irq: WiredIrq, is_wary: bool) {
    // What its owner did to silence the device must have reached it.
    barrier!("dsb sy");
    gic.line(irq).strobe(Bank::ClearActive);
    if is_wary {
        gic.line(irq).enable();
    }
}

/// A core, as the others see it. All but the inbox and the lock stays as boot has set it.
pub struct Peer {
    pub inbox: Inbox<Thread<Frame>>,
    /// How far it has come at boot.
    pub stage: AtomicU8,
    /// Its `CNTFRQ_EL0`.
    pub hertz: AtomicU64,
    /// Its [`Target`].
    pub target: AtomicU64,
    /// If its guest is direct: the line on which others knock. Otherwise 0.
    pub knock: AtomicU16,
    /// The core whose `guest` is that guest's.
    pub guest_core: AtomicU8,
    pub guest: Lock<DirectGuest>,
}

pub fn peer(core: CoreId) -> &'static Peer {
    const PLACE: Place<Peer> = Place::new(address::CORE_SHARED);
    // SAFETY: the tool maps that place for every number of a core, and only this uses it.
    unsafe { PLACE.share(address::core(core)) }
}

impl Peer {
    pub fn target(&self) -> Target {
        Target(self.target.load(Relaxed))
    }
}

/// The number of descriptors in a guest's first table.
pub const ROOT: usize = 1024;

/// What the cores of one direct guest share with those that knock.
pub struct DirectGuest {
    /// Those whose CPU interface the guest has.
    pub inside: Set<CoreId>,
    /// Those that have yet to answer a knock. They do not go inside.
    pub knocked: Set<CoreId>,
    /// How often the guest has been mapped again.
    pub returns: u64,
    pub vttbr: u64,
    pub root: Option<&'static [AtomicU64; ROOT]>,
    /// The valid descriptors of that table, as bits.
    pub valid: [u64; ROOT / 64],
}

/// What other cores leave for a vCPU. None of it has a result, so they do not wait.
pub struct Mail {
    /// Values for its list registers, from its parent.
    pub entries: [Flags; ListRegister::COUNT],
    /// The private lines that its parent has acknowledged, as bits.
    pub acknowledged: Flags,
    /// By sender: SGIs, as bits.
    pub sgis: [Flags; VcpuId::COUNT],
}

pub fn mail(vcpu: Present) -> &'static Mail {
    const PLACE: Place<Mail> = Place::new(image::THREAD_MAIL);
    // SAFETY: only this uses that place.
    unsafe { PLACE.share(vcpu.address()) }
}
