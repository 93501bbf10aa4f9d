//! What a test asks of `secure-firmware`, in words that QEMU puts at [`WORDS`]. All may be zero
//! but the entry.

/// Where the firmware is linked: just above the RAM that the board file has.
pub const FIRMWARE: u64 = 0xc000_0000;
/// The address of the first word.
pub const WORDS: u64 = FIRMWARE + 0x10_0000;

/// The index of a 64-bit word.
#[derive(Clone, Copy)]
pub enum Word {
    /// Where the image is.
    Entry,
    /// A line that stays secure, counted from 1.
    KeptLine,
    /// `CNTFRQ_EL0` of the first core.
    FirstHertz,
    /// That of the others.
    LaterHertz,
    /// Whether `CPU_ON` succeeds without starting the core.
    LosesCores,
    /// Whether the image is entered with its MMU on.
    LeavesMmuOn,
    /// Whether each redistributor has its LPIs on.
    LeavesLpisOn,
    /// Whether it has the workarounds for Spectre.
    HasWorkarounds,
}
