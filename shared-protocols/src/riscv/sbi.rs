//! The Supervisor Binary Interface, version 2.0, as guests call it.

#![allow(missing_docs, reason = "the names are the specification's")]

pub const VERSION: u64 = 2 << 24;

/// The extensions of version 0.1, which are all below [`BASE`]. Each is one function, and changes
/// only a0. Those that name harts take the address of a mask, or 0 for all.
pub mod legacy {
    pub const SET_TIMER: u64 = 0;
    pub const PUTCHAR: u64 = 1;
    pub const GETCHAR: u64 = 2;
    pub const CLEAR_IPI: u64 = 3;
    pub const SEND_IPI: u64 = 4;
    /// Three fences follow [`SEND_IPI`].
    pub const LAST_FENCE: u64 = 7;
    pub const SHUTDOWN: u64 = 8;
}

pub const BASE: u64 = 0x10;
pub const TIME: u64 = 0x5449_4d45;
pub const IPI: u64 = 0x0073_5049;
pub const RFENCE: u64 = 0x5246_4e43;
pub const HSM: u64 = 0x0048_534d;
pub const SRST: u64 = 0x5352_5354;
pub const DBCN: u64 = 0x4442_434e;
pub const PMU: u64 = 0x0050_4d55;
pub const COVG: u64 = 0x434f_5647;
pub const COVH: u64 = 0x434f_5648;
pub const COVI: u64 = 0x434f_5649;
/// Septum's own, among the firmware-specific ones. A function's number is the low 16 bits of that
/// in [`crate::calls`].
pub const SEPTUM: u64 = 0x0a53_4550;
/// What `sbi_get_impl_id` returns. The low bits of a firmware-specific extension are this.
pub const IMPLEMENTATION: u64 = SEPTUM & 0xff_ffff;

pub const HART_START: u64 = 0;
pub const HART_STOP: u64 = 1;
pub const HART_GET_STATUS: u64 = 2;
pub const HART_SUSPEND: u64 = 3;
pub const STARTED: u64 = 0;
pub const STOPPED: u64 = 1;
pub const SUSPENDED: u64 = 4;
/// The default types of [`HART_SUSPEND`].
pub const RETENTIVE: u32 = 0;
pub const NON_RETENTIVE: u32 = 1 << 31;

pub const CONSOLE_WRITE: u64 = 0;
pub const CONSOLE_READ: u64 = 1;
pub const CONSOLE_WRITE_BYTE: u64 = 2;
pub use super::CONSOLE_ADDRESS;

// A call's outcome is one word: its value, or one of these.
pub const SUCCESS: u64 = 0;
pub const FAILED: u64 = -1i64 as u64;
pub const NOT_SUPPORTED: u64 = -2i64 as u64;
pub const INVALID_PARAM: u64 = -3i64 as u64;
pub const DENIED: u64 = -4i64 as u64;
pub const INVALID_ADDRESS: u64 = -5i64 as u64;
pub const ALREADY_AVAILABLE: u64 = -6i64 as u64;
pub const ALREADY_STARTED: u64 = -7i64 as u64;
pub const ALREADY_STOPPED: u64 = -8i64 as u64;
pub const NO_SHMEM: u64 = -9i64 as u64;

/// The harts that a call's mask and base name, as bits, if all of them are among `own`.
#[inline(always)]
pub fn harts(mask: u64, base: u64, own: u64) -> Option<u64> {
    match base {
        u64::MAX => Some(own),
        ..64 => (mask & !(own >> base) == 0).then(|| mask << base),
        _ => (mask == 0).then_some(0),
    }
}

#[cfg(test)]
mod tests {
    use super::harts;

    #[test]
    fn a_mask_names_own_harts_or_nothing() {
        let own = 0b0110;
        assert_eq!(harts(0b11, 1, own), Some(own));
        assert_eq!(harts(0b100, 0, own), Some(0b100));
        assert_eq!(harts(0, u64::MAX, own), Some(own));
        // Among them are bits that a shift would lose, and bases that it would wrap.
        let foreign = [(0b111, 0), (0b111, 1), (1 << 63 | 1, 1), (1, 65), (8, !1)];
        for (mask, base) in foreign {
            assert_eq!(harts(mask, base, own), None, "{mask:#x} from {base}");
        }
    }
}
