//! Whether the board has enough RAM, and what a guest finds in its own.

use septum_board::extent::{ADDRESS_LIMIT, Extent};
use septum_host::Size;
use septum_source::{Diagnostics, Spanned};

use crate::model::Model;

/// Reports the element at which the board's RAM runs out. The kernel's own needs, which are
/// small, are known only when the image is laid out.
pub fn check(model: &Model, report: &mut Diagnostics) {
    let ram: u64 = model.board.usable_ram().iter().map(|bank| bank.size).sum();
    let in_ram = |address: u64| model.board.bank_at(Extent::new(address, 1)).is_some();
    let shared = model
        .shared
        .iter()
        .filter(|shared| shared.phys_addr.is_none_or(|at| in_ram(at.value)));
    let partitions = model
        .partitions
        .iter()
        .flat_map(|partition| partition.ram_sizes());
    // A plain system's kernel names the region that does not fit.
    let plain = model.plain.regions.iter();
    let plain = plain.filter(|region| region.phys_addr.is_none() && !model.partitions.is_empty());
    let plain = plain.filter_map(|region| {
        let (value, span) = (region.size.min(ADDRESS_LIMIT), region.span?);
        Some(Spanned { value, span })
    });
    let own = partitions.chain(shared.map(|shared| shared.size));
    let sizes: Vec<_> = own.chain(plain).collect();
    let mut so_far = 0;
    let last = sizes.iter().find(|size| {
        so_far += size.value;
        so_far >= ram
    });
    if let Some(last) = last {
        let total = Size(sizes.iter().map(|size| size.value).sum());
        let (name, has) = (&model.board.name, Size(ram));
        report
            .error(
                last.span,
                format!("not enough RAM: the system asks for {total}, and `{name}` has {has}"),
            )
            .help("ask for less memory; Septum also needs room for itself and each guest's images");
    }
}

/// Says what a partition with `clear="false"` may read.
pub fn check_clearing(model: &Model, report: &mut Diagnostics) {
    for partition in &model.partitions {
        let (Some(span), name) = (partition.keeps_ram, &partition.name.value) else {
            continue;
        };
        if model.measure {
            (report.error(span, "`clear=\"false\"` cannot go with `measure`"))
                .help("a report would leave out what the guest has found in its RAM");
            continue;
        }
        let message = format!("`{name}` can read what its RAM held before Septum started");
        (report.warning(span, message))
            .help("that may be the boot loader's data, or any partition's from before a reset")
            .help("restarts still zero it");
    }
}
