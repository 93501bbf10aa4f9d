//! The table of the PD that programs a cache's way masks.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The PD's priority. It runs once, as early as it can.
pub const PRIORITY: u8 = crate::wiring::health::PRIORITY;
/// Where it sees the cache controller's page.
pub const REGISTERS: u64 = crate::wiring::CONFIG + crate::wiring::STRIDE;
/// The most masters that a cache may have.
pub const MAX_MASTERS: usize = 32;

/// The ways that one master may fill.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Mask {
    /// The offset of its register.
    pub offset: u32,
    /// A bit for each way. No master may have none, so 0 ends the table.
    pub ways: u32,
}

/// The table.
pub type Masks = [Mask; MAX_MASTERS];
