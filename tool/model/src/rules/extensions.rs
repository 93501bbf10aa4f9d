//! The rules for what newer RISC-V harts have.

use septum_protocols::config::MAX_RESET_WRITES;
use septum_protocols::firmware::policy;
use septum_protocols::riscv::cove::MAX_DEVICES;
use septum_source::Diagnostics;

use crate::elements::partition::Partition;
use crate::model::Model;

pub fn check(model: &Model, report: &mut Diagnostics) {
    let withheld = model.board.withheld_extensions();
    if let Some(first) = model.partitions.first().filter(|_| !withheld.is_empty()) {
        let message = format!(
            "guests do not get `{}`, which `riscv.isa` lists",
            withheld.join("`, `")
        );
        report
            .warning(first.name.span, message)
            .help("the kernel keeps that turned off");
    }
    for partition in &model.partitions {
        check_confidential(partition, report);
    }
}

/// A device of confidential VMs has pages to itself, and is reset between them.
fn check_confidential(partition: &Partition, report: &mut Diagnostics) {
    let has_vms = (partition.firmware.as_ref()).is_some_and(|it| it.policy == policy::CONFIDENTIAL);
    let marked = partition
        .devices
        .iter()
        .filter_map(|it| Some((it, it.confidential?)));
    for (number, (owned, span)) in marked.enumerate() {
        let (name, device) = (&owned.name.value, &owned.device);
        let others = partition.devices.iter().filter(|it| it.name.value != *name);
        let mut frames = others.flat_map(|it| &it.device.regs);
        let why = if !has_vms {
            "the partition has no <firmware policy=\"confidential\">".into()
        } else if number >= MAX_DEVICES {
            format!("a partition has at most {MAX_DEVICES} such devices")
        } else if device.regs.len() > 1 || device.irqs.len() > 1 {
            "it has more than one range of registers, or more than one interrupt".into()
        } else if !(1..=MAX_RESET_WRITES).contains(&device.quiesce.len()) {
            format!(
                "its board file must give 1 to {MAX_RESET_WRITES} `quiesce` writes that reset it between VMs"
            )
        } else if frames.any(|frame| frame.pages().overlaps(device.regs[0].pages())) {
            "it shares a page with another device".into()
        } else {
            continue;
        };
        report.error(span, format!("`{name}` cannot be `confidential`: {why}"));
    }
}
