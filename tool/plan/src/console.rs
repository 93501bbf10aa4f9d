//! The PD that shares one UART among the partitions.

use septum_board::Device;
use septum_board::extent::PAGE;
use septum_microkit::{End, Map, Pd, Perms};
use septum_model::padded;
use septum_protocols::config;
use septum_protocols::wiring::{FIRST_PARTITIONS, STRIDE, console, health, vmm};

use crate::broker::Wired;
use crate::devices;
use crate::draft::{Draft, device_map, end, table};
use crate::regions::LOG;
use crate::role::{Duty, Level, Role, Serves};

impl Draft<'_> {
    /// Connects it to health, its `parent`, and to each VMM that has a terminal.
    pub fn console(&mut self, parent: &Pd, uart: &Device, partitions: &[Wired]) -> Pd {
        let span = parent.span;
        let role = Role {
            duty: Duty::Console,
            serves: Serves::All,
            level: Level::Progress,
            why: "carries its text; whoever is at the UART can stop it",
        };
        let mut pd = Pd {
            id: health::CONSOLE as u64,
            schedule: self.console_schedule(),
            stack_size: console::STACK_SIZE,
            irqs: vec![devices::irq(uart.irqs[0], console::UART_IRQ)],
            ..self.pd(
                "console".into(),
                role,
                console::PRIORITY,
                parent.cpu as usize,
                span,
            )
        };
        let registers = self.region_at("console_uart".into(), uart.regs[0].pages(), span);
        pd.maps
            .push(device_map(&registers, console::UART, Perms::RW));
        pd.maps.push(Map::new(LOG, console::LOG, Perms::R));
        self.give_wording(parent, &mut pd, console::SUBJECTS);
        let caller = End {
            pp: true,
            ..end(&pd.name, console::HEALTH)
        };
        self.connect([end(&parent.name, health::CONSOLE), caller], span);

        let mut terminals = 0;
        for (index, partition) in partitions.iter().enumerate() {
            let Some((vmm, region)) = &partition.terminal else {
                continue;
            };
            terminals |= 1 << index;
            pd.maps.push(Map::new(
                region,
                console::TERMINALS + index as u64 * STRIDE,
                Perms::RW,
            ));
            self.connect(
                [end(&pd.name, console::VMMS + index), end(vmm, vmm::CONSOLE)],
                span,
            );
        }
        let all = &self.model.partitions;
        let focus = septum_protocols::Bits(terminals).min_by_key(|&index| all[index].critical);
        let names: Vec<_> = all
            .iter()
            .map(|partition| padded(&partition.name.value))
            .collect();
        let config = config::Console {
            kernel: self.kernel(false),
            count: all.len() as u32,
            focus: focus.unwrap_or(0) as u32,
            terminals,
            names: table(&names[..names.len().min(FIRST_PARTITIONS)]),
            uart_kind: uart.uart_code(),
            uart_offset: (uart.regs[0].base % PAGE) as u32,
            port: uart.port().unwrap_or_default(),
        };
        self.configure(&mut pd, &config);
        pd
    }
}
