//! The image for RISC-V, which takes the place of the address space in [`crate::boot`].
//!
//! M-mode has no translation, so the kernel finds everything at fixed offsets from its own first
//! instruction. All harts enter there. The tool applies the kernel's relocations. In the
//! [`crate::boot::Header`], a nonzero `page_table` only marks a hart that has threads.
//!
//! A PD runs in U-mode behind Sv39 tables, whose `satp` is its [`crate::boot::ThreadSpec::vttbr`],
//! and behind [`Platform::pd_pmp`]. A guest has its own `satp`, and [`Thread::pmp`] alone holds it.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::boot::{FIRST_CORES, MAX_CORES, MAX_THREADS};

/// Four bytes that mark the kernel.
pub const MAGIC: [u8; 4] = *b"SEPT";
/// The offset of [`MAGIC`].
pub const MAGIC_OFFSET: usize = 4;
/// The offset of two words: the offsets at which the kernel's `Elf64_Rela` entries start and end.
pub const RELOCATIONS: u64 = 8;
/// The offset of the page of [`crate::boot::STATUS`]. The kernel's code ends below it.
pub const STATUS: u64 = 0x2_0000;
/// The offset of the last word of that page, in which the harts answer the roll call at boot.
pub const ROLL: u64 = PLATFORM - 8;
/// The offset of the [`Platform`].
pub const PLATFORM: u64 = 0x2_1000;
/// The offset of the [`Expected`].
pub const EXPECTED: u64 = PLATFORM + size_of::<Platform>() as u64;
/// The offset of the [`crate::boot::BootInfo`] and its loads.
pub const BOOT_INFO: u64 = 0x2_2000;
/// The offset of the first hart's memory: its state, what other harts may touch, and its stack.
pub const CORES: u64 = 0x3_0000;
/// The size of a hart's memory.
pub const CORE_STRIDE: u64 = 0x6000;
/// The size of its stack, which is at the end of that.
pub const CORE_STACK_SIZE: u64 = 0x1c00;
/// The offset of the first thread's memory: its state, its specification, and a vCPU's units.
pub const THREADS: u64 = CORES + FIRST_CORES as u64 * CORE_STRIDE;
/// The size of a thread's memory.
pub const THREAD_STRIDE: u64 = 0x4000;
/// The offset of the memory of the harts after the first eight. An image ends before those that
/// have no threads.
pub const MORE_CORES: u64 = THREADS + MAX_THREADS as u64 * THREAD_STRIDE;
/// The offset of the [`Thread`] in a thread's memory.
pub const THREAD: u64 = crate::boot::THREAD_SPEC + 0xc00;

/// The offset of a hart's memory.
pub const fn core(hart: usize) -> u64 {
    match hart {
        ..FIRST_CORES => CORES + hart as u64 * CORE_STRIDE,
        _ => MORE_CORES + (hart - FIRST_CORES) as u64 * CORE_STRIDE,
    }
}

const _: () = assert!(crate::boot::THREAD_SPEC + SPEC_SIZE <= THREAD);
const SPEC_SIZE: u64 = size_of::<crate::boot::ThreadSpec>() as u64;

/// The board. Addresses are physical.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Platform {
    /// The CLINT.
    pub clint: u64,
    /// The counter's frequency.
    pub timebase: u64,
    /// The PLIC, or the APLIC's domain for M-mode.
    pub plic: u64,
    /// One more than its highest source.
    pub sources: u64,
    /// By hart: its M-mode context.
    pub machine_contexts: [u32; FIRST_CORES],
    /// By hart: its S-mode context.
    pub supervisor_contexts: [u32; FIRST_CORES],
    /// The 32-bit register that switches the board off, or 0.
    pub power_off_address: u64,
    /// What to write there.
    pub power_off_value: u64,
    /// What holds every PD. It uses only four entries, from [`pmp::FIRST_FOR_PDS`].
    pub pd_pmp: Pmp,
    /// The M-mode contexts of the harts after the first eight.
    pub more_machine_contexts: [u32; MAX_CORES - FIRST_CORES],
    /// Their S-mode contexts.
    pub more_supervisor_contexts: [u32; MAX_CORES - FIRST_CORES],
    /// What a board with an APLIC has beside that.
    pub aia: Aia,
    /// The line that comes through a hart with no S-mode.
    pub local_line: LocalLine,
}

/// An APLIC's second domain, and the IMSICs.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct Aia {
    /// The domain for S-mode.
    pub domain: u64,
    /// The first hart's file for M-mode. Those of the others follow, a page apart.
    pub machine_files: u64,
    /// The same for S-mode. After each come its hart's guest files.
    pub files: u64,
    /// Each hart has two to the power of this pages there.
    pub guest_bits: u64,
    /// The bits in a hart's number.
    pub hart_bits: u64,
    /// The highest identity in a file.
    pub identities: u64,
}

