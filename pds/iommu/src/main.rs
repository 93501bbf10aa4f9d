//! The `iommu` PD: the only one that maps the IOMMU and PCI's configuration space.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use septum_iommu::driver::{Bus, Driver};
use septum_iommu::warden::{Parts, Warden};
#[cfg(target_arch = "riscv64")]
use septum_iommu::{mpu::Mpu, riscv::Riscv};
#[cfg(target_arch = "aarch64")]
use septum_iommu::{smmu500::Smmu500, smmuv3::Smmuv3};
use septum_protocols::iommu::{PciTree, Placed, Table, call, kind, wiring};
use septum_protocols::status::Status;
use septum_protocols::wiring::STRIDE;
use septum_runtime::memory::{self, PdAddress, Region, Register};
use septum_runtime::{Channel, ChannelSet, Handler, Message, protection_domain, time};

const HEALTH: Channel = Channel::new(wiring::HEALTH);
const IRQ: Channel = Channel::new(wiring::IRQ);

static TABLE: memory::Table<Table> = memory::Table::config();
static DRIVERS: memory::Table<u64> = memory::Table::at(PdAddress(wiring::DRIVERS));
static TREE: memory::Table<PciTree> = memory::Table::at(PdAddress(wiring::PCI_TREE));
static PLACED: memory::Table<Placed> = memory::Table::at(PdAddress(wiring::PLACED));

protection_domain!(main = main);

fn main() -> ! {
    let table = TABLE.get();
    septum_runtime::configure(table.kernel);
    let placed: Placed = match table.kind {
        0 | kind::MPU => Placed::default(),
        _ => *PLACED.get(),
    };
    let driver: Option<&mut dyn Driver> = match table.kind {
        #[cfg(target_arch = "aarch64")]
        kind::SMMU500 => Some(&mut Smmu500::default()),
        #[cfg(target_arch = "aarch64")]
        kind::SMMUV3 => Some(&mut Smmuv3::new(placed.memory, table.stream_bits)),
        #[cfg(target_arch = "riscv64")]
        kind::RISCV => Some(&mut Riscv::new(placed.memory, table.stream_bits)),
        #[cfg(target_arch = "riscv64")]
        kind::MPU => Some(&mut Mpu::new(&table.mpus)),
        _ => None,
    };
    let users = (table.devices.iter()).fold(0, |users, device| users | device.users);
    let report = |partition: usize| {
        let address = wiring::STATUS + partition as u64 * STRIDE;
        (users >> partition & 1 != 0).then(|| &memory::atomics::<Status>(PdAddress(address)).dma)
    };
    septum_runtime::run(&mut Pd(Warden::new(Parts {
        table,
        drivers: *DRIVERS.get(),
        tree: TREE.get(),
        placed,
        reports: core::array::from_fn(report),
        bus: &mut Hardware,
        driver,
    })))
}

struct Hardware;

/// Waits for all earlier accesses. The IOMMU need not see the caches, so a word of its memory is
/// dropped from them too.
fn settle(address: u64) {
    let cached = match address {
        wiring::MEMORY..wiring::DEVICES => Region::new(PdAddress(address), 4),
        _ => Region::new(PdAddress(wiring::MEMORY), 0),
    };
    cached.into_iter().for_each(Region::write_back);
}

impl Bus for Hardware {
    fn read(&mut self, address: u64) -> u32 {
        settle(address);
        Register::at(address).read()
    }

    fn write(&mut self, address: u64, value: u32) {
        settle(address);
        Register::at(address).write(value);
        settle(address);
    }

    fn read_wide(&mut self, address: u64) -> u64 {
        settle(address);
        memory::atomics::<AtomicU64>(PdAddress(address)).load(Relaxed)
    }

    fn write_wide(&mut self, address: u64, value: u64) {
        settle(address);
        memory::atomics::<AtomicU64>(PdAddress(address)).store(value, Relaxed);
        settle(address);
    }
}

fn milliseconds() -> u64 {
    time::now() / time::ticks(1_000).max(1)
}

struct Pd<'a>(Warden<'a>);

impl Handler for Pd<'_> {
    fn notified(&mut self, channels: ChannelSet) {
        self.0.tend(milliseconds());
        if channels.contains(IRQ) {
            IRQ.irq_ack();
        }
    }

    fn protected(&mut self, caller: Channel, message: Message) -> Message {
        // Nothing that a VMM says is taken for a broker's call.
        if let Some(partition) = caller.index().checked_sub(wiring::VMMS) {
            self.0.signal(
                partition,
                message.word(0),
                zerocopy::transmute!(message.word(1)),
            );
            return Message::default();
        }
        let (partition, which, now) = (caller.index(), message.word(0), milliseconds());
        match call::Label::from_number(message.label()) {
            Some(call::Label::Open) => {
                return Message::new(0, &[self.0.open(partition, which, now).into()]);
            }
            Some(call::Label::Close) => self.0.close(partition, which, now),
            None => {}
        }
        Message::default()
    }

    fn take_deferred_notify(&mut self) -> Option<Channel> {
        core::mem::take(&mut self.0.has_news).then_some(HEALTH)
    }
}
