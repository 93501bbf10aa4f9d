//! The clocks of devices. A guest gets fixed ones, since no partition has the clock controller.

use std::collections::{BTreeMap, BTreeSet};

use super::notation::{identifier, note};
use super::tree::{Node, Specifier, Tree};

/// The clock whose rate the tree does not give.
const ASSUMED: (&str, u32) = ("assumed_clk", 100_000_000);

/// The board file's `[clocks]`.
#[derive(Default)]
pub struct Clocks {
    rates: BTreeMap<String, u32>,
    /// The devices that have [`ASSUMED`].
    unsure: BTreeSet<String>,
}

/// The rate of a clock that is fixed, or made from such a one by fixed factors.
fn fixed<'a>(tree: &'a Tree, mut clock: &'a Node<'a>) -> Option<u32> {
    let (mut times, mut by) = (1u64, 1u64);
    for _ in 0..8 {
        if clock.is(&["fixed-clock"]) {
            let rate = times.checked_mul(clock.cell("clock-frequency")?.into())?;
            return rate.checked_div(by)?.try_into().ok();
        }
        clock.is(&["fixed-factor-clock"]).then_some(())?;
        times = times.checked_mul(clock.cell("clock-mult")?.into())?;
        by = by.checked_mul(clock.cell("clock-div")?.into())?;
        clock = tree.references(clock, "clocks", "#clock-cells")?.first()?.0;
    }
    None
}

/// The rate that a node asks its clock controller for.
fn assigned(tree: &Tree, node: &Node, (source, cells): &Specifier) -> Option<u32> {
    let all = tree.references(node, "assigned-clocks", "#clock-cells")?;
    let position = all
        .iter()
        .position(|it| it.0.is_same(source) && it.1 == *cells)?;
    node.cells("assigned-clock-rates")
        .get(position)
        .copied()
        .filter(|&rate| rate != 0)
}

impl Clocks {
    /// The names of the clocks of `node`, which is `device` or lies below that.
    pub fn of(&mut self, tree: &Tree, node: &Node, device: &str) -> Option<Vec<String>> {
        let sources = tree.references(node, "clocks", "#clock-cells")?;
        let names = sources.iter().map(|source| {
            // Two clocks may have one name, but then nothing tells them apart unless their rates do.
            let (name, rate) = match (fixed(tree, source.0), assigned(tree, node, source)) {
                (Some(rate), _) => (format!("{}_{rate}", identifier(source.0.name())), rate),
                (_, Some(rate)) => (format!("assigned_{rate}"), rate),
                _ => {
                    self.unsure.insert(device.into());
                    (ASSUMED.0.into(), ASSUMED.1)
                }
            };
            self.rates.insert(name.clone(), rate);
            name
        });
        Some(names.collect())
    }

    pub fn table(&self) -> String {
        let what = format!(
            "before a guest owns a device, have the loader start its clocks, and give their rates \
             in place of `{}` in",
            ASSUMED.0
        );
        let rows = self
            .rates
            .iter()
            .map(|(name, rate)| format!("{name} = {rate}\n"));
        format!(
            "\n{}[clocks]\n{}",
            note(&what, &self.unsure),
            String::from_iter(rows)
        )
    }
}
