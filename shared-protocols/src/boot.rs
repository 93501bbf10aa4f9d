//! What the tool prepares for the embedded kernel, which allocates nothing and parses nothing.
//!
//! # The image
//!
//! The image is a flat file that is loaded at one physical address. It starts with the kernel's
//! read-only segment, whose first 64 bytes are an arm64 `Image` header (the tool fills in
//! `text_offset`, `image_size` and `flags`), followed by a [`Header`] at [`HEADER_OFFSET`].
//!
//! # The kernel's address space
//!
//! The tool builds the EL2 tables: 4 KiB granule, 39 bits, starting at level 1, with the memory
//! types [`ATTR_NORMAL`] and [`ATTR_DEVICE`]. They map:
//!
//! - the kernel's ELF segments at their link addresses, from [`KERNEL`], with their rights; the
//!   zero-filled part lies inside the image;
//! - all RAM at its physical address, writable and never executable, apart from the image's first
//!   page, which is read-only and executable;
//! - the [`BootInfo`] at [`BOOT_INFO`], read-only, followed directly by its [`Load`]s;
//! - [`MAX_CANDIDATES`] [`Candidate`]s at [`CANDIDATES`], read-only;
//! - one zeroed, writable page of the image at [`STATUS`];
//! - for each core, at [`core`]: [`CORE_STATE_SIZE`] zeroed, writable bytes, and
//!   [`CORE_STACK_SIZE`] writable bytes at [`CORE_STACK`], both inside the image; and its
//!   [`CoreLines`], writable, at [`CORE_LINES`];
//! - for each of the [`MAX_CORES`]: a zeroed, writable page at [`CORE_SHARED`]; those that the
//!   board lacks have one between them;
//! - for each thread, at [`thread`]: a zeroed, writable page, the read-only [`ThreadSpec`] at
//!   [`THREAD_SPEC`], and a PD's IPC buffer, writable, at [`THREAD_IPC_BUFFER`]; for a vCPU,
//!   [`VCPU_SIZE`] zeroed, writable bytes at [`THREAD_VCPU`]; with [`flag::FPU`], [`FPU_SIZE`] such
//!   bytes at [`THREAD_FPU`];
//! - the devices that [`BootInfo`] names, anywhere from [`DEVICES`] up.
//!
//! # PDs and guests
//!
//! Each lives behind stage-2 tables: 4 KiB granule, 40 bits, starting at level 1 with two
//! concatenated tables. Uncached RAM is Normal Non-cacheable, and devices are Device-nGnRE.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::config::MAX_FUNCTIONS;
use crate::id::{CoreId, ThreadId};
use crate::port::Port;
use crate::sel4::{Labels, slot};

/// The most cores that the kernel runs on.
pub const MAX_CORES: usize = 32;
/// A table by core has this many in one field, and the rest in the next.
pub const FIRST_CORES: usize = 8;
/// The most threads (PDs and vCPUs) in a system.
pub const MAX_THREADS: usize = 128;
/// The most threads on one core. Without a schedule, at most one of them is a vCPU.
pub const MAX_THREADS_PER_CORE: usize = 64;
/// The number of interrupt identifiers.
pub const LINES: usize = 1024;

/// Where the kernel is linked.
pub const KERNEL: u64 = 0x7f_0000_0000;
/// Where the [`BootInfo`] is mapped.
pub const BOOT_INFO: u64 = KERNEL + 0x1000_0000;
/// Where the [`Candidate`]s are mapped.
pub const CANDIDATES: u64 = KERNEL + 0x1400_0000;
/// A page whose first 32-bit word counts the faults that no PD handles, and kernel panics.
pub const STATUS: u64 = KERNEL + 0x1800_0000;
/// Where the first core's memory is mapped.
pub const CORES: u64 = KERNEL + 0x2000_0000;
/// Where the first thread's memory is mapped.
pub const THREADS: u64 = KERNEL + 0x3000_0000;
/// The lowest address of a device mapping.
pub const DEVICES: u64 = KERNEL + 0x4000_0000;

