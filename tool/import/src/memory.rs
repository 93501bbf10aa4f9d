//! A board's RAM, and what its tree reserves of that.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use dtoolkit::model::DeviceTree;
use septum_board::extent::{Extent, PAGE};
use septum_source::value;

use super::notation::{hex, quoted};
use super::tree::{Node, Tree};

const MOST_BANKS: usize = 64;

/// A bank as `--memory` gives it: `BASE:SIZE`, or `SIZE` alone.
#[derive(Clone, Copy, Debug)]
pub struct Bank {
    base: Option<u64>,
    size: u64,
}

impl FromStr for Bank {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (base, size) = text
            .split_once(':')
            .map_or((None, text), |(base, size)| (Some(base), size));
        Ok(Self {
            base: base.map(value::number).transpose()?,
            size: value::size(size)?,
        })
    }
}

/// A bank that is given must not cover a device, as it would with the wrong base.
fn place(tree: &Tree, Bank { base, size }: Bank) -> Result<Extent> {
    let listed = tree
        .of_type("memory")
        .find_map(|node| Some(node.regs.first()?.base));
    let base = base
        .or(listed)
        .context("it does not say where RAM starts; give `--memory BASE:SIZE`")?;
    let bank = Extent::new(base, size);
    ensure!(
        bank.is_valid() && bank.pages() == bank,
        "`--memory` must be whole pages, within 40 address bits"
    );
    let is_wired = |node: &&Node| node.has("interrupts") || node.has("interrupt-controller");
    let mut devices = tree.nodes.iter().filter(is_wired);
    if let Some(node) = devices.find(|node| node.regs.iter().any(|regs| regs.overlaps(bank))) {
        bail!("`--memory` at {bank} covers {}", node.path);
    }
    Ok(bank)
}

/// Those that are `given`, or else the tree's.
pub fn banks(tree: &Tree, given: &[Bank]) -> Result<Vec<Extent>> {
    let nodes = tree.of_type("memory").filter(|node| node.is_enabled);
    let all = match given {
        [] => nodes.flat_map(|node| node.regs.clone()).collect(),
        _ => given
            .iter()
            .map(|&bank| place(tree, bank))
            .collect::<Result<Vec<_>>>()?,
    };
    let mut banks = Vec::new();
    for bank in all.into_iter().filter(|bank| bank.size != 0) {
        ensure!(
            bank.is_valid(),
            "its RAM at {bank} is beyond 40 address bits"
        );
        let (base, end) = (bank.base.next_multiple_of(PAGE), bank.end() / PAGE * PAGE);
        banks.extend((base < end).then(|| (Extent::new(base, end - base), ())));
    }
    let banks = Vec::from_iter(merged(banks, true).into_iter().map(|(bank, ())| bank));
    ensure!(
        !banks.is_empty(),
        "it has no RAM; if the boot loader fills that in, give `--memory BASE:SIZE`, or import /sys/firmware/fdt from the running board"
    );
    ensure!(
        banks.len() <= MOST_BANKS,
        "it has over {MOST_BANKS} banks of RAM"
    );
    Ok(banks)
}

/// What the tree reserves of RAM, and the `others`, wherever those are.
pub fn reserved<'a>(
    source: &DeviceTree,
    tree: &'a Tree,
    banks: &[Extent],
    others: &[(Extent, &'a str)],
) -> Vec<(Extent, &'a str)> {
    let nodes = tree.nodes.iter();
    let nodes = nodes.filter(|node| node.is_enabled && node.path.starts_with("/reserved-memory/"));
    let named = nodes.flat_map(|node| node.regs.iter().map(|&place| (place, node.path.as_str())));
    let bare = source.memory_reservations.iter();
    let bare = bare.map(|kept| (Extent::new(kept.address(), kept.size()), "/memreserve/"));
    let others = others.iter().filter(|(place, _)| place.is_valid());
    let mut inside = Vec::from_iter(others.map(|&(place, holder)| (place.pages(), holder)));
    for (place, holder) in named.chain(bare) {
        for bank in banks.iter().filter(|bank| bank.overlaps(place)) {
            let (base, end) = (place.base.max(bank.base), place.end().min(bank.end()));
            inside.push((Extent::new(base, end - base).pages(), holder));
        }
    }
    merged(inside, false)
}

/// The board file's `reserved`.
pub fn reserved_key(reserved: &[(Extent, &str)]) -> String {
    let rows = reserved.iter().map(|(place, holder)| {
        let (base, size, holder) = (hex(place.base), hex(place.size), quoted(holder));
        format!("\n    {{ base = {base}, size = {size}, holder = {holder} }},")
    });
    let rows: String = rows.collect();
    format!(
        "reserved = [{rows}{}]\n",
        if rows.is_empty() { "" } else { "\n" }
    )
}

/// Joins the ranges that overlap, or that `touch`, lowest first.
fn merged<T>(mut ranges: Vec<(Extent, T)>, touch: bool) -> Vec<(Extent, T)> {
    ranges.sort_by_key(|(place, _)| place.base);
    ranges.dedup_by(|(next, _), (run, _)| {
        let joins = next.base < run.end() + u64::from(touch);
        if joins {
            run.size = run.end().max(next.end()) - run.base;
        }
        joins
    });
    ranges
}
