//! What Microkit accepts but the embedded kernel cannot do. Each is refused by name.

use std::collections::BTreeMap;
use std::ops::Range;

use septum_microkit::{Irq, Map, PAGE, Pd, Prefill, Region, Schedule, System, Vm};
use septum_protocols::boot::{DEVICES, KERNEL, MAX_CORES, MAX_THREADS, MAX_THREADS_PER_CORE};
use septum_protocols::sel4::slot;
use septum_source::{Diagnostics, Span};

use crate::{Additions, Controller, Machine, riscv};

/// Stage-2 tables give physical addresses of 40 bits.
const PHYSICAL_LIMIT: u64 = 1 << 40;
/// The kernel's address space ends here.
const KERNEL_LIMIT: u64 = 1 << 39;
const CHILD_IDS: u64 = (slot::VM_TCB - slot::CHILD_TCB) as u64;

/// `None` if the machine itself is unusable, so that nothing else can be checked.
pub(crate) fn check(
    system: &System,
    additions: &Additions,
    machine: &Machine,
    report: &mut Diagnostics,
) -> Option<()> {
    if let Err(cause) = check_machine(machine) {
        report.error(
            system.span,
            format!("the embedded kernel cannot run on this board: {cause}"),
        );
        return None;
    }
    if let Some(domains) = &system.domains {
        lacks("scheduling <domains>", domains.span, report);
    }
    for region in system
        .regions
        .iter()
        .filter(|r| !is_lent(r, system, machine))
    {
        check_region(region, machine, report);
    }
    if let Some(board) = machine.riscv() {
        riscv::check(system, board, report);
    }
    let mut vcpus = BTreeMap::new();
    for pd in system.all_pds() {
        check_pd(pd, machine, report);
        for vcpu in pd.vcpus() {
            let (core, span) = (vcpu.cpu.unwrap_or(pd.cpu), vcpu.span.or(pd.span));
            let timetable = additions.timetables.iter().find(|it| it.core == core);
            let turn = timetable.map_or(0, |it| it.tenancy_of(&pd.name));
            if let Some(other) = vcpus.insert((core, turn), span) {
                report
                    .error(span, format!("two vCPUs are on core {core}, but the embedded kernel runs one vCPU a core"))
                    .also(other, "the other is here")
                    .help("give each its own `cpu`, or use `--kernel sel4`");
            }
        }
    }
    count_threads(system, report);
    Some(())
}

fn count_threads(system: &System, report: &mut Diagnostics) {
    let pds = system.all_pds();
    let cores = Vec::from_iter(pds.iter().flat_map(|pd| {
        let vcpus = pd.vcpus().iter().map(|vcpu| vcpu.cpu.unwrap_or(pd.cpu));
        vcpus.chain([pd.cpu])
    }));
    let on = |core: &u32| cores.iter().filter(|&other| other == core).count();
    let busiest = cores.iter().map(on).max().unwrap_or(0);
    for (count, most, place) in [
        (cores.len(), MAX_THREADS, "in all"),
        (busiest, MAX_THREADS_PER_CORE, "on one core"),
    ] {
        if count > most {
            let message = format!(
                "the system has {count} PDs and vCPUs {place}; the embedded kernel takes {most}"
            );
            report.error(system.span, message);
        }
    }
}

fn lacks(feature: &str, span: Option<Span>, report: &mut Diagnostics) {
    report
        .error(
            span,
            format!("the embedded kernel does not support {feature}"),
        )
        .help("seL4 does: use `--kernel sel4`");
}

pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

fn check_machine(machine: &Machine) -> Result<(), String> {
    let Machine {
        ram,
        cpus,
        controller,
        uart,
        ..
    } = machine;
    if !(1..=MAX_CORES).contains(&cpus.len()) {
        return Err(format!(
            "it has {} cores, and the kernel takes 1 to {MAX_CORES}",
            cpus.len()
        ));
    }
    let is_bank = |bank: &Range<u64>| {
        !bank.is_empty() && (bank.start | bank.end).is_multiple_of(PAGE) && bank.end <= KERNEL
    };
    if ram.is_empty()
        || !ram.iter().all(is_bank)
        || ram.windows(2).any(|pair| pair[0].end > pair[1].start)
    {
        return Err(format!(
            "its RAM must be whole pages, in rising order, below {KERNEL:#x}"
        ));
    }
    let uart = uart.map(|uart| uart..uart.saturating_add(1));
    // The devices share what is left of the kernel's address space.
    let largest = (KERNEL_LIMIT - DEVICES) / 12;
    for (name, frame) in controller
        .kernel_frames()
        .into_iter()
        .chain(uart.iter().map(|uart| ("UART", uart)))
    {
        if frame.is_empty()
            || frame.end > PHYSICAL_LIMIT
            || (machine.riscv().is_none() && frame.end - frame.start > largest)
            || ram.iter().any(|bank| overlap(bank, frame))
        {
            return Err(format!(
                "its {name} cannot be at {:#x}..{:#x}",
                frame.start, frame.end
            ));
        }
    }
    Ok(())
}

