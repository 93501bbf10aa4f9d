//! The word through which one member of a shared memory rings another: see `doorbell`.
//!
//! The ringer's broker uses it, or else the kernel on the ringer's core, along a [`Route`].

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::atomics::atomics;

/// Which rings a receiver wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wanted {
    /// None: it will look when it can use one.
    #[default]
    Nothing = 0,
    /// The next, as a notification.
    Any = 1,
    /// The next that finds its real line not pending. The guest takes that line unseen, so only
    /// the ringer can tell: see [`crate::boot::cap::PENDING`]. A route makes the line pending itself.
    UnlessPending = 2,
    /// The next. A route takes it to the guest, whose broker hears only of its end.
    Routed = 4,
}

/// What a receiver finds at a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found {
    /// No ring.
    Nothing,
    /// A ring that it must pass on.
    Rung,
    /// Only rings for which the guest has had an interrupt, or is about to.
    Delivered,
}

/// A [`Wanted`], or what has come of it. A ringer that writes anything else only loses its own ring.
#[derive(Debug, Default, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Gate {
    word: AtomicU32,
}

atomics!(for Gate: word);

impl Gate {
    const RUNG: u32 = 3;
    /// It was [`Wanted::Routed`], and is shut.
    const SENT: u32 = 5;
    /// It was [`Wanted::UnlessPending`], and still is.
    const MERGED: u32 = 6;

    /// Leaves a ring, and says whether the receiver must be notified of it.
    pub fn ring(&self, is_pending: impl FnOnce() -> bool) -> bool {
        if self.merge() && is_pending() {
            return false;
        }
        let was = self.word.swap(Self::RUNG, SeqCst);
        ![Wanted::Nothing as u32, Self::RUNG, Self::SENT].contains(&was)
    }

    /// Says whether a pending real line may stand for a ring. If so, the receiver will find that
    /// there was one.
    pub fn merge(&self) -> bool {
        let open = Wanted::UnlessPending as u32;
        let was = (self.word).compare_exchange(open, Self::MERGED, SeqCst, SeqCst);
        matches!(was, Ok(_) | Err(Self::MERGED))
    }

    /// Says whether a ring may take its route to a `fast` guest. If so, the gate is shut after it.
    pub fn send(&self) -> bool {
        let was = (self.word).compare_exchange(Wanted::Routed as u32, Self::SENT, SeqCst, SeqCst);
        was.is_ok()
    }

    /// Says what is wanted from now on, and takes what has been left.
    pub fn listen(&self, wanted: Wanted) -> Found {
        match self.word.swap(wanted as u32, SeqCst) {
            Self::RUNG => Found::Rung,
            Self::SENT | Self::MERGED => Found::Delivered,
            _ => Found::Nothing,
        }
    }
}

/// How the kernel rings the one other member that a guest's doorbell rings.
#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Route {
    /// The guest's address of the register that rings, or 0 after the last route.
    pub register: u64,
    /// The physical address of the [`Gate`].
    pub gate: u64,
    /// The real line of a `direct` guest's doorbell, or one of [`sgi::DOORBELLS`].
    pub line: u32,
    /// The core to which that SGI goes.
    pub core: u32,
}

impl Route {
    /// The offset of that register in the doorbell: a PL061's `GPIODATA`, for this bit alone.
    pub const OFFSET: u64 = Self::BIT << 2;
    /// The bit that rings.
    pub const BIT: u64 = 1 << 1;
}

/// What the real SGIs mean on a core whose guest is not `direct`. Firmware may keep those from 8 on.
pub mod sgi {
    use core::ops::Range;

    /// These are the guest's own, from one of its vCPUs to another.
    pub const GUESTS: Range<u64> = 0..4;
    /// These ring its first doorbells.
    pub const DOORBELLS: Range<u64> = 4..7;
    /// This makes the kernel look at what other cores have left.
    pub const KICK: u64 = 7;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_to_a_fast_guest_takes_one_ring_and_the_next_waits_unheard() {
        let gate = Gate::default();
        for wanted in [Wanted::Nothing, Wanted::Any, Wanted::UnlessPending] {
            gate.listen(wanted);
            assert!(!gate.send());
        }
        gate.listen(Wanted::Routed);
        assert_eq!(
            [gate.merge(), gate.send(), gate.send()],
            [false, true, false]
        );
        assert_eq!(gate.listen(Wanted::Routed), Found::Delivered);
        assert!(gate.send() && !gate.ring(|| false));
        assert_eq!(gate.listen(Wanted::Routed), Found::Rung);
        assert!(gate.ring(|| true), "a ring that takes no route is notified");
    }

    #[test]
    fn a_route_to_a_direct_guest_takes_every_ring_while_the_gate_is_open() {
        let gate = Gate::default();
        assert!(!gate.merge());
        gate.listen(Wanted::UnlessPending);
        assert!(gate.merge() && gate.merge() && !gate.ring(|| true));
        assert_eq!(gate.listen(Wanted::Nothing), Found::Delivered);
        assert!(!gate.merge());
    }
}
