//! `cache_ways`: which ways of the last-level cache each master may fill. A mask has a bit for each.

use septum_protocols::Bits;
use septum_source::{Diagnostics, Spanned};

use crate::elements::partition::Partition;
use crate::model::Model;

fn mask(ways: &[u64]) -> u32 {
    ways.iter().fold(0, |mask, way| mask | 1 << way)
}

fn list(mask: u32) -> String {
    Vec::from_iter(Bits(mask.into()).map(|way| way.to_string())).join(", ")
}

fn named(partition: &Partition) -> Option<u32> {
    partition.cache_ways.as_ref().map(|ways| mask(&ways.value))
}

impl Model {
    /// Whether any partition has `cache_ways`.
    pub fn has_cache_ways(&self) -> bool {
        self.partitions.iter().any(|p| p.cache_ways.is_some())
    }

    fn kept_ways(&self) -> u32 {
        let masks = self.board.way_masks.as_ref();
        masks.map_or(0, |masks| mask(&masks.kept))
    }

    /// The ways that no partition names, and that the boot firmware does not keep.
    fn spare_ways(&self) -> u32 {
        let all = ((1u64 << self.board.cache.ways) - 1) as u32;
        let taken = self.partitions.iter().filter_map(named);
        taken.fold(all & !self.kept_ways(), |spare, taken| spare & !taken)
    }

    /// The ways that a partition names, or else the spare ones.
    fn ways_of(&self, partition: &Partition) -> u32 {
        named(partition).unwrap_or(self.spare_ways())
    }

    /// The same by their numbers, if the system has `cache_ways`.
    pub fn way_list(&self, partition: &Partition) -> Option<Vec<u64>> {
        let ways = || {
            Bits(self.ways_of(partition).into())
                .map(|way| way as u64)
                .collect()
        };
        self.has_cache_ways().then(ways)
    }

    fn ways_of_each(&self, chosen: impl Fn(&Partition) -> bool) -> Option<u32> {
        let each = self
            .partitions
            .iter()
            .filter(|&partition| chosen(partition));
        each.map(|p| self.ways_of(p)).reduce(|all, own| all | own)
    }

    /// The ways of a master that works for no partition. It must have some, so if none is spare
    /// it shares those of the partitions that are not critical.
    fn leftover_ways(&self) -> u32 {
        let spare = Some(self.spare_ways()).filter(|&ways| ways != 0);
        spare
            .or(self.ways_of_each(|partition| !partition.critical))
            .or(self.ways_of_each(|_| true))
            .unwrap_or_default()
    }

    /// The ways of a core's masters.
    pub fn ways_of_core(&self, core: usize) -> u32 {
        self.ways_of_each(|partition| partition.cpus.value.contains(&core))
            .unwrap_or(self.leftover_ways())
    }

    /// The ways of all DMA: the cache cannot tell one device's from another's.
    pub fn ways_of_dma(&self) -> u32 {
        self.ways_of_each(|partition| partition.masters().next().is_some())
            .unwrap_or(self.leftover_ways())
    }
}

/// Reports partitions that are left no way, and ways that are not a partition's alone.
pub fn check(model: &Model, report: &mut Diagnostics) {
    if !model.has_cache_ways() {
        return;
    }
    for (index, partition) in model.partitions.iter().enumerate() {
        let (name, own) = (&partition.name.value, model.ways_of(partition));
        let Some(Spanned { span, .. }) = partition.cache_ways else {
            if own == 0 {
                let message = format!("`{name}` has no `cache_ways`, and no way is left for it");
                report
                    .error(partition.name.span, message)
                    .help("leave some free, or give it `cache_ways`");
            }
            continue;
        };
        let kept = own & model.kept_ways();
        if kept != 0 {
            let message = format!("the usual boot firmware uses ways {} as memory", list(kept));
            report.warning(span, message).help(
                "name them only if yours leaves them to the cache, and say so in the board file",
            );
        }
        for other in &model.partitions[..index] {
            let both = own & named(other).unwrap_or(0);
            if let Some(theirs) = other.cache_ways.as_ref().filter(|_| both != 0) {
                let (other, both) = (&other.name.value, list(both));
                let message =
                    format!("the `cache_ways` of `{other}` and `{name}` overlap in {both}");
                report
                    .warning(span, message)
                    .also(theirs.span, format!("`{other}` has these"))
                    .help("each can evict the other's lines there; give each its own ways");
            }
        }
        let others = model
            .partitions
            .iter()
            .filter(|p| p.name.span != partition.name.span);
        let driven = model.drivers.iter().flat_map(|driver| driver.masters());
        let rival = others.flat_map(Partition::masters).chain(driven).next();
        if let Some((ours, theirs)) = partition.masters().next().zip(rival) {
            let message = format!("`{}` can evict the lines of `{name}`", theirs.name.value);
            report
                .warning(theirs.name.span, message)
                .also(ours.name.span, "this one's DMA needs those ways")
                .help("all DMA shares one way mask; give such devices to one partition");
        }
    }
}
