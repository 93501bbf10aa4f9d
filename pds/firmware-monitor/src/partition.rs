//! What a monitor has of its partition: the table, the RAM, and the page that all its monitors share.

use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use septum_protocols::firmware::{self, Grant};
use septum_protocols::id::VcpuId;
use septum_protocols::riscv::cove;
use septum_protocols::riscv::tables::MonitorExtras;
use septum_protocols::wiring::MAX_VCPUS;
use zerocopy::{FromBytes, IntoBytes};

use crate::policy::{confidential, enclave, sandbox};

/// The state of a partition's monitors that is no single hart's. All zeros is that at power-on.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub struct Shared {
    /// Counts the changes to what the policy hides.
    epoch: AtomicU64,
    /// By vCPU: the last epoch that it obeys.
    seen: [AtomicU64; MAX_VCPUS],
    /// By vCPU.
    pub(crate) msip: [AtomicU64; MAX_VCPUS],
    /// By vCPU.
    pub(crate) mtimecmp: [AtomicU64; MAX_VCPUS],
    /// By vCPU: what is pending in its IMSIC file.
    pub(crate) files: [AtomicU64; MAX_VCPUS],
    pub(crate) sandbox: sandbox::Shared,
    pub(crate) enclaves: enclave::Shared,
    pub(crate) vms: confidential::Shared,
}

const _: () = assert!(size_of::<Shared>() as u64 <= firmware::SHARED_SIZE);

impl Shared {
    /// Goes back to power-on, while no other vCPU runs.
    pub(crate) fn reset(&self) {
        let words = [&self.epoch]
            .into_iter()
            .chain(&self.seen)
            .chain(&self.files);
        (words.chain(&self.msip).chain(&self.mtimecmp)).for_each(|word| word.store(0, SeqCst));
        self.sandbox.reset();
        self.enclaves.reset();
        self.vms.reset();
    }
}

/// The partition's RAM, which its other harts may change at any time.
#[derive(Clone, Copy)]
pub struct Ram<'a> {
    /// Its physical address.
    pub base: u64,
    /// Its contents.
    pub words: &'a [AtomicU64],
}

impl<'a> Ram<'a> {
    /// The word that holds an address.
    #[inline]
    pub fn word(&self, address: u64) -> Option<&'a AtomicU64> {
        self.words
            .get((address.wrapping_sub(self.base) / 8) as usize)
    }

    /// Whether a range lies inside.
    pub fn contains(&self, range: &Range<u64>) -> bool {
        self.base <= range.start && range.end <= self.base + self.words.len() as u64 * 8
    }

    /// Loads an aligned value of `width` bytes.
    #[inline]
    pub fn load(&self, address: u64, width: u64) -> Option<u64> {
        Some(self.word(address)?.load(Relaxed) >> (address % 8 * 8) & mask(width))
    }

    /// Stores one.
    pub fn store(&self, address: u64, width: u64, value: u64) -> Option<()> {
        merge(self.word(address)?, address % 8, width, value);
        Some(())
    }

    /// So many words, from an aligned address.
    pub fn words<const N: usize>(&self, address: u64) -> Option<&'a [AtomicU64; N]> {
        self.words
            .get((address.wrapping_sub(self.base) / 8) as usize..)?
            .first_chunk()
    }

    /// Zeroes whole words.
    pub fn zero(&self, range: Range<u64>) {
        let words = range.step_by(8).filter_map(|address| self.word(address));
        words.for_each(|word| word.store(0, Relaxed));
    }
}

/// The lowest `width` bytes, of one to eight.
#[inline]
pub fn mask(width: u64) -> u64 {
    u64::MAX >> (64 - 8 * width)
}

/// Replaces `width` bytes of a word, from the byte at `offset`.
pub fn merge(word: &AtomicU64, offset: u64, width: u64, value: u64) {
    let mask = mask(width) << (offset * 8);
    let merged = |old| Some(old & !mask | value << (offset * 8) & mask);
    _ = word.fetch_update(SeqCst, SeqCst, merged);
}

