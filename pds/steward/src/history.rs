//! What the journal says of the steward's own partition. Managers see nothing of any other.

use core::fmt::Write;
use core::sync::atomic::Ordering::Acquire;

use septum_management::{Answer, Data};
use septum_protocols::journal::{Journal, Kind};
use septum_reports::{Reader, Report, Wording};

use crate::text::Pen;

/// A partition's last fault, which outlasts its place in the journal.
#[derive(Clone, Copy)]
pub struct Fault {
    pub milliseconds: u64,
    pub version: u64,
    report: Report,
    registers: Option<Report>,
}

pub struct History<'a> {
    journal: &'a Journal,
    wording: Wording<'a>,
    partition: usize,
    reader: Reader,
    pub fault: Option<Fault>,
}

impl<'a> History<'a> {
    pub fn new(journal: &'a Journal, wording: Wording<'a>, partition: usize) -> Self {
        Self {
            journal,
            wording,
            partition,
            reader: Reader::default(),
            fault: None,
        }
    }

    /// Looks for new faults. `version` gives that of the guest in a slot, or else of the current one.
    pub fn catch_up(&mut self, version: impl Fn(Option<u64>) -> u64) {
        let end = self.journal.written.load(Acquire);
        while let Some(report) = self.reader.next(self.journal, end) {
            let Some(event) = report.event().filter(|it| it.subject == self.partition) else {
                continue;
            };
            if event.kind.is_fault() {
                let [_, _, _, _, _, slot, _] = event.words;
                self.fault = Some(Fault {
                    milliseconds: event.milliseconds,
                    version: version((event.kind == Kind::Faulted).then_some(slot)),
                    report,
                    registers: None,
                });
            } else if let (Kind::Registers, Some(fault)) = (event.kind, &mut self.fault) {
                fault.registers = Some(report);
            }
        }
    }

    /// Writes the lines of the last fault.
    pub fn describe_fault(&self, pen: &mut Pen) {
        let reports = self
            .fault
            .iter()
            .flat_map(|it| [Some(it.report), it.registers]);
        for report in reports.flatten() {
            (self.wording).lines(&report, &mut |line| _ = writeln!(pen, "{line}"));
        }
    }

    /// Writes the lines from a place in the journal on, until `data` is half full.
    pub fn log(&self, from: u64, data: Data) -> Answer {
        let end = self.journal.written.load(Acquire);
        let (mut reader, mut pen) = (Reader::at(from.min(end)), Pen { data, length: 0 });
        while pen.length < data.size() / 2
            && let Some(report) = reader.next(self.journal, end)
        {
            if let Some(event) = report.event().filter(|it| it.subject == self.partition) {
                let (seconds, rest) = (event.milliseconds / 1_000, event.milliseconds % 1_000);
                let mut write =
                    |line: core::fmt::Arguments| _ = writeln!(pen, "{seconds}.{rest:03} {line}");
                self.wording.lines(&report, &mut write);
            }
        }
        Answer {
            result: reader.position,
            length: pen.length,
        }
    }
}
