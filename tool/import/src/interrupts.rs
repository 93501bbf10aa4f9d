//! The way of an interrupt to its controller (Devicetree Specification, section 2.4).

use super::tree::{LONGEST, Node, Specifier, Tree};

/// The most nodes on that way.
const MOST_STEPS: usize = 80;
const WIDTH: &str = "#interrupt-cells";
/// Controllers that only wake the chip or invert a line, and pass each on under its own number.
const TRANSPARENT: [&str; 6] = [
    "mediatek,mt6577-sysirq",
    "fsl,imx8mq-gpc",
    "nvidia,tegra30-ictlr",
    "nvidia,tegra210-ictlr",
    "allwinner,sun6i-a31-r-intc",
    "allwinner,sun50i-h6-r-intc",
];

/// A row of an `interrupt-map`.
struct Row<'a> {
    /// The child's unit address and specifier.
    child: Vec<u32>,
    /// The unit address at the parent.
    address: Vec<u32>,
    parent: Specifier<'a>,
}

impl Tree<'_> {
    /// The node that reads the `interrupts` of this one.
    fn interrupt_parent<'s>(&'s self, mut node: &'s Node<'s>) -> Option<&'s Node<'s>> {
        for _ in 0..MOST_STEPS {
            node = match node.cell("interrupt-parent") {
                Some(phandle) => self.target(phandle)?,
                None => self.parent(node)?,
            };
            if node.has(WIDTH) {
                return Some(node);
            }
        }
        None
    }

    fn map(&self, nexus: &Node) -> Option<Vec<Row<'_>>> {
        let width =
            nexus.cell("#address-cells").unwrap_or(2) as usize + nexus.cell(WIDTH)? as usize;
        let (cells, mut rows) = (nexus.cells("interrupt-map"), Vec::new());
        let mut rest = &cells[..];
        while !rest.is_empty() {
            let mut take = |count: usize| rest.split_off(..count).map(<[u32]>::to_vec);
            let (child, parent) = (take(width)?, self.target(take(1)?[0])?);
            let address = take(parent.cell("#address-cells").unwrap_or(0) as usize)?;
            let parent = (parent, take(parent.cell(WIDTH)? as usize)?);
            rows.push(Row {
                child,
                address,
                parent,
            });
        }
        Some(rows)
    }

    /// Follows an interrupt of the device at `address` through every map.
    fn follow<'s>(
        &'s self,
        mut address: Vec<u32>,
        (mut at, mut cells): Specifier<'s>,
    ) -> Option<Specifier<'s>> {
        for _ in 0..MOST_STEPS {
            if at.is(&TRANSPARENT) && cells.len() == 3 {
                at = self.interrupt_parent(at)?;
            } else if at.has("interrupt-map") {
                let rows = self.map(at)?;
                address.resize(rows.first()?.child.len().checked_sub(cells.len())?, 0);
                let mask = at
                    .cells("interrupt-map-mask")
                    .into_iter()
                    .chain(std::iter::repeat(!0));
                let wanted = Vec::from_iter(address.iter().chain(&cells).zip(mask));
                let matches = |row: &Row| {
                    (wanted.iter().zip(&row.child))
                        .all(|((cell, mask), own)| (*cell ^ own) & mask == 0)
                };
                let row = rows.into_iter().find(matches)?;
                (address, (at, cells)) = (row.address, row.parent);
            } else {
                return Some((at, cells));
            }
        }
        None
    }

    /// A node's interrupts, each with its controller. `None` if they make no sense.
    pub fn interrupts<'s>(&'s self, node: &'s Node<'s>) -> Option<Vec<Specifier<'s>>> {
        let cells = node.cells("interrupts");
        let first = if node.has("interrupts-extended") || cells.is_empty() {
            self.references(node, "interrupts-extended", WIDTH)?
        } else {
            let parent = self.interrupt_parent(node)?;
            let width = parent.cell(WIDTH)? as usize;
            (cells.len().checked_rem(width)? == 0 && cells.len() <= LONGEST / 4).then_some(())?;
            cells
                .chunks(width)
                .map(|one| (parent, one.to_vec()))
                .collect()
        };
        first
            .into_iter()
            .map(|one| self.follow(node.cells("reg"), one))
            .collect()
    }

    /// Every interrupt that the tree wires up, also for devices that it does not list, such as PCI's.
    pub fn all_interrupts(&self) -> impl Iterator<Item = Specifier<'_>> {
        let own = self
            .nodes
            .iter()
            .filter_map(|node| self.interrupts(node))
            .flatten();
        let rows = self
            .nodes
            .iter()
            .filter_map(|node| self.map(node))
            .flatten();
        own.chain(rows.filter_map(|row| self.follow(row.address, row.parent)))
    }
}
