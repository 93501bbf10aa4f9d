//! One boot, from the first instruction to whatever ends it.

use std::io::Write;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use septum_compile::Image;
use septum_host::{cleanup, outlet};

use super::display::{self, Display};
use super::input::{self, Event, Input};
use super::logs::Logs;
use super::outcome::Outcome;
use super::qemu::Qemu;
use super::script::Script;
use super::transcript::Transcript;
use crate::options::RunArgs;

/// How often the machine's state is read.
const POLL: Duration = Duration::from_millis(100);
/// How long a kernel gets to print a fault that it has counted.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// How long health gets to look round after the `--until` text. It needs a quarter of a second of
/// the board's time, which can pass very slowly.
const PATIENCE: Duration = Duration::from_secs(180);
/// The machine is paused while more bytes than this wait for a reader.
const BACKLOG: usize = 64 << 10;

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
    /// Whether the log may then cut into a line that is slow to end. A program that parses the
    /// output needs every line whole.
    pub cuts_lines: bool,
    pub logs: Option<Logs>,
    /// Without one, the UART's bytes are shown as they are.
    pub display: Option<Display>,
    /// The texts with which the kernel reports a crash.
    pub signs: &'static [&'static str],
}

/// [`Display::uart`] or [`Display::own`].
type Render = fn(&mut Display, &[u8], Option<usize>) -> Vec<u8>;

/// The output so far.
struct Screen {
    transcript: Transcript,
    mid_line: bool,
    /// What the script has typed, and the UART has not been given yet.
    keys: Vec<u8>,
    /// Health's text that waits for the end of a line.
    log: Vec<u8>,
    /// How many polls it has waited for.
    log_age: u32,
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
    pub fn run(&mut self, qemu: Qemu) -> Result<(Ending, Outcome)> {
        let result = self.follow(qemu);
        // Even after an error, no guest's colours stay on the terminal.
        if let Some(display) = &mut self.display {
            self.out.write_all(&display.own(b"", None))?;
        }
        result
    }

    fn follow(&mut self, mut qemu: Qemu) -> Result<(Ending, Outcome)> {
        let options = self.options;
        let (sender, events) = mpsc::channel();
        input::listen(qemu.uart.try_clone()?, sender.clone());
        let typist = input::typist(qemu.uart.try_clone()?);
        self.input
            .forward(qemu.uart.try_clone()?, typist.clone(), sender);
        let mut screen = Screen {
            transcript: Transcript::new(options.until.as_deref(), &options.fail_on, self.signs),
            mid_line: false,
            keys: Vec::new(),
            log: Vec::new(),
            log_age: 0,
        };
        self.show(&mut screen, b"", Display::uart)?;
        if options.gdb.is_none() {
            qemu.monitor.resume()?;
        }

        let mut outcome = Outcome::default();
        let started = Instant::now();
        let (mut polled, mut unhandled_since) = (started, None);
        let (mut settling, mut is_paused) = (None, false);
        let ending = loop {
            if !self.script_waits && !screen.keys.is_empty() {
                // If QEMU has gone, the next event says so.
                let _ = typist.send(std::mem::take(&mut screen.keys));
            }
            let event = events.recv_timeout(POLL.saturating_sub(polled.elapsed()));
            match event {
                Ok(Event::Output(bytes)) => self.uart(&mut screen, &bytes)?,
                Ok(Event::NoInput) => self.script_waits = false,
                Ok(Event::Quit) => break Ending::Quit,
                Ok(Event::Closed) => bail!("QEMU exited before the run had ended"),
                Err(_) => {}
            }
            if let Some(signal) = cleanup::signal() {
                break Ending::Signal(signal);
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
            // A guest that never ends its line must not hold the log back.
            screen.log_age = if screen.log.is_empty() {
                0
            } else {
                screen.log_age + 1
            };
            if !screen.mid_line || self.cuts_lines && screen.log_age > 3 {
                self.show_log(&mut screen)?;
            }
            // If the UART were left unread instead, QEMU's monitor would stop answering too.
            match (is_paused, outlet::backlog() > BACKLOG && settling.is_none()) {
                (false, true) => is_paused = qemu.monitor.pause_if_running()?,
                (true, false) => is_paused = qemu.monitor.resume().map(|()| false)?,
                _ => {}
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
            // With no console, any text may be a guest's once health has run.
            let is_reported =
                screen.transcript.system_crash.is_some() && !(self.show_log && outcome.reviews > 0);
            if may_hang
                && (outcome.unhandled > 0 || is_reported)
                && unhandled_since.get_or_insert(polled).elapsed() > LAST_WORDS
            {
                break Ending::Unhandled;
            }
        };

        qemu.monitor.pause()?;
        qemu.monitor.save(options.save.as_ref())?;
        let last = outcome.refresh(&mut qemu.monitor, self.image)?;
        if let Some(folder) = &options.log_dir {
            outcome.cores = crate::cores::save(&mut qemu.monitor, self.image, folder)?;
        }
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
            self.print(b"\n", Display::own)?;
        }
        let transcript = &mut screen.transcript;
        transcript.end_line();
        outcome.crash = transcript.crash().cloned();
        // A text counts if it came out before the machine stopped, however late it was read.
        let is_orderly = outcome.finished || self.image.log.is_none();
        let ending = match (transcript.failure.take(), ending) {
            (_, Ending::Signal(signal)) => Ending::Signal(signal),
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
        self.show(screen, bytes, Display::uart)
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
            self.show(screen, &line, Display::own)?;
        }
        Ok(())
    }

    fn print(&mut self, bytes: &[u8], render: Render) -> Result<()> {
        let width = || display::width_of(rustix::stdio::stdout());
        let shown = self.display.as_mut().map(|it| render(it, bytes, width()));
        Ok(self.out.write_all(shown.as_deref().unwrap_or(bytes))?)
    }

    fn show(&mut self, screen: &mut Screen, bytes: &[u8], render: Render) -> Result<()> {
        self.print(bytes, render)?;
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
