//! The lines of a partition's devices, and the broker that so many need.

use septum_link::Crowd;
use septum_microkit::Irq;
use septum_protocols::config::{MAX_SPIS, Spi, source};
use septum_source::Diagnostics;

use crate::broker::Broker;
use crate::devices::{irq, spi};
use crate::draft::Draft;

/// With more devices' lines than this, a broker would have few channels left for anything else.
const MOST_WITH_CHANNELS: usize = 48;
/// It then has a channel for so many, and one for all the rest.
const KEPT_CHANNELS: usize = 32;

impl Draft<'_> {
    fn count_lines(&self, index: usize) -> usize {
        self.guests[index]
            .view
            .count_lines(&self.model.partitions[index])
    }

    /// Whether some lines of a partition share a channel. A PLIC's need none.
    fn is_crowded(&self, index: usize) -> bool {
        let lines = self.model.partitions[index]
            .fixed()
            .flat_map(|owned| owned.irqs());
        lines.count() > MOST_WITH_CHANNELS
            && self.setting.has_extensions()
            && self.model.board.injects_interrupts()
    }

    /// Whether a partition needs the wide broker.
    pub fn is_wide(&self, index: usize) -> bool {
        self.count_lines(index) > MAX_SPIS || self.is_crowded(index)
    }

    /// Refuses so many lines where they cannot be had.
    pub fn check_lines(&self, report: &mut Diagnostics) {
        for (index, partition) in self.model.partitions.iter().enumerate() {
            let measured = self.model.measure.then_some("in an attestation report");
            let lines = self.count_lines(index);
            if let Some(place) =
                (self.setting.lacks_extensions().or(measured)).filter(|_| lines > MAX_SPIS)
            {
                let message = format!(
                    "this partition has {lines} interrupt lines; the most {place} is {MAX_SPIS}"
                );
                report.error(partition.name.span, message);
            }
        }
    }

    /// Gives a broker the lines of the devices that its guest has for good.
    pub fn device_lines(&mut self, broker: &mut Broker) {
        let owned = self.model.partitions[broker.index].fixed();
        let lines = owned.flat_map(|owned| owned.irqs().map(|line| (line, owned.delivery)));
        let shared = self.is_crowded(broker.index).then(|| broker.channel());
        let mut crowd = Vec::new();
        for (number, ((line, span), delivery)) in lines.enumerate() {
            let entry = match shared.filter(|_| number >= KEPT_CHANNELS) {
                Some(channel) => {
                    crowd.push(irq(line, channel));
                    Spi {
                        source: source::CROWDED,
                        ..spi(line, delivery, channel)
                    }
                }
                // The guest's own hart takes these.
                None if !self.model.board.injects_interrupts() => spi(line, delivery, 0),
                None => {
                    let channel = broker.channel();
                    broker.pd.irqs.push(Irq {
                        span: Some(span),
                        ..irq(line, channel)
                    });
                    spi(line, delivery, channel)
                }
            };
            broker.spis.push(entry);
        }
        let pd = broker.pd.name.clone();
        self.crowds
            .extend(shared.map(|_| Crowd { pd, irqs: crowd }));
    }
}
