//! The keyboard: Ctrl-A, then one key, is for the console; all else is for a guest.

use septum_protocols::console::Command;

const CTRL_A: u8 = 0x01;

/// What the keys do, in the console's words.
pub const HELP: &str = "Ctrl-A, then: n next partition, 0-9 that partition, c counts, s stop, \
                        g start, r restart, x power off, a send Ctrl-A";

/// What a key asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// A byte for the partition that has the keyboard.
    Input(u8),
    /// Give the keyboard to the next partition.
    Next,
    /// Give it to the partition at this position.
    Focus(usize),
    /// A command for health, about the partition that has the keyboard.
    Command(Command),
    /// Show [`HELP`].
    Help,
}

/// Remembers a Ctrl-A.
#[derive(Debug, Default)]
pub struct Keyboard {
    escaped: bool,
}

impl Keyboard {
    /// Takes the next byte typed.
    pub fn press(&mut self, byte: u8) -> Option<Key> {
        if !core::mem::take(&mut self.escaped) {
            self.escaped = byte == CTRL_A;
            return (!self.escaped).then_some(Key::Input(byte));
        }
        Some(match byte {
            b'a' | CTRL_A => Key::Input(CTRL_A),
            b'n' => Key::Next,
            b'0'..=b'9' => Key::Focus((byte - b'0').into()),
            b'c' => Key::Command(Command::Counts),
            b's' => Key::Command(Command::Stop),
            b'g' => Key::Command(Command::Start),
            b'r' => Key::Command(Command::Restart),
            b'x' => Key::Command(Command::PowerOff),
            _ => Key::Help,
        })
    }
}
