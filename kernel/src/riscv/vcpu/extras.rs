//! What only some vCPUs have: the state of extensions, performance counters, a vendor's CSRs, and
//! devices that come and go.

use septum_protocols::label::Error;
use septum_protocols::riscv::counter;
use septum_protocols::riscv::units::Units;
use zerocopy::FromZeros;

use super::state::Vcpu;
use crate::riscv::counters::{self, COUNTS, EVENTS};
use crate::riscv::extensions::Extensions;
use crate::riscv::{units, vendor};

/// Where a vCPU keeps those while they are not in the hart.
#[derive(FromZeros)]
pub struct Store {
    /// The guest's units, while it runs a confidential VM or another vCPU is resident.
    pub units: Units,
    counters: counters::Saved,
    vendor_csrs: vendor::Values,
}

impl Vcpu {
    /// Where the units that it has in the hart belong.
    fn current_units(&self) -> Option<&Units> {
        self.monitor.vm.or(Some(&self.store.as_ref()?.units))
    }

    /// It is no longer resident. The vendor's CSRs get their `first` values back.
    pub fn save_extras(&mut self, extensions: &Extensions, first: &vendor::Values) {
        if let Some(to) = self.current_units() {
            units::save(extensions, to);
            units::wipe_priorities(extensions);
        }
        let Some(store) = &mut self.store else { return };
        if self.counters != 0 {
            store.counters = [[0; 2]; 32];
            counters::exchange(self.counters, &mut store.counters);
        }
        if self.monitor.is_present() {
            store.vendor_csrs = vendor::exchange(first);
        }
    }

    pub fn restore_extras(&mut self, extensions: &Extensions) {
        match self.current_units() {
            Some(from) => units::restore(extensions, from),
            None => units::wipe(extensions),
        }
        let Some(store) = &mut self.store else { return };
        if self.counters != 0 {
            counters::exchange(self.counters, &mut store.counters);
        }
        if self.monitor.is_present() {
            vendor::exchange(&store.vendor_csrs);
        }
    }

    /// See [`septum_protocols::riscv::COUNTER`]. It is resident, and not loaded.
    pub fn set_counter(&mut self, [index, what, event, value]: [u64; 4]) -> Result<(), Error> {
        let bit = 1u64.checked_shl(index as u32).unwrap_or(0) & self.counters;
        if bit == 0 {
            return Err(Error::Range);
        }
        let index = bit.trailing_zeros() as usize;
        if what & counter::SELECT != 0 {
            counters::swap::<EVENTS>(index, event);
        }
        if what & counter::LOAD != 0 {
            counters::swap::<COUNTS>(index, value);
        }
        let lent = match self.monitor.runs_firmware {
            true => &mut self.set_aside,
            false => &mut self.lent,
        };
        lent.stopped = lent.stopped & !bit | if what & counter::RUN == 0 { bit } else { 0 };
        Ok(())
    }
}
