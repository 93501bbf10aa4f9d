//! A running guest on harts 1 and 2, as its broker sees it.

use std::sync::atomic::Ordering::Relaxed;

use septum_gic::plic::Register;
use septum_irq_broker::arch::riscv::Riscv;
use septum_irq_broker::broker::Broker;
use septum_irq_broker::controller::plic::Vplic;
use septum_irq_broker::host::Resumption;
use septum_irq_broker::partition::Pages;
use septum_irq_broker::table::Table;
use septum_protocols::config::{self, Window, source};
use septum_protocols::id::Set;
use septum_protocols::label::Fault;
use septum_protocols::riscv::{Hart, cause};
use septum_protocols::status::{Cause, Order};
use septum_protocols::vmm::{Request, RequestKind};
use septum_protocols::wiring::broker as wiring;
use zerocopy::FromZeros;

use crate::board::{Partition, SOURCES};

pub const RAM: u64 = 0x8000_0000;
pub const RAM_SIZE: u64 = 0x8000;
pub const PLIC: u64 = 0xc00_0000;
pub const CONTEXTS: [u32; 2] = [3, 5];
pub const DEVICES: [u32; 2] = [11, 40];
pub const UART: u32 = 10;
pub const BELL: u32 = 41;
pub const BELL_PAGE: u64 = 0x400_0000;
pub const BELL_CHANNEL: u64 = 1 << 5;
/// `lw a0, 0(a1)` and `c.sw s1, 0(a0)`.
pub const LOAD: u64 = 0x0005_a503 << 32 | cause::LOAD_ACCESS;
pub const STORE: u64 = 0xc104 << 32 | cause::STORE_ACCESS;

pub struct Rig {
    pub broker: Broker<'static, Partition, Riscv<Vplic>>,
    pub pages: Pages<'static>,
}

impl Rig {
    pub fn new(direct: bool) -> Self {
        fn zeroed<T: FromZeros>() -> &'static mut T {
            Box::leak(Box::new(T::new_zeroed()))
        }
        let window = |base, size| Window { base, size };
        let config: &mut config::Broker = zeroed();
        (config.vcpus, config.starts_first, config.gic_lines) = (2, 1, SOURCES.into());
        (config.ram, config.entry) = (window(RAM, RAM_SIZE), RAM);
        (config.plic.window, config.plic.direct) = (window(PLIC, 0x60_0000), direct.into());
        for (hart, (id, context)) in config.plic.harts.iter_mut().zip((1..).zip(CONTEXTS)) {
            *hart = Hart { id, context };
        }
        let lines = DEVICES.map(|intid| (intid, source::DEVICE)).into_iter();
        let lines = lines.chain([(UART, source::EMULATED), (BELL, source::DOORBELL)]);
        for (spi, line) in config.spis.iter_mut().zip(lines) {
            (spi.intid, spi.source) = line;
        }
        config.doorbells[0] = config::Doorbell {
            window: window(BELL_PAGE, 0x1000),
            rings: BELL_CHANNEL,
            rung_by: BELL_CHANNEL,
            intid: BELL.into(),
        };
        config.kernel.extensions = 1;
        let pages = Pages {
            to_vmm: zeroed(),
            from_vmm: zeroed(),
            status: zeroed(),
            strays: zeroed(),
            operation: zeroed(),
        };
        let machine = Partition {
            ram: vec![0; RAM_SIZE as usize],
            ..Partition::default()
        };
        let mut broker = Broker::new(
            machine,
            Box::leak(Box::default()),
            Table::check(config).unwrap(),
            pages,
        );
        broker.begin();
        Self { broker, pages }
    }

    /// Ends a wake-up, and gives the value with which a vCPU goes on, if one does.
    fn settle(&mut self) -> Option<u64> {
        self.broker.settle();
        match self.broker.partition.machine.resumed.take()? {
            Resumption::Complete { value, .. } => Some(value),
            Resumption::Retry => Some(u64::MAX),
        }
    }

    pub fn access(&mut self, address: u64, described: u64, satp: u64) -> Option<u64> {
        (self.broker).fault(0, Fault::Access.number(), [0, address, described, satp]);
        self.settle()
    }

    pub fn read(&mut self, register: Register) -> u32 {
        self.access(PLIC + register.offset(), LOAD, 0).unwrap() as u32
    }

    pub fn write(&mut self, register: Register, value: u32) {
        self.broker.partition.machine.operand = value.into();
        self.access(PLIC + register.offset(), STORE, 0).unwrap();
    }

    /// Enables a source for the first vCPU.
    pub fn enable(&mut self, source: u32, priority: u32) {
        let (context, word) = (CONTEXTS[0], source / 32);
        let enabled = self.read(Register::Enable { context, word });
        self.write(
            Register::Enable { context, word },
            enabled | 1 << (source % 32),
        );
        self.write(Register::Priority { source }, priority);
    }

    pub fn call(&mut self, extension: u64, function: u64, [a, b, c]: [u64; 3]) -> Option<u64> {
        (self.broker).fault(
            0,
            Fault::Sbi.number(),
            [extension << 32 | function, a, b, c],
        );
        self.settle()
    }

    pub fn notify(&mut self, channels: u64) -> Option<u64> {
        self.broker.notified(Set::from_bits(channels));
        self.settle()
    }

    /// A request of the VMM's, for the first vCPU and its latest exit.
    pub fn request(&mut self, kind: RequestKind, value: u64) -> Option<u64> {
        self.pages.from_vmm.push(Request {
            kind: kind.number(),
            vcpu: 0,
            serial: self.pages.to_vmm.vcpus[0].exit_serial.load(Relaxed),
            value,
        });
        self.notify(1 << wiring::VMM)
    }

    pub fn order(&mut self, order: Order) {
        self.pages.status.order.store(order.number(), Relaxed);
        self.pages.status.ordered.fetch_add(1, Relaxed);
        self.notify(1 << wiring::HEALTH);
    }

    /// Why the guest has stopped, and at what address. It then starts again.
    pub fn restart(&mut self) -> (Cause, u64) {
        let status = self.pages.status;
        assert_eq!(status.stops.load(Relaxed), status.starts.load(Relaxed));
        self.order(Order::Start);
        let cause = Cause::ALL[status.stop.cause.load(Relaxed) as usize];
        (cause, status.stop.detail.load(Relaxed))
    }
}
