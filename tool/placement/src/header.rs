//! A C header with what a guest or a PD would otherwise have to look up.

use septum_board::InterruptController;
use septum_model::{Model, Purpose, Who, identifier};

use crate::guest::Guest;

/// The text of `septum.h`. Addresses are the ones that the partition or PD sees.
pub fn header(model: &Model, guests: &[Guest]) -> String {
    let mut text = String::from("/* Written by `septum expand`. */\n#pragma once\n");
    let mut group = |prefix: &str, values: &[(&str, u64)]| {
        text.push('\n');
        let prefix = identifier(prefix).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for (name, value) in values {
            text += &format!("#define SEPTUM_{prefix}_{name} {value:#x}\n");
        }
    };
    for (partition, guest) in model.partitions.iter().zip(guests) {
        let (name, view) = (&partition.name.value, &guest.view);
        let [distributor, cpu] = model.board.interrupt_controller.guest_frames(1);
        let mut values = vec![
            ("CPUS", partition.cpus.value.len() as u64),
            ("RAM_BASE", view.ram.base),
            ("RAM_SIZE", view.ram.size),
            ("ENTRY", guest.entry),
            ("DEVICE_TREE", guest.tree.place.base),
        ];
        match model.board.interrupt_controller {
            InterruptController::Plic { .. } => values.push(("PLIC", distributor.base)),
            InterruptController::Aplic(aplic) => values.extend([
                ("APLIC", distributor.base),
                ("IMSIC", aplic.files_of(partition.cpus.value[0]).base),
            ]),
            _ => values.extend([
                ("GIC_DISTRIBUTOR", distributor.base),
                ("GIC_CPU_FRAMES", cpu.base),
            ]),
        }
        values.extend(view.watchdog.map(|at| ("WATCHDOG", at.base)));
        group(name, &values);

        for (device_name, device) in view.board_devices(&model.board, partition) {
            let lines: Vec<_> = (0..device.irqs.len()).map(|n| format!("IRQ{n}")).collect();
            let mut values = vec![("BASE", device.regs[0].base), ("SIZE", device.regs[0].size)];
            values.extend(
                lines
                    .iter()
                    .zip(&device.irqs)
                    .map(|(name, line)| (name.as_str(), line.irq.into())),
            );
            let number = partition.device_number(device_name);
            values.extend(number.map(|number| ("NUMBER", number as u64)));
            group(&format!("{name}_{device_name}"), &values);
        }
        for shared in &view.shared {
            let values = [
                ("BASE", shared.place.base),
                ("SIZE", shared.place.size),
                ("DOORBELL", shared.doorbell.base),
                ("DOORBELL_IRQ", shared.irq.into()),
            ];
            group(&format!("{name}_{}", shared.tag), &values);
        }
    }
    for shared in &model.shared {
        let count = if shared.purpose == Purpose::Own {
            shared.members.len()
        } else {
            1
        };
        for member in &shared.members[..count] {
            if let (Who::Pd { name, id }, Some(vaddr)) = (&member.who.value, member.vaddr) {
                let mut values = vec![("BASE", vaddr.value), ("SIZE", shared.size.value)];
                values.extend(id.map(|id| ("CHANNEL", id.value)));
                group(&format!("{name}_{}", shared.tag()), &values);
            }
        }
    }
    text
}
