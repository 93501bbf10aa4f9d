//! The schedules of cores whose time is divided into windows.

use septum_microkit::PAGE;
use septum_protocols::boot::{Owner, ThreadSpec, cap, flag};
use septum_protocols::schedule::{Domain, NOBODY, Slot, Table};
use septum_protocols::sel4::slot;
use septum_protocols::{cache, extension};
use zerocopy::{FromZeros, IntoBytes};

use crate::Colors;
use crate::lines::{owner, timer_owners};
use crate::memory::{Full, Memory};
use crate::threads::{self, Threads};

/// One core's schedule. Microkit's format cannot say this.
#[derive(Clone, Debug, PartialEq)]
pub struct Timetable {
    /// The core.
    pub core: u32,
    /// Those who have time there. The first also has each of the core's PDs that no other names.
    pub tenancies: Vec<Tenancy>,
    /// They fill the period.
    pub turns: Vec<Turn>,
    /// The tenancy that gets the time which others leave unused, or 0.
    pub background: usize,
    /// Whether each switch empties the core's own caches and predictors.
    pub flushes: bool,
}

/// PDs that have the same windows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tenancy {
    /// Their names, on whatever core they are. A vCPU goes with its parent.
    pub pds: Vec<String>,
    /// Whether the background gets the time in which none of them can run.
    pub lends: bool,
    /// Whether that includes the time in which their guest waits for an interrupt.
    pub lends_sleep: bool,
    /// What a trace calls them.
    pub tag: u8,
}

/// A window.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    /// Its end, in microseconds from the start of the period.
    pub end: u32,
    /// Whose it is.
    pub tenancy: usize,
    /// The PD that is notified of its start, and the channel.
    pub listener: Option<(String, u8)>,
}

impl Timetable {
    /// The tenancy that names a PD, or else the first.
    pub fn tenancy_of(&self, pd: &str) -> usize {
        let names = |it: &Tenancy| it.pds.iter().any(|name| name == pd);
        self.tenancies.iter().position(names).unwrap_or(0)
    }

    /// Marks the threads, and puts the kernel's table in the image.
    pub(crate) fn grant(
        &self,
        colors: Colors,
        threads: &mut Threads,
        memory: &mut Memory,
    ) -> Result<(), Full> {
        let members = self.members(threads);
        let mut table = Table::new_zeroed();
        for (number, domain) in table.domains.iter_mut().enumerate() {
            *domain = self.domain(number, &members, threads);
        }
        for ((spec, _), &member) in threads.specs.iter_mut().zip(&members) {
            let Some(number) = member else { continue };
            spec.flags |= flag::WINDOWED;
            if spec.core == self.core {
                spec.peers &= !table.domains[number].outside;
                threads::meter(spec);
            }
            if spec.flags & flag::VCPU != 0 && self.tenancies[number].lends_sleep {
                spec.flags |= flag::LENDS;
            }
        }

        table.period = self.turns.last().map_or(0, |turn| turn.end);
        (table.background, table.flushes) = (self.background as u16, self.flushes.into());
        (table.slots.iter_mut()).for_each(|slot| slot.end = table.period);
        for (slot, turn) in table.slots.iter_mut().zip(&self.turns) {
            let listener = turn.listener.as_ref();
            *slot = Slot {
                end: turn.end,
                domain: turn.tenancy as u16,
                listener: listener.map_or_else(Owner::default, |(pd, channel)| {
                    owner(threads.index_of(pd), *channel)
                }),
            };
        }
        let page = memory.stored(colors, PAGE, table.as_bytes())?;
        threads.schedules[self.core as usize] = page.start();
        Ok(())
    }

    /// By thread: its tenancy, if it has one here.
    fn members(&self, threads: &Threads) -> Vec<Option<usize>> {
        let mut members = vec![None; threads.specs.len()];
        for (number, tenancy) in self.tenancies.iter().enumerate() {
            (tenancy.pds.iter()).for_each(|pd| members[threads.index_of(pd)] = Some(number));
        }
        let of = |(index, (spec, _)): (usize, &(ThreadSpec, _))| {
            let is_vcpu = spec.flags & flag::VCPU != 0;
            let named = members[if is_vcpu { spec.parent as usize } else { index }];
            named.or((spec.core == self.core).then_some(0))
        };
        threads.specs.iter().enumerate().map(of).collect()
    }

    fn domain(&self, number: usize, members: &[Option<usize>], threads: &Threads) -> Domain {
        let tenancy = self.tenancies.get(number);
        let mut domain = Domain {
            vcpu: NOBODY,
            regulator: NOBODY,
            lends: tenancy.is_some_and(|it| it.lends).into(),
            tag: tenancy.map_or(0, |it| it.tag),
            ..Domain::new_zeroed()
        };
        for (index, (spec, _)) in threads.specs.iter().enumerate() {
            let is_here = spec.core == self.core;
            if members[index].is_some_and(|own| own != number) {
                domain.closed[index / 64] |= 1 << (index % 64);
                domain.outside |= u64::from(is_here) << spec.rank;
            } else if is_here && spec.flags & flag::VCPU != 0 {
                domain.vcpu = index as u8;
            } else if is_here && spec.caps[slot::CALL + cache::COUNTER].kind == cap::COUNTER {
                domain.regulator = index as u8;
            } else if is_here && spec.caps[extension::SLOT].kind == cap::WAIT {
                domain.timers = timer_owners(index).map(|(_, owner)| owner);
            }
        }
        for (line, spec) in threads.lines.iter().enumerate() {
            let holder = usize::from(spec.thread);
            if spec.used != 0
                && members[holder] == Some(number)
                && threads.specs[holder].0.core == self.core
            {
                domain.lines[line / 32] |= 1 << (line % 32);
                domain.words |= 1 << (line / 32);
            }
        }
        domain
    }
}
