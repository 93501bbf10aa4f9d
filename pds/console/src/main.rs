//! The console PD: shares the board's UART among the partitions and health.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

mod table;
mod uart;

use core::fmt::{self, Write};
use core::sync::atomic::Ordering::{Acquire, SeqCst};
use core::sync::atomic::fence;

use septum_console::keys::{HELP, Key, Keyboard};
use septum_console::patience::Patience;
use septum_console::screen::{Screen, Source};
use septum_protocols::config::Symbol;
use septum_protocols::console::{Command, OUTPUT_SIZE, Terminal};
use septum_protocols::journal::{EVENTS, Journal};
use septum_protocols::wiring::health::SYMBOLS;
use septum_protocols::wiring::{MAX_PARTITIONS, STRIDE, console as wiring};
use septum_protocols::{Bits, config, name};
use septum_reports::{Reader, Report, Wording};
use septum_runtime::memory::{PdAddress, Region};
use septum_runtime::{Channel, ChannelSet, Handler, Message, memory, protection_domain, time};

use crate::table::{HEALTHS, TABLE};

const HEALTH: Channel = Channel::new(wiring::HEALTH);
const UART_IRQ: Channel = Channel::new(wiring::UART_IRQ);
/// The numbers of two more sources of text, after the partitions.
const LOG: usize = MAX_PARTITIONS;
const OWN: usize = MAX_PARTITIONS + 1;
/// About how many bytes the UART sends for a partition in one turn.
const TURN: usize = 128;
/// The microseconds for which other text waits for the end of a line that is on the screen.
const PATIENCE: u64 = 200_000;

protection_domain!(main = main);

struct Console<'a> {
    config: &'static config::Console,
    screen: Screen<fn(u8)>,
    sources: &'a mut [Source<'static>; OWN + 1],
    keyboard: Keyboard,
    focus: usize,
    /// A byte that the guest has no room for yet. Until it has, the UART keeps the rest.
    held: Option<u8>,
    /// Whether the last tick found that byte waiting already.
    held_long: bool,
    reader: Reader,
    patience: Patience,
    tick_ordered: bool,
}

fn main() -> ! {
    let config = TABLE.get();
    septum_runtime::configure(config.kernel);
    uart::init();
    let source = |number| Source::new(name_of(number).unwrap_or("septum"));
    septum_runtime::run(&mut Console {
        config,
        screen: Screen::new(uart::transmit),
        sources: &mut core::array::from_fn(source),
        keyboard: Keyboard::default(),
        focus: config.focus as usize,
        held: None,
        held_long: false,
        reader: Reader::default(),
        patience: Patience::new(time::ticks(PATIENCE)),
        tick_ordered: false,
    })
}

fn name_of(partition: usize) -> Option<&'static str> {
    Some(name(&HEALTHS.get().all_partitions().nth(partition)?.name))
}

fn terminal(partition: usize) -> &'static Terminal {
    memory::atomics(PdAddress(wiring::TERMINALS + partition as u64 * STRIDE))
}

fn vmm(partition: usize) -> Channel {
    Channel::new(wiring::VMMS + partition)
}

fn journal() -> &'static Journal {
    memory::atomics(PdAddress(wiring::LOG))
}

/// Text for the screen, from one source.
struct Pen<'a, 'b>(&'a mut Console<'b>, usize);

impl Write for Pen<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let Self(
            Console {
                screen, sources, ..
            },
            number,
        ) = self;
        (text.bytes()).for_each(|byte| screen.write(*number, &mut sources[*number], byte));
        Ok(())
    }
}

impl Handler for Console<'_> {
    fn notified(&mut self, channels: ChannelSet) {
        let finished = journal().finished.load(Acquire) != 0;
        // A guest's last words come before the report of its end.
        let reported = journal().written.load(Acquire);
        let others_wait = !finished && self.go_on_with_line(reported);
        if !others_wait {
            self.drain();
            self.show_reports(reported);
        }
        if channels.contains(HEALTH) && !others_wait {
            self.tick(finished);
        }
        self.tick_ordered &= !channels.contains(HEALTH);
        if channels.contains(UART_IRQ) || self.held.is_some() {
            self.read_keys();
        }
        let waiting =
            others_wait || self.held.is_some() || self.sources.iter().any(Source::has_hidden_text);
        if finished {
            self.screen.end_line();
            uart::flush();
            HEALTH.pp_call(Message::new(Command::Flushed.number(), &[]));
        } else if waiting && !core::mem::replace(&mut self.tick_ordered, true) {
            HEALTH.pp_call(Message::new(Command::Wake.number(), &[]));
        }
    }
}

