//! The words for each report. `docs/health.md` explains them.

use core::fmt::{self, Arguments};

use septum_protocols::config::{self, Supervised, Symbol};
use septum_protocols::journal::{Kind, Reason, WORDS};
use septum_protocols::name;
use septum_protocols::status::{Cause, Flaw, Lack, Refusal, Trouble};
use septum_protocols::syndrome::Syndrome;
use septum_protocols::wiring::health;
use zerocopy::IntoBytes;

use crate::reader::{Event, Report};
use crate::registers;
use crate::trap::Trap;

/// What reports are worded from.
#[derive(Clone, Copy)]
pub struct Wording<'a> {
    /// Health's table.
    pub table: &'a config::Health,
    /// Copies one of the guests' symbols, by its index.
    pub symbol: &'a dyn Fn(u64) -> Option<Symbol>,
}

/// Takes the rest of a line, after its subject.
type Say<'a> = &'a mut dyn FnMut(Arguments);

impl Wording<'_> {
    /// Gives `line` each line of a report, without its end.
    pub fn lines(&self, report: &Report, line: &mut dyn FnMut(Arguments)) {
        let event = match report {
            Report::Lost(count) => return line(format_args!("{count} reports are lost")),
            Report::Event(event) | Report::Registers(event, _) => event,
        };
        let subject = self.name_of(event.subject);
        let mark = if event.kind.is_fault() { "fault: " } else { "" };
        let say = &mut |rest: Arguments| line(format_args!("{subject}: {mark}{rest}"));
        match (report, self.table.all_partitions().nth(event.subject)) {
            // A broker that must hide them leaves zeros.
            (Report::Registers(_, all), Some(partition)) if all.iter().any(|&it| it != 0) => {
                let rows = registers::rows(all, partition.is_riscv != 0);
                rows.for_each(|row| say(format_args!(" {row}")));
            }
            (_, partition) => _ = self.event(event, partition, say),
        }
    }

    fn name_of(&self, child: usize) -> &str {
        let back_end = (self.table.back_ends).get(child.wrapping_sub(health::BACK_ENDS));
        let mut partitions = self.table.all_partitions();
        match (child, self.table.all_partitions().nth(child), back_end) {
            (_, Some(partition), _) => name(&partition.name),
            (_, _, Some(back_end)) => name(&back_end.name),
            (health::IOMMU, ..) => "iommu",
            (health::FILLER, ..) => "filler",
            (health::CONSOLE, ..) => "console",
            _ if partitions.any(|it| usize::from(it.steward) == child) => "steward",
            _ => "relay",
        }
    }

    fn event(&self, event: &Event, partition: Option<&Supervised>, say: Say) -> Option<()> {
        let [first, second, ..] = event.words;
        let index = first as usize;
        match event.kind {
            Kind::Stopped | Kind::Faulted | Kind::Aborted => self.stop(event, partition?, say)?,
            Kind::Registers => {}
            Kind::Restarting if first == 0 => say(format_args!("restarting")),
            Kind::Restarting => say(format_args!("restarting in {first} ms")),
            Kind::Retired => say(format_args!("cannot be started")),
            Kind::Running => say(format_args!("is running already")),
            Kind::Draining => say(format_args!("waiting for its devices to come to rest")),
            Kind::Counts => counts(event.words, partition?, say),
            Kind::Refused => say(format_args!(
                "  {second} refused: {}",
                Refusal::ALL.get(index)?.words()
            )),
            Kind::NoCounts => say(format_args!("no counts: its broker has crashed")),
            Kind::Note => say(format_args!("{}", name(event.words.as_bytes()))),
            Kind::Crashed => {
                let what = match partition {
                    Some(_) => "broker ",
                    None if event.subject >= health::BACK_ENDS => "back end ",
                    None => "",
                };
                say(format_args!("{what}crashed, pc {first:#x}"));
            }
            Kind::Stalled => say(format_args!("back end stalled")),
            Kind::Lacks => say(format_args!("{}", Lack::ALL.get(index)?.words())),
            Kind::Dma => dma(event.words, say)?,
        }
        Some(())
    }

    fn stop(&self, event: &Event, partition: &Supervised, say: Say) -> Option<()> {
        let [cause, reason, vcpu, pc, detail, slot, count] = event.words;
        let cause = *Cause::ALL.get(cause as usize)?;
        // The symbols are those of the images that the system was built with.
        let symbol = self.locate(partition, pc).filter(|_| slot == 0);
        let (words, place) = (cause.words(), Place { vcpu, pc, symbol });
        match (cause, Reason::from_number(reason as u8)) {
            _ if event.kind == Kind::Aborted => {
                say(format_args!("abort: {words} at {detail:#x}, {place}"));
                if count > 1 {
                    say(format_args!("  and {} more", count - 1));
                }
            }
            (Cause::Ordered, Some(Reason::Watchdog)) => {
                say(format_args!("watchdog expired, {place}"))
            }
            (Cause::Ordered, Some(Reason::VmmStalled)) => say(format_args!("VMM stalled, {place}")),
            (Cause::Ordered, Some(Reason::Unconfirmed)) => {
                say(format_args!("did not confirm its update, {place}"));
            }
            (Cause::Ordered | Cause::Reset, Some(Reason::StrayDma)) => {
                say(format_args!("{words}, {place}"))
            }
            (Cause::PoweredOff, _) if detail != 0 => say(format_args!("{words} after a failure")),
            (Cause::Ordered | Cause::PoweredOff | Cause::Reset, _) => say(format_args!("{words}")),
            (Cause::VmmCrashed, _) => say(format_args!("{words} at {detail:#x}, its pc {pc:#x}")),
            (Cause::MonitorCrashed, _) => say(format_args!("{words}, vCPU {vcpu}")),
            (Cause::Trap, _) => say(format_args!(
                "{words} ({}), {place}",
                Trap(Syndrome(detail))
            )),
            _ => say(format_args!("{words} at {detail:#x}, {place}")),
        }
        Some(())
    }

    /// The function that holds `pc`. A guest's symbols are sorted.
    fn locate(&self, partition: &Supervised, pc: u64) -> Option<Symbol> {
        let symbol = |at: u64| (self.symbol)(u64::from(partition.first_symbol) + at);
        let mut left = 0..u64::from(partition.symbols);
        while !left.is_empty() {
            let middle = left.start.midpoint(left.end);
            match symbol(middle)?.start <= pc {
                true => left.start = middle + 1,
                false => left.end = middle,
            }
        }
        symbol(left.start.checked_sub(1)?).filter(|symbol| pc - symbol.start < symbol.size)
    }
}

