//! What a world may reach: its virtual PMP, less what the partition does not own and what the
//! policy hides. The monitor checks its own accesses against that, and compiles it for the hardware.

use core::ops::Range;

use septum_protocols::firmware::{Grant, PMP_ENTRIES, View};

use crate::hart::Mode;
use crate::pmp::Pmp;
use crate::pmp::config::{NA4, NAPOT, R, RWX, TOR, W, X};

/// The most ranges that a policy can set apart.
pub const MAX_CARVED: usize = 5;

/// What a policy lays over the virtual PMP.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    /// The guest's own grants are out of reach.
    pub hides_private: bool,
    /// Ranges with the rights to them. The first match counts, before the virtual PMP.
    pub carved: [(Range<u64>, u8); MAX_CARVED],
    /// Nothing else is within reach.
    pub exclusive: bool,
    /// The devices of confidential VMs are within reach.
    pub shows_confidential: bool,
}

/// The rights of some code.
pub struct Reach<'a> {
    /// The partition's.
    pub grants: &'a [Grant],
    /// The hart's.
    pub pmp: &'a Pmp,
    /// The policy's.
    pub overlay: Overlay,
    /// The mode in which it fetches.
    pub mode: Mode,
    /// The mode in which it loads and stores. `None` makes all of those trap.
    pub data_mode: Option<Mode>,
}

impl Reach<'_> {
    /// The rights at an address in a grant, and an address up to which they hold.
    fn rights(&self, grant: &Grant, address: u64) -> (u8, u64) {
        let mut end = grant.window.base + grant.window.size;
        let mut most = grant.rights as u8 & RWX;
        if grant.private == Grant::CONFIDENTIAL {
            return (
                if self.overlay.shows_confidential {
                    most
                } else {
                    0
                },
                end,
            );
        } else if self.overlay.hides_private && grant.private != 0 {
            return (0, end);
        }
        for (range, rights) in &self.overlay.carved {
            if range.contains(&address) {
                return (most & rights, end.min(range.end));
            }
            if range.start > address {
                end = end.min(range.start);
            }
        }
        if self.overlay.exclusive {
            return (0, end);
        }
        // The entries' bounds are the same for every mode.
        let (mut rights, until) = self.pmp.rights(address, self.mode);
        match self.data_mode {
            Some(mode) if mode == self.mode => {}
            Some(mode) => rights = rights & X | self.pmp.rights(address, mode).0 & (R | W),
            None => most &= X,
        }
        (most & rights, end.min(until))
    }

    /// The grant that an address lies in.
    pub fn grant(&self, address: u64) -> Option<&Grant> {
        (self.grants.iter()).find(|grant| grant.window.offset(address).is_some())
    }

    /// Whether it has the `wanted` rights to one access of `width` bytes.
    pub fn permits(&self, address: u64, width: u64, wanted: u8) -> bool {
        self.grant(address).is_some_and(|grant| {
            let (rights, end) = self.rights(grant, address);
            rights & wanted == wanted && end - address >= width
        })
    }

    /// Whether it has them to every byte of a range.
    pub fn covers(&self, mut range: Range<u64>, wanted: u8) -> bool {
        while !range.is_empty() {
            match (self.grant(range.start)).map(|grant| self.rights(grant, range.start)) {
                Some((rights, end)) if rights & wanted == wanted => range.start = end,
                _ => return false,
            }
        }
        true
    }

    /// Whether it has all the partition's rights to every emulated device.
    pub fn has_emulated(&self) -> bool {
        let mut emulated = self.grants.iter().filter(|grant| grant.emulated != 0);
        emulated.all(|grant| {
            let Grant { window, rights, .. } = grant;
            self.covers(window.base..window.base + window.size, *rights as u8)
        })
    }

    /// The real entries that permit the same, or `None` if there are too few. The hart is
    /// `missing` so many.
    pub fn compile(&self, missing: u64) -> Option<View> {
        let mut entries = Entries::default();
        for grant in self.grants.iter().filter(|grant| grant.emulated == 0) {
            let (mut run, mut held) = (grant.window.base..grant.window.base, 0);
            while grant.window.offset(run.end).is_some() {
                let (rights, end) = self.rights(grant, run.end);
                // An access across two entries fails, so a bound stays if an aligned one can cross it.
                if rights != held || !run.end.is_multiple_of(8) {
                    entries.add(&run, held)?;
                    (run.start, held) = (run.end, rights);
                }
                run.end = end;
            }
            entries.add(&run, held)?;
        }
        (entries.used + missing as usize <= PMP_ENTRIES).then_some(entries.view)
    }
}

#[derive(Default)]
struct Entries {
    view: View,
    used: usize,
    /// The address in the last entry, if it can serve as the bottom of a range.
    top: Option<u64>,
}

impl Entries {
    fn add(&mut self, range: &Range<u64>, rights: u8) -> Option<()> {
        let size = range.end - range.start;
        if rights == 0 || size == 0 {
            return Some(());
        }
        if self.top.take() != Some(range.start) {
            if size == 4 {
                return self.push(range.start, NA4 | rights);
            }
            if size.is_power_of_two() && range.start.is_multiple_of(size) {
                return self.push(range.start | (size / 2 - 1), NAPOT | rights);
            }
            self.push(range.start, 0)?;
        }
        self.top = Some(range.end);
        self.push(range.end, TOR | rights)
    }

    fn push(&mut self, address: u64, config: u8) -> Option<()> {
        if self.used == PMP_ENTRIES {
            return None;
        }
        self.view.addresses[self.used] = address >> 2;
        self.view.configs[self.used] = config;
        self.used += 1;
        Some(())
    }
}
