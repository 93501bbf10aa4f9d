//! Makes a sound PD fail.

#![no_std]
#![cfg(target_os = "none")]
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use septum_runtime::{Channel, ChannelSet, Handler};

/// A PD that crashes twice in the middle of its work: before it deals with a notification, and after.
pub struct Frail<H>(pub H);

impl<H: Handler> Handler for Frail<H> {
    fn notified(&mut self, channels: ChannelSet) {
        // A restart leaves this as it is. Health's ticks do not count.
        static WAKE_UPS: AtomicU32 = AtomicU32::new(0);
        let count = (channels.0 > 1).then(|| WAKE_UPS.fetch_add(1, Relaxed));
        assert_ne!(count, Some(30));
        self.0.notified(channels);
        assert_ne!(count, Some(61));
    }

    fn take_deferred_notify(&mut self) -> Option<Channel> {
        self.0.take_deferred_notify()
    }
}