/// One monitor's handle on its partition.
pub struct Partition<'a> {
    /// What the tool says of it.
    pub table: &'a firmware::Monitor,
    /// The rest of that.
    pub extras: &'a MonitorExtras,
    /// What it shares with the broker, if that lists any device.
    pub vm_devices: Option<&'a cove::Devices>,
    vcpu: VcpuId,
    /// The used part of the table's grants.
    pub grants: &'a [Grant],
    /// Its RAM.
    pub ram: Ram<'a>,
    pub(crate) shared: &'a Shared,
    /// The harts to kick when this monitor next enters the kernel.
    pub(crate) kicks: Cell<u64>,
    /// The epoch that every hart must obey before this one leaves M-mode, or 0.
    pub(crate) awaited: Cell<u64>,
}

impl<'a> Partition<'a> {
    /// The partition that a table describes.
    pub fn new(
        table: &'a firmware::Monitor,
        extras: &'a MonitorExtras,
        shared: &'a Shared,
        ram: &'a [AtomicU64],
    ) -> Self {
        let used = table.grants.iter().take_while(|it| it.window.size != 0);
        Self {
            table,
            extras,
            vm_devices: None,
            vcpu: VcpuId::new(table.vcpu).expect("the table names no vCPU"),
            grants: &table.grants[..used.count()],
            ram: Ram {
                base: table.ram.base,
                words: ram,
            },
            shared,
            kicks: Cell::new(0),
            awaited: Cell::new(0),
        }
    }

    /// This monitor's vCPU.
    #[inline]
    pub fn vcpu(&self) -> VcpuId {
        self.vcpu
    }

    /// Its harts, by vCPU.
    pub fn harts(&self) -> &'a [firmware::Hart] {
        &self.table.harts[..self.table.vcpus as usize]
    }

    /// The vCPU on a hart.
    pub fn vcpu_of(&self, id: u64) -> Option<VcpuId> {
        self.vcpus().find(|&vcpu| self.hart_of(vcpu) == id)
    }

    pub(crate) fn vcpus(&self) -> impl Iterator<Item = VcpuId> {
        VcpuId::all().take(self.table.vcpus as usize)
    }

    /// The number of the hart under a vCPU.
    pub fn hart_of(&self, vcpu: VcpuId) -> u64 {
        self.table.harts[vcpu].id
    }

    /// Makes a vCPU's monitor look at the shared state.
    pub fn kick(&self, vcpu: VcpuId) {
        self.kicks.set(self.kicks.get() | 1 << self.hart_of(vcpu));
    }

    /// Says that the policy hides other things from now on. See also [`Self::await_others`].
    pub fn announce(&self) {
        self.shared.epoch.fetch_add(1, SeqCst);
        self.await_others();
    }

    /// Keeps this hart from running below M-mode until every hart obeys what has been announced.
    pub fn await_others(&self) {
        self.awaited.set(self.epoch());
    }

    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.shared.epoch.load(SeqCst)
    }

    /// Says that this hart runs nothing more under an older epoch. Others may be behind, or waiting.
    pub(crate) fn obey(&self, epoch: u64) {
        if self.shared.seen[self.vcpu()].swap(epoch, SeqCst) != epoch {
            let others = self.vcpus().filter(|&vcpu| vcpu != self.vcpu());
            others.for_each(|vcpu| self.kick(vcpu));
        }
    }

    /// Whether every hart obeys an epoch.
    pub(crate) fn is_obeyed(&self, epoch: u64) -> bool {
        let mut seen = self.shared.seen.iter().take(self.harts().len());
        seen.all(|seen| seen.load(SeqCst) >= epoch)
    }

    /// Whether [`Self::await_others`] still holds this hart up.
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        let awaited = self.awaited.get();
        let held = awaited != 0 && !self.is_obeyed(awaited);
        if !held {
            self.awaited.set(0);
        }
        held
    }
}
