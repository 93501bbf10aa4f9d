//! What a partition owns, as its guest sees it. An update can change none of it.

use septum_model::Model;
use septum_placement::Guest;
use sha2::{Digest, Sha256};

/// Each item has a name, and numbers. Payloads carry their digest, so neither may change its form.
pub struct Configuration(Vec<(String, Vec<u64>)>);

impl Configuration {
    /// That of partition `index`, where `guest` is what is placed in it.
    pub fn of(model: &Model, index: usize, guest: &Guest) -> Self {
        let (board, partition, view) = (&model.board, &model.partitions[index], &guest.view);
        let cores = &partition.cpus.value;
        let frames = board.interrupt_controller.guest_frames(cores.len());
        let state = [guest.state.is_aarch32, guest.state.is_big_endian];
        let mut items = vec![
            (
                format!("the architecture {}", board.arch.name()),
                Vec::new(),
            ),
            (
                "its cores".into(),
                Vec::from_iter(cores.iter().map(|&it| it as u64)),
            ),
            (
                "the width or byte order of its code".into(),
                state.map(u64::from).into(),
            ),
            (
                "the place of its RAM".into(),
                view.all_ram().flat_map(|it| [it.base, it.size]).collect(),
            ),
            (
                "its interrupt controller".into(),
                frames.iter().flat_map(|it| [it.base, it.size]).collect(),
            ),
            (
                "its counters".into(),
                view.counter_lines.iter().map(|&it| it.into()).collect(),
            ),
        ];
        for owned in &partition.devices {
            let registers = owned.device.regs.iter().flat_map(|it| [it.base, it.size]);
            let lines = owned.device.irqs.iter().map(|it| it.irq.into());
            items.push((
                format!("`{}`", owned.name.value),
                registers.chain(lines).collect(),
            ));
        }
        for device in view.emulated() {
            let line = device.line.map_or(0, |it| it.irq.into());
            items.push((
                format!("its {}", device.name),
                vec![device.registers.base, line],
            ));
        }
        for shared in &view.shared {
            let numbers = vec![shared.place.base, shared.place.size, shared.writable.into()];
            items.push((format!("the place of `{}`", shared.name), numbers));
        }
        // The monitors have these in their tables.
        if let Some(firmware) = &partition.firmware {
            let has_guest = partition.kernel.is_some().into();
            let numbers = vec![
                firmware.policy,
                has_guest,
                guest.entry,
                guest.tree.place.base,
            ];
            items.push(("how its firmware starts".into(), numbers));
        }
        Self(items)
    }

    /// What a payload must give.
    pub fn digest(&self) -> [u8; 32] {
        let mut hash = Sha256::new();
        for (name, numbers) in &self.0 {
            hash.update(format!("{name} {}\n", numbers.len()));
            numbers.iter().for_each(|it| hash.update(it.to_le_bytes()));
        }
        hash.finalize().into()
    }

    /// The first item that `other` lacks, or has otherwise.
    pub fn difference(&self, other: &Self) -> Option<&str> {
        let item = self.0.iter().find(|item| !other.0.contains(item))?;
        Some(&item.0)
    }
}
