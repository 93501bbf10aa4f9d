//! How a run is going, from memory that no guest can write.

use std::io::Write;
use std::mem::offset_of;

use anyhow::Result;
use septum_compile::Image;
use septum_protocols::journal::{EVENTS, Journal, WORDS};
use septum_reports::{Reader, Wording};
use zerocopy::FromBytes;

use super::qmp::Qmp;

/// What health and the kernel have recorded.
#[derive(Default)]
pub struct Outcome {
    /// Faults of guests and PDs that health dealt with.
    pub faults: u32,
    /// Faults that no PD handled, and kernel panics.
    pub unhandled: u32,
    /// Whether health has decided to power the board off.
    pub finished: bool,
    /// Whether it has done so, as far as the board can.
    pub off: bool,
    /// How often health has caught up with every broker.
    pub reviews: u64,
    /// The line that reported a crash, if the output had one.
    pub crash: Option<String>,
    /// What there is to say of core files.
    pub cores: Vec<String>,
    reader: Reader,
}

impl Outcome {
    /// Brings the record up to date, and returns the log's new text.
    pub fn refresh(&mut self, monitor: &mut Qmp, image: &Image) -> Result<Vec<u8>> {
        if let Some(address) = image.kernel_faults {
            self.unhandled = field(&monitor.read(address, size_of::<u32>())?, 0);
        }
        let Some(log) = &image.log else {
            return Ok(Vec::new());
        };
        let head =
            |monitor: &mut Qmp| monitor.read(log.journal.start(), offset_of!(Journal, events));
        let header = head(monitor)?;
        self.faults = field(&header, offset_of!(Journal, faults));
        self.finished = field::<u32>(&header, offset_of!(Journal, finished)) != 0;
        self.reviews = field(&header, offset_of!(Journal, reviews));
        self.off = field::<u32>(&header, offset_of!(Journal, finished)) == Journal::OFF;
        let written: u64 = field(&header, offset_of!(Journal, written));
        if written == self.reader.position {
            return Ok(Vec::new());
        }
        let size = header.len() + (written as usize).min(EVENTS) * 8 * (1 + WORDS);
        let mut bytes = monitor.read_pages(&log.journal, size as u64)?;
        bytes.resize(size_of::<Journal>(), 0);
        // By this the reader knows what health has written over meanwhile.
        bytes[..header.len()].copy_from_slice(&head(monitor)?);
        let (journal, mut text) = (field::<Journal>(&bytes, 0), Vec::new());
        let wording = Wording {
            table: &log.table,
            symbol: &|at| log.symbols.get(at as usize).copied(),
        };
        while let Some(report) = self.reader.next(&journal, written) {
            wording.lines(&report, &mut |line| _ = writeln!(text, "{line}"));
        }
        Ok(text)
    }
}

fn field<T: FromBytes>(bytes: &[u8], offset: usize) -> T {
    T::read_from_prefix(&bytes[offset..]).map_or(T::new_zeroed(), |(value, _)| value)
}
