//! Checks that each page and line has one owner.

use std::collections::BTreeMap;

use septum_board::extent::Extent;
use septum_board::pci::MsiKind;
use septum_source::{Diagnostics, Span};

use crate::elements::device::OwnedDevice;
use crate::model::Model;

/// Who holds something, and through what.
#[derive(Clone)]
struct Claim {
    /// As "partition `linux`".
    owner: String,
    /// As "`rtc0`".
    what: String,
    span: Option<Span>,
}

/// `console` is the place that names the console's UART.
pub fn check(model: &Model, console: Option<Span>, report: &mut Diagnostics) {
    let claims = &mut Claims::default();
    septums_own(model, console, claims, report);
    devices(model, claims, report);
    drivers(model, claims, report);
    shared_memories(model, claims, report);
    plain_elements(model, claims, report);
}

/// What the kernel, the firmware and Septum's PDs hold.
fn septums_own(
    model: &Model,
    console: Option<Span>,
    claims: &mut Claims,
    report: &mut Diagnostics,
) {
    let board = &model.board;
    for (what, frame) in board.kernel_addresses() {
        let (owner, what) = ("the kernel".into(), what.into());
        claims.memory(
            frame,
            &Claim {
                owner,
                what,
                span: None,
            },
            report,
        );
    }
    if let Some(masks) = &board.way_masks {
        let (owner, what, span) = ("Septum".into(), "the cache controller".into(), None);
        claims.memory(masks.registers, &Claim { owner, what, span }, report);
    }
    for reserved in &board.reserved {
        let (owner, what) = (reserved.holder.clone(), "reserved".into());
        let span = None;
        claims.memory(reserved.place(), &Claim { owner, what, span }, report);
    }
    let own = |what: &str| Claim {
        owner: "the `iommu` PD".into(),
        what: what.into(),
        span: None,
    };
    if let Some(iommu) = model.iommu() {
        claims.memory(iommu.regs, &own("the IOMMU"), report);
        if let Some(register) = iommu.violations() {
            claims.memory(register, &own("the MPUs' violations"), report);
        }
        if let Some(line) = iommu.irq {
            claims.line(line.irq.into(), &own("the IOMMU"), report);
        }
    }
    if let Some(pci) = model.pci() {
        claims.memory(pci.config, &own("PCI's configuration space"), report);
    }
    if let Some(msi) = model.msi() {
        let claim = Claim {
            owner: "Septum".into(),
            what: "the controller of MSIs".into(),
            span: None,
        };
        claims.memory(msi.regs, &claim, report);
        // Whoever can write to a v2m frame can raise any of its lines.
        let dealt = Vec::from_iter(model.partitions.iter().flat_map(|it| it.message_lines()));
        let others = msi
            .irqs
            .range()
            .filter(|line| msi.kind == MsiKind::V2m && !dealt.contains(line));
        for line in others {
            claims
                .lines
                .entry(line.into())
                .or_insert_with(|| claim.clone());
        }
    }
    for [_, line] in model.board.private_lines.moved() {
        let claim = Claim {
            owner: "the kernel".into(),
            what: "a core's timer or its virtual GIC".into(),
            span: None,
        };
        claims.line(line.into(), &claim, report);
    }
    if let Some(uart) = &model.console {
        let claim = Claim {
            owner: "the console".into(),
            what: "its UART".into(),
            span: console,
        };
        if claims.memory(uart.regs[0], &claim, report) {
            claims.line(uart.irqs[0].irq.into(), &claim, report);
        }
    }
}

fn devices(model: &Model, claims: &mut Claims, report: &mut Diagnostics) {
    let board = &model.board;
    let mut devices = BTreeMap::<_, Vec<_>>::new();
    for partition in &model.partitions {
        for owned in &partition.devices {
            let name = &owned.name;
            let (owner, what) = (
                format!("partition `{}`", partition.name.value),
                format!("`{}`", name.value),
            );
            let claim = Claim {
                owner,
                what,
                span: Some(name.span),
            };
            let holders = devices.entry(&name.value).or_default();
            let takes_turns = |(other, attachable): &&(Claim, bool)| {
                *attachable && owned.attachable.is_some() && other.owner != claim.owner
            };
            if let Some((first, _)) = holders.iter().find(|holder| !takes_turns(holder)) {
                report
                    .error(
                        name.span,
                        format!("device {} already belongs to {}", claim.what, first.owner),
                    )
                    .also(first.span, "it is given here")
                    .help("a device has one owner; pass its data on through <shared_memory>")
                    .help("partitions can take turns if each says attachable=\"true\"");
                continue;
            }
            holders.push((claim.clone(), owned.attachable.is_some()));
            if holders.len() > 1 {
                continue;
            }
            // Its pages come and go, so it cannot share them even with its partition's devices.
            let claim = match owned.attachable {
                Some(_) => Claim {
                    owner: format!("whoever attaches {}", claim.what),
                    ..claim
                },
                None => claim,
            };
            let mut free = true;
            for &regs in &owned.device.regs {
                let claim = Claim {
                    span: Some(owned.regs_span),
                    ..claim.clone()
                };
                if let Some(bank) = board.bank_at(regs) {
                    let message = format!("{} at {regs} is in the board's RAM, {bank}", claim.what);
                    report
                        .error(claim.span, message)
                        .help("use <shared_memory> with `phys_addr` for RAM");
                } else {
                    free &= claims.memory(regs, &claim, report);
                }
            }
            for (irq, span) in owned.irqs().filter(|_| free) {
                claims.line(
                    irq.irq.into(),
                    &Claim {
                        span: Some(span),
                        ..claim.clone()
                    },
                    report,
                );
            }
        }
    }
}

