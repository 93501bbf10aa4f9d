//! A finished expansion.

use std::collections::BTreeMap;

use septum_link::Additions;
use septum_microkit::{Prefill, System};
use septum_source::Diagnostics;

use crate::regions::{config_region, doorbell_region};
use crate::role::Roles;

/// A system in Microkit's terms, and what those cannot say of it.
#[derive(Clone)]
pub struct Plan {
    /// Every PD, region and channel: the system file's own, and Septum's.
    pub system: System,
    /// What only the embedded kernel's linker understands.
    pub additions: Additions,
    /// What each of Septum's PDs is for.
    pub roles: Roles,
    /// Each region that is a guest's RAM or a part of that, with the name of the whole.
    pub(crate) guest_ram: BTreeMap<String, String>,
}

impl Plan {
    /// Reports each of the system file's `plain` PDs that has the name of one of Septum's.
    pub fn check_names(&self, plain: &System, report: &mut Diagnostics) {
        for pd in plain.all_pds() {
            if let Some(role) = self.roles.of(&pd.name) {
                let message = format!("two protection domains are called `{}`", pd.name);
                (report.error(pd.span, message)).help(format!(
                    "the other is Septum's own {} PD; rename this one",
                    role.duty.program()
                ));
            }
        }
    }

    /// The table that one of Septum's PDs starts with.
    pub fn table(&self, pd: &str) -> Option<&[u8]> {
        self.contents(&config_region(pd))
    }

    /// The table of a broker's or a relay's doorbells.
    pub fn doorbell_table(&self, pd: &str) -> Option<&[u8]> {
        self.contents(&doorbell_region(pd))
    }

    /// The same plan, with another table for `pd`. `None` if that has no table.
    pub fn with_table(mut self, pd: &str, table: &[u8]) -> Option<Self> {
        let name = config_region(pd);
        let region = self.system.regions.iter_mut().find(|it| it.name == name)?;
        region.prefill = Some(Prefill::Bytes(table.into()));
        Some(self)
    }

    /// The name of the guest RAM that `region` is, or is a part of.
    pub fn guest_ram(&self, region: &str) -> Option<&str> {
        self.guest_ram.get(region).map(String::as_str)
    }

    fn contents(&self, name: &str) -> Option<&[u8]> {
        let region = self.system.regions.iter().find(|it| it.name == name)?;
        match &region.prefill {
            Some(Prefill::Bytes(bytes)) => Some(bytes),
            _ => None,
        }
    }
}
