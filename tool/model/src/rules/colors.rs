//! `colors`: which sets of the last-level cache each partition has.

use septum_host::Size;
use septum_link::Colors;
use septum_source::{Diagnostics, Spanned};

use crate::elements::cache::color_count;
use crate::elements::partition::Partition;
use crate::model::Model;

impl Model {
    /// Whether any partition has `colors`.
    pub fn has_colors(&self) -> bool {
        self.partitions.iter().any(|p| p.colors.is_some())
    }

    /// The colours that no partition names, if there are any.
    pub fn unreserved_colors(&self) -> Option<Colors> {
        let named = || self.partitions.iter().flat_map(|p| &p.colors);
        self.colors(|color| named().all(|colors| !colors.value.contains(&color)))
    }

    /// The colours that a partition names, or else those that nobody does.
    pub fn colors_of(&self, partition: &Partition) -> Option<Colors> {
        match &partition.colors {
            Some(colors) => self.colors(|color| colors.value.contains(&color)),
            None => self.unreserved_colors(),
        }
    }

    fn colors(&self, chosen: impl Fn(u64) -> bool) -> Option<Colors> {
        Colors::new(color_count(&self.board).unwrap_or(1), chosen)
    }
}

/// Reports colours that are shared, and partitions whose colours cannot hold them. Septum's own
/// needs, which are small, are known only when the image is laid out.
pub fn check(model: &Model, report: &mut Diagnostics) {
    let Some(total) = color_count(&model.board)
        .ok()
        .filter(|_| model.has_colors())
    else {
        return;
    };
    let ram = model.board.usable_ram();
    let each = ram.iter().map(|part| part.size).sum::<u64>() / total;
    for (index, partition) in model.partitions.iter().enumerate() {
        let name = &partition.name.value;
        for earlier in &model.partitions[..index] {
            warn_of_overlap(earlier, partition, report);
        }
        let Some(colors) = model.colors_of(partition) else {
            report
                .error(
                    partition.name.span,
                    format!("`{name}` has no `colors`, and the others have left it none"),
                )
                .help(format!(
                    "leave some of the {total} free, or give it `colors`"
                ));
            continue;
        };
        let too_large = |memory: &Spanned<u64>| memory.value >= each * colors.count();
        if let Some(memory) = partition.all_memory().filter(too_large)
            && colors != Colors::ANY
        {
            let (asked, count) = (Size(memory.value), colors.count());
            let message = format!(
                "not enough RAM in the colours of `{name}`: it asks for {asked}, and {count} of \
                 the {total} colours hold {}, with its broker, VMM and images",
                Size(each * count)
            );
            let error = report.error(memory.span, message);
            match &partition.colors {
                Some(colors) => error.also(colors.span, "its colours are here"),
                None => error.help("a partition without `colors` has those that no other names"),
            }
            .help(format!(
                "it needs at least {} colours",
                memory.value / each.max(1) + 1
            ));
        }
    }
}

fn warn_of_overlap(first: &Partition, second: &Partition, report: &mut Diagnostics) {
    let Some((ours, theirs)) = second.colors.as_ref().zip(first.colors.as_ref()) else {
        return;
    };
    let both = ours.value.iter().filter(|&c| theirs.value.contains(c));
    let both: Vec<_> = both.map(u64::to_string).collect();
    if !both.is_empty() {
        let (first, second) = (&first.name.value, &second.name.value);
        let message = format!(
            "the `colors` of `{first}` and `{second}` overlap in {}",
            both.join(", ")
        );
        report
            .warning(ours.span, message)
            .also(theirs.span, format!("`{first}` has these"))
            .help("each can evict the other's lines there; give each its own colours");
    }
}

/// Each one's pages are searched for among the holes that the others leave.
const MOST_COLORED_REGIONS: usize = 1024;

/// Refuses more regions than can be coloured quickly.
pub fn check_regions(model: &Model, report: &mut Diagnostics) {
    let extra = model.plain.regions.get(MOST_COLORED_REGIONS);
    if let Some(extra) = extra.filter(|_| model.has_colors()) {
        let message = format!("with `colors`, a system has at most {MOST_COLORED_REGIONS} regions");
        report.error(extra.span, message).help("join small regions");
    }
}