/// An interrupt that only one hart can take, and that the kernel passes on as if it were a source.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct LocalLine {
    /// The hart.
    pub hart: u64,
    /// The interrupt, as a bit of its `mie`.
    pub enable: u64,
    /// The source, or 0 if there is no such line.
    pub source: u64,
}

/// What the board file says of the harts and the RAM, for the kernel to check at boot.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Expected {
    /// The bits that `misa` must have.
    pub letters: u64,
    /// The bits of `misa` that guests are told of, which are not to be cleared.
    pub kept_letters: u64,
    /// The bits of `menvcfg` that stay as the boot loader has left them.
    pub kept_features: u64,
    /// Those that must be set, from [`feature`].
    pub features: u64,
    /// The same for `mseccfg`.
    pub security: u64,
    /// The same for `mstateen0`, on a hart that has it.
    pub states: u64,
    /// Bits from [`instructions`].
    pub instructions: u64,
    /// The PMP entries that may be in use.
    pub pmp_entries: u64,
    /// The widest `satp.MODE` that guests are told of.
    pub satp_mode: u64,
    /// CSRs that the kernel does not know, and that a guest may reach. The rest is `u64::MAX`.
    pub harmless_csrs: [u64; HARMLESS_CSRS],
    /// Where the highest ranges of RAM end. The rest is 0.
    pub ram_ends: [u64; 8],
    /// The vendor's CSRs that a partition's firmware may use. The rest is 0.
    pub firmware_csrs: [FirmwareCsr; FIRMWARE_CSRS],
}

/// A vendor's CSR.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct FirmwareCsr {
    /// Its number.
    pub number: u64,
    /// The bits that firmware may change.
    pub writable: u64,
}

/// The most [`Expected::firmware_csrs`].
pub const FIRMWARE_CSRS: usize = 16;

/// Fields of `menvcfg`, each with the extension that it grants.
pub mod feature {
    /// `STCE`.
    pub const SSTC: u64 = 1 << 63;
    /// `ADUE`.
    pub const SVADU: u64 = 1 << 61;
    /// All of them. An invalidation writes its block back first, or a guest could undo a zeroing.
    pub const ALL: [(&str, u64); 5] = [
        ("sstc", SSTC),
        ("svpbmt", 1 << 62),
        ("svadu", SVADU),
        ("zicboz", 1 << 7),
        ("zicbom", 1 << 6 | 1 << 4),
    ];
}

/// The most [`Expected::harmless_csrs`].
pub const HARMLESS_CSRS: usize = 32;

/// The bits of `misa` for some lower-case letters.
pub const fn letters(names: &str) -> u64 {
    let (mut bits, mut rest) = (0, names.as_bytes());
    while let [letter, others @ ..] = rest {
        (bits, rest) = (bits | 1 << (*letter - b'a'), others);
    }
    bits
}

/// Extensions that `misa` does not show, and of which the kernel tries an instruction.
#[allow(missing_docs, reason = "the names are the architecture's")]
pub mod instructions {
    pub const ZBA: u64 = 1 << 0;
    pub const ZBB: u64 = 1 << 1;
    pub const ZBS: u64 = 1 << 2;
}

/// The rest of a thread's specification.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Thread {
    /// A PD's IPC buffer.
    pub ipc_buffer: u64,
    /// The harts of a vCPU's guest, as bits.
    pub harts: u64,
    /// All that a vCPU may reach. Entry 0 is its PLIC context, which is left to the kernel to turn on.
    pub pmp: Pmp,
    /// For each device that it may attach: the [`Pmp::settings`] that [`Self::pmp`] lacks for that.
    pub attachable: [[u64; 2]; crate::config::MAX_ATTACHABLE],
    /// The performance counters that it has, as `mcounteren` numbers them.
    pub counters: u64,
}

/// The values of a hart's PMP registers.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Pmp {
    /// `pmpaddr0` to `pmpaddr15`.
    pub addresses: [u64; pmp::ENTRIES],
    /// `pmpcfg0` and `pmpcfg2`: a byte for each entry.
    pub settings: [u64; 2],
}

/// The PMP's entries, and the bits of their settings.
#[allow(missing_docs, reason = "the names are the architecture's")]
pub mod pmp {
    pub const ENTRIES: usize = 16;
    /// Four entries from this one on are rewritten between a guest and a PD.
    pub const FIRST_FOR_PDS: usize = 4;
    /// The fewest that a hart may have.
    pub const FEWEST: usize = FIRST_FOR_PDS + 4;

    pub const R: u8 = 1 << 0;
    pub const W: u8 = 1 << 1;
    pub const X: u8 = 1 << 2;
    pub const TOR: u8 = 1 << 3;
    pub const NA4: u8 = 2 << 3;
    pub const NAPOT: u8 = 3 << 3;
}
