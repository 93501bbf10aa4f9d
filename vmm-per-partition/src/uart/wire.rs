//! What is on the far side of the emulated UART.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::fence;

use septum_protocols::console::Terminal;

/// The rings to the console. Without them, output is discarded.
#[derive(Debug)]
pub struct Wire<'a> {
    terminal: Option<&'a Terminal>,
    /// Whether the console has something new to do.
    pub news: bool,
}

impl<'a> Wire<'a> {
    pub fn new(terminal: Option<&'a Terminal>) -> Self {
        Self {
            terminal,
            news: false,
        }
    }

    pub fn has_input(&self) -> bool {
        self.terminal
            .is_some_and(|terminal| !terminal.input.is_empty())
    }

    pub fn receive(&mut self) -> u8 {
        let Some(terminal) = self.terminal else {
            return 0;
        };
        let byte = terminal.input.pop();
        // The console may be holding more back.
        self.news |= byte.is_some() && terminal.input.is_empty();
        byte.unwrap_or(0)
    }

    /// Says whether there was room. If not, the console will notify when there is.
    pub fn transmit(&mut self, byte: u8) -> bool {
        let Some(terminal) = self.terminal else {
            return true;
        };
        self.news = true;
        if terminal.output.is_full() {
            terminal.wants_room.store(1, SeqCst);
            fence(SeqCst);
        }
        terminal.output.push(byte)
    }
}