impl Console<'_> {
    /// Shows more of an unfinished line that is on the screen. Says whether other text waits for its end.
    fn go_on_with_line(&mut self, reported: u64) -> bool {
        let open = self.screen.open();
        let others = Bits(self.config.terminals).filter(|&it| Some(it) != open);
        let unseen =
            |it| terminal(it).output.len() + usize::from(self.sources[it].has_hidden_text());
        let most = others.map(unseen).max().unwrap_or(0);
        let reports = (reported - self.reader.position) as usize;
        // Waiting must cost nobody its room.
        let is_urgent = most > OUTPUT_SIZE / 2 || reports > EVENTS / 4;
        let Some(open) = open.filter(|_| most + reports != 0 && !is_urgent) else {
            self.patience.rest();
            return false;
        };
        for _ in 0..OUTPUT_SIZE / TURN {
            if self.screen.open() != Some(open) || self.take_turn(open) == 0 {
                break;
            }
        }
        self.screen.open() == Some(open) && self.patience.lasts(time::now())
    }

    fn show_reports(&mut self, reported: u64) {
        const SIZE: u64 = size_of::<Symbol>() as u64;
        let wording = Wording {
            table: HEALTHS.get(),
            symbol: &|at| Region::new(PdAddress(SYMBOLS + at * SIZE), SIZE)?.read(0),
        };
        while let Some(report) = self.reader.next(journal(), reported) {
            // Registers are long, and must not push others' reports out of the journal.
            let backlog = journal().written.load(Acquire) - self.reader.position;
            if !matches!(report, Report::Registers(..)) || backlog < EVENTS as u64 / 2 {
                wording.lines(&report, &mut |line| _ = writeln!(Pen(self, LOG), "{line}"));
            }
        }
    }

    /// Shows all that the partitions have written so far. They take short turns, so one that floods
    /// keeps neither another nor the keyboard waiting for a whole ring of its text.
    fn drain(&mut self) {
        let (terminals, mut left) = (Bits(self.config.terminals), [0; MAX_PARTITIONS]);
        terminals.for_each(|partition| left[partition] = terminal(partition).output.len());
        loop {
            for partition in terminals {
                left[partition] = match self.take_turn(partition) {
                    0 => 0,
                    taken => left[partition].saturating_sub(taken),
                };
            }
            if terminals.into_iter().all(|partition| left[partition] == 0) {
                break;
            }
            self.read_keys();
        }
    }

    /// Takes a [`TURN`] of a partition's text, and returns the number of bytes.
    fn take_turn(&mut self, partition: usize) -> usize {
        let (terminal, mut taken, mut cost) = (terminal(partition), 0, 0);
        while cost < TURN
            && let Some(byte) = terminal.output.pop()
        {
            self.screen
                .write(partition, &mut self.sources[partition], byte);
            taken += 1;
            // The end of a line costs the next one's prefix.
            cost += if matches!(byte, b'\n' | b'\r') {
                config::NAME_SIZE
            } else {
                1
            };
        }
        if taken != 0 && self.screen.open() == Some(partition) {
            self.patience.renew(time::now());
        }
        fence(SeqCst);
        if terminal.wants_room.swap(0, SeqCst) != 0 {
            vmm(partition).notify();
        }
        taken
    }

    fn tick(&mut self, last: bool) {
        let open = self.screen.open();
        for (number, source) in self.sources.iter_mut().enumerate().take(MAX_PARTITIONS) {
            (0..=usize::from(last)).for_each(|_| self.screen.tick(number, source));
        }
        if self.screen.open() != open {
            self.patience.renew(time::now());
        }
        self.held_long = self.held.is_some();
    }

    fn read_keys(&mut self) {
        if let Some(byte) = self.held.take() {
            self.type_in(byte);
        }
        while self.held.is_none() {
            let Some(byte) = uart::receive() else {
                return UART_IRQ.irq_ack();
            };
            match self.keyboard.press(byte) {
                Some(Key::Input(byte)) => self.type_in(byte),
                Some(Key::Next) => self.set_focus((self.focus + 1) % self.config.count as usize),
                Some(Key::Focus(position)) => self.set_focus(position),
                Some(Key::Command(command)) => {
                    HEALTH.pp_call(Message::new(command.number(), &[self.focus as u64]));
                }
                Some(Key::Help) => _ = writeln!(Pen(self, OWN), "{HELP}"),
                None => {}
            }
        }
    }

    /// A guest that reads nothing must not block the console's own keys: its input is dropped.
    fn type_in(&mut self, byte: u8) {
        if self.config.terminals >> self.focus & 1 == 0 {
            return;
        }
        if terminal(self.focus).input.push(byte) {
            self.held_long = false;
            vmm(self.focus).notify();
        } else if !self.held_long {
            self.held = Some(byte);
        }
    }

    fn set_focus(&mut self, position: usize) {
        let _ = match name_of(position) {
            Some(name) => {
                self.focus = position;
                writeln!(Pen(self, OWN), "input goes to {name}")
            }
            _ => writeln!(Pen(self, OWN), "no such partition"),
        };
    }
}
