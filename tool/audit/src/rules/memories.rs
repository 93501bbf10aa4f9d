//! The memory that the system file itself gives out: its `<shared_memory>` and its `<memory_region>`s.

use septum_microkit::Map;
use septum_model::{Backing, Model};

use crate::party::Party;

pub struct Declared {
    pub size: u64,
    pub phys_addr: Option<u64>,
    /// Each with whether it may write.
    members: Vec<(Party, bool)>,
}

impl Declared {
    /// Whether a party may read it, or else write it.
    pub fn admits(&self, party: &Party, to_write: bool) -> bool {
        (self.members.iter()).any(|(member, writes)| member == party && (*writes || !to_write))
    }
}

pub fn declared(model: &Model) -> Vec<Declared> {
    let mut all = Vec::new();
    for shared in &model.shared {
        let members = shared
            .members
            .iter()
            .filter_map(|it| Some((Party::of_member(model, it)?, it.writable)));
        all.push(Declared {
            size: shared.size.value,
            phys_addr: shared.phys_addr.map(|it| it.value),
            members: members.collect(),
        });
    }
    for region in &model.plain.regions {
        let mut members = Vec::new();
        let mut add = |party: Party, maps: &[Map]| {
            let own = maps.iter().filter(|it| it.mr == region.name);
            members.extend(own.map(|it| (party.clone(), it.perms.write)));
        };
        for pd in model.plain.all_pds() {
            add(Party::Plain(pd.name.clone()), &pd.maps);
            (pd.vm.iter()).for_each(|vm| add(Party::PlainGuest(pd.name.clone()), &vm.maps));
        }
        for (at, device) in model.shared_devices.iter().enumerate() {
            if let Some(Backing::Sddf(links)) = &device.backing
                && (links.iter().flat_map(|it| &it.regions)).any(|(name, _)| *name == region.name)
            {
                members.push((Party::BackEnd(at), true));
            }
        }
        all.push(Declared {
            size: region.size,
            phys_addr: region.phys_addr,
            members,
        });
    }
    all
}