/// The distance between two cores' memory.
pub const CORE_STRIDE: u64 = 0x1_0000;
/// The size of a core's state.
pub const CORE_STATE_SIZE: u64 = 0x6000;
/// The offset of a core's [`CoreLines`].
pub const CORE_LINES: u64 = 0x6000;
/// The offset of the page of a core that other cores may touch.
pub const CORE_SHARED: u64 = 0xc000;
/// The offset of the lowest address of a core's stack.
pub const CORE_STACK: u64 = 0x8000;
/// The size of a core's stack.
pub const CORE_STACK_SIZE: u64 = 0x2000;
/// The distance between two threads' memory.
pub const THREAD_STRIDE: u64 = 0x1_0000;
/// The offset of a thread's [`ThreadSpec`].
pub const THREAD_SPEC: u64 = 0x1000;
/// The offset of a vCPU's [`VcpuSpec`], in the same page.
pub const VCPU_SPEC: u64 = THREAD_SPEC + 0x800;
/// The offset of its `ring::Route` for each doorbell, in that page too.
pub const VCPU_RINGS: u64 = THREAD_SPEC + 0xc00;
/// The offset of a PD's IPC buffer.
pub const THREAD_IPC_BUFFER: u64 = 0x2000;
/// The offset of a vCPU's own state.
pub const THREAD_VCPU: u64 = 0x4000;
/// The size of that.
pub const VCPU_SIZE: u64 = 0x3000;
/// The offset of a thread's saved vector registers.
pub const THREAD_FPU: u64 = 0x8000;
/// The size of those, with the longest vectors of SVE.
pub const FPU_SIZE: u64 = 0x3000;

/// The `MAIR_EL2` index of write-back memory.
pub const ATTR_NORMAL: u64 = 0;
/// The `MAIR_EL2` index of Device-nGnRE memory.
pub const ATTR_DEVICE: u64 = 1;

/// The address of the memory of the core with this hardware number.
pub const fn core(index: usize) -> u64 {
    CORES + index as u64 * CORE_STRIDE
}

/// The address of the memory of the thread with this index.
pub const fn thread(index: usize) -> u64 {
    THREADS + index as u64 * THREAD_STRIDE
}

/// The offset of `GICC_DIR` in a GICv2 CPU interface of this size. For systems with 64 KiB pages, a
/// frame of 128 KiB repeats each of its two pages 16 times.
pub const fn gicc_stride(size: u64) -> u64 {
    if size == 0x2_0000 { size / 2 } else { 0x1000 }
}

/// The offset of the [`Header`] in the image.
pub const HEADER_OFFSET: usize = 64;

/// What a core needs before its MMU is on.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    /// The physical address of the image. The kernel does not start anywhere else.
    pub load_address: u64,
    /// By hardware core number.
    pub cores: [CoreHeader; FIRST_CORES],
    /// The cores after those.
    pub more_cores: [CoreHeader; MAX_CORES - FIRST_CORES],
}

impl Header {
    /// One of either field.
    pub fn core(&self, core: CoreId) -> CoreHeader {
        of_core(&self.cores, &self.more_cores, core)
    }
}

/// A core's entry in a table that has two fields.
#[inline]
pub fn of_core<T: Copy>(
    first: &[T; FIRST_CORES],
    more: &[T; MAX_CORES - FIRST_CORES],
    core: CoreId,
) -> T {
    match core.index() {
        index @ ..FIRST_CORES => first[index],
        index => more[index - FIRST_CORES],
    }
}

/// One core in the [`Header`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct CoreHeader {
    /// The affinity bits of its `MPIDR_EL1`, or all ones where the board has no such core.
    pub mpidr: u64,
    /// The physical address of its level-1 table. Cores may share one. The board's first core
    /// always has one; other cores have one if they have threads, and 0 otherwise.
    pub page_table: u64,
}

