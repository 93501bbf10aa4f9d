//! The IRQ broker as a PD: its loop, and its effects as system calls.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(not(feature = "portable"))]
mod attach;
mod attest;
mod dma;
mod guest;
mod host;
#[cfg(target_arch = "riscv64")]
mod riscv;

use septum_irq_broker::arch::Architecture;
use septum_irq_broker::broker::Broker;
use septum_irq_broker::partition::Pages;
use septum_irq_broker::table::Table;
use septum_protocols::id::Set;
use septum_protocols::operation::Operation;
use septum_protocols::status::Strays;
use septum_protocols::vmm::Signals;
use septum_protocols::wiring::broker as wiring;
use septum_protocols::{config, doorbell};
use septum_runtime::memory::{self, PdAddress};
use septum_runtime::{Event, crash, protection_domain, time};

use crate::guest::Guest;
use crate::host::{Kernel, Pd};

static CONFIG: memory::Table<config::Broker> = memory::Table::config();
static GATES: memory::Table<doorbell::Table> = memory::Table::at(PdAddress(doorbell::TABLE));

protection_domain!(main = main);

fn main() -> ! {
    let config = CONFIG.get();
    septum_runtime::configure(config.kernel);
    let Some(guest) = Table::check(config).and_then(Guest::check) else {
        crash()
    };
    start(guest)
}

#[cfg(target_arch = "aarch64")]
fn start(guest: Guest) -> ! {
    use septum_irq_broker::arch::arm::Arm;
    use septum_irq_broker::controller::gic::Vgic;
    use septum_runtime::Exclusive;

    static GIC: Exclusive<Vgic> = Exclusive::new(Vgic::BLANK);
    let (Some(gic), Some(kernel)) = (GIC.take(), arm::new(guest.table.config)) else {
        crash()
    };
    serve::<_, Arm>(Pd::new(guest, kernel), gic)
}

#[cfg(target_arch = "riscv64")]
fn start(guest: Guest) -> ! {
    use septum_irq_broker::arch::riscv::Riscv;
    use septum_irq_broker::controller::aplic::Vaplic;
    use septum_irq_broker::controller::plic::Vplic;

    let pd = Pd::new(guest, riscv::Embedded::default());
    match riscv::EXTRAS.get().files {
        0 => serve::<_, Riscv<_>>(pd, &mut Vplic::default()),
        _ => serve::<_, Riscv<_>>(pd, &mut Vaplic::default()),
    }
}

#[cfg_attr(target_arch = "riscv64", inline(never))]
fn serve<K, A: Architecture<Pd<K>>>(pd: Pd<K>, controller: &mut A::Controller) -> !
where
    Pd<K>: Kernel,
{
    let pages = Pages {
        to_vmm: memory::atomics(PdAddress(wiring::TO_VMM)),
        from_vmm: memory::atomics(PdAddress(wiring::FROM_VMM)),
        status: memory::atomics(PdAddress(wiring::STATUS)),
        strays: memory::atomics(PdAddress(wiring::STATUS + Strays::OFFSET)),
        operation: memory::atomics(PdAddress(wiring::STATUS + Operation::OFFSET)),
    };
    let table = pd.guest.table;
    let mut broker = Broker::<_, A>::new(pd, controller, table, pages);
    if table.doorbells().next().is_some() {
        broker.connect_doorbells(GATES.get(), |gate| memory::atomics(gate), time::ticks);
    }
    if table.config.gate.window.size != 0 {
        let [to, from] = [wiring::TO_GATE, wiring::FROM_GATE].map(PdAddress);
        let signals = memory::atomics(PdAddress(wiring::FROM_GATE + Signals::OFFSET));
        broker.connect_gate(memory::atomics(to), memory::atomics(from), signals);
    }
    broker.begin();
    loop {
        broker.settle();
        match broker.partition.machine.wait() {
            Event::Notified(channels) => broker.notified(Set::from_bits(channels.0)),
            Event::Fault(child, message) => broker.fault(child, message.label(), message.words),
            Event::Call(..) => {}
        }
    }
}
