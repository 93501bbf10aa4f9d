//! One boot, from the first instruction to whatever ends it.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::input::{self, Event, Input};
use super::logs::Logs;
use super::outcome::Outcome;
use super::qemu::Qemu;
use super::script::Script;
use super::transcript::Transcript;
use crate::build::Image;
use crate::cli::RunArgs;

/// How often the machine's state is read.
const POLL: Duration = Duration::from_millis(100);
/// How long a kernel gets to print a fault that it has counted.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// How long health gets to look round after the `--until` text. It needs a quarter of a second of
/// the board's time, which can pass very slowly.
const PATIENCE: Duration = Duration::from_secs(180);

/// Why a run ended.
#[derive(Debug, PartialEq)]
pub enum Ending {
    Until,
    FailOn(String),
    PoweredOff,
    Timeout,
    /// A fault that no PD handles may leave nothing to end the run.
    Unhandled,
    /// Health showed no sign of life after the `--until` text.
    Unsupervised,
    Quit,
    Signal(u8),
}

/// What is connected to the machine.
pub struct Session<'a> {
    pub image: &'a Image,
    pub options: &'a RunArgs,
    pub out: &'a mut dyn Write,
    pub input: Input,
    pub script: Option<Script>,
    /// Whether the script's keys are held until standard input proves to be empty.
    pub script_waits: bool,
    /// Whether health's log is shown from here, for want of a console.
    pub show_log: bool,
    pub logs: Option<Logs>,
    /// The number of a signal that has arrived, or 0.
    pub signal: Arc<AtomicUsize>,
}

/// The output so far.
struct Screen {
    transcript: Transcript,
    mid_line: bool,
    /// What the script has typed, and the UART has not been given yet.
    keys: Vec<u8>,
    /// Health's text that waits for the end of a line.
    log: Vec<u8>,
}

/// The wait after the `--until` text. A crash that came before the text may still be on its way
/// from another core, through the partition's broker, to health.
struct Settling {
    since: Instant,
    /// Health's count of reviews, once the brokers have had time to report.
    reviews: Option<u64>,
}

impl Settling {
    /// How the run ends, if the wait is over. `supervised` says that there is a health PD.
    fn ending(&mut self, outcome: &Outcome, supervised: bool) -> Option<Ending> {
        let waited = Some(self.since.elapsed()).filter(|&waited| waited >= POLL)?;
        let has_looked = *self.reviews.get_or_insert(outcome.reviews) != outcome.reviews;
        // Health itself may be the PD whose fault nobody handled.
        if has_looked || !supervised || outcome.unhandled > 0 {
            return Some(Ending::Until);
        }
        (waited > PATIENCE).then_some(Ending::Unsupervised)
    }
}