/// The offset of the [`Complaint`] in an image for Arm.
pub const COMPLAINT_OFFSET: usize = 0x280;

/// How an Arm core says why it starts nothing, while its MMU is off. Addresses are physical.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Complaint {
    /// The status register of [`BootInfo::boot_uart`], or 0 if the board has no UART.
    pub status: u64,
    /// Its register that sends.
    pub data: u64,
    /// The status bit that tells of room for a byte.
    pub can_send: u64,
    /// That bit's value when there is room.
    pub has_room: u64,
    /// The width of both registers in bytes: 1 or 4.
    pub width: u64,
    /// The page at [`STATUS`].
    pub faults: u64,
    /// The 32-bit register of [`Port::switch_on`], or 0.
    pub control: u64,
    /// The bits to set there.
    pub wake_up: u64,
    /// The bits to keep.
    pub kept: u64,
}

/// The most regions of redistributors.
pub const MAX_GICR_REGIONS: usize = 8;
/// The most banks of RAM that the kernel tries at boot.
pub const TRIED_BANKS: usize = 8;

/// The system as a whole. Device addresses are the kernel's virtual ones.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct BootInfo {
    /// The distributor.
    pub gicd: u64,
    /// GICv2: the CPU interface, with `GICC_DIR` 4 KiB above it.
    pub gicc: u64,
    /// GICv2: the virtual interface control frame.
    pub gich: u64,
    /// GICv3: the first region of redistributors.
    pub gicr: u64,
    /// GICv3: each region's distance from that, and its size; then zeros.
    pub gicr_regions: [[u64; 2]; MAX_GICR_REGIONS],
    /// GICv3: the distance between two redistributors, or 0 if each tells its own size.
    pub gicr_stride: u64,
    /// On Arm: the board's number for each private line, by the standard's.
    pub private_lines: [u8; 32],
    /// GICv3: the ITS, if any device signals by messages.
    pub its: Its,
    /// On Arm: whether there is no firmware to call.
    pub lacks_firmware: u64,
    /// On Arm: for each core that waits in a spin table, the word that releases it. Otherwise 0.
    pub release: [u64; MAX_CORES],
    /// On Arm: the distance between two pages of one colour, or 0 if nothing is coloured.
    pub color_stride: u64,
    /// On Arm: for the highest banks of RAM in use, the end of what is used; then zeros.
    pub ram_ends: [u64; TRIED_BANKS],
    /// By core: the physical address of its [`crate::schedule::Table`], or 0.
    pub schedules: [u64; MAX_CORES],
    /// A UART for debug output and unhandled faults, or 0 if a guest owns the board's UART.
    pub uart: u64,
    /// The same UART, whoever owns it. Until a thread has run, the kernel may say there why none will.
    pub boot_uart: u64,
    /// Its `uart::Kind`, if it has one. The kernel goes by [`Self::port`].
    pub uart_kind: u64,
    /// How it is driven.
    pub port: Port,
    /// The number of threads.
    pub threads: u32,
    /// The number of [`Load`]s after this structure.
    pub loads: u32,
    /// The index of the thread that answers those with [`flag::WAITS`].
    pub filler: u16,
    /// Nonzero in the `debug` configuration, where PDs may print through the kernel.
    pub debug: u16,
    /// The invocation labels that the PDs were built with.
    pub labels: Labels,
    /// Who receives each interrupt. On Arm the kernel reads each core's [`CoreLines`] instead.
    pub lines: [LineSpec; LINES],
}

