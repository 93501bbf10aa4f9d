//! All that one hart may touch of another's. It is atomics, and starts as zeros.

use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use septum_inbox::{Flags, Inbox};
use septum_kernel_core::Thread;
use septum_protocols::boot::MAX_CANDIDATES;
use septum_protocols::id::CoreId;

use super::devices;
use super::frame::Frame;
use crate::image::{self, Place, Present, address};

/// A request to a hart: it must empty its inbox.
pub const KICK: u64 = 1 << 0;
/// Another: all the fences that one of its vCPUs waits for have been made.
pub const FENCED: u64 = 1 << 1;
/// Another: the [local line](super::local_line) has come.
pub const LOCAL_LINE: u64 = 1 << 2;

/// A hart, as the others see it.
pub struct Peer {
    pub requests: Flags,
    pub inbox: Inbox<Thread<Frame>>,
}

pub fn peer(hart: CoreId) -> &'static Peer {
    const PLACE: Place<Peer> = Place::new(address::CORE_SHARED);
    // SAFETY: the image has that place for every hart with a thread, and callers name no other.
    unsafe { PLACE.share(address::core(hart)) }
}

/// For each attachable device: one more than the number of the broker that has it, or 0.
pub fn device_owners() -> &'static [AtomicU8; MAX_CANDIDATES] {
    const PLACE: Place<[AtomicU8; MAX_CANDIDATES]> = Place::new(address::STATUS_DEVICES);
    // SAFETY: only this uses that place.
    unsafe { PLACE.share(address::status()) }
}

/// Interrupts a hart, which then sees all that this one has written.
pub fn ring(hart: CoreId) {
    barrier!("fence w, o");
    devices::msip(hart).write(1);
}

pub fn ask(hart: CoreId, request: u64) {
    peer(hart).requests.raise(request);
    ring(hart);
}

/// What the other harts of its guest leave for a vCPU.
pub struct Mail {
    /// IPIs and fences: see [`super::vcpu::remote`].
    pub requests: AtomicU64,
    /// The harts that have yet to make the fence that this vCPU has asked for, as bits.
    pub fencing: AtomicU64,
    /// Raised by another hart's firmware monitor.
    pub kicked: Flags,
    /// Whether the vCPU sleeps in the SBI's suspension. It only tells the others.
    pub is_suspended: AtomicBool,
}

pub fn mail(vcpu: Present) -> &'static Mail {
    const PLACE: Place<Mail> = Place::new(image::THREAD_MAIL);
    // SAFETY: only this uses that place.
    unsafe { PLACE.share(vcpu.address()) }
}