impl Session<'_> {
    /// Runs the machine to the end, and ends QEMU.
    pub fn run(&mut self, mut qemu: Qemu) -> Result<(Ending, Outcome)> {
        let options = self.options;
        let (sender, events) = mpsc::channel();
        input::listen(qemu.uart.try_clone()?, sender.clone());
        let typist = input::typist(qemu.uart.try_clone()?);
        self.input
            .forward(qemu.uart.try_clone()?, typist.clone(), sender);
        let mut screen = Screen {
            transcript: Transcript::new(options.until.as_deref(), &options.fail_on),
            mid_line: false,
            keys: Vec::new(),
            log: Vec::new(),
        };
        self.show(&mut screen, b"")?;
        if options.gdb.is_none() {
            qemu.monitor.resume()?;
        }

        let mut outcome = Outcome::default();
        let started = Instant::now();
        let (mut polled, mut heard, mut unhandled_since) = (started, started, None);
        let mut settling = None;
        let ending = loop {
            if !self.script_waits && !screen.keys.is_empty() {
                // If QEMU has gone, the next event says so.
                let _ = typist.send(std::mem::take(&mut screen.keys));
            }
            let event = events.recv_timeout(POLL.saturating_sub(polled.elapsed()));
            if let signal @ 1.. = self.signal.load(Ordering::Relaxed) {
                qemu.monitor.save(options.save.as_ref())?;
                return Ok((Ending::Signal(signal as u8), outcome));
            }
            match event {
                Ok(Event::Output(bytes)) => {
                    heard = Instant::now();
                    self.uart(&mut screen, &bytes)?;
                }
                Ok(Event::NoInput) => self.script_waits = false,
                Ok(Event::Quit) => break Ending::Quit,
                Ok(Event::Closed) => bail!("QEMU exited before the run had ended"),
                Err(_) => {}
            }
            if let Some(text) = &screen.transcript.failure {
                break Ending::FailOn(text.clone());
            }
            if screen.transcript.is_reached() {
                settling.get_or_insert_with(|| Settling {
                    since: Instant::now(),
                    reviews: None,
                });
            }
            if polled.elapsed() < POLL {
                continue;
            }
            polled = Instant::now();
            if qemu.monitor.is_off()? {
                break Ending::PoweredOff;
            }
            self.health(
                &mut screen,
                &outcome.refresh(&mut qemu.monitor, self.image)?,
            )?;
            // Not every board can turn itself off.
            if outcome.off {
                break Ending::PoweredOff;
            }
            if !screen.mid_line || heard.elapsed() > 3 * POLL {
                self.show_log(&mut screen)?;
            }
            if let Some(settling) = &mut settling {
                match settling.ending(&outcome, self.image.log.is_some()) {
                    Some(ending) => break ending,
                    None => continue,
                }
            }
            if options
                .timeout
                .is_some_and(|timeout| started.elapsed() >= timeout)
            {
                break Ending::Timeout;
            }
            let may_hang =
                options.timeout.is_none() && !options.allow_faults && options.gdb.is_none();
            if may_hang
                && (outcome.unhandled > 0 || screen.transcript.system_crash.is_some())
                && unhandled_since.get_or_insert(polled).elapsed() > LAST_WORDS
            {
                break Ending::Unhandled;
            }
        };

        qemu.monitor.pause()?;
        qemu.monitor.save(options.save.as_ref())?;
        let last = outcome.refresh(&mut qemu.monitor, self.image)?;
        qemu.end();
        for event in events {
            match event {
                Event::Output(bytes) => self.uart(&mut screen, &bytes)?,
                Event::Closed => break,
                Event::NoInput | Event::Quit => {}
            }
        }
        self.health(&mut screen, &last)?;
        self.show_log(&mut screen)?;
        if screen.mid_line {
            self.out.write_all(b"\n")?;
        }
        self.logs
            .iter_mut()
            .try_for_each(Logs::end_line)
            .context("cannot write a log")?;
        let transcript = &mut screen.transcript;
        transcript.end_line();
        outcome.crash = transcript.crash().cloned();
        // A text counts if it came out before the machine stopped, however late it was read.
        let is_orderly = outcome.finished || self.image.log.is_none();
        let ending = match (transcript.failure.take(), ending) {
            (Some(text), _) => Ending::FailOn(text),
            (_, Ending::PoweredOff) if transcript.is_reached() && is_orderly => Ending::Until,
            (_, ending) => ending,
        };
        Ok((ending, outcome))
    }

    fn uart(&mut self, screen: &mut Screen, bytes: &[u8]) -> Result<()> {
        self.logs
            .iter_mut()
            .try_for_each(|logs| logs.uart(bytes))
            .context("cannot write a log")?;
        self.show(screen, bytes)
    }

    fn health(&mut self, screen: &mut Screen, text: &[u8]) -> Result<()> {
        if self.show_log {
            screen.log.extend(text);
        }
        self.logs
            .iter_mut()
            .try_for_each(|logs| logs.health(text))
            .context("cannot write a log")
    }

    /// Shows health's whole lines as the console would.
    fn show_log(&mut self, screen: &mut Screen) -> Result<()> {
        while let Some(end) = screen.log.iter().position(|&byte| byte == b'\n') {
            let start: &[u8] = if screen.mid_line {
                b"\n[septum] "
            } else {
                b"[septum] "
            };
            let line: Vec<u8> = start
                .iter()
                .copied()
                .chain(screen.log.drain(..=end))
                .collect();
            self.show(screen, &line)?;
        }
        Ok(())
    }

    fn show(&mut self, screen: &mut Screen, bytes: &[u8]) -> Result<()> {
        self.out.write_all(bytes)?;
        self.out.flush()?;
        screen.mid_line = bytes.last().map_or(screen.mid_line, |&last| last != b'\n');
        screen.keys.extend(
            self.script
                .iter_mut()
                .flat_map(|script| script.advance(bytes)),
        );
        screen.transcript.read(bytes);
        Ok(())
    }
}
