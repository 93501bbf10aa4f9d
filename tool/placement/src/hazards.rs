//! Warns of each owner of an address through which it could harm its neighbours.

use septum_board::Board;
use septum_board::extent::Extent;
use septum_board::ram::Reserved;
use septum_model::Model;
use septum_source::{Diagnostics, Span};

use crate::physical::Addresses;

/// Addresses that the system gives to a guest or a PD.
struct Grant {
    place: Extent,
    /// As "`rtc0` of partition `linux`".
    name: String,
    span: Option<Span>,
    /// Whether the rules for DMA speak of it, if that is the only harm.
    is_dma_covered: bool,
}

/// Checks a system whose RAM has been placed. Returns the board's reserved ranges and the hazardous
/// RAM that the system has not taken, so that Septum's own memory goes elsewhere.
pub fn check(model: &Model, addresses: &Addresses, report: &mut Diagnostics) -> Vec<Reserved> {
    let mut reserved = model.board.reserved.clone();
    // What clashes with another's addresses has its error already.
    if report.has_errors() {
        return reserved;
    }
    let grants = grants(model, addresses);
    for grant in &grants {
        // Access is granted by the page.
        let pages = grant.place.pages();
        let mut hazards = hazards(&model.board, grant.is_dma_covered);
        if let Some((place, what)) = hazards.find(|(place, _)| place.overlaps(pages)) {
            let message = format!(
                "{} covers {what}, so the whole system must trust whoever has it",
                grant.name
            );
            let help = format!("leave out {place}, unless that trust is meant");
            report.warning(grant.span, message).help(help);
        }
    }
    let board = &model.board;
    let mut taken: Vec<_> = grants.iter().map(|grant| grant.place.pages()).collect();
    for hazard in &board.hazards {
        taken.extend(reserved.iter().map(Reserved::place));
        if board.bank_at(hazard.place()).is_some() {
            let free = hazard.place().less(&taken).into_iter();
            reserved.extend(free.map(|place| Reserved::new(place, &hazard.what)));
        }
    }
    reserved
}

/// The board's list, and then what its other keys imply.
fn hazards(board: &Board, is_dma_covered: bool) -> impl Iterator<Item = (Extent, String)> {
    let listed = board.hazards.iter();
    let listed = listed.filter(move |hazard| !(hazard.dma && is_dma_covered));
    let reserved = board.reserved.iter();
    let masks = board.way_masks.iter();
    (listed.map(|hazard| (hazard.place(), hazard.what.clone())))
        .chain(reserved.map(|kept| (kept.place(), format!("what {} keeps", kept.holder))))
        .chain(masks.map(|masks| (masks.registers, "the cache controller".into())))
}

fn grants(model: &Model, addresses: &Addresses) -> Vec<Grant> {
    let memory = |base, size, name, span| Grant {
        place: Extent::new(base, size),
        name,
        span,
        is_dma_covered: false,
    };
    let mut all = Vec::new();
    for (partition, base) in model.partitions.iter().zip(&addresses.ram) {
        let owner = &partition.name.value;
        let ram = base.zip(partition.memory);
        if let Some((base, size)) = ram.filter(|_| partition.is_physical(&model.board)) {
            let name = format!("the RAM of `{owner}`");
            all.push(memory(base.value, size.value, name, Some(base.span)));
        }
        let physical = |_: &&_| partition.is_physical(&model.board);
        for bank in partition.banks.iter().filter(physical) {
            let (Extent { base, size }, name) = (bank.value, format!("a bank of `{owner}`"));
            all.push(memory(base, size, name, Some(bank.span)));
        }
        for owned in &partition.devices {
            all.extend(owned.device.regs.iter().map(|&place| Grant {
                place,
                name: format!("`{}` of partition `{owner}`", owned.name.value),
                span: Some(owned.regs_span),
                is_dma_covered: owned.device.dma.is_some(),
            }));
        }
    }
    for (shared, base) in model.shared.iter().zip(&addresses.shared) {
        let (name, size) = (&shared.name.value, shared.size.value);
        all.extend(base.map(|base| {
            let name = format!("shared memory `{name}`");
            memory(base.value, size, name, Some(base.span))
        }));
    }
    for region in &model.plain.regions {
        let name = format!("region `{}`", region.name);
        all.extend(region.phys_addr.map(|base| Grant {
            is_dma_covered: true,
            ..memory(base, region.size, name, region.span)
        }));
    }
    all.retain(|grant| grant.place.is_valid());
    all
}
