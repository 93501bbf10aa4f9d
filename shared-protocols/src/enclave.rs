//! The SBI extension of the `enclave` policy. Its numbers follow Keystone's, but its arguments are
//! all in registers. The floating-point registers are zeroed on the way into and out of an enclave.

/// The extension's number.
pub const EXTENSION: u64 = 0x0842_4b45;
/// The most enclaves in a partition.
pub const MAX_ENCLAVES: usize = 4;

/// Makes the a1 bytes at a0 an enclave that starts at a2, and may also use the a4 bytes at a3.
/// Returns its number.
pub const CREATE: u64 = 2001;
/// Zeroes enclave a0, and gives its memory back.
pub const DESTROY: u64 = 2002;
/// Runs enclave a0 from its entry, with its buffer in a0 and a1, and the caller's a1 in a2.
pub const RUN: u64 = 2003;
/// Lets enclave a0 go on after [`error::INTERRUPTED`] or [`error::STOPPED`].
pub const RESUME: u64 = 2005;
/// From an enclave: returns [`error::STOPPED`] and the value a0 to the guest.
pub const STOP: u64 = 3004;
/// From an enclave: returns success and the value a0 to the guest. It cannot run again.
pub const EXIT: u64 = 3006;

/// What the calls return in a0, other than 0.
pub mod error {
    /// The enclave has taken an exception with no handler. It cannot run again.
    pub const CRASHED: u64 = 100_000;
    /// There is no such enclave.
    pub const INVALID_ID: u64 = 100_001;
    /// The guest or the firmware has an interrupt to take.
    pub const INTERRUPTED: u64 = 100_002;
    /// The enclave is running.
    pub const NOT_DESTROYABLE: u64 = 100_005;
    /// The memory or the buffer is not the guest's to give.
    pub const NOT_ACCESSIBLE: u64 = 100_007;
    /// They are not whole pages or overlap, or the entry is outside the memory.
    pub const ILLEGAL_ARGUMENT: u64 = 100_008;
    /// The enclave is not stopped.
    pub const NOT_RESUMABLE: u64 = 100_010;
    /// The enclave asks something of the guest.
    pub const STOPPED: u64 = 100_011;
    /// There are too many enclaves, or too few PMP entries.
    pub const NO_FREE_RESOURCE: u64 = 100_013;
    /// The call is not for this caller.
    pub const PROHIBITED: u64 = 100_014;
    /// The enclave has run before.
    pub const NOT_FRESH: u64 = 100_016;
}
