//! Where RAM is for the guests whose addresses are physical: all on RISC-V, and any with unprotected
//! DMA. That must be settled for the whole system before any one guest is laid out.

use septum_board::dma::Kind;
use septum_board::extent::{Extent, LARGE_PAGE, PAGE};
use septum_board::{Board, KEPT_AT_THE_TOP};
use septum_host::Size;
use septum_model::{Model, Partition, SharedMemory};
use septum_source::{Diagnostics, Span, Spanned};

use crate::finder::Finder;
use crate::firmware::{self, with_share};
use crate::image::Image;
use crate::segment::base_of;
use crate::{banks, program};

/// The addresses that the file gives, and those that are chosen here.
pub struct Addresses {
    /// The start of each partition's RAM. A guest whose addresses are physical lacks one only after
    /// an error.
    pub ram: Vec<Option<Spanned<u64>>>,
    /// The physical address of each shared memory.
    pub shared: Vec<Option<Spanned<u64>>>,
    /// That of the memory of each of Septum's drivers, if nothing translates its device's addresses.
    pub drivers: Vec<Option<Spanned<u64>>>,
}

/// Memory that may go anywhere: its size, its name in a message, and where its address belongs.
type Floating<'a> = (Spanned<u64>, String, &'a mut Option<Spanned<u64>>);

/// Finds each such partition its RAM, and the memories that it shares their places.
pub fn settle(model: &Model, finder: &Finder, report: &mut Diagnostics) -> Addresses {
    let board = &model.board;
    let mut map = Map::new(model);
    let agreed = |shared| map.fix_shared(model, shared, report);
    let mut addresses = Addresses {
        shared: model.shared.iter().map(agreed).collect(),
        ram: model.partitions.iter().map(|it| it.ram_base).collect(),
        drivers: vec![None; model.drivers.len()],
    };

    let (mut floating, mut first_flat) = (Vec::<Floating>::new(), None);
    for (partition, base) in model.partitions.iter().zip(&mut addresses.ram) {
        let Some(size) = partition.memory.filter(|_| partition.is_physical(board)) else {
            continue;
        };
        let name = format!("the RAM of `{}`", partition.name.value);
        for bank in &partition.banks {
            map.fix(bank.value, format!("a bank of {name}"), bank.span, report);
        }
        let image = image(partition, board, finder);
        *base = base
            .or_else(|| firmware::linked_base(partition, size.value, board, finder))
            .or_else(|| linked_base(partition, size.value, board, image.as_ref()));
        if let Some(base) = base {
            map.fix(Extent::new(base.value, size.value), name, base.span, report);
            continue;
        }
        let is_flat = image.is_some_and(|image| image.is_flat());
        if is_flat && partition.firmware.is_none() {
            first_flat.get_or_insert(floating.len());
        }
        floating.push((size, name, base));
    }
    // A flat binary is most likely linked for the start of RAM, so the first gets that if it is free.
    if let Some(first) = first_flat.filter(|_| !board.translates_guests()) {
        let place = Extent::new(board.memory.base, floating[first].0.value);
        if board.memory.contains(place) && !map.taken.iter().any(|taken| taken.0.overlaps(place)) {
            let (size, name, base) = floating.remove(first);
            map.fix(place, name, size.span, report);
            *base = Some(size.map(|_| place.base));
        }
    }
    for (shared, base) in model.shared.iter().zip(&mut addresses.shared) {
        let mut guests = shared.physical_members(&model.partitions, board);
        if base.is_none() && (!board.translates_guests() || guests.next().is_some()) {
            let name = format!("shared memory `{}`", shared.name.value);
            floating.push((shared.size, name, base));
        }
    }
    let translates = (board.iommu.as_ref()).is_some_and(|iommu| iommu.kind != Kind::Mpu);
    for (at, (driver, base)) in model.drivers.iter().zip(&mut addresses.drivers).enumerate() {
        if driver.model.is_some() && (!translates || driver.devices[0].unprotected.is_some()) {
            let (value, span) = (model.driver_memory(at).1, driver.name.span);
            let name = format!("the driver of `{}`", driver.name.value);
            floating.push((Spanned { value, span }, name, base));
        }
    }

    // The largest need the widest alignment.
    floating.sort_by_key(|(size, ..)| std::cmp::Reverse(size.value));
    for (size, name, base) in floating {
        *base = map.take(size, name, report);
    }
    addresses
}

/// Why a guest's addresses are physical, as a message says it.
fn why(board: &Board) -> String {
    match board.translates_guests() {
        true => "with unprotected DMA".into(),
        false => format!("on {}", board.family()),
    }
}

/// The one address that a shared memory's `phys_addr` and its guests' `vaddr` give, if any does.
fn agreed_address(
    shared: &SharedMemory,
    partitions: &[Partition],
    board: &Board,
    report: &mut Diagnostics,
) -> Option<Spanned<u64>> {
    let guests = shared.physical_members(partitions, board);
    let mut given = (shared.phys_addr.into_iter()).chain(guests.filter_map(|member| member.vaddr));
    let first = given.next()?;
    for other in given.filter(|other| other.value != first.value) {
        report
            .error(
                other.span,
                format!("{} a guest's `vaddr` is physical", why(board)),
            )
            .also(first.span, format!("the memory is at {:#x}", first.value))
            .help("remove `vaddr`, or give the same address");
    }
    Some(first)
}

/// A partition's program. What is wrong with its file is reported when that is loaded.
fn image(partition: &Partition, board: &Board, finder: &Finder) -> Option<Image> {
    let (name, report) = (&partition.kernel.as_ref()?.path, &mut Diagnostics::new());
    let path = finder.kernel(name, board, report)?;
    Some(program::read((name, &path), partition, board, report)?.image)
}

