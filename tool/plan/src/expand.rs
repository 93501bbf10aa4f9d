//! The order in which features add to a plan.

use septum_link::Additions;
use septum_model::Model;
use septum_placement::Placement;
use septum_source::Diagnostics;

use crate::colors::coloring;
use crate::draft::Draft;
use crate::plan::Plan;
use crate::regions::ram_regions;
use crate::role::Roles;
use crate::setting::Setting;
use crate::sharing::shared_core;

/// One more than the highest core that a plan for seL4 will use. That chooses among the SDK's
/// kernels, and the plan depends on the choice.
pub fn cores_needed(model: &Model) -> u32 {
    let guests = model.partitions.iter().flat_map(|it| &it.cpus.value);
    let highest = guests.max().map(|&core| core.max(shared_core(model)));
    (model.plain.cores_needed()).max(highest.map_or(0, |core| core as u32 + 1))
}

/// Expands a model that has no errors.
pub fn expand(
    model: &Model,
    placement: &Placement,
    setting: &Setting,
    report: &mut Diagnostics,
) -> Option<Plan> {
    let mut draft = Draft {
        model,
        placement,
        guests: &placement.guests,
        setting,
        system: model.plain.clone(),
        roles: Roles::default(),
        candidates: Vec::new(),
        ringers: Vec::new(),
        rings: Vec::new(),
        offers: Vec::new(),
        monitors: Vec::new(),
        held: Vec::new(),
        crowds: Vec::new(),
        owners: Vec::new(),
        window_channels: Default::default(),
        relayed_pds: Default::default(),
    };
    let mut brokers = Vec::from_iter((0..model.partitions.len()).map(|it| draft.partition(it)));
    draft.stewards();
    let relays = draft.shared_memory(&mut brokers);
    for broker in &mut brokers {
        draft.window_bell(broker);
        draft.device_lines(broker);
    }

    // Every table that is filled in below has room for what passes these.
    report.stage(|report| {
        draft.warn_of_timer_rival(report);
        draft.warn_of_lodgers(report);
        brokers.iter().for_each(|broker| broker.check(report));
        draft.check_lines(report);
        draft.check_ttc(report);
        draft.check_eemi(report);
        draft.check_dma(report);
        draft.check_messages(report);
        draft.check_drivers(report);
        draft.check_kernel(report);
        draft.check_firmware(report);
        draft.check_plic(report);
        draft.check_direct(report);
        draft.check_attachable(report);
        draft.check_processors(report);
        draft.check_device_core(report);
        draft.check_stewards(report);
        draft.check_schedules(report);
        Some(())
    })?;

    let (mut io, mut filler) = (None, None);
    if model.has_health() {
        let brokers = Vec::from_iter(brokers.into_iter().map(|broker| draft.finish(broker)));
        let filler_pd;
        (filler_pd, filler) = draft.filler(relays.len()).unzip();
        let mut health = draft.health(brokers, filler_pd);
        io = draft.iommu(&mut health);
        for relay in relays {
            draft.adopt_relay(&mut health, relay);
        }
        for index in model.stewarded() {
            draft.adopt_steward(&mut health, index);
        }
        draft.fix_dumps();
        draft.system.pds.insert(0, health);
        draft.way_masks();
    }
    debug_assert!(!setting.is_sel4() || draft.system.cores_needed() == cores_needed(model));
    let additions = Additions {
        regulators: draft.regulators(report),
        timetables: draft.timetables(report),
        coloring: coloring(&draft, report),
        alarms: draft.alarms(),
        processors: draft.processors(),
        candidates: draft.candidates,
        ringers: draft.ringers,
        rings: draft.rings,
        offers: draft.offers,
        monitors: draft.monitors,
        held: draft.held,
        crowds: draft.crowds,
        io,
        filler,
    };
    let guests = model.partitions.iter().zip(&placement.guests);
    let ram = guests.flat_map(|(partition, guest)| ram_regions(partition, &guest.view));
    Some(Plan {
        system: draft.system,
        additions,
        roles: draft.roles,
        guest_ram: ram.map(|(name, _)| (name.clone(), name)).collect(),
    })
}
