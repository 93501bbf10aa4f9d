//! The colours of everything in an expanded system.

use septum_board::extent::{Extent, PAGE};
use septum_link::{Coloring, Colors};
use septum_model::{Partition, Who};
use septum_source::Diagnostics;

use crate::draft::Draft;
use crate::regions::{dump_regions, gate_region, ram_region, slot_region};
use crate::role::{Duty, Role, Serves};

/// A partition's colours go to its cores, or to its PDs if it shares those, and to each region that its broker or VMM maps. The rest
/// has the unreserved colours, or failing those, a partition's that is not critical.
pub fn coloring(draft: &Draft, report: &mut Diagnostics) -> Coloring {
    let (model, system) = (draft.model, &draft.system);
    if !model.has_colors() {
        return Coloring::default();
    }
    let host = |candidates: &mut dyn Iterator<Item = &Partition>| {
        let host = candidates.max_by_key(|partition| !partition.critical);
        model.unreserved_colors().or(model.colors_of(host?))
    };
    let mut coloring = Coloring {
        common: host(&mut model.partitions.iter()).unwrap_or_default(),
        ..Coloring::default()
    };
    let (pds, regions) = (system.all_pds(), system.regions_by_name());
    for (index, partition) in model.partitions.iter().enumerate() {
        let (name, colors) = (&partition.name.value, model.colors_of(partition));
        let colors = colors.unwrap_or_default();
        if model.windows_of(index).is_none() {
            let cores = partition.cpus.value.iter();
            coloring.cores.extend(cores.map(|&n| (n as u32, colors)));
        } else {
            let is_own =
                |role: Role| role.serves == Serves::Partition(index) && role.duty != Duty::Steward;
            let own = (pds.iter()).filter(|pd| draft.roles.of(&pd.name).is_some_and(is_own));
            (coloring.pds).extend(own.map(|pd| (pd.name.clone(), colors)));
        }
        let broker = draft.roles.broker(index);
        let brokers = pds.iter().copied().filter(|pd| pd.name == broker);
        let own = brokers.flat_map(|broker| broker.children.iter().chain([broker]));
        // Managers can have these copied as often as they like.
        let slots = [1, 2].map(|slot| slot_region(partition, slot));
        let is_stewards = |name| slots.contains(name) || dump_regions(partition).contains(name);
        let maps = own
            .flat_map(|pd| &pd.maps)
            .filter(|it| !is_stewards(&it.mr));
        coloring
            .regions
            .extend(maps.map(|m| (m.mr.clone(), colors)));

        let ram = regions.get(ram_region(partition).as_str());
        if ram.is_some_and(|ram| ram.phys_addr.is_some()) && colors != Colors::ANY {
            let message = format!(
                "`{name}` must be contiguous for `dma=\"unprotected\"`, so it would have pages of \
                 every colour"
            );
            report
                .error(partition.name.span, message)
                .help("no partition of this system can have `colors`");
        }
    }
    for (shared, address) in model.shared.iter().zip(&draft.placement.shared) {
        let mut members = shared.members.iter().filter_map(|m| match m.who.value {
            Who::Partition { index, .. } => Some(&model.partitions[index]),
            Who::Pd { .. } => None,
        });
        let colors = host(&mut members).unwrap_or(coloring.common);
        coloring.regions.insert(shared.name.value.clone(), colors);
        // The ringer's broker writes a gate as often as it likes, as a member does the memory.
        let count = shared.members.len();
        let pairs = (0..count).flat_map(|from| (0..count).map(move |to| (from, to)));
        let gates = pairs.map(|(from, to)| gate_region(shared, from, to));
        let gates = gates.filter(|gate| regions.contains_key(gate.as_str()));
        coloring.regions.extend(gates.map(|gate| (gate, colors)));
        let Some(address) = address.filter(|_| shared.cached) else {
            continue;
        };
        let place = Extent::new(address.value, shared.size.value);
        let pages = place.range().step_by(PAGE as usize);
        let mut pages = pages.take(Colors::MOST as usize);
        if model.board.bank_at(place).is_some() && !pages.all(|page| colors.holds(page)) {
            let name = &shared.name.value;
            report
                .warning(address.span, format!("`{name}` lies in reserved colours"))
                .help("its members can evict the lines of those colours' owners")
                .help("remove `phys_addr`, or add cached=\"false\"");
        }
    }
    coloring
}
