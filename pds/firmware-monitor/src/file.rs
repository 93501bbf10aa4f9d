//! A virtual hart's IMSIC file for M-mode (RISC-V AIA 1.0, chapter 3). The real one is the kernel's.
//!
//! No device can signal it. OpenSBI sends its own IPIs there, and does not start without one.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

const MISELECT: u16 = 0x350;
const MIREG: u16 = 0x351;
const MTOPEI: u16 = 0x35c;

const DELIVERY: u64 = 0x70;
const THRESHOLD: u64 = 0x72;
const PENDING: u64 = 0x80;
const ENABLED: u64 = 0xc0;

/// A file with the fewest identities that one can have: 1 to 63.
pub struct File<'a> {
    /// Other harts set these bits.
    pending: &'a AtomicU64,
    enabled: u64,
    threshold: u64,
    delivers: bool,
    selected: u64,
}

/// The bit of an identity, or 0 if a file has no such identity.
pub fn bit(identity: u64) -> u64 {
    if identity < 64 { 1 << identity & !1 } else { 0 }
}

impl<'a> File<'a> {
    /// A file at reset, apart from what is pending.
    pub fn new(pending: &'a AtomicU64) -> Self {
        Self {
            pending,
            enabled: 0,
            threshold: 0,
            delivers: false,
            selected: 0,
        }
    }

    /// Whether it interrupts its hart.
    #[inline]
    pub fn is_raised(&self) -> bool {
        self.delivers && self.top() != 0
    }

    /// The most urgent identity that is pending, enabled and under the threshold, or 0.
    fn top(&self) -> u64 {
        let first = u64::from((self.pending.load(SeqCst) & self.enabled).trailing_zeros());
        let limit = if self.threshold == 0 {
            64
        } else {
            self.threshold
        };
        if first < limit { first } else { 0 }
    }

    /// Reads a CSR, if it is one of the file's and selects a register.
    pub fn read(&self, csr: u16) -> Option<u64> {
        Some(match (csr, self.selected) {
            (MISELECT, _) => self.selected,
            (MTOPEI, _) => self.top() << 16 | self.top(),
            (MIREG, DELIVERY) => self.delivers.into(),
            (MIREG, THRESHOLD) => self.threshold,
            (MIREG, PENDING) => self.pending.load(SeqCst),
            (MIREG, ENABLED) => self.enabled,
            (MIREG, DELIVERY..PENDING) => 0,
            (MIREG, PENDING..=0xff) if self.selected.is_multiple_of(2) => 0,
            _ => return None,
        })
    }

    /// Writes a CSR that [`Self::read`] gives.
    pub fn write(&mut self, csr: u16, value: u64) {
        match (csr, self.selected) {
            (MISELECT, _) => self.selected = value & 0xff,
            (MTOPEI, _) => _ = self.pending.fetch_and(!bit(self.top()), SeqCst),
            (MIREG, DELIVERY) => self.delivers = value & 1 != 0,
            (MIREG, THRESHOLD) => self.threshold = value & 63,
            (MIREG, PENDING) => self.pending.store(value & !1, SeqCst),
            (MIREG, ENABLED) => self.enabled = value & !1,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(file: &mut File, register: u64, value: u64) {
        file.write(MISELECT, register);
        file.write(MIREG, value);
    }

    #[test]
    fn it_is_raised_by_what_is_pending_enabled_and_under_the_threshold() {
        let pending = AtomicU64::new(bit(5) | bit(9) | bit(0) | bit(64));
        let mut file = File::new(&pending);
        set(&mut file, ENABLED, !0);
        assert!(!file.is_raised());
        set(&mut file, DELIVERY, 1);
        set(&mut file, THRESHOLD, 9);
        assert!(file.is_raised());
        assert_eq!(file.read(MTOPEI), Some(5 << 16 | 5));
        file.write(MTOPEI, 0);
        assert!(!file.is_raised());
        set(&mut file, THRESHOLD, 0);
        assert_eq!(file.read(MTOPEI), Some(9 << 16 | 9));
        file.write(MISELECT, PENDING + 1);
        assert_eq!(file.read(MIREG), None);
    }
}
