//! What RISC-V adds to the contracts between the tool, the kernel and a broker. Names of
//! registers and causes are those of the privileged specification.

#[cfg(any(
    feature = "aia",
    not(any(feature = "lean", all(target_os = "none", target_arch = "aarch64")))
))]
pub mod aia;
#[cfg(not(any(feature = "lean", all(target_os = "none", target_arch = "aarch64"))))]
pub mod cove;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod image;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod instruction;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod sbi;
#[cfg(not(any(feature = "lean", all(target_os = "none", target_arch = "aarch64"))))]
pub mod tables;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod units;

pub use crate::config::{Hart, Plic};

/// The address at which a VMM sees the debug console. A store sends a byte. A load takes one, or
/// gives a value above 255 if there is none.
pub const CONSOLE_ADDRESS: u64 = u64::MAX;

/// No PLIC has a source 0. The PD that owns this line has [`ALARM`].
pub const TIMER_LINE: u16 = 0;
/// A system call: notifies the owner of [`TIMER_LINE`] once, at the time in a0.
pub const ALARM: i64 = crate::extension::ALARM;
/// The offset in a PD's IPC buffer at which the tool leaves the counter's frequency.
pub const TIMEBASE: u64 = crate::PAGE - 8;

/// An invocation of a vCPU. With a nonzero first word the guest reaches its PLIC context directly.
/// The second is the priority of its most urgent virtual source, which interrupts if that is above
/// the context's threshold. For the vCPU on the caller's hart, [`crate::extension::WAIT`] takes this
/// label and its words in place of list registers.
pub const SIGNAL: u64 = 0x140;

/// An invocation of a vCPU, with the pc and the address of an access at which it has stopped. When it
/// makes that again, it takes the exception itself.
pub const STRAY: u64 = 0x141;
/// An invocation of a vCPU, which returns its `satp`.
pub const READ_SATP: u64 = 0x142;
/// An invocation of a vCPU, with a `hgatp`. Its hart forgets all translations of that VM.
pub const FENCE_VM: u64 = 0x143;
/// An invocation of a vCPU, with the attachable devices that it is to reach, as bits.
pub const ATTACHED: u64 = 0x144;
/// An invocation of a vCPU: one of its counters, bits from [`counter`], an event and a value.
pub const COUNTER: u64 = 0x145;
/// An invocation of a vCPU, which reads a register of its hart's S-mode context in the PLIC. The words
/// are the register's offset, and a value with which to write it instead, if the third is nonzero.
/// Where partitions take turns on a hart, only that hart knows whose the context is.
pub const CONTEXT: u64 = 0x146;

/// What a [`COUNTER`] does.
pub mod counter {
    /// Sets the counter's `mhpmevent`.
    pub const SELECT: u64 = 1 << 0;
    /// Sets its value.
    pub const LOAD: u64 = 1 << 1;
    /// Has it count while the vCPU runs. Without this it stops.
    pub const RUN: u64 = 1 << 2;
}

/// Beside the cause in a [`fault::ACCESS`]: the access is the firmware's, which takes no exception.
pub const BY_FIRMWARE: u64 = 1 << 8;

/// The faults of a vCPU.
pub mod fault {
    /// An access that the PMP refused: pc, virtual address, the cause below the instruction (in
    /// the upper half), `satp`. Its operand is the register that it stores.
    pub const ACCESS: u64 = 0x30;
    /// An SBI call that the kernel does not answer: the extension above the function (in the lower
    /// half), a0, a1, a2. It is completed with its value, or with an error, which is negative.
    pub const SBI: u64 = 0x31;
}

/// Values of `mcause`.
#[allow(missing_docs, reason = "the names are the architecture's")]
pub mod cause {
    pub const INSTRUCTION_ACCESS: u64 = 1;
    pub const ILLEGAL_INSTRUCTION: u64 = 2;
    pub const LOAD_MISALIGNED: u64 = 4;
    pub const LOAD_ACCESS: u64 = 5;
    pub const STORE_MISALIGNED: u64 = 6;
    pub const STORE_ACCESS: u64 = 7;
    pub const USER_ECALL: u64 = 8;
    pub const SUPERVISOR_ECALL: u64 = 9;
    pub const VM_ECALL: u64 = 10;
    pub const INSTRUCTION_PAGE: u64 = 12;
    pub const LOAD_PAGE: u64 = 13;
    pub const STORE_PAGE: u64 = 15;
    pub const INSTRUCTION_GUEST_PAGE: u64 = 20;
    pub const LOAD_GUEST_PAGE: u64 = 21;
    pub const VIRTUAL_INSTRUCTION: u64 = 22;
    pub const STORE_GUEST_PAGE: u64 = 23;
    pub const INTERRUPT: u64 = 1 << 63;
    pub const MACHINE_SOFTWARE: u64 = INTERRUPT | 3;
    pub const MACHINE_TIMER: u64 = INTERRUPT | 7;
    pub const MACHINE_EXTERNAL: u64 = INTERRUPT | 11;
}

/// The order in which seL4's `ReadRegisters` and `WriteRegisters` list a thread's registers.
pub mod context {
    /// The position of a0, which a1 to a7 follow.
    pub const A0: usize = 16;
    /// By position: the register's number, or 0 for the program counter.
    pub const NUMBERS: [u8; 32] = [
        0, 1, 2, 3, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 10, 11, 12, 13, 14, 15, 16, 17,
        5, 6, 7, 28, 29, 30, 31, 4,
    ];
}

/// Where a broker sees the first register of the PLIC, or of the APLIC's domain for S-mode.
pub const PLIC_WINDOW: u64 = 0x1400_0000;
/// Where it sees the IMSIC files of its first vCPU. Each vCPU has room for 64.
pub const FILES_WINDOW: u64 = PLIC_WINDOW + 0x20_0000;
/// That room.
pub const FILES_STRIDE: u64 = 64 * crate::PAGE;
