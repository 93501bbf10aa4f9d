//! What the embedded kernel cannot do on RISC-V.

use septum_microkit::{Irq, Pd, System};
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
            None => _ = pmp::for_guest(system, vm, report),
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
    let own = pd.maps.iter().filter(|_| !pd.extensions);
    for map in own.chain(pd.vm.iter().flat_map(|vm| &vm.maps)) {
        let region = regions[map.mr.as_str()];
        let range = (region.phys_addr).map(|start| start..start.saturating_add(region.size));
        if range.is_some_and(|range| overlap(&range, &board.plic)) {
            let message = format!("`{}` covers the PLIC, which only brokers may map", map.mr);
            report.error(map.span.or(region.span), message);
        }
    }
}

pub fn check_irq(irq: &Irq, board: &Riscv, report: &mut Diagnostics) {
    if irq.irq >= board.sources.into() {
        let (line, last) = (irq.irq, board.sources - 1);
        let message = format!(
            "a protection domain cannot own interrupt {line}: the PLIC's sources end at {last}"
        );
        report.error(irq.span, message);
    }
}
