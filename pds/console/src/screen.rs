//! Lines as `[name] text`.
//!
//! A line appears when it is whole, so that partitions do not cut into each other's. One that stays
//! unfinished, such as a prompt, appears after a moment and then grows in place; if another line
//! has come in between, it is shown again from its start.
//!
//! No guest can write under another's name: every carriage return is followed by its own prefix,
//! backspace stops at the prefix, and of all escape sequences only colours and erasing to the right
//! get through.

const LINE: usize = 256;
const BACKSPACE: u8 = 0x08;
const ESCAPE: u8 = 0x1b;
/// The longest escape sequence that may get through.
const SEQUENCE: usize = 16;

/// One source's unfinished line.
#[derive(Debug)]
pub struct Source<'a> {
    name: &'a str,
    text: [u8; LINE],
    len: usize,
    /// How much of the text has been shown.
    shown: usize,
    /// How many places the cursor is right of the prefix.
    column: usize,
    returned: bool,
    sequence: [u8; SEQUENCE],
    sequence_len: usize,
    /// Whether nothing has come since the last [`Screen::tick`].
    idle: bool,
}

impl<'a> Source<'a> {
    /// A source whose lines start with `[name] `.
    pub fn new(name: &'a str) -> Self {
        Self {
            name,
            text: [0; LINE],
            len: 0,
            shown: 0,
            column: 0,
            returned: false,
            sequence: [0; SEQUENCE],
            sequence_len: 0,
            idle: false,
        }
    }

    /// Whether some of its text has yet to be shown.
    pub fn has_hidden_text(&self) -> bool {
        self.shown < self.len
    }
}

/// The terminal.
#[derive(Debug)]
pub struct Screen<F> {
    put: F,
    /// The number of the source whose unfinished line the cursor is on.
    open: Option<usize>,
}

impl<F: FnMut(u8)> Screen<F> {
    /// A terminal that `put` writes to.
    pub fn new(put: F) -> Self {
        Self { put, open: None }
    }

    /// Takes a byte from the source with this number.
    pub fn write(&mut self, number: usize, source: &mut Source, byte: u8) {
        source.idle = false;
        if byte == b'\n' {
            self.show(number, source);
            self.end_line();
            *source = Source::new(source.name);
        } else if byte == b'\r' {
            source.returned = true;
        } else if source.sequence_len != 0 || byte == ESCAPE {
            self.continue_sequence(number, source, byte);
        } else if byte == BACKSPACE {
            if source.column != 0 && !source.returned {
                source.column -= 1;
                self.append(number, source, byte);
            }
        } else if byte >= b' ' || byte == b'\t' {
            self.append(number, source, byte);
            // Bytes past ASCII may take no place of their own.
            source.column += usize::from(byte < 0x7f);
        }
    }

    fn continue_sequence(&mut self, number: usize, source: &mut Source, byte: u8) {
        source.sequence[source.sequence_len] = byte;
        source.sequence_len += 1;
        let sequence = source.sequence;
        match &sequence[..source.sequence_len] {
            [ESCAPE] | [ESCAPE, b'['] => return,
            [ESCAPE, b'[', .., 0x20..=0x3f] if source.sequence_len < SEQUENCE => return,
            harmless @ ([ESCAPE, b'[', .., b'm'] | [ESCAPE, b'[', b'K' | b'J']) => {
                harmless
                    .iter()
                    .for_each(|&byte| self.append(number, source, byte));
            }
            _ => {}
        }
        source.sequence_len = 0;
    }

    fn append(&mut self, number: usize, source: &mut Source, byte: u8) {
        if core::mem::take(&mut source.returned) && source.len != 0 {
            self.show(number, source);
            (self.put)(b'\r');
            self.prefix(source);
            (source.len, source.shown, source.column) = (0, 0, 0);
        }
        if source.len == LINE {
            self.show(number, source);
            (source.len, source.shown) = (0, 0);
        }
        source.text[source.len] = byte;
        source.len += 1;
        if self.open == Some(number) {
            self.show(number, source);
        }
    }

    /// A moment has passed: shows the source's unfinished line, if it has stopped growing.
    pub fn tick(&mut self, number: usize, source: &mut Source) {
        if core::mem::replace(&mut source.idle, true) && source.has_hidden_text() {
            self.show(number, source);
        }
    }

    /// Shows a source's line as far as it goes, and leaves the cursor on it.
    pub fn show(&mut self, number: usize, source: &mut Source) {
        if self.open != Some(number) {
            self.end_line();
            self.prefix(source);
            (self.open, source.shown) = (Some(number), 0);
        }
        source.text[source.shown..source.len]
            .iter()
            .for_each(|&byte| (self.put)(byte));
        source.shown = source.len;
    }

    fn prefix(&mut self, source: &Source) {
        ["[", source.name, "] "]
            .iter()
            .flat_map(|part| part.bytes())
            .for_each(&mut self.put);
    }

    /// Moves the cursor off any unfinished line.
    pub fn end_line(&mut self) {
        if self.open.take().is_some() {
            b"\r\n".iter().for_each(|&byte| (self.put)(byte));
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::string::String;

    use super::{Screen, Source};

    /// Plays pieces of text from sources `a` and `b`. An empty piece is a long pause.
    fn play(pieces: &[(usize, &str)]) -> String {
        let mut shown = String::new();
        let mut screen = Screen::new(|byte| shown.push(char::from(byte)));
        let mut sources = [Source::new("a"), Source::new("b")];
        for &(number, text) in pieces {
            text.bytes()
                .for_each(|byte| screen.write(number, &mut sources[number], byte));
            if text.is_empty() {
                (0..2).for_each(|_| screen.tick(number, &mut sources[number]));
            }
        }
        shown
    }

    #[test]
    fn lines_come_out_whole() {
        let shown = play(&[(0, "one "), (1, "other\r\n"), (0, "line\n")]);
        assert_eq!(shown, "[b] other\r\n[a] one line\r\n");
    }

    #[test]
    fn a_prompt_appears_after_a_pause_and_again_after_an_interruption() {
        let shown = play(&[(0, "# "), (0, ""), (0, "l"), (1, "news\n"), (0, "s\n")]);
        assert_eq!(shown, "[a] # l\r\n[b] news\r\n[a] # ls\r\n");
    }

    #[test]
    fn a_guest_edits_its_own_line_but_not_its_prefix() {
        assert_eq!(play(&[(0, "x\x08\x1b[Jy\n")]), "[a] x\x08\x1b[Jy\r\n");
        assert_eq!(play(&[(0, "\x08\x08\x08b]\n")]), "[a] b]\r\n");
        assert_eq!(play(&[(0, "x\r[b] y\n")]), "[a] x\r[a] [b] y\r\n");
        assert_eq!(play(&[(0, "\x1b[1G\x1b[A\x1bc[b]\n")]), "[a] [b]\r\n");
    }
}
