//! Direct delivery: a guest has its cores' real CPU interfaces, and takes its interrupts by itself.
//!
//! No interrupt can then reach the kernel, and the non-secure side has no FIQ to keep for itself. So
//! another core that has work for this one *knocks*: it unmaps the guest, whose next instruction
//! faults, and sends an event and raises a spare line in case the core sleeps. Whatever the guest
//! masks, that brings the core back. While PDs run, the interface is the kernel's and signals only that line.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use septum_gic::physical::{Bank, Gic, Lent};
use septum_protocols::Bits;
use septum_protocols::id::{CoreId, Set, ThreadId};
use septum_protocols::irq::WiredIrq;
use spin::RelaxStrategy;

use super::shared::{DirectGuest, Lock, ROOT, Yield, peer};
use super::system::{self, VALID};
use crate::image::{self, Present};

impl DirectGuest {
    /// The guest stays unmapped until each core that it keeps from answering has come out.
    fn is_unmapped(&self) -> bool {
        !(self.inside & self.knocked).is_empty()
    }

    #[inline(always)]
    fn set_mapped(&self, is_mapped: bool) {
        let Some(root) = self.root else { return };
        for (descriptors, &valid) in root.as_chunks::<64>().0.iter().zip(&self.valid) {
            for descriptor in Bits(valid).filter_map(|at| descriptors.get(at)) {
                descriptor.store(
                    descriptor.load(Relaxed) & !VALID | u64::from(is_mapped),
                    Relaxed,
                );
            }
        }
    }
}

/// If a thread is a direct vCPU, tells every core of it. No core runs threads yet.
pub fn announce(vcpu: Present) -> Option<()> {
    let parent = image::thread(ThreadId::new(vcpu.spec().parent.into())?)?;
    let (core, first) = (
        vcpu.home().filter(|_| vcpu.spec().knock != 0)?,
        parent.home()?,
    );
    peer(core).knock.store(vcpu.spec().knock as u16, Relaxed);
    peer(core).guest_core.store(first.index() as u8, Relaxed);
    let (mut guest, vttbr) = (peer(first).guest.lock(), vcpu.spec().vttbr);
    // SAFETY: RAM is mapped at its physical address, and the kernel uses the table only as atomics.
    let root = unsafe { &*((vttbr & 0xffff_ffff_f000) as *const [AtomicU64; ROOT]) };
    (guest.vttbr, guest.root) = (vttbr, Some(root));
    for (at, descriptor) in root.iter().enumerate() {
        guest.valid[at / 64] |= (descriptor.load(Relaxed) & VALID) << (at % 64);
    }
    Some(())
}

/// The way to a core whose guest is direct.
#[derive(Clone, Copy)]
pub struct Door {
    /// That core. The target for a read of the distributor has no time to make the set.
    core: Set<CoreId>,
    /// The line on which others knock.
    pub knock: WiredIrq,
    guest: &'static Lock<DirectGuest>,
}

impl Door {
    /// That of a core, if it has one.
    pub fn of(core: CoreId) -> Option<Self> {
        let knock = WiredIrq::new(peer(core).knock.load(Relaxed).into());
        let knock = knock.filter(|&line| line != WiredIrq::FIRST)?;
        let first = CoreId::new(peer(core).guest_core.load(Relaxed).into())?;
        Some(Self {
            core: Set::of(core),
            knock,
            guest: &peer(first).guest,
        })
    }

    /// Makes the core look at what has been left for it. `gic` is the caller's.
    #[inline(never)]
    pub fn knock(self, gic: &Gic) {
        let mut guest = self.guest.lock();
        if !(guest.knocked & self.core).is_empty() {
            return;
        }
        let was_unmapped = guest.is_unmapped();
        guest.knocked = guest.knocked | self.core;
        if guest.is_unmapped() && !was_unmapped {
            guest.set_mapped(false);
            system::flush_guest(guest.vttbr);
            // An interrupt that the guest has masked does not end its `WFE`.
            barrier!("sev");
        }
        gic.line(self.knock).strobe(Bank::SetPending);
        // Reading back makes sure that the line is pending before `answer` can clear it.
        gic.line(self.knock).is_pending();
    }
}

/// The state of a core whose guest is direct.
pub struct Direct {
    pub door: Door,
    /// The guest's settings, while the kernel has the CPU interface.
    interface: Lent,
    /// [`DirectGuest::returns`] when this core last looked.
    returns: u64,
}

impl Direct {
    pub fn new(door: Door) -> Self {
        Self {
            door,
            interface: Lent::default(),
            returns: 0,
        }
    }

    /// Puts the guest's CPU interface in its state at power-on. The kernel has it.
    pub fn reset(&mut self, gic: &Gic) {
        gic.forget_guest();
        self.interface = Lent::default();
    }

    /// Ends a knock, whether or not its interrupt has come. The core must then collect its work.
    pub fn answer(&self, gic: &Gic) {
        let (mut guest, line) = (self.door.guest.lock(), gic.line(self.door.knock));
        guest.knocked = guest.knocked - self.door.core;
        line.strobe(Bank::ClearPending);
        line.strobe(Bank::ClearActive);
        line.is_pending();
    }

    /// Gives the guest the CPU interface, unless somebody has knocked, and says whether it has.
    pub fn enter(&self, gic: &Gic) -> bool {
        let mut guest = self.door.guest.lock();
        if !(guest.knocked & self.door.core).is_empty() {
            return false;
        }
        guest.inside = guest.inside | self.door.core;
        drop(guest);
        gic.lend(self.interface);
        true
    }

    /// Takes the CPU interface back.
    #[inline(always)]
    pub fn leave(&mut self, gic: &Gic) {
        self.interface = gic.reclaim();
        let mut guest = self.door.guest.lock();
        let was_unmapped = guest.is_unmapped();
        guest.inside = guest.inside - self.door.core;
        if was_unmapped && !guest.is_unmapped() {
            guest.set_mapped(true);
            guest.returns += 1;
            barrier!("dsb ishst");
        }
    }

    /// Whether a knock may be the cause of the fault that the guest has had in its first table.
    pub fn may_have_been_unmapped(&mut self) -> bool {
        let guest = self.door.guest.lock();
        let seen = core::mem::replace(&mut self.returns, guest.returns);
        guest.is_unmapped() || seen != guest.returns
    }

    /// Runs `work` while the guest is mapped. This core is outside, and the others soon come out.
    /// While their parent waits here only its own core is knocked on again, and that takes three
    /// turns at the lock before the guest can be unmapped again.
    pub fn while_mapped<T>(&self, work: impl FnOnce() -> T) -> T {
        loop {
            let guest = self.door.guest.lock();
            if !guest.is_unmapped() {
                return work();
            }
            drop(guest);
            Yield::relax();
        }
    }
}
