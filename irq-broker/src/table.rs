//! What the tool says of the partition, checked once, as the broker starts.

use septum_gic::intid::FIRST_SPECIAL;
use septum_protocols::address::GuestPhys;
use septum_protocols::config::{self, source};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;
use septum_protocols::syndrome::SPSR_AARCH32;

use crate::ids::{ChannelId, DoorbellId, IS_WIDE, SpiSlot};

/// A broker's table. Holding one proves that it has a vCPU, and that each line in it is an [`Spi`].
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    /// As the tool wrote it.
    pub config: &'a config::Broker,
    vcpus: Set<VcpuId>,
}

/// What drives a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Source {
    /// Only the guest's own writes.
    Software,
    /// Its vCPU's own core: a timer, or the performance counters.
    Core,
    /// A passed-through device, whose interrupt comes on this channel.
    Device(ChannelId),
    /// A passed-through device, whose interrupt shares its channel with others.
    Crowded,
    /// The VMM or the gate.
    Emulated,
    /// The other members of a shared memory.
    Doorbell,
}

/// One of the partition's shared lines.
#[derive(Clone, Copy, Debug)]
pub struct Spi {
    /// Its number, which the controller has registers for.
    pub irq: VirtIrq,
    /// What drives it.
    pub source: Source,
    /// Whether that signals only edges.
    pub is_edge: bool,
    /// Whether its delivery is `fast`.
    pub is_fast: bool,
}

/// Bytes that lie wholly inside the guest's RAM. Only [`Table::in_ram`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RamRange {
    offset: u64,
    size: u64,
}

impl<'a> Table<'a> {
    /// Checks a table.
    pub fn check(config: &'a config::Broker) -> Option<Self> {
        let last = VcpuId::new(u64::from(config.vcpus).checked_sub(1)?)?;
        let vcpus = VcpuId::all().take_while(|&vcpu| vcpu <= last).collect();
        let attachable = config.attachable.iter().flat_map(|device| &device.lines);
        let mut lines = config.spis.iter().chain(attachable);
        let is_sound = lines.all(|spi| spi.source == 0 || Spi::check(spi).is_some());
        let is_device = |spi: &config::Spi| {
            matches!(spi.source, source::DEVICE | source::CROWDED) && Spi::check(spi).is_some()
        };
        let mut more = config.more_spis.iter().take_while(|spi| spi.source != 0);
        (is_sound && more.all(|spi| IS_WIDE && is_device(spi))).then_some(Self { config, vcpus })
    }

    /// The partition's vCPUs, which are numbered from 0.
    pub fn vcpus(&self) -> Set<VcpuId> {
        self.vcpus
    }

    /// The vCPU with this number, if the partition has it.
    pub fn vcpu(&self, number: u64) -> Option<VcpuId> {
        VcpuId::new(number).filter(|&vcpu| self.vcpus.contains(vcpu))
    }

    /// Whether the broker may make the embedded kernel's extra calls.
    pub fn has_extensions(&self) -> bool {
        // On a board, each broker is built for one kernel, and checks that as it starts.
        match cfg!(target_os = "none") {
            true => !cfg!(feature = "portable"),
            false => self.config.kernel.extensions != 0,
        }
    }

    /// Whether the guest's EL1 is AArch32.
    pub fn is_aarch32(&self) -> bool {
        self.config.entry_status & SPSR_AARCH32 != 0
    }

