//! What the embedded kernel cannot do on RISC-V.

use std::ops::Range;

use septum_microkit::{Irq, Map, Pd, System};
use septum_source::{Diagnostics, Span};

use super::{Riscv, pmp};
use crate::support::overlap;

pub fn check(system: &System, board: &Riscv, report: &mut Diagnostics) {
    for pd in system.all_pds() {
        check_hart(&pd.name, pd.cpu, pd.span, board, report);
        check_plic(system, pd, board, report);
        let Some(vm) = &pd.vm else { continue };
        if !pd.extensions {
            report
                .error(vm.span, "on RISC-V, only a <partition> can have a guest")
                .help("without the hypervisor extension it needs a broker with the kernel's own calls");
            continue;
        }
        for vcpu in &vm.vcpus {
            check_hart(
                &vm.name,
                vcpu.cpu.unwrap_or(pd.cpu),
                vcpu.span,
                board,
                report,
            );
        }
        let regions = system.regions_by_name();
        let mut maps = vm.maps.iter();
        match maps.find(|map| regions[map.mr.as_str()].phys_addr != Some(map.vaddr)) {
            Some(map) => {
                let message = format!("a guest on RISC-V must map `{}` at its `phys_addr`", map.mr);
                report.error(map.span.or(vm.span), message);
            }
            None => _ = pmp::for_guest(system, vm, board, report),
        }
    }
}

fn check_hart(name: &str, hart: u32, span: Option<Span>, board: &Riscv, report: &mut Diagnostics) {
    if let Some((_, None)) = board.contexts.get(hart as usize) {
        report
            .error(
                span,
                format!("`{name}` cannot run on hart {hart}, which has no MMU"),
            )
            .help("choose another `cpu`");
    }
}

/// The PLIC's registers reach every partition's lines.
fn check_plic(system: &System, pd: &Pd, board: &Riscv, report: &mut Diagnostics) {
    let regions = system.regions_by_name();
    let name = if board.aia.is_some() { "APLIC" } else { "PLIC" };
    let own = || pd.maps.iter().filter(|_| !pd.extensions);
    let mut refuse = |map: &Map, frame: &Range<u64>, name: &str| {
        let region = regions[map.mr.as_str()];
        let range = (region.phys_addr).map(|start| start..start.saturating_add(region.size));
        if range.is_some_and(|range| overlap(&range, frame)) {
            let message = format!("`{}` covers the {name}, which only brokers may map", map.mr);
            report.error(map.span.or(region.span), message);
        }
    };
    for map in own().chain(pd.vm.iter().flat_map(|vm| &vm.maps)) {
        refuse(map, &board.plic, name);
    }
    if let Some(aplic) = &board.aia {
        own().for_each(|map| refuse(map, &aplic.files[1], "IMSIC files"));
    }
}

pub fn check_irq(irq: &Irq, board: &Riscv, report: &mut Diagnostics) {
    let (line, last) = (irq.irq, u64::from(board.sources - 1));
    let why = match &board.aia {
        _ if line == board.local_line.source => return,
        None if line > last => format!("the PLIC's sources end at {last}"),
        Some(_) if line > last => format!("the APLIC's sources end at {last}"),
        Some(aplic) if line > aplic.shape.identities => {
            format!("the IMSICs' identities end at {}", aplic.shape.identities)
        }
        _ => return,
    };
    report.error(
        irq.span,
        format!("a protection domain cannot own interrupt {line}: {why}"),
    );
}
