//! A partition's VMM.

use septum_microkit::{Map, Pd, Perms, Schedule};
use septum_protocols::config;
use septum_protocols::console::Terminal;
use septum_protocols::vmm::FromVmm;
use septum_protocols::wiring::{broker, vmm};

use crate::draft::{Draft, end};
use crate::role::{Duty, Level, Role, Serves};

impl Draft<'_> {
    /// Adds the VMM as the broker's child, and returns its terminal.
    pub fn vmm(
        &mut self,
        parent: &mut Pd,
        index: usize,
        table: &config::Vmm,
        to_vmm: &str,
    ) -> Option<(String, String)> {
        let (partition, span) = (&self.model.partitions[index], parent.span);
        let name = &partition.name.value;
        let [_, priority] = self.priorities(index);
        let (budget, period) = self.half();
        let why = match self.model.board.injects_interrupts() {
            true => "emulates its UART; can delay interrupts, but forge no other",
            false => "emulates its UART",
        };
        let role = Role {
            duty: Duty::Vmm,
            serves: Serves::Partition(index),
            level: Level::Progress,
            why,
        };
        let mut pd = Pd {
            id: broker::VMM_CHILD as u64,
            stack_size: vmm::STACK_SIZE,
            schedule: Schedule {
                priority,
                // No timer could bring it back from a direct guest.
                budget: match self.model.is_direct(index) {
                    true => period,
                    false => budget,
                },
                period,
            },
            ..self.pd(
                format!("{name}_vmm"),
                role,
                priority,
                parent.cpu as usize,
                span,
            )
        };
        if let Some(own) = &self.guests[index].vmm {
            pd.program.path = own.clone();
            pd.program.span = partition.vmm.as_ref().map(|path| path.span);
        }
        self.configure(&mut pd, table);

        parent
            .maps
            .push(Map::new(to_vmm, broker::TO_VMM, Perms::RW));
        pd.maps.push(Map::new(to_vmm, vmm::TO_VMM, Perms::R));
        let from_vmm = self.region_for::<FromVmm>(format!("{name}_from_vmm"), span);
        parent
            .maps
            .push(Map::new(&from_vmm, broker::FROM_VMM, Perms::R));
        pd.maps.push(Map::new(from_vmm, vmm::FROM_VMM, Perms::RW));
        self.connect(
            [end(&parent.name, broker::VMM), end(&pd.name, vmm::BROKER)],
            span,
        );

        let terminal = self.has_terminal(index).then(|| {
            let region = self.region_for::<Terminal>(format!("{name}_terminal"), span);
            pd.maps.push(Map::new(&region, vmm::TERMINAL, Perms::RW));
            (pd.name.clone(), region)
        });
        parent.children.push(pd);
        terminal
    }
}
