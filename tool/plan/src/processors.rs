//! What a guest's cores have: their state, their timers and their performance counters.

use septum_link::Processors;
use septum_model::Delivery;
use septum_placement::State;
use septum_source::Diagnostics;

use crate::broker::Broker;
use crate::devices;
use crate::draft::Draft;

/// See [`septum_protocols::config::Broker::entry_status`]: EL1h or Supervisor, with all masked.
pub fn entry_status(state: State) -> u64 {
    match state.is_aarch32 {
        true => 0x1d3 | u64::from(state.is_big_endian) << 9,
        false => 0x3c5,
    }
}

impl Draft<'_> {
    /// Reports what a guest's cores cannot have.
    pub fn check_processors(&self, report: &mut Diagnostics) {
        let board = &self.model.board;
        for (partition, guest) in self.model.partitions.iter().zip(self.guests) {
            let program = partition.kernel.as_ref().map(|kernel| kernel.path.span);
            let cores = &partition.cpus.value;
            let wishes = [
                (partition.pmu, "`pmu`"),
                (program.filter(|_| guest.state.is_aarch32), "a 32-bit guest"),
                (
                    program.filter(|_| guest.state.is_big_endian),
                    "a big-endian guest",
                ),
                (
                    partition.aborts.filter(|_| cores.len() > 1),
                    "`on_stray=\"abort\"` with several cores",
                ),
            ];
            for (span, wish) in wishes {
                if let Some((span, place)) = span.zip(self.setting.lacks_extensions()) {
                    (report.error(span, format!("{wish} is not supported {place}")))
                        .help("it needs the embedded kernel's own calls");
                }
            }

            // The guest has its cores' physical timers, and perhaps their counters.
            let timer = board.pd_timer_line();
            let has_timer = self.setting.has_extensions() && board.is_private_line(timer);
            let counters = partition.pmu.and(board.pmu.as_ref());
            for pd in self.model.plain.all_pds() {
                let is_beside = cores.contains(&(pd.cpu as usize));
                for irq in &pd.irqs {
                    let is_counters = |&core: &usize| {
                        counters.is_some_and(|it| irq.irq == u64::from(it.irqs[core]))
                    };
                    let what = match irq.irq == timer {
                        true if has_timer && is_beside => "physical timer",
                        false if cores.iter().any(is_counters) => "performance counters",
                        _ => continue,
                    };
                    let (line, name) = (irq.irq, &partition.name.value);
                    let message =
                        format!("interrupt {line} is that of the {what} of partition `{name}`");
                    (report.error(irq.span, message))
                        .also(partition.cpus.span, "its cores are here");
                }
            }
        }
    }

    /// Gives a direct guest those lines of its counters that are shared ones.
    pub fn counter_lines(&self, broker: &mut Broker) {
        for line in self.guests[broker.index].view.shared_counter_lines() {
            let channel = broker.channel();
            broker.pd.irqs.push(devices::irq(line, channel));
            broker
                .spis
                .push(devices::spi(line, Delivery::Direct, channel));
        }
    }

    /// The guests whose cores are not of the usual kind.
    pub fn processors(&self) -> Vec<Processors> {
        let mut all = Vec::new();
        for (index, (partition, guest)) in self.model.partitions.iter().zip(self.guests).enumerate()
        {
            let pmu = partition.pmu.and(self.model.board.pmu.as_ref());
            let line = |&core: &usize| Some(pmu?.irqs[core] as u16);
            if partition.pmu.is_some() || guest.state != State::default() {
                all.push(Processors {
                    pd: self.roles.broker(index).into(),
                    is_aarch32: guest.state.is_aarch32,
                    is_big_endian: guest.state.is_big_endian,
                    counter_lines: partition.cpus.value.iter().filter_map(line).collect(),
                    counters: partition
                        .pmu
                        .map_or(0, |_| self.model.board.guest_counters()),
                });
            }
        }
        all
    }
}
