//! Which vCPU has its state in a core's hardware.
//!
//! A vCPU's state is its own. While it is *resident*, most of that is in the core's registers, and
//! stays there while PDs run, so that an exit saves next to nothing.

use septum_kernel_core::Link;
use septum_protocols::id::ThreadId;
use septum_protocols::wiring::MAX_PARTITIONS;

/// An architecture's vCPU.
pub trait Resident: 'static {
    /// Its thread. A core's stand-in has none.
    fn thread(&self) -> Link;
}

/// A core's vCPUs. One is always resident: at first a stand-in that never runs, so that no path
/// needs a case for a core with none.
#[repr(C)]
pub struct Residence<V: Resident> {
    others: [Option<&'static mut V>; MAX_PARTITIONS],
    pub resident: &'static mut V,
}

impl<V: Resident> Residence<V> {
    pub fn new(stand_in: &'static mut V) -> Self {
        Self {
            resident: stand_in,
            others: [const { None }; MAX_PARTITIONS],
        }
    }

    /// Adds a vCPU, if there is room.
    pub fn admit(&mut self, vcpu: &'static mut V) -> Option<()> {
        *self.others.iter_mut().find(|place| place.is_none())? = Some(vcpu);
        Some(())
    }

    pub fn is_resident(&self, thread: ThreadId) -> bool {
        self.resident.thread() == Link::to(thread)
    }

    /// A vCPU of this core, resident or not.
    pub fn get(&mut self, thread: ThreadId) -> Option<&mut V> {
        let mut all = (self.others.iter_mut().flatten()).chain([&mut self.resident]);
        Some(all.find(|vcpu| vcpu.thread() == Link::to(thread))?)
    }

    /// Makes another vCPU the resident one. The caller must save the first that it is given, and
    /// restore the second.
    pub fn exchange(&mut self, thread: Link) -> Option<(&mut V, &mut V)> {
        let other = self
            .others
            .iter_mut()
            .flatten()
            .find(|it| it.thread() == thread)?;
        core::mem::swap(other, &mut self.resident);
        Some((other, self.resident))
    }
}
