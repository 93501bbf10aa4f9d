//! What policies have in common that run code of their own beside the guest's.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use septum_protocols::firmware::Registers;
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute, transmute_ref};

use crate::hart::{Hart, Hidden, Mode};

/// All that a guest, an enclave or a confidential VM has in a virtual hart.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct World {
    pub registers: Registers,
    pub mode: u64,
    pub mstatus: u64,
    pub medeleg: u64,
    pub mideleg: u64,
    pub hidden: Hidden,
}

const WORDS: usize = size_of::<World>() / 8;

impl World {
    /// Puts this in a hart, and returns what was there.
    #[inline]
    pub fn swap(self, hart: &mut Hart) -> Self {
        let old = Self {
            registers: hart.context.registers,
            mode: hart.mode as u64,
            mstatus: hart.mstatus,
            medeleg: hart.medeleg,
            mideleg: hart.mideleg,
            hidden: hart.hidden,
        };
        hart.context.registers = self.registers;
        (hart.mode, hart.hidden) = (Mode::from_bits(self.mode), self.hidden);
        (hart.mstatus, hart.medeleg, hart.mideleg) = (self.mstatus, self.medeleg, self.mideleg);
        old
    }
}

/// A [`World`] that any of the partition's monitors may take up.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub struct Stored([AtomicU64; WORDS]);

impl Stored {
    #[inline]
    pub fn put(&self, world: &World) {
        let words: &[u64; WORDS] = transmute_ref!(world);
        (self.0.iter().zip(words)).for_each(|(to, &word)| to.store(word, Relaxed));
    }

    #[inline]
    pub fn get(&self) -> World {
        transmute!(core::array::from_fn::<_, WORDS, _>(
            |at| self.0[at].load(Relaxed)
        ))
    }
}

/// A lock among the monitors. Whoever holds it does a bounded amount of work.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub struct Lock(AtomicU64);

impl Lock {
    pub fn reset(&self) {
        self.0.store(0, SeqCst);
    }

    pub fn with<T>(&self, work: impl FnOnce() -> T) -> T {
        while self.0.swap(1, SeqCst) != 0 {
            core::hint::spin_loop();
        }
        let result = work();
        self.reset();
        result
    }
}
