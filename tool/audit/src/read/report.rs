//! The report of Microkit 2.3's tool. It has capabilities and frames, and no mappings.

use std::collections::BTreeMap;
use std::ops::Range;

/// The fields of one thread or of one slot, by their labels.
pub type Fields<'a> = BTreeMap<&'a str, &'a str>;

#[derive(Default)]
pub struct Report<'a> {
    /// Each with its name, which need not be unique.
    pub threads: Vec<(&'a str, Fields<'a>)>,
    /// The same, with their slots.
    pub cnodes: Vec<(&'a str, BTreeMap<usize, Fields<'a>>)>,
    /// Each page's name and addresses.
    pub frames: Vec<(&'a str, Range<u64>)>,
}

/// What it does not understand it leaves out, and the rules then miss.
pub fn parse(text: &str) -> Report<'_> {
    let (mut report, mut section, mut slot) = (Report::default(), "", 0);
    for line in text.lines() {
        let item = line.trim_start_matches(['\t', '-', '>', '*', ' ']);
        let (label, value) = item.split_once(": ").unwrap_or((item, ""));
        let value = (value
            .strip_prefix('\'')
            .and_then(|it| it.strip_suffix('\'')))
        .unwrap_or(value);
        match (section, label) {
            _ if line.starts_with("# ") => section = line,
            ("# TCB Details", "TCB") => report.threads.push((value, Fields::new())),
            ("# TCB Details", _) => {
                _ = report
                    .threads
                    .last_mut()
                    .map(|it| it.1.insert(label, value))
            }
            ("# CNode Details", "CNode") => report.cnodes.push((value, BTreeMap::new())),
            ("# CNode Details", "Slot") => slot = value.parse().unwrap_or(usize::MAX),
            ("# CNode Details", "Object" | "Badge") => {
                _ = (report.cnodes.last_mut())
                    .map(|it| it.1.entry(slot).or_default().insert(label, value));
            }
            _ => report.frames.extend(frame(label, value)),
        }
    }
    report
}

/// From `12 - Page(2 MiB)` and `'NAME' @ 0x60400000`.
fn frame<'a>(label: &str, value: &'a str) -> Option<(&'a str, Range<u64>)> {
    let size = match label.split_once(" - ")?.1 {
        "Page(4 KiB)" => 4 << 10,
        "Page(2 MiB)" => 2 << 20,
        _ => return None,
    };
    let (name, address) = value.strip_prefix('\'')?.rsplit_once("' @ 0x")?;
    let start = u64::from_str_radix(address, 16).ok()?;
    Some((name, start..start.saturating_add(size)))
}
