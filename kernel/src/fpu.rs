//! Whose values are in a core's FPU.
//!
//! They stay there until another thread needs the unit. Septum's own PDs never do, so a guest's
//! exits leave it alone.

use septum_kernel_core::Link;
use septum_protocols::boot::flag;
use septum_protocols::id::{CoreId, ThreadId};
use zerocopy::FromZeros;

use crate::image::{self, Place, Present, address};

/// An architecture's floating-point registers.
pub trait FloatingPoint: FromZeros + 'static {
    /// Reads the unit.
    fn save(&mut self);
    /// Writes the unit.
    fn restore(&self);
}

/// A core's FPU, and the saved registers of each of its threads.
pub struct Fpu<F: FloatingPoint> {
    owner: Link,
    saved: &'static mut [Option<&'static mut F>; ThreadId::COUNT],
}

impl<F: FloatingPoint> Fpu<F> {
    /// # Safety
    ///
    /// It is called once for each core, by that core.
    pub unsafe fn new(core: CoreId) -> Self {
        // SAFETY: nothing else uses that place.
        let saved = unsafe { const { Place::new(image::CORE_FPU) }.claim(address::core(core)) };
        Self {
            owner: Link::NONE,
            saved,
        }
    }

    /// # Safety
    ///
    /// It is called once for each thread, on that thread's home core.
    pub unsafe fn adopt(&mut self, thread: Present) {
        let place = const { Place::new(address::THREAD_FPU) };
        if thread.has(flag::FPU) {
            // SAFETY: such a thread has that place, and nothing else uses it.
            self.saved[thread.id()] = Some(unsafe { place.claim(thread.address()) });
        }
    }

    pub fn is_owned_by(&self, thread: ThreadId) -> bool {
        self.owner == Link::to(thread)
    }

    /// Saves the owner's registers, and leaves the unit without one.
    pub fn release(&mut self) {
        if let Some(saved) = self.owner.take().and_then(|owner| self.saved(owner)) {
            saved.save();
        }
    }

    /// Puts a thread's registers in the unit.
    #[cold]
    pub fn give_to(&mut self, thread: ThreadId) {
        self.release();
        self.owner = Link::to(thread);
        if let Some(saved) = self.saved(thread) {
            saved.restore();
        }
    }

    /// The registers of a thread that is not the owner.
    pub fn saved(&mut self, thread: ThreadId) -> Option<&mut F> {
        self.saved[thread].as_deref_mut()
    }

    /// Zeroes a thread's registers.
    pub fn discard(&mut self, thread: ThreadId) {
        if self.is_owned_by(thread) {
            self.owner = Link::NONE;
        }
        if let Some(saved) = self.saved(thread) {
            saved.zero();
        }
    }
}
