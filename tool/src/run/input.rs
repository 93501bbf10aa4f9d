//! The threads that wait on the UART and on standard input.

use std::io::{self, ErrorKind, IsTerminal, Read, Write, stdin};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Sender};
use std::thread;

use rustix::process::getpgrp;
use rustix::termios::tcgetpgrp;

/// Ctrl-], which ends a run whatever state the system is in.
const QUIT_KEY: u8 = 0x1d;

/// Something that the run must attend to.
pub enum Event {
    Output(Vec<u8>),
    /// QEMU has gone, and all of its output has been delivered.
    Closed,
    /// Standard input has nothing to say.
    NoInput,
    Quit,
}

/// What standard input is.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Terminal,
    /// A pipe or a file.
    Stream,
    /// Nothing to read.
    None,
}

impl Input {
    pub fn detect() -> Self {
        match (stdin().is_terminal(), tcgetpgrp(stdin())) {
            (false, _) => Self::Stream,
            // A background job is stopped as soon as it touches its terminal.
            (true, Ok(foreground)) if foreground != getpgrp() => Self::None,
            (true, _) => Self::Terminal,
        }
    }

    /// Passes it on to the UART.
    pub fn forward(self, mut uart: UnixStream, events: Sender<Event>) {
        let typist = typist_for(self, &uart);
        thread::spawn(move || {
            let mut is_empty = true;
            while let Some(bytes) = (self != Self::None).then(|| read(&mut stdin())).flatten() {
                is_empty = false;
                let sent = match &typist {
                    Some(_) if bytes.contains(&QUIT_KEY) => events.send(Event::Quit).is_ok(),
                    Some(typist) => typist.send(bytes).is_ok(),
                    None => uart.write_all(&bytes).is_ok(),
                };
                if !sent {
                    return;
                }
            }
            if is_empty {
                let _ = events.send(Event::NoInput);
            }
        });
    }
}

/// A terminal's keys are queued, so that the quit key is seen even if no guest reads the UART.
fn typist_for(input: Input, uart: &UnixStream) -> Option<Sender<Vec<u8>>> {
    uart.try_clone()
        .ok()
        .filter(|_| input == Input::Terminal)
        .map(typist)
}

/// A queue of keys for the UART. Writing to the UART blocks for as long as nobody reads it.
pub fn typist(mut uart: UnixStream) -> Sender<Vec<u8>> {
    let (keys, queue) = mpsc::channel::<Vec<u8>>();
    thread::spawn(move || queue.iter().try_for_each(|bytes| uart.write_all(&bytes)));
    keys
}

/// Reports the UART's output until QEMU goes.
pub fn listen(mut uart: UnixStream, events: Sender<Event>) {
    thread::spawn(move || {
        while let Some(bytes) = read(&mut uart) {
            events.send(Event::Output(bytes))?;
        }
        events.send(Event::Closed)
    });
}

fn read(from: &mut impl Read) -> Option<Vec<u8>> {
    let mut buffer = [0; 4096];
    loop {
        match from
            .read(&mut buffer)
            .map_err(|error: io::Error| error.kind())
        {
            Err(ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => return None,
            Ok(length) => return Some(buffer[..length].to_vec()),
        }
    }
}