fn counts([recorded, delivered, refused, ..]: [u64; WORDS], partition: &Supervised, say: Say) {
    say(format_args!(
        "recorded {recorded}, delivered {delivered}, refused {refused}"
    ));
    if let Some(rest @ 1..) = recorded.checked_sub(delivered) {
        say(format_args!(
            "  {rest} still pending, or cleared by the guest or by a stop"
        ));
    }
    let unseen = match (partition.is_riscv != 0, partition.is_direct != 0) {
        (true, true) => "timers, IPIs, and what the guest claims with no trap",
        (true, false) => "timers and IPIs",
        (false, true) => "what the GIC gives the guest directly",
        (false, false) => return,
    };
    say(format_args!("  not counted: {unseen}"));
}

fn dma([trouble, address, device @ ..]: [u64; WORDS], say: Say) -> Option<()> {
    let trouble = *Trouble::ALL.get(trouble as usize)?;
    let (words, device) = (trouble.words(), name(device[..4].as_bytes()));
    match (trouble, Flaw::ALL.get(address as usize)) {
        (Trouble::NoIommu, Some(flaw)) => {
            say(format_args!(
                "cannot have {device}: {words}: {}",
                flaw.words()
            ));
        }
        _ if trouble.is_final() => say(format_args!("cannot have {device}: {words}")),
        _ => say(format_args!("{words} at {address:#x} by {device}")),
    }
    Some(())
}

/// Where a guest has stopped.
struct Place {
    vcpu: u64,
    pc: u64,
    symbol: Option<Symbol>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "vCPU {}, pc {:#x}", self.vcpu, self.pc)?;
        self.symbol.map_or(Ok(()), |it| {
            write!(f, " ({}+{:#x})", name(&it.name), self.pc - it.start)
        })
    }
}
