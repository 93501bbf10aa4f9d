//! The lines of a partition's devices, and the broker that so many need.

use septum_install::WIDE_BROKER;
use septum_link::Crowd;
use septum_microkit::Irq;
use septum_protocols::config::{MAX_SPIS, Spi, source};
use septum_source::Diagnostics;

use crate::broker::Broker;
use crate::devices::{irq, spi};
use crate::draft::Draft;

impl Draft<'_> {
    fn count_lines(&self, index: usize) -> usize {
        self.guests[index]
            .view
            .count_lines(&self.model.partitions[index])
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

    /// Gives a broker the lines of the devices that its guest has for good. It has all its other
    /// channels by now, and the lines for which none is left share the last.
    pub fn device_lines(&mut self, broker: &mut Broker) {
        let (model, has_extensions) = (self.model, self.setting.has_extensions());
        let owned = model.partitions[broker.index]
            .fixed()
            .filter(|it| it.confidential.is_none());
        let lines =
            Vec::from_iter(owned.flat_map(|owned| owned.irqs().map(|line| (line, owned.delivery))));
        let is_crowded = lines.len() > broker.free_channels()
            && has_extensions
            && model.board.injects_interrupts();
        if is_crowded || has_extensions && self.count_lines(broker.index) > MAX_SPIS {
            broker.pd.program.path = self.setting.install.pd(WIDE_BROKER);
        }
        let shared = is_crowded.then(|| broker.channel());
        let mut crowd = Vec::new();
        for ((line, span), delivery) in lines {
            let entry = match shared.filter(|_| broker.free_channels() == 0) {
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