/// An ITS, and the physical addresses of its zeroed tables. Each starts at a multiple of [`Its::BLOCK`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Its {
    /// Its control frame, or 0.
    pub registers: u64,
    /// A page for commands.
    pub queue: u64,
    /// A block with a byte for each LPI. The tool has enabled those of the [`Self::senders`].
    pub settings: u64,
    /// A block for collections.
    pub collections: u64,
    /// A block for each core's pending LPIs.
    pub pending: u64,
    /// [`Its::EVENTS_SIZE`] bytes for each sender's events.
    pub events: u64,
    /// The table of devices.
    pub devices: u64,
    /// Its size: at most 16 blocks.
    pub devices_size: u64,
    /// The devices, then zeros.
    pub senders: [Sender; 32],
}

/// A device that may raise some lines, by sending their numbers.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Sender {
    /// Its number at the ITS.
    pub device: u32,
    /// The first of the lines.
    pub first: u16,
    /// One more than the last.
    pub end: u16,
}

impl Its {
    /// The largest page that an ITS may have.
    pub const BLOCK: u64 = 0x1_0000;
    /// Room for an event for each line, in the largest entries.
    pub const EVENTS_SIZE: u64 = 16 * LINES as u64;
    /// The lowest LPI.
    pub const FIRST_LPI: u64 = 8192;

    /// The LPI by which a sender raises a line. Its low ten bits are the line, which is all that the
    /// kernel looks at.
    pub const fn lpi(sender: usize, line: u16) -> u64 {
        Self::FIRST_LPI + (sender * LINES) as u64 + line as u64
    }
}

/// See [`crate::extension::label::FIRED`]. [`CoreLines`] gives such a line no owner.
pub const CROWDED: u8 = 2;

/// The receiver of one interrupt. A private interrupt is taken on that thread's core.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct LineSpec {
    /// 1 if the line has a receiver, and [`CROWDED`] if that has no capability for it.
    pub used: u8,
    /// 1 if it is edge-triggered.
    pub edge: u8,
    /// The receiver's index.
    pub thread: u8,
    /// The channel on which it is notified.
    pub channel: u8,
}

/// The lines of the GIC, as one core sees them. Each set has a bit for each line.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct CoreLines {
    /// By line. A PD that may [`crate::extension::WAIT`] has the timers of its vCPU.
    pub owners: [Owner; LINES],
    /// The lines that the GIC must have.
    pub needed: [u64; LINES / 64],
    /// Those that the core takes and enables as it boots.
    pub enabled: [u64; LINES / 64],
    /// Those that are edge-triggered.
    pub edges: [u64; LINES / 64],
}

/// Who is notified of a line.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Owner {
    /// [`MAX_THREADS`] more than the receiver's index, or 0 for none.
    thread: u8,
    channel: u8,
}

impl Owner {
    /// A thread, on the channel with this number.
    pub fn new(thread: ThreadId, channel: u8) -> Self {
        let thread = (MAX_THREADS + thread.index()) as u8;
        Self { thread, channel }
    }

    /// The thread, if there is one, and the bit of its channel.
    #[inline]
    pub fn get(self) -> Option<(ThreadId, u64)> {
        (self.thread != 0).then(|| {
            (
                ThreadId::field(self.thread.into()),
                1 << (self.channel % 64),
            )
        })
    }
}

/// Memory to fill before any thread starts: `copy` bytes from `source`, then zeros up to `size`.
/// Addresses are physical. `destination` and `size` are multiples of the page size, and no
/// destination overlaps the image. The filler PD's table is one of these, with its own addresses.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Load {
    /// The first byte to fill.
    pub destination: u64,
    /// The number of bytes to fill.
    pub size: u64,
    /// The data, inside the image.
    pub source: u64,
    /// The length of the data.
    pub copy: u64,
}

/// The most [`Candidate`]s in a system.
pub const MAX_CANDIDATES: usize = 64;

