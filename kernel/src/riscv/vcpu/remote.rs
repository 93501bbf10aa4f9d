//! A guest's IPIs and fences between its harts. They reach only a vCPU's fellows.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use septum_kernel_core::Capability;
use septum_protocols::id::{CoreId, Set, VcpuId};
use septum_protocols::sel4::slot;
use zerocopy::FromZeros;

use crate::image::{self, Present};
use crate::riscv::shared::{self, Mail};
use crate::riscv::system::{self, pending};

// The bits of `Mail::requests`.
const IPI: u64 = 1;
/// Not a request, but the vCPU's answer to all: see [`Remote::turn_away`].
const AWAY: u64 = 1 << 1;
/// From this one up, there is one for each hart that asks for a fence.
const FENCES: u32 = 2;

#[derive(FromZeros)]
pub struct Remote {
    /// The vCPU's own hart.
    pub own: Set<CoreId>,
    /// The harts of its guest.
    pub harts: Set<CoreId>,
    pub mail: Option<&'static Mail>,
    /// By hart.
    fellows: [Option<&'static Mail>; CoreId::COUNT],
}

impl Remote {
    pub fn init(&mut self, vcpu: Present, hart: CoreId) {
        (self.own, self.mail) = (Set::of(hart), Some(shared::mail(vcpu)));
        for number in VcpuId::all() {
            if let Capability::Fellow { vcpu } = vcpu.capability(slot::VCPU + number.index())
                && let Some(fellow) = image::thread(vcpu)
                && let Some(hart) = fellow.home()
            {
                self.harts.insert(hart);
                self.fellows[hart] = Some(shared::mail(fellow));
            }
        }
    }

    /// The mail of the fellows on some harts.
    pub fn fellows(&self, harts: Set<CoreId>) -> impl Iterator<Item = (CoreId, &'static Mail)> {
        harts.filter_map(|hart| Some((hart, self.fellows[hart]?)))
    }

    /// Raises the software interrupt of the vCPUs on some harts.
    #[inline(always)]
    pub fn send_ipis(&self, harts: Set<CoreId>) {
        if !(harts & self.own).is_empty() {
            csr!(csrs mip, pending::SSIP);
        }
        // The loop's set-up alone would take an IPI to itself past its target.
        if (harts - self.own).is_empty() {
            return;
        }
        for (hart, mail) in self.fellows(harts - self.own) {
            if mail.requests.fetch_or(IPI, Release) & AWAY == 0 {
                shared::ring(hart);
            }
        }
    }

    /// Asks the other harts among some for a fence, and says whether the vCPU must wait for any.
    /// Each hart's kernel answers whether or not its own vCPU runs, so the wait ends even if the
    /// partition stops or restarts meanwhile.
    pub fn ask_for_fences(&self, harts: Set<CoreId>) -> bool {
        // One that is away makes a fence before it next runs, and after all that this one has written.
        let is_here = |(_, mail): &(_, &Mail)| mail.requests.fetch_or(0, AcqRel) & AWAY == 0;
        let awaited = self.fellows(harts - self.own).filter(is_here);
        let awaited: Set<_> = awaited.map(|(hart, _)| hart).collect();
        let Some(own) = self.mail.filter(|_| !awaited.is_empty()) else {
            return false;
        };
        own.fencing.store(awaited.bits(), Relaxed);
        for (hart, mail) in self.fellows(awaited) {
            mail.requests.fetch_or(self.own.bits() << FENCES, Release);
            shared::ring(hart);
        }
        true
    }

    /// Sleeps until the hart has an interrupt, and shows the vCPU's fellows that it does.
    pub fn suspend(&self) {
        let show = |is_suspended| {
            self.mail
                .inspect(|mail| mail.is_suspended.store(is_suspended, Relaxed))
        };
        show(true);
        barrier!("wfi");
        show(false);
    }

    /// Whether a fellow sleeps so, on the hart with this number.
    pub fn is_suspended(&self, hart: u64) -> bool {
        let mail = CoreId::new(hart).and_then(|hart| self.fellows[hart]);
        mail.is_some_and(|mail| mail.is_suspended.load(Relaxed))
    }

    /// Whether every hart has made the fence that it asked for.
    pub fn is_fenced(&self) -> bool {
        self.mail.is_none_or(|mail| mail.fencing.load(Acquire) == 0)
    }

    /// Does what others have asked of the resident vCPU, and says whether there was anything.
    pub fn serve(&self) -> bool {
        let Some(mail) = self.mail else { return false };
        let requests = mail.requests.fetch_and(AWAY, Acquire) & !AWAY;
        if requests & IPI != 0 {
            csr!(csrs mip, pending::SSIP);
        }
        for (hart, asker) in self.fellows(Set::from_bits(requests >> FENCES)) {
            system::fence();
            if asker.fencing.fetch_and(!self.own.bits(), AcqRel) == self.own.bits() {
                shared::ask(hart, shared::FENCED);
            }
        }
        requests != 0
    }

    /// Until the vCPU next runs, no IPI or fence interrupts its hart. So a guest cannot hold up a PD
    /// there, which may be health or the console, from its other harts.
    pub fn turn_away(&self) {
        if let Some(mail) = self.mail {
            mail.requests.fetch_or(AWAY, Relaxed);
        }
    }

    /// Does all that others may have asked since then.
    pub fn catch_up(&self) {
        if let Some(mail) = self.mail {
            mail.requests.fetch_and(!AWAY, AcqRel);
        }
        self.serve();
        system::fence();
    }
}
