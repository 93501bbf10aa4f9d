//! The PD that starts, stops and reports on the partitions.

use septum_board::extent::{Extent, PAGE};
use septum_microkit::{Irq, Map, Pd, Perms, Region, Trigger};
use septum_model::{Response, padded};
use septum_protocols::config::{self, Supervised};
use septum_protocols::journal::Journal;
use septum_protocols::wiring::{STRIDE, broker, health};
use zerocopy::IntoBytes;

use crate::broker::Wired;
use crate::draft::{Draft, end, split_table, table};
use crate::regions::{LOG, SYMBOLS, config_region};
use crate::role::{Duty, Level, Role, Serves};
use crate::sharing::shared_core;

impl Draft<'_> {
    /// Health, with everything else of Septum's as its descendants.
    pub fn health(&mut self, partitions: Vec<Wired>, filler: Option<Pd>) -> Pd {
        let span = self.system.span;
        let role = Role {
            duty: Duty::Health,
            serves: Serves::All,
            level: Level::Everything,
            why: "is its broker's parent; starts and stops it",
        };
        let has_extensions = self.setting.has_extensions();
        let line = self.model.board.pd_timer_line();
        let timer = Some(Irq::new(line, health::TIMER as u64, Trigger::Level));
        let mut pd = Pd {
            smc: true,
            stack_size: health::STACK_SIZE,
            irqs: timer.filter(|_| !has_extensions).into_iter().collect(),
            ..self.pd(
                "health".into(),
                role,
                health::PRIORITY,
                shared_core(self.model),
                span,
            )
        };
        let log = self.region(self.log(), span);
        pd.maps.push(Map::new(log, health::LOG, Perms::RW));

        let (mut supervised, mut symbols) = (Vec::new(), Vec::new());
        for (index, (partition, guest)) in self.model.partitions.iter().zip(self.guests).enumerate()
        {
            supervised.push(Supervised {
                name: padded(&partition.name.value),
                watchdog: partition
                    .watchdog
                    .map_or(0, |time| time.value.as_micros() as u64),
                starts_first: self.starts_first(index).into(),
                has_dma: self.has_dma(index).into(),
                restart_on_fault: (partition.on_fault == Response::Restart).into(),
                restart_on_reset: (partition.on_reset == Response::Restart).into(),
                first_symbol: symbols.len() as u32,
                symbols: guest.symbols.len() as u32,
                steward: self.steward_id(index).unwrap_or(0) as u16,
                dumps: partition.dump.is_some().into(),
                is_riscv: self.model.board.has_riscv_registers().into(),
                is_direct: crate::plic::is_direct(partition).into(),
            });
            symbols.extend_from_slice(&guest.symbols);
        }
        let has_steward = supervised.iter().any(|it| it.steward != 0);
        if !symbols.is_empty() && (self.model.console.is_some() || has_steward) {
            self.region(Region::filled(SYMBOLS, symbols.as_bytes()), span);
        }
        let devices = 0..self.model.shared_devices.len();
        let mut served = Vec::from_iter(devices.map(|number| self.back_end(number, &mut pd)));
        served.extend(self.drivers(&mut pd));
        let (first_partitions, more_partitions) = split_table(&supervised);
        let config = config::Health {
            back_ends: table(&served),
            kernel: self.kernel(has_extensions),
            ttc_hertz: self.give_ttc(&mut pd),
            count: supervised.len() as u32,
            has_console: self.model.console.is_some().into(),
            has_filler: filler.is_some().into(),
            partitions: first_partitions,
            more_partitions,
        };
        self.configure(&mut pd, &config);

        let console = self
            .model
            .console
            .as_ref()
            .map(|uart| self.console(&pd, uart, &partitions));
        let others = std::mem::take(&mut pd.children);
        for (index, wired) in partitions.into_iter().enumerate() {
            let (broker, offset) = (wired.broker, index as u64 * STRIDE);
            pd.maps.extend([
                Map::new(wired.status, health::STATUS + offset, Perms::RW),
                Map::new(wired.to_vmm, health::TO_VMM + offset, Perms::R),
            ]);
            self.connect(
                [
                    end(&pd.name, health::BROKERS + index),
                    end(&broker.name, broker::HEALTH),
                ],
                broker.span,
            );
            pd.children.push(broker);
        }
        (pd.children).extend(others.into_iter().chain(console).chain(filler));
        pd
    }

    /// Gives a PD what it needs to put the journal into words: health's table `at` an address, and the symbols.
    pub fn give_wording(&self, health: &Pd, pd: &mut Pd, at: u64) {
        pd.maps
            .push(Map::new(config_region(&health.name), at, Perms::R));
        if self.has_added(SYMBOLS) {
            pd.maps.push(Map::new(SYMBOLS, health::SYMBOLS, Perms::R));
        }
    }

    /// The physical addresses that are spoken for so far.
    pub fn fixed_memory(&self) -> Vec<Extent> {
        (self.system.regions.iter())
            .filter_map(|r| Some(Extent::new(r.phys_addr?, r.size)))
            .chain(self.placement.reserved.iter().map(|r| r.place()))
            .collect()
    }

    fn log(&self) -> Region {
        let size = (size_of::<Journal>() as u64).next_multiple_of(PAGE);
        let taken = self.fixed_memory();
        let ram = self.model.board.memory;
        // `septum run` must know where it is, and seL4 places other regions only as it boots.
        let sdk = (self.model.board.microkit.as_ref()).filter(|_| self.setting.is_sel4());
        let place = sdk.map(|sdk| sdk.log).and_then(|from| {
            let bank = self.model.board.bank_at(Extent::new(from, 1));
            let above = Extent::new(from, bank.map_or(0, |bank| bank.end() - from));
            [above, ram]
                .iter()
                .find_map(|area| area.first_fit(size, PAGE, &taken))
        });
        Region {
            phys_addr: place.map(|place| place.base),
            ..Region::new(LOG, size)
        }
    }
}
