//! Between a broker and its untrusted VMM. Neither ever blocks on the other: each writes its own
//! page, which the other can only read, and notifies.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

use zerocopy::{FromBytes, KnownLayout};

use crate::atomics::atomics;
use crate::config::MAX_SHARED_DEVICES;
use crate::numbered;
use crate::wiring::MAX_VCPUS;

/// The most lines in an offer or an injection request: the number of list registers.
pub const WINDOW: usize = 4;
/// The capacity of the request ring.
pub const REQUESTS: usize = 32;

/// The broker's page.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct ToVmm {
    /// The number of requests that the broker has taken.
    pub taken: AtomicU32,
    /// By vCPU.
    pub vcpus: [Mailbox; MAX_VCPUS],
}

/// What one vCPU needs from the VMM.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Mailbox {
    /// Changes with `offer`, after it.
    pub offer_serial: AtomicU32,
    /// Changes with `exit`, after it.
    pub exit_serial: AtomicU32,
    /// The serial number of the offer that stood at the last injection. Health watches it move.
    pub served: AtomicU32,
    /// The [`Lines`] that wait and have a list register to go to: most urgent first, and equals
    /// oldest first. The VMM chooses when to inject, and how many.
    pub offer: AtomicU64,
    /// The sanitised record of the [`Exit`] on which the vCPU waits.
    exit: [AtomicU64; 3],
}

/// Up to [`WINDOW`] interrupt identifiers in one word: 16 bits each, counted from 1, lowest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lines(pub u64);

impl Lines {
    /// These lines, with `intid` at `position`, which is empty. From [`WINDOW`] on there is no room.
    #[inline]
    pub fn with(self, position: usize, intid: u16) -> Self {
        match position {
            ..WINDOW => Self(self.0 | u64::from(intid.wrapping_add(1)) << (16 * position)),
            _ => self,
        }
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Iterator for Lines {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        let first = self.0 as u16;
        (self.0 != 0).then(|| {
            self.0 >>= 16;
            first.wrapping_sub(1)
        })
    }
}

impl FromIterator<u16> for Lines {
    fn from_iter<I: IntoIterator<Item = u16>>(intids: I) -> Self {
        let first = intids.into_iter().take(WINDOW).enumerate();
        first.fold(Self(0), |lines, (at, intid)| lines.with(at, intid))
    }
}

/// All that a VMM learns of why a vCPU stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// A load from an emulated device. The answer is the value.
    Read {
        /// The guest-physical address.
        address: u64,
    },
    /// A store to an emulated device. The answer is ignored.
    Write {
        /// The guest-physical address.
        address: u64,
        /// The bytes stored.
        value: u64,
    },
    /// A PSCI call. The answer is its result; after 0, the broker carries the call out.
    Psci {
        /// The function identifier.
        function: u32,
        /// Its first argument if that names a vCPU or a function, and 0 otherwise.
        argument: u64,
        /// The vCPUs that are on, as bits.
        running: u8,
    },
}

impl Mailbox {
    /// Publishes an exit under a new serial number.
    #[deprecated = "use `post`, which also gives the size of an access"]
    pub fn post_exit(&self, serial: u32, exit: Exit) {
        self.post(serial, exit, 0);
    }

    /// Publishes an exit under a new serial number. `size` is that of its access, if it has one.
    pub fn post(&self, serial: u32, exit: Exit, size: u8) {
        let words = match exit {
            Exit::Read { address } => [1 | u64::from(size) << 16, address, 0],
            Exit::Write { address, value } => [2 | u64::from(size) << 16, address, value],
            Exit::Psci {
                function,
                argument,
                running,
            } => [3 | u64::from(running) << 8, function.into(), argument],
        };
        for (cell, word) in self.exit.iter().zip(words) {
            cell.store(word, Relaxed);
        }
        self.exit_serial.store(serial, Release);
    }

    /// Takes back an exit that needs no answer any more.
    pub fn withdraw_exit(&self) {
        self.exit[0].store(0, Release);
    }

    /// The number of bytes that the latest exit reads or writes, if it is an access.
    pub fn access_size(&self) -> Option<u8> {
        Some((self.exit[0].load(Acquire) >> 16) as u8).filter(|&size| size != 0)
    }

    /// The latest exit, unless it was withdrawn.
    pub fn exit(&self) -> Option<Exit> {
        let [kind, first, second] = [0, 1, 2].map(|at| self.exit[at].load(Acquire));
        match kind as u8 {
            1 => Some(Exit::Read { address: first }),
            2 => Some(Exit::Write {
                address: first,
                value: second,
            }),
            3 => Some(Exit::Psci {
                function: first as u32,
                argument: second,
                running: (kind >> 8) as u8,
            }),
            _ => None,
        }
    }
}