/// A plain PD's registers and lines are among the plain elements.
fn drivers(model: &Model, claims: &mut Claims, report: &mut Diagnostics) {
    let mut owners = BTreeMap::new();
    for partition in &model.partitions {
        let owner = format!("partition `{}`", partition.name.value);
        let names = partition.devices.iter().map(|owned| &owned.name);
        owners.extend(names.map(|name| (&name.value, (owner.clone(), name.span))));
    }
    for driver in &model.drivers {
        let owner = match driver.model {
            Some(model) if model.is_card() => "a <network>".into(),
            Some(_) => "a <disk>".into(),
            None => format!("PD `{}`", driver.name.value),
        };
        for owned @ OwnedDevice { name, .. } in &driver.devices {
            if let Some((first, span)) = owners.insert(&name.value, (owner.clone(), name.span)) {
                let message = format!("device `{}` already belongs to {first}", name.value);
                (report.error(name.span, message))
                    .also(span, "it is given here")
                    .help("a device has one owner");
            } else if driver.model.is_some() {
                let claim = Claim {
                    owner: format!("the driver of `{}`", name.value),
                    what: format!("`{}`", name.value),
                    span: Some(name.span),
                };
                if (owned.device.regs.iter()).all(|&regs| claims.memory(regs, &claim, report)) {
                    (owned.irqs())
                        .for_each(|(line, _)| claims.line(line.irq.into(), &claim, report));
                }
            }
        }
    }
}

fn shared_memories(model: &Model, claims: &mut Claims, report: &mut Diagnostics) {
    for shared in &model.shared {
        let Some(address) = shared.phys_addr else {
            continue;
        };
        let (owner, what) = (
            format!("shared memory `{}`", shared.name.value),
            "its pages".into(),
        );
        let place = Extent::new(address.value, shared.size.value);
        claims.memory(
            place,
            &Claim {
                owner,
                what,
                span: Some(address.span),
            },
            report,
        );
    }
}

fn plain_elements(model: &Model, claims: &Claims, report: &mut Diagnostics) {
    if !model.has_health() {
        return;
    }
    // Microkit's own rules compare plain elements with each other.
    for region in &model.plain.regions {
        let place = Extent::new(region.phys_addr.unwrap_or_default(), region.size);
        if region.phys_addr.is_some() && place.is_valid() {
            let (owner, what) = (format!("region `{}`", region.name), "its pages".into());
            claims.is_free(
                place,
                &Claim {
                    owner,
                    what,
                    span: region.span,
                },
                report,
            );
        }
    }
    for pd in model.plain.all_pds() {
        for irq in pd
            .irqs
            .iter()
            .filter(|irq| claims.lines.contains_key(&irq.irq))
        {
            let (owner, what) = (format!("PD `{}`", pd.name), "<irq>".into());
            shared_line(
                irq.irq,
                &claims.lines[&irq.irq],
                &Claim {
                    owner,
                    what,
                    span: irq.span,
                },
                report,
            );
        }
    }
}

#[derive(Default)]
struct Claims {
    memory: Vec<(Extent, Claim)>,
    lines: BTreeMap<u64, Claim>,
}

impl Claims {
    /// Claims physical addresses, and says whether they were free.
    fn memory(&mut self, place: Extent, claim: &Claim, report: &mut Diagnostics) -> bool {
        let free = self.is_free(place, claim, report);
        if free {
            self.memory.push((place, claim.clone()));
        }
        free
    }

    fn is_free(&self, place: Extent, claim: &Claim, report: &mut Diagnostics) -> bool {
        let clash = self.memory.iter().find(|(other, first)| {
            other.overlaps(place) || first.owner != claim.owner && other.pages().overlaps(place)
        });
        let Some((other, first)) = clash else {
            return true;
        };
        let (verb, help) = if other.overlaps(place) {
            (
                "overlaps",
                "an address has one owner; move or remove one of them",
            )
        } else {
            (
                "shares a page with",
                "access is granted by the page; give both to one partition",
            )
        };
        let message = format!(
            "{} ({}, {place}) {verb} {} ({}, {other})",
            claim.owner, claim.what, first.owner, first.what
        );
        report
            .error(claim.span, message)
            .also(first.span, "the other is here")
            .help(help);
        false
    }

    fn line(&mut self, irq: u64, claim: &Claim, report: &mut Diagnostics) {
        match self.lines.get(&irq) {
            Some(first) => shared_line(irq, first, claim, report),
            None => drop(self.lines.insert(irq, claim.clone())),
        }
    }
}

fn shared_line(irq: u64, first: &Claim, second: &Claim, report: &mut Diagnostics) {
    let message = format!(
        "interrupt {irq} already belongs to {} ({})",
        first.owner, first.what
    );
    report
        .error(second.span, message)
        .also(first.span, "it is given here")
        .help("a line has one owner");
}
