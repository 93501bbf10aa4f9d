//! The health PD: hears of every stop and fault, reports it, and decides what follows.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

mod alarm;
mod back_end;
mod dma;
mod partition;
mod report;
mod table;

use core::sync::atomic::Ordering::{Relaxed, Release};

use septum_protocols::config::MAX_BACK_ENDS;
use septum_protocols::console::Command;
use septum_protocols::id::PartitionId;
use septum_protocols::journal::{Journal, Kind};
use septum_protocols::label::Fault;
use septum_protocols::sel4::fault::UNKNOWN_SYSCALL_PC;
use septum_protocols::status::Alarm;
use septum_protocols::wiring::{MAX_PARTITIONS, STRIDE, health as wiring};
use septum_protocols::{Bits, psci};
use septum_runtime::memory::PdAddress;
use septum_runtime::{
    Channel, ChannelSet, Child, Handler, Message, memory, protection_domain, time,
};

use crate::back_end::BackEnd;
use crate::partition::{NEVER, Partition};
use crate::report::{journal, report};
use crate::table::TABLE;

const CONSOLE: Channel = Channel::new(wiring::CONSOLE);
const TIMER: Channel = Channel::new(wiring::TIMER);
/// In microseconds: how often VMMs are looked at, and how long the console's tick is.
const POLL: u64 = 250_000;
const TICK: u64 = 15_000;
/// For critical guests, which are reported as started just before their first instruction.
const HEAD_START: u64 = 200;

protection_domain!(main = main);

struct Health<'a> {
    partitions: &'a mut [Option<Partition>; MAX_PARTITIONS],
    back_ends: [BackEnd; MAX_BACK_ENDS],
    has_console: bool,
    next_poll: u64,
    /// When the partitions that are not critical may start.
    others_start: u64,
    /// Whether the filler has yet to be started, which is also done then.
    has_filler: bool,
    console_tick: u64,
    /// The relays that have ever set an alarm, as bits.
    relays: u64,
    /// How much of the journal the console has been told of.
    announced: u64,
    finished: bool,
}

fn main() -> ! {
    let config = TABLE.get();
    septum_runtime::configure(config.kernel);
    let partitions = &mut [const { None }; MAX_PARTITIONS];
    for (id, supervised) in PartitionId::all().zip(config.all_partitions()) {
        partitions[id] = Some(Partition::new(id, supervised));
    }
    let mut health = Health {
        partitions,
        back_ends: Default::default(),
        has_console: config.has_console != 0,
        next_poll: time::now() + time::ticks(POLL),
        others_start: NEVER,
        has_filler: config.has_filler != 0,
        console_tick: NEVER,
        relays: 0,
        announced: 0,
        finished: false,
    };
    health.review();
    septum_runtime::run(&mut health)
}

impl Handler for Health<'_> {
    fn notified(&mut self, channels: ChannelSet) {
        let others = channels.0 & u64::MAX.wrapping_shl(TABLE.get().count);
        self.relays |= others >> wiring::RELAYS & ((1 << wiring::MAX_RELAYS) - 1);
        self.review();
        if channels.contains(TIMER) && !septum_runtime::has_extensions() {
            TIMER.irq_ack();
        }
    }

    fn protected(&mut self, channel: Channel, message: Message) -> Message {
        if let Some(partition) = self.each().find(|it| it.steward() == Some(channel)) {
            partition.serve(message);
        }
        let command = Command::from_number(message.label()).filter(|_| channel == CONSOLE);
        let (finished, named) = (self.finished, self.partition(message.word(0)));
        match (command, named) {
            (Some(Command::Stop), Some(partition)) => partition.stop(),
            (Some(Command::Start), Some(partition)) => partition.start(false),
            (Some(Command::Restart), Some(partition)) => partition.start(true),
            (Some(Command::Counts), _) => self.each().for_each(Partition::ask_for_counts),
            (Some(Command::PowerOff), _) => self.each().for_each(Partition::retire),
            (Some(Command::Wake), _) => self.console_tick = time::now() + time::ticks(TICK),
            (Some(Command::Flushed), _) if finished => power_off(),
            _ => {}
        }
        self.review();
        Message::default()
    }

    /// A broker or a shared PD has crashed, which no guest should be able to bring about.
    fn fault(&mut self, child: Child, message: Message) -> Option<Message> {
        let pc = match Fault::from_number(message.label()) {
            Some(Fault::UnknownSyscall) => message.word(UNKNOWN_SYSCALL_PC),
            _ => message.word(0),
        };
        self.has_console &= child.index() != wiring::CONSOLE;
        report(child.index(), Kind::Crashed, &[pc]);
        let number = child.index().wrapping_sub(wiring::BACK_ENDS);
        if let Some(partition) = self.partition(child.index() as u64) {
            partition.broker_crashed();
        } else if let Some(back_end) = self.back_ends.get_mut(number) {
            back_end.crashed();
        }
        self.review();
        None
    }
}

impl Health<'_> {
    fn partition(&mut self, number: u64) -> Option<&mut Partition> {
        self.partitions[PartitionId::new(number)?].as_mut()
    }

    fn each(&mut self) -> impl Iterator<Item = &mut Partition> {
        self.partitions.iter_mut().flatten()
    }

    /// Catches up with everything, and sets the alarm for the next time that something is due.
    fn review(&mut self) {
        let now = time::now();
        let is_poll = now >= self.next_poll;
        if is_poll {
            self.next_poll = now + time::ticks(POLL);
            self.each().for_each(Partition::poll);
        }
        let served = TABLE.get().back_ends.iter().take_while(|it| it.entry != 0);
        for (number, (back_end, config)) in self.back_ends.iter_mut().zip(served).enumerate() {
            back_end.review(number, config);
            if is_poll {
                back_end.poll(number, config);
            }
        }
        if self.others_start == NEVER && !self.each().any(|it| it.holds_others_back()) {
            self.others_start = now + time::ticks(HEAD_START);
        }
        let others_start = self.others_start;
        if now >= others_start && core::mem::take(&mut self.has_filler) {
            Child::new(wiring::FILLER).resume();
        }
        let relays = self.relays;
        let due = self
            .each()
            .map(|partition| partition.review(now, others_start))
            .chain(Bits(relays).filter_map(|relay| ring_relay(relay, now)))
            .min();
        journal().reviews.fetch_add(1, Release);
        // A system of drivers alone never ends.
        if !self.finished && TABLE.get().count != 0 && self.each().all(|it| it.is_over()) {
            self.finished = true;
            self.each().for_each(|partition| partition.report_counts());
            journal().finished.store(1, Release);
        }
        if self.finished && !self.has_console {
            power_off();
        }
        let written = journal().written.load(Relaxed);
        if self.has_console && (written != self.announced || now >= self.console_tick) {
            (self.announced, self.console_tick) = (written, NEVER);
            CONSOLE.notify();
        }
        alarm::set(
            self.next_poll
                .min(self.console_tick)
                .min(if self.has_filler { others_start } else { NEVER })
                .min(due.unwrap_or(NEVER)),
        );
    }
}

/// Keeps time for a relay. Returns when its alarm is due.
fn ring_relay(relay: usize, now: u64) -> Option<u64> {
    let alarm = Alarm(memory::atomics(PdAddress(
        wiring::ALARMS + relay as u64 * STRIDE,
    )));
    alarm.ring(now, || Channel::new(wiring::RELAYS + relay).notify())
}

fn power_off() {
    journal().finished.store(Journal::OFF, Release);
    septum_runtime::call_firmware([psci::SYSTEM_OFF.into(), 0, 0, 0, 0, 0, 0, 0]);
}
