//! The steward of one partition, as a PD.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::sync::atomic::AtomicU64;

use septum_management::Mailbox;
use septum_management::steward::{self as wiring, Table};
use septum_protocols::config::{self, Symbol};
use septum_protocols::operation::{Operation, Request};
use septum_protocols::status::Alarm;
use septum_protocols::wiring::{broker, health};
use septum_reports::Wording;
use septum_runtime::memory::{self, PdAddress, Region};
use septum_runtime::{Channel, ChannelSet, Handler, Message, crash, protection_domain, time};
use septum_steward::{Memory, Steward, World};

const HEALTH: Channel = Channel::new(wiring::HEALTH);

static TABLE: memory::Table<Table> = memory::Table::config();
static HEALTHS: memory::Table<config::Health> = memory::Table::at(PdAddress(wiring::SUBJECTS));

protection_domain!(init);

struct Effects;

impl World for Effects {
    fn now(&self) -> u64 {
        let hertz = time::ticks(1_000_000).max(1);
        (u128::from(time::now()) * 1_000_000 / u128::from(hertz)) as u64
    }

    fn wake_at(&mut self, time: u64) {
        if Alarm(memory::atomics(PdAddress(wiring::ALARM))).set(time::ticks(time + 1)) {
            HEALTH.notify();
        }
    }

    fn ask(&mut self, request: Request, words: &[u64]) {
        HEALTH.pp_call(Message::new(request.number(), words));
    }

    fn notify(&mut self, manager: usize) {
        Channel::new(manager).notify();
    }
}

struct Pd(Steward<'static, Effects>);

impl Handler for Pd {
    fn notified(&mut self, _: ChannelSet) {
        self.0.wake();
    }
}

fn words(address: u64, size: u64) -> &'static [AtomicU64] {
    let region = Region::new(PdAddress(address), size);
    region.and_then(Region::as_slice).unwrap_or_else(|| crash())
}

fn symbol(at: u64) -> Option<Symbol> {
    const SIZE: u64 = size_of::<Symbol>() as u64;
    Region::new(PdAddress(health::SYMBOLS + at * SIZE), SIZE)?.read(0)
}

fn init() -> Pd {
    let (table, healths) = (TABLE.get(), HEALTHS.get());
    let mailbox = |manager: usize| {
        let address = wiring::MAILBOXES + manager as u64 * Mailbox::SIZE;
        Mailbox::new(words(address, Mailbox::SIZE)).filter(|_| table.rights[manager] != 0)
    };
    let dumps =
        (healths.all_partitions().nth(table.partition as usize)).is_some_and(|it| it.dumps != 0);
    let memory = Memory {
        status: memory::atomics(PdAddress(wiring::STATUS)),
        operation: memory::atomics(PdAddress(wiring::STATUS + Operation::OFFSET)),
        journal: memory::atomics(PdAddress(wiring::JOURNAL)),
        mailboxes: core::array::from_fn(mailbox),
        slots: [1, 2].map(|it| words(broker::IMAGES + it * broker::SLOT_STRIDE, table.slot_size)),
        confirmation: memory::atomics(PdAddress(wiring::CONFIRMATION)),
        dump: dumps.then(|| {
            let ram = words(broker::DUMP, table.machine.ram_size());
            (memory::atomics(PdAddress(wiring::NOTES)), ram)
        }),
    };
    let wording = Wording {
        table: healths,
        symbol: &symbol,
    };
    Pd(Steward::new(Effects, table, memory, wording).unwrap_or_else(|| crash()))
}
