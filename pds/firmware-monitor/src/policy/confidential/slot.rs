//! What all of a partition's monitors know of its arenas, and of the VMs in them.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use septum_protocols::riscv::cove::{MAX_VMS, MEASUREMENT_SIZE};
use zerocopy::{FromBytes, IntoBytes};

use crate::policy::world::{Lock, Stored};
use crate::sbi::INVALID_PARAM;
use crate::view::Overlay;

/// Values of [`Slot::state`]. Any other is the number of its VM, which does not run.
pub const FREE: u64 = 0;
/// It is an arena with no VM.
pub const EMPTY: u64 = 1;
/// One monitor has it, and alone uses its other fields.
pub const TAKEN: u64 = 2;

/// The most ranges that a VM can have emulated.
pub const MMIO_REGIONS: usize = 4;

/// A range of addresses.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub struct Bounds([AtomicU64; 2]);

impl Bounds {
    pub fn get(&self) -> Range<u64> {
        self.0[0].load(SeqCst)..self.0[1].load(SeqCst)
    }

    pub fn set(&self, range: Range<u64>) {
        self.0[0].store(range.start, SeqCst);
        self.0[1].store(range.end, SeqCst);
    }
}

/// An arena, and its VM.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub struct Slot {
    pub state: AtomicU64,
    pub arena: Bounds,
    /// The epoch from which it is hidden.
    pub hidden_from: AtomicU64,
    /// The first page that has never been used, and the first of the list of those given back, or 0.
    pub next_page: AtomicU64,
    pub spare_page: AtomicU64,
    pub world: Stored,
    /// What the hypervisor is to answer: see [`super::exits`].
    pub question: AtomicU64,
    pub mmio: [Bounds; MMIO_REGIONS],
    pub measurement: [AtomicU64; MEASUREMENT_SIZE / 8],
}

impl Slot {
    /// Takes it for this monitor, if it is in a state.
    pub fn take(&self, state: u64) -> bool {
        (self.state.compare_exchange(state, TAKEN, SeqCst, SeqCst)).is_ok()
    }

    pub fn leave(&self, state: u64) {
        self.state.store(state, SeqCst);
    }
}

/// The slot of the VM with a number.
pub fn index(vm: u64) -> usize {
    vm as usize % MAX_VMS
}

/// The arenas of a partition.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub(crate) struct Shared {
    /// Held while a slot stops being free, and while the arenas are read.
    pub(super) lock: Lock,
    /// How many VMs there have been, in all of the guest's lives.
    count: AtomicU64,
    pub(super) slots: [Slot; MAX_VMS],
}

impl Shared {
    pub(crate) fn reset(&self) {
        self.slots.iter().for_each(|slot| slot.leave(FREE));
        self.lock.reset();
    }

    /// A number for a new VM in a slot.
    pub(super) fn new_id(&self, index: usize) -> u64 {
        (self.count.fetch_add(1, Relaxed) + 1) * MAX_VMS as u64 + index as u64
    }

    /// Takes the slot of a VM that does not run.
    pub(super) fn take(&self, vm: u64) -> Result<&Slot, u64> {
        let slot = &self.slots[index(vm)];
        (vm > TAKEN && slot.take(vm))
            .then_some(slot)
            .ok_or(INVALID_PARAM)
    }

    /// The arenas, by slot. The range of a free one is empty.
    pub(super) fn arenas(&self) -> [Range<u64>; MAX_VMS] {
        let arena = |slot: &Slot| {
            if slot.state.load(SeqCst) == FREE {
                0..0
            } else {
                slot.arena.get()
            }
        };
        self.slots.each_ref().map(arena)
    }

    /// Hides them all.
    pub(super) fn hide(&self, overlay: &mut Overlay) {
        for (carved, arena) in overlay
            .carved
            .iter_mut()
            .zip(self.lock.with(|| self.arenas()))
        {
            *carved = (arena, 0);
        }
    }
}