/// One guest's right to attach one device. [`BootInfo::lines`] gives the lines no receiver.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Candidate {
    /// The device: the index of the first candidate for it.
    pub device: u64,
    /// The guest's [`ThreadSpec::vttbr`].
    pub vttbr: u64,
    /// The physical address of a list of physical addresses: those of the guest's stage-2
    /// descriptors for the device. Each is complete, apart from its valid bit.
    pub descriptors: u64,
    /// The length of that list.
    pub descriptor_count: u64,
    /// The device's interrupts, then zeros.
    pub lines: [CandidateLine; MAX_FUNCTIONS],
}

/// An interrupt of a [`Candidate`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct CandidateLine {
    /// Its identifier.
    pub intid: u16,
    /// The channel on which the guest's parent is notified, and has a [`cap::IRQ`].
    pub channel: u16,
}

/// The invocation labels of a [`cap::DEVICE`], in the order of their use. The device is reset
/// between the last two: out of its old owner's reach, and not yet in a new one's.
pub mod device {
    /// Takes the device unless it has an owner, maps it for the guest, and makes the caller the
    /// receiver of its lines. Each stays disabled until [`crate::extension::label::TRIGGER`].
    pub const ATTACH: u64 = 0x180;
    /// Unmaps the device on every core, and disables its lines.
    pub const WITHDRAW: u64 = 0x181;
    /// Does the same, and leaves the device without an owner.
    pub const RELEASE: u64 = 0x182;
}

/// Bits of [`ThreadSpec::flags`].
pub mod flag {
    /// The thread is a vCPU. It is stopped until its parent starts it.
    pub const VCPU: u32 = 1 << 0;
    /// The PD may use the FPU.
    pub const FPU: u32 = 1 << 1;
    /// The PD is passive: it serves a call on the caller's budget.
    pub const PASSIVE: u32 = 1 << 2;
    /// The PD may use the calls in [`crate::extension`].
    #[deprecated = "the kernel looks at `cap::WAIT` and `cap::EXTENDED`"]
    pub const EXTENSIONS: u32 = 1 << 3;
    /// The thread has its core's EL1 physical timer, and that timer's interrupt.
    pub const TIMER: u32 = 1 << 4;
    /// A vCPU whose `WFI` and `WFE` fault, as on seL4: its parent has no extensions.
    pub const TRAP_WAIT: u32 = 1 << 5;
    /// The holder of its core's [`super::cap::COUNTER`] can make it wait.
    pub const REGULATED: u32 = 1 << 6;
    /// Its time is measured: it has a budget or peers, or [`BORROWS`].
    pub const METERED: u32 = 1 << 7;
    /// It is passive, and a caller on its core may have to pay for its time.
    pub const BORROWS: u32 = 1 << 8;
    /// The PD starts as if its fault were queued at [`super::BootInfo::filler`]. The filler has
    /// this too, and so stays still until its parent resumes it.
    pub const WAITS: u32 = 1 << 9;
    /// The vCPU's EL1 is AArch32.
    pub const AARCH32: u32 = 1 << 10;
    /// The PD is stopped until another starts it.
    pub const HELD: u32 = 1 << 11;
    /// It is in a domain of some core's schedule.
    pub const WINDOWED: u32 = 1 << 12;
    /// The vCPU's sleep traps, so that the background can have that time.
    pub const LENDS: u32 = 1 << 13;
}

/// The value of [`ThreadSpec::parent`] for a top-level PD.
pub const NO_PARENT: u32 = u32::MAX;

