//! Single instructions and small services of the hart.

use septum_protocols::boot::Load;

/// Reads a CSR.
macro_rules! csrr {
    ($register:ident) => {{
        let value: u64;
        // SAFETY: reading a CSR has no effect on memory.
        unsafe {
            core::arch::asm!(concat!("csrr {}, ", stringify!($register)), out(reg) value,
                options(nomem, nostack))
        };
        value
    }};
}

/// Changes a CSR with `csrw`, `csrs` or `csrc`. Never a bit that governs the kernel's own accesses.
macro_rules! csr {
    ($instruction:ident $register:ident, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: the change bears only on lower modes, or on masked interrupts.
        unsafe {
            core::arch::asm!(concat!(stringify!($instruction $register), ", {}"), in(reg) value,
                options(nomem, nostack))
        }
    }};
}

/// Runs instructions that the hart or the bus may refuse, on a value in the register `{0}`. Gives
/// what they leave there, unless one traps. No thread's trap may still be in the hart's CSRs.
macro_rules! attempt {
    ($value:expr, $($instruction:expr),+ $(; $second:expr)?) => {{
        let (mut value, done): (u64, u64);
        value = $value;
        // SAFETY: callers pass only instructions that leave Rust's memory alone. A trap goes to the
        // label, and `mstatus` is as before in either case.
        unsafe {
            core::arch::asm!("lla {vector}, 1f", "csrrw {vector}, mtvec, {vector}",
                "csrr {kept}, mstatus", "li {done}, 0", $($instruction),+, "li {done}, 1", ".balign 4",
                "1: csrw mstatus, {kept}", "csrw mtvec, {vector}", inout(reg) value, $(in(reg) $second,)?
                vector = out(reg) _, kept = out(reg) _, done = out(reg) done, options(nostack));
        }
        (done != 0).then_some(value)
    }};
}

/// Runs fences, or `wfi`.
macro_rules! barrier {
    ($($instruction:literal),+) => {{
        // SAFETY: these change no register and no data.
        unsafe { core::arch::asm!($($instruction),+, options(nostack)) }
    }};
}

/// Bits of `mip` and `mie`.
pub mod pending {
    pub const SSIP: u64 = 1 << 1;
    pub const MSIP: u64 = 1 << 3;
    pub const STIP: u64 = 1 << 5;
    pub const MTIP: u64 = 1 << 7;
    pub const SEIP: u64 = 1 << 9;
    pub const MEIP: u64 = 1 << 11;
    /// Sscofpmf's.
    pub const OVERFLOW: u64 = 1 << 13;
    /// H's: `VSSIP`, `VSTIP`, `VSEIP` and `SGEIP`. They are always delegated.
    pub const OF_VMS: u64 = 1 << 2 | 1 << 6 | 1 << 10 | 1 << 12;
    pub const MACHINE: u64 = MSIP | MTIP | MEIP;
    pub const SUPERVISOR: u64 = SSIP | STIP | SEIP;
}

/// Bits of `mstatus`.
pub mod status {
    pub const SIE: u64 = 1 << 1;
    pub const SPIE: u64 = 1 << 5;
    pub const SPP: u64 = 1 << 8;
    pub const VS_DIRTY: u64 = 3 << 9;
    /// `MPP` holds S, and not U.
    pub const MPP_S: u64 = 1 << 11;
    pub const FS_INITIAL: u64 = 1 << 13;
    pub const FS_DIRTY: u64 = 3 << 13;
    pub const MPRV: u64 = 1 << 17;
    pub const SUM: u64 = 1 << 18;
    pub const MXR: u64 = 1 << 19;
    pub const TVM: u64 = 1 << 20;
    pub const TW: u64 = 1 << 21;
    pub const TSR: u64 = 1 << 22;
    /// `UXL` and `SXL`: both lower modes have 64 bits.
    pub const RV64: u64 = 2 << 32 | 2 << 34;
    /// With H: the thread is a guest's own guest, a VM.
    pub const MPV: u64 = 1 << 39;
    /// With Smdbltrp: a trap has set this, and another would halt the hart.
    pub const MDT: u64 = 1 << 42;
}

/// Bits of `mcounteren` and `scounteren`.
pub mod counter {
    pub const CYCLE: u64 = 1 << 0;
    pub const TIME: u64 = 1 << 1;
    pub const INSTRET: u64 = 1 << 2;
}

pub fn halt() -> ! {
    csr!(csrw mie, 0);
    loop {
        barrier!("wfi");
    }
}

/// Does all that any fence asks for, so the time does not depend on a range that a guest chose.
pub fn fence() {
    barrier!("sfence.vma", "fence.i");
}

/// Copies words. An assignment would call `memcpy`, which takes three times as long, and a call to
/// firmware makes several such copies.
pub fn copy<const N: usize>(from: &[u64; N], to: &mut [u64; N]) {
    for (from, to) in from.iter().zip(to) {
        // SAFETY: the pointer comes from a reference.
        *to = unsafe { core::ptr::read_volatile(from) };
    }
}

/// Fills memory.
///
/// # Safety
///
/// Nothing else may be using the destination.
pub unsafe fn fill(load: &Load) {
    let (from, to) = (load.source as *const u8, load.destination as *mut u8);
    // SAFETY: both are RAM, and the rest is the caller's promise.
    unsafe {
        core::ptr::copy_nonoverlapping(from, to, load.copy as usize);
        for line in (load.destination + load.copy..load.destination + load.size).step_by(256) {
            (line as *mut [u64; 32]).write_volatile([0; 32]);
        }
    }
}
