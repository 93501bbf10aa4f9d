//! The facts, for people.

use std::collections::BTreeSet;

use septum_protocols::boot::cap;

use crate::facts::{Facts, Reach, Thread};
use crate::ranges::Ranges;

pub fn of(facts: &Facts) -> String {
    let (reaches, mut text) = (facts.reaches(), String::new());
    for (&party, own) in &reaches {
        let threads = || facts.of(party);
        let targets = |kinds: &[u8]| {
            let caps = threads()
                .flat_map(Thread::caps)
                .filter(|it| kinds.contains(&it.kind));
            once_each(caps.map(|it| facts.threads[usize::from(it.target)].to_string()))
        };
        let others = reaches.values().filter(|it| it.thread.party != *party);
        let shares = others.filter_map(|other| shared(own, other, &facts.ram));
        let wires = facts
            .wires
            .iter()
            .filter(|it| facts.threads[it.thread].party == *party);
        let code = own.thread.space.frames(|it| it.execute);
        let [any, writes, code] = [&own.any, &own.writes, &code].map(|it| kib(&it.and(&facts.ram)));
        let devices = own.any.without(&facts.ram);
        let rows = [
            (
                "cores",
                once_each(threads().map(|it| it.spec.core.to_string())),
            ),
            (
                "RAM",
                vec![format!("reads {any}, writes {writes}, executes {code}")],
            ),
            ("shares", shares.collect()),
            (
                "registers",
                devices
                    .runs()
                    .map(|it| format!("{:#x}..{:#x}", it.start, it.end))
                    .collect(),
            ),
            ("lines", once_each(wires.map(|it| it.line.to_string()))),
            ("signals", targets(&[cap::NOTIFICATION, cap::ENDPOINT])),
            ("controls", targets(&[cap::TCB, cap::VCPU, cap::RUN])),
        ];
        text += &format!("{}\n", own.thread);
        for (label, items) in rows.iter().filter(|(_, items)| !items.is_empty()) {
            text += &format!("  {label:<10} {}\n", items.join(", "));
        }
    }
    text
}

fn shared(own: &Reach, other: &Reach, ram: &Ranges) -> Option<String> {
    let both = own.any.and(&other.any).and(ram);
    let verb = own.writes.and(&both).first().map_or("r", |_| "rw");
    (both.first()).map(|_| format!("{} ({verb}) with {}", kib(&both), other.thread))
}

fn kib(ranges: &Ranges) -> String {
    format!("{} KiB", ranges.size() / 1024)
}

fn once_each(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    items.filter(|it| seen.insert(it.clone())).collect()
}