/// A PD or a vCPU. Threads are sorted by falling priority, and equals start in index order.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ThreadSpec {
    /// Its capabilities, by Microkit's slot numbers. The kernel implies the input and reply ones.
    pub caps: [Cap; slot::COUNT],
    /// Its name, padded with zeros.
    pub name: [u8; 64],
    /// A PD's first instruction.
    pub entry: u64,
    /// A PD's first stack pointer.
    pub stack_top: u64,
    /// `VTTBR_EL2`: its stage-2 root and a nonzero VMID, which a VM's vCPUs share.
    pub vttbr: u64,
    /// Its budget, in microseconds.
    pub budget: u64,
    /// Its period, in microseconds. Equal to the budget, it is a time slice among equals.
    pub period: u64,
    /// The hardware number of its core.
    pub core: u32,
    /// 0 to 254; higher runs first.
    pub priority: u32,
    /// See [`flag`].
    pub flags: u32,
    /// The index of the thread that receives its faults, or [`NO_PARENT`].
    pub parent: u32,
    /// The number by which its parent knows it: a child's or a vCPU's `id`.
    pub id: u64,
    /// For a vCPU on Arm with direct delivery: the spare line that interrupts its core. Otherwise 0.
    pub knock: u64,
    /// Its position among the threads of its core.
    pub rank: u64,
    /// The other threads of its core and priority, as bits by rank.
    pub peers: u64,
}

/// What an Arm vCPU has beside its [`ThreadSpec`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct VcpuSpec {
    /// `SCTLR_EL1` at power-on.
    pub sctlr: u64,
    /// For each ID register, by `(CRm - 1) * 8 + op2`: the most that each field of four bits may show.
    pub ceilings: [u64; 56],
    /// The physical address of the page for [`crate::extension::label::OFFER`], or 0.
    pub offers: u64,
}

/// One capability.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(4))]
pub struct Cap {
    /// See [`cap`].
    pub kind: u8,
    /// For notifications and endpoints: the channel's number at the receiver. For a thread, a vCPU
    /// or an interrupt: 0 or [`cap::EXTENDED`].
    pub channel: u8,
    /// A thread's index; for [`cap::IRQ`], the interrupt identifier.
    pub target: u16,
}

/// Values of [`Cap::kind`].
pub mod cap {
    /// An empty slot.
    pub const NONE: u8 = 0;
    /// Notifies a PD.
    pub const NOTIFICATION: u8 = 1;
    /// Calls a PD.
    pub const ENDPOINT: u8 = 2;
    /// Acknowledges an interrupt.
    pub const IRQ: u8 = 3;
    /// Controls a child PD's or a vCPU's thread.
    pub const TCB: u8 = 4;
    /// Controls a vCPU's system registers and list registers.
    pub const VCPU: u8 = 5;
    /// Calls the firmware.
    pub const SMC: u8 = 6;
    /// Where a passive PD says that it has started.
    pub const MONITOR: u8 = 7;
    /// Attaches and detaches a device. Its target is the index of a [`super::Candidate`].
    pub const DEVICE: u8 = 8;
    /// A PD's own address space, for cache maintenance.
    pub const VSPACE: u8 = 9;
    /// Its core's performance counters: two for a PD (see [`crate::cache`]), and the rest for a vCPU.
    /// Its target is the overflow interrupt.
    pub const COUNTER: u8 = 10;
    /// Tells whether a shared line of the GIC is pending: 1 or 0, whatever the label. Its holder
    /// rings the `direct` guest whose doorbell that is.
    pub const PENDING: u8 = 11;
    /// Makes the system call [`crate::extension::WAIT`]. Its target is a vCPU on the holder's core.
    pub const WAIT: u8 = 12;
    /// Makes a firmware monitor's system call. Its target is a vCPU on the holder's core.
    pub const RUN: u8 = 13;
    /// Lets a vCPU interrupt its target, a vCPU of the same guest. Its slot is that of the
    /// target's [`VCPU`] in their parent.
    pub const FELLOW: u8 = 14;
    /// Makes the system call [`crate::extension::ALARM`], and is notified of it on the channel.
    pub const ALARM: u8 = 15;

    /// In [`super::Cap::channel`]: the holder may use the labels of [`crate::extension`].
    pub const EXTENDED: u8 = 1;
}

const _: () = assert!(size_of::<ThreadSpec>() as u64 <= VCPU_SPEC - THREAD_SPEC);
const _: () = assert!(size_of::<BootInfo>().is_multiple_of(align_of::<Load>()));