/// The RAM that a partition's program was linked for, unless it does not say.
fn linked_base(
    partition: &Partition,
    size: u64,
    board: &Board,
    image: Option<&Image>,
) -> Option<Spanned<u64>> {
    let kernel = partition.kernel.as_ref()?;
    let usual = Extent::new(board.memory.base, size);
    let value = if let Some(address) = kernel.load_addr {
        base_of(with_share(partition, Extent::new(address.value, 1)), usual)
    } else if let Some(base) = board
        .u_boot_ram()
        .filter(|_| kernel.path.value == "builtin:u-boot")
    {
        // It is a flat binary, which cannot say so itself.
        base
    } else {
        match image? {
            // A flat binary stays where it would be if its addresses were not physical.
            Image::Raw {
                has_header: false, ..
            } if board.translates_guests() => usual.base,
            image => base_of(
                with_share(partition, banks::main_part(partition, board, image)?),
                usual,
            ),
        }
    };
    let span = kernel.load_addr.map_or(kernel.path.span, |at| at.span);
    Some(Spanned { value, span })
}

/// The RAM in use, each part with what uses it and where the file says so.
struct Map<'a> {
    board: &'a Board,
    taken: Vec<(Extent, String, Option<Span>)>,
}

impl<'a> Map<'a> {
    /// Starts with what firmware and plain regions have. Their clashes are reported with the other
    /// claims.
    fn new(model: &'a Model) -> Self {
        let reserved = (model.board.reserved.iter())
            .map(|kept| (kept.place(), format!("the RAM of {}", kept.holder), None));
        let regions = model.plain.regions.iter().filter_map(|region| {
            let place = Extent::new(region.phys_addr?, region.size);
            Some((place, format!("region `{}`", region.name), region.span))
        });
        Self {
            board: &model.board,
            taken: reserved.chain(regions).collect(),
        }
    }

    /// Takes the address that the file gives a shared memory, if it gives one.
    fn fix_shared(
        &mut self,
        model: &Model,
        shared: &SharedMemory,
        report: &mut Diagnostics,
    ) -> Option<Spanned<u64>> {
        let base = agreed_address(shared, &model.partitions, self.board, report)?;
        let place = Extent::new(base.value, shared.size.value);
        let name = format!("shared memory `{}`", shared.name.value);
        match shared.phys_addr {
            // It has been checked with the other claims.
            Some(_) => self.taken.push((place, name, Some(base.span))),
            None => self.fix(place, name, base.span, report),
        }
        Some(base)
    }

    fn fix(&mut self, place: Extent, name: String, span: Span, report: &mut Diagnostics) {
        let why = why(self.board);
        let help = format!("{why} these addresses are physical: move it, relinking its program");
        let ram = self.board.bank_at(place).unwrap_or(self.board.memory);
        if !ram.contains(place) {
            let message = format!("{name} at {place} is outside the board's RAM, {ram}");
            report.error(span, message).help(help);
        } else if let Some((at, other, there)) = self.taken.iter().find(|t| t.0.overlaps(place)) {
            report
                .error(span, format!("{name} at {place} overlaps {other} at {at}"))
                .also(*there, "that is placed here")
                .help(help);
        }
        self.taken.push((place, name, Some(span)));
    }

    /// Finds room as high as possible, since Septum's image goes as low as possible. A power of two
    /// that is aligned to its size takes one PMP entry, and all else two.
    fn take(
        &mut self,
        size: Spanned<u64>,
        name: String,
        report: &mut Diagnostics,
    ) -> Option<Spanned<u64>> {
        let taken: Vec<Extent> = self.taken.iter().map(|(place, ..)| *place).collect();
        let natural =
            Some(size.value).filter(|s| s.is_power_of_two() && !self.board.translates_guests());
        let mut area = self.board.memory;
        if self.board.microkit.is_some() && self.board.has_portable_guests() {
            area.size = area.size.saturating_sub(KEPT_AT_THE_TOP);
        }
        let least = if size.value < LARGE_PAGE {
            PAGE
        } else {
            LARGE_PAGE
        };
        // Many devices reach only the first 4 GiB.
        let low = Extent::new(area.base, area.end().min(1 << 32).saturating_sub(area.base));
        let fit = |taken: &[Extent]| {
            [low, area].into_iter().find_map(|area| {
                let mut alignments = natural.into_iter().chain([least]);
                alignments.find_map(|align| last_fit(area, size.value, align, taken))
            })
        };
        // Hazardous RAM is the last resort, and draws a warning.
        let hazards = self.board.hazards.iter().map(|hazard| hazard.place());
        let place = fit(&Vec::from_iter(hazards.chain(taken.clone()))).or_else(|| fit(&taken));
        let Some(place) = place else {
            let message = format!("{name} needs {} in one piece", Size(size.value));
            let error = report.error(size.span, message + ", which the board has not got free");
            for (at, other, _) in self.taken.iter().take(8) {
                error.help(format!("{at} is {other}"));
            }
            return None;
        };
        self.taken.push((place, name, Some(size.span)));
        Some(size.map(|_| place.base))
    }
}

/// The highest `size` aligned bytes of `area` that overlap nothing in `taken`.
fn last_fit(area: Extent, size: u64, align: u64, taken: &[Extent]) -> Option<Extent> {
    let mut end = area.end();
    loop {
        let base = end.checked_sub(size)? / align * align;
        let place = Some(Extent::new(base, size)).filter(|&place| area.contains(place))?;
        match taken.iter().find(|other| other.overlaps(place)) {
            Some(other) => end = other.base,
            None => return Some(place),
        }
    }
}
