//! What the tool has laid out for the kernel, which allocates nothing and parses nothing.
//!
//! The tool's tables are read-only, so any core may have them. Writable memory comes in two kinds.
//! One is [claimed](Place::claim) once, by the core that then owns it. The other is
//! [shared](Place::share), and holds only atomics and locks.

#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv.rs")]
pub mod address;

use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

use septum_kernel_core::Capability;
use septum_protocols::boot::{self, BootInfo, Header, Load, ThreadSpec};
use septum_protocols::id::{CoreId, Set, ThreadId};
use septum_protocols::schedule;
use zerocopy::FromZeros;

pub fn header() -> &'static Header {
    // SAFETY: the start-up code leaves room for it in the kernel's read-only segment.
    unsafe { &*((address::kernel() + boot::HEADER_OFFSET as u64) as *const Header) }
}

pub fn info() -> &'static BootInfo {
    // SAFETY: the tool puts it there, and nothing writes it.
    unsafe { &*(address::info() as *const BootInfo) }
}

pub fn loads() -> &'static [Load] {
    let first = address::info() + size_of::<BootInfo>() as u64;
    // SAFETY: the tool puts that many directly after the `BootInfo`.
    unsafe { core::slice::from_raw_parts(first as *const Load, info().loads as usize) }
}

/// A core's schedule, if it has one.
pub fn schedule(core: CoreId) -> Option<&'static schedule::Table> {
    // SAFETY: RAM is at its physical address. The tool puts a table there, and nothing writes it.
    unsafe { (info().schedules[core] as *const schedule::Table).as_ref() }
}

/// The count of failures at which `septum run` looks.
pub fn failures() -> &'static AtomicU32 {
    // SAFETY: it is the first word of a zeroed page, and is only ever used as an atomic.
    unsafe { &*(address::status() as *const AtomicU32) }
}

/// The cores that have threads. On Arm, the first of the board's is among them even without.
pub fn cores() -> Set<CoreId> {
    (CoreId::all())
        .filter(|&core| header().core(core).page_table != 0)
        .collect()
}

/// A thread that the image has. Holding one proves that its memory is there.
#[derive(Clone, Copy)]
pub struct Present(ThreadId);

pub fn thread(id: ThreadId) -> Option<Present> {
    (u64::from(id) < info().threads.into()).then_some(Present(id))
}

pub fn threads() -> impl Iterator<Item = Present> {
    ThreadId::all().map_while(thread)
}

pub fn threads_of(core: CoreId) -> impl Iterator<Item = Present> {
    threads().filter(move |thread| thread.home() == Some(core))
}

impl Present {
    pub fn id(self) -> ThreadId {
        self.0
    }

    /// The core on which it runs.
    pub fn home(self) -> Option<CoreId> {
        CoreId::new(self.spec().core.into())
    }

    /// Whether it has one of [`boot::flag`].
    pub fn has(self, flag: u32) -> bool {
        self.spec().flags & flag != 0
    }

    pub fn is_vcpu(self) -> bool {
        self.has(boot::flag::VCPU)
    }

    pub fn capability(self, slot: usize) -> Capability {
        Capability::at(&self.spec().caps, slot as u64)
    }

    pub fn address(self) -> u64 {
        address::thread(self.0)
    }

    pub fn spec(self) -> &'static ThreadSpec {
        // SAFETY: the tool puts it at this offset from every thread, and nothing writes it.
        unsafe { &*((self.address() + boot::THREAD_SPEC) as *const ThreadSpec) }
    }

    /// A PD's is zeros.
    #[cfg(target_arch = "aarch64")]
    pub fn vcpu_spec(self) -> &'static boot::VcpuSpec {
        // SAFETY: as for `spec`.
        unsafe { &*((self.address() + boot::VCPU_SPEC) as *const _) }
    }

    /// The routes of a vCPU's doorbells, and then zeros.
    #[cfg(target_arch = "aarch64")]
    pub fn rings(
        self,
    ) -> &'static [septum_protocols::ring::Route; septum_protocols::config::MAX_DOORBELLS] {
        // SAFETY: as for `spec`.
        unsafe { &*((self.address() + boot::VCPU_RINGS) as *const _) }
    }
}

/// The offset and size of a core's state, in its memory.
pub const CORE: (u64, u64) = (0, 0x3000);
/// The same for its table of floating-point registers.
pub const CORE_FPU: (u64, u64) = (0x3000, 0x400);
/// The same for a thread's registers and state, in the thread's memory.
pub const THREAD: (u64, u64) = (0, 0x400);
/// The same for what other cores may leave for a vCPU.
pub const THREAD_MAIL: (u64, u64) = (0x800, 0x200);

/// Where a `T` lies in the memory of each core or each thread. The tool zeroes all of that.
pub struct Place<T>(u64, PhantomData<T>);

impl<T: 'static> Place<T> {
    /// Used in a constant, this fails the build if a `T` does not fit.
    pub const fn new((offset, size): (u64, u64)) -> Self {
        assert!(size_of::<T>() as u64 <= size && offset.is_multiple_of(align_of::<T>() as u64));
        Self(offset, PhantomData)
    }

    /// The address, in the memory that starts at `base`.
    pub fn within(&self, base: u64) -> *mut T {
        (base + self.0) as *mut T
    }

    /// # Safety
    ///
    /// `base` starts the right kind of memory, and this place in it is never used otherwise.
    pub unsafe fn claim(&self, base: u64) -> &'static mut T
    where
        T: FromZeros,
    {
        // SAFETY: it has zeros or the tool's `T`, and the rest is the caller's promise.
        unsafe { &mut *self.within(base) }
    }

    /// # Safety
    ///
    /// `base` starts the right kind of memory, this place in it is only ever shared as a `T`, and
    /// zeros are a `T`.
    pub unsafe fn share(&self, base: u64) -> &'static T
    where
        T: Sync,
    {
        // SAFETY: the caller's promise.
        unsafe { &*self.within(base) }
    }
}