/// The VMM's page: a ring of requests.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct FromVmm {
    /// The number of requests ever written.
    pub written: AtomicU32,
    /// Request `n` is at `n % REQUESTS`.
    pub requests: [[AtomicU64; 2]; REQUESTS],
}

/// What lets a guest notify its shared devices and take their interrupts without waiting for its gate.
/// It lies at [`Signals::OFFSET`] from the gate's [`FromVmm`], and the broker writes it too.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Signals {
    /// The devices that the guest has notified, as bits. The gate clears them.
    pub notified: AtomicU32,
    /// Those whose line the gate has changed. The broker clears them.
    pub changed: AtomicU32,
    /// By device: its `InterruptStatus`. Its line is high while that is not 0.
    pub causes: [AtomicU32; MAX_SHARED_DEVICES],
}

impl Signals {
    /// Where it is in the page.
    pub const OFFSET: u64 = 0x800;
}

numbered! {
    /// What a [`Request`] asks for.
    pub enum RequestKind: u8 {
        /// Inject the [`Lines`] in `value`, from the offer with this serial number.
        Inject = 1,
        /// `value` answers the exit with this serial number.
        Answer = 2,
        /// Raise the emulated line in `value`.
        Raise = 3,
        /// Lower it.
        Lower = 4,
    }
}

/// The numbers of each [`RequestKind`].
#[deprecated = "use `RequestKind`"]
pub mod request {
    /// Inject the [`super::Lines`] in `value`, from the offer with this serial number.
    pub const INJECT: u8 = 1;
    /// `value` answers the exit with this serial number.
    pub const ANSWER: u8 = 2;
    /// Raise the emulated line in `value`.
    pub const RAISE: u8 = 3;
    /// Lower it.
    pub const LOWER: u8 = 4;
}

/// A private copy of one request. Nothing in it is checked yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// The number of a [`RequestKind`].
    pub kind: u8,
    /// The vCPU that it concerns.
    pub vcpu: u8,
    /// The offer or exit that it answers.
    pub serial: u32,
    /// See [`RequestKind`].
    pub value: u64,
}

impl FromVmm {
    /// Appends a request. The ring has room if fewer than [`REQUESTS`] are not yet taken.
    #[inline]
    pub fn push(&self, request: Request) {
        let at = self.written.load(Relaxed);
        let [head, value] = &self.requests[at as usize % REQUESTS];
        let word = u64::from(request.kind) | u64::from(request.vcpu) << 8;
        head.store(word | u64::from(request.serial) << 32, Relaxed);
        value.store(request.value, Relaxed);
        self.written.store(at.wrapping_add(1), Release);
    }

    /// Reads request `at`, once.
    #[inline]
    pub fn get(&self, at: u32) -> Request {
        let [head, value] = &self.requests[at as usize % REQUESTS];
        let head = head.load(Relaxed);
        Request {
            kind: head as u8,
            vcpu: (head >> 8) as u8,
            serial: (head >> 32) as u32,
            value: value.load(Relaxed),
        }
    }
}

atomics!(for ToVmm: taken, vcpus);
atomics!(for Mailbox: offer_serial, exit_serial, served, offer, exit);
atomics!(for FromVmm: written, requests);
atomics!(for Signals: notified, changed, causes);

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    #[test]
    fn an_access_carries_its_size_where_earlier_vmms_do_not_look() {
        let (mailbox, address, value) = (Mailbox::new_zeroed(), 0x900_0000, 7);
        let exits = [Exit::Read { address }, Exit::Write { address, value }];
        for (exit, kind) in exits.into_iter().zip(1..) {
            mailbox.post(1, exit, 2);
            assert_eq!(
                (mailbox.exit(), mailbox.access_size()),
                (Some(exit), Some(2))
            );
            // They take the kind from the lowest byte.
            assert_eq!(mailbox.exit[0].load(Relaxed) as u8, kind);
        }
        mailbox.withdraw_exit();
        assert_eq!(mailbox.access_size(), None);
    }

    #[test]
    fn a_line_past_the_window_leaves_the_others_alone() {
        let lines = Lines::from_iter([1]);
        assert!(lines.with(WINDOW - 1, 6).any(|intid| intid == 6));
        assert_eq!(lines.with(WINDOW, 6), lines);
    }
}