    /// The shared lines that the partition has for good.
    pub fn spis(&self) -> impl Iterator<Item = (SpiSlot, Spi)> + use<'a> {
        let more = self.config.more_spis.iter().filter(|_| IS_WIDE);
        SpiSlot::all().zip(self.config.spis.iter().chain(more).map_while(Spi::check))
    }

    /// Whether all of those, and the private ones, wait for the VMM.
    pub fn is_all_checked(&self) -> bool {
        (self.config.fast, self.config.direct) == (0, 0) && !self.spis().any(|(_, spi)| spi.is_fast)
    }

    /// Its doorbells.
    pub fn doorbells(&self) -> impl Iterator<Item = (DoorbellId, &'a config::Doorbell)> + use<'a> {
        let all = DoorbellId::all().zip(&self.config.doorbells);
        all.take_while(|(_, doorbell)| doorbell.window.size != 0)
    }

    /// The banks of the guest's RAM, in the order in which the broker maps them.
    pub fn banks(&self) -> impl Iterator<Item = config::Window> + use<> {
        [self.config.ram].into_iter().chain(self.config.banks)
    }

    /// The `size` bytes from `start`, if that is in a bank of the guest's RAM and so are they.
    pub fn in_ram(&self, start: GuestPhys, size: u64) -> Option<RamRange> {
        let mut before = 0u64;
        for bank in self.banks() {
            if let Some(within) = start.offset_in(GuestPhys(bank.base), bank.size) {
                let offset = before.checked_add(within)?;
                return (size <= bank.size - within).then_some(RamRange { offset, size });
            }
            before = before.checked_add(bank.size)?;
        }
        None
    }
}

impl Spi {
    /// The line that an entry describes, unless it is unused or malformed.
    pub fn check(entry: &config::Spi) -> Option<Self> {
        let source = match entry.source {
            source::DEVICE => Source::Device(ChannelId::new(entry.channel.into())?),
            source::CROWDED if IS_WIDE => Source::Crowded,
            source::EMULATED => Source::Emulated,
            source::DOORBELL => Source::Doorbell,
            _ => return None,
        };
        (entry.intid < FIRST_SPECIAL.into()).then_some(Self {
            irq: VirtIrq(entry.intid),
            source,
            is_edge: entry.edge != 0,
            is_fast: entry.fast != 0,
        })
    }
}

impl RamRange {
    /// The offset of its first byte in the RAM.
    pub fn offset(self) -> u64 {
        self.offset
    }

    /// The number of its bytes.
    pub fn size(self) -> u64 {
        self.size
    }

    /// Its byte at `index`, if it has so many.
    pub fn byte(self, index: u64) -> Option<Self> {
        let offset = self.offset.wrapping_add(index);
        (index < self.size).then_some(Self { offset, size: 1 })
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    fn sound() -> config::Broker {
        let mut config = config::Broker::new_zeroed();
        (config.vcpus, config.ram.base, config.ram.size) = (8, 0x1000, 0x100);
        (config.banks[0].base, config.banks[0].size) = (0x800, 0x10);
        let spi = &mut config.spis[0];
        (spi.intid, spi.source, spi.channel) = (1019, source::DEVICE, 63);
        config
    }

    #[test]
    fn a_number_past_its_limit_is_refused_and_never_wraps() {
        assert!(Table::check(&sound()).is_some());
        let flaws: [fn(&mut config::Broker); 6] = [
            |config| config.vcpus = 0,
            |config| config.vcpus = 9,
            |config| config.spis[0].intid = 1024 + 33,
            |config| config.spis[0].channel = 64,
            |config| config.spis[0].source = source::ATTACHED,
            |config| config.attachable[7].lines[7].source = 9,
        ];
        for (number, flaw) in flaws.into_iter().enumerate() {
            let mut config = sound();
            flaw(&mut config);
            assert!(Table::check(&config).is_none(), "flaw {number}");
        }
    }

    #[test]
    fn a_range_is_in_ram_only_with_all_its_bytes() {
        let config = sound();
        let table = Table::check(&config).unwrap();
        let last = table.in_ram(GuestPhys(0x10fe), 2).unwrap();
        assert_eq!(last.byte(1).map(RamRange::offset), Some(0xff));
        assert_eq!(last.byte(2), None);
        let in_second = table.in_ram(GuestPhys(0x808), 8);
        assert_eq!(in_second.map(RamRange::offset), Some(0x108));
        assert_eq!(table.in_ram(GuestPhys(0x809), 8), None);
        for (start, size) in [(0xfff, 1), (0x10fe, 3), (0x1100, 0), (0x1001, u64::MAX)] {
            assert_eq!(table.in_ram(GuestPhys(start), size), None);
        }
    }
}