/// Whether a region is the first page of a GICv2's CPU interface, and only direct guests map it.
fn is_lent(region: &Region, system: &System, machine: &Machine) -> bool {
    let Controller::Gicv2 { cpu_interface, .. } = &machine.controller else {
        return false;
    };
    let has_it = |maps: &[Map]| maps.iter().any(|map| map.mr == region.name);
    let may_not = |vm: &Vm| has_it(&vm.maps) && vm.vcpus.iter().any(|vcpu| vcpu.knock.is_none());
    let oversteps = |pd: &&Pd| has_it(&pd.maps) || pd.vm.as_ref().is_some_and(may_not);
    let size = septum_protocols::boot::gicc_stride(cpu_interface.end - cpu_interface.start);
    (region.phys_addr, region.size) == (Some(cpu_interface.start), size)
        && region.prefill.is_none()
        && !system.all_pds().iter().any(oversteps)
}

fn check_region(region: &Region, machine: &Machine, report: &mut Diagnostics) {
    let Region { name, span, .. } = region;
    if let Some(Prefill::BootInfo(_)) = region.prefill {
        lacks("`prefill_bootinfo`", *span, report);
    }
    let Some(start) = region.phys_addr else {
        return;
    };
    let range = start..start.saturating_add(region.size);
    if machine.is_ram(&range) {
        return;
    }
    let place = format!("`{name}` ({start:#x}..{:#x})", range.end);
    if let Some(bank) = machine.ram.iter().find(|bank| overlap(bank, &range)) {
        report.error(
            *span,
            format!(
                "{place} lies only partly in RAM ({:#x}..{:#x})",
                bank.start, bank.end
            ),
        );
    } else if let Some((frame, _)) = machine
        .controller
        .kernel_frames()
        .iter()
        .find(|(_, frame)| overlap(frame, &range))
    {
        let whose = machine.riscv().map_or("GIC's", |_| "board's");
        report.error(
            *span,
            format!("{place} covers the {whose} {frame}, which only the kernel may use"),
        );
    } else if range.end > PHYSICAL_LIMIT {
        report.error(
            *span,
            format!(
                "{place} lies beyond the last physical address, {:#x}",
                PHYSICAL_LIMIT - 1
            ),
        );
    } else if region.prefill.is_some() {
        report.error(
            *span,
            format!("{place} is not in RAM, so the embedded kernel cannot prefill it"),
        );
    }
}

fn check_pd(pd: &Pd, machine: &Machine, report: &mut Diagnostics) {
    if let Some(cap) = pd.caps.first() {
        lacks("capabilities in a <cspace>", cap.span.or(pd.span), report);
    }
    for child in pd.children.iter().filter(|child| child.id >= CHILD_IDS) {
        report.error(
            child.span,
            format!(
                "id {} is out of range: a parent has slots for ids below {CHILD_IDS}",
                child.id
            ),
        );
    }
    for irq in &pd.irqs {
        match machine.riscv() {
            Some(board) => riscv::check_irq(irq, board, report),
            None => check_irq(irq, report),
        }
    }
    check_schedule(&pd.name, pd.schedule, pd.span, report);
    if let Some(vm) = &pd.vm {
        check_schedule(&vm.name, vm.schedule, vm.span, report);
    }
}

fn check_schedule(name: &str, schedule: Schedule, span: Option<Span>, report: &mut Diagnostics) {
    if schedule.budget == 0 {
        report.error(span, format!("`{name}` could never run: its budget is 0"));
    }
    if schedule.priority > septum_microkit::MAX_PRIORITY {
        lacks("priority 255", span, report);
    }
}

fn check_irq(irq: &Irq, report: &mut Diagnostics) {
    let reason = match irq.irq {
        0..16 => "it is an SGI, and the kernel signals other cores with those",
        25 => "it is the GIC's maintenance interrupt, which the kernel uses",
        26 => "it is the EL2 timer's, which the kernel uses",
        27 => "it is the virtual timer's, which belongs to vCPUs",
        1020.. => "the GIC's lines end at 1019",
        _ => return,
    };
    report.error(
        irq.span,
        format!(
            "a protection domain cannot own interrupt {}: {reason}",
            irq.irq
        ),
    );
}
