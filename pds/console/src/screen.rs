//! Lines as `[name] text`.
//!
//! A line appears when it is whole, so that partitions do not cut into each other's. One that stays
//! unfinished, such as a prompt, appears after a moment and then grows in place. If another line
//! comes in between, its rest follows under a prefix of its own. Nothing is shown twice.
//!
//! No guest can write under another's name, or hide another's line. Only the [pieces](Piece) of its
//! text get through. A carriage return becomes backspaces, backspace stops at the
//! prefix, and colours end before the next prefix.

use crate::text::{self, Decoder, Piece};

const LINE: usize = 256;
const BACKSPACE: u8 = 0x08;
/// The width of the narrowest terminal on which the prefix is safe.
const COLUMNS: usize = 80;
/// How the system's own lines start, but for the closing bracket.
const OWN: &[u8] = b"[septum";

/// One source's unfinished line.
#[derive(Debug)]
pub struct Source<'a> {
    name: &'a str,
    decoder: Decoder,
    line: Line,
    /// Whether nothing has come since the last [`Screen::tick`].
    idle: bool,
}

#[derive(Debug)]
struct Line {
    /// The whole pieces that have yet to be shown.
    text: [u8; LINE],
    len: usize,
    /// Whether others have been shown.
    has_appeared: bool,
    returned: bool,
}

impl<'a> Source<'a> {
    /// A source whose lines start with `[name] `.
    pub fn new(name: &'a str) -> Self {
        Self {
            name,
            decoder: Decoder::default(),
            line: Line {
                text: [0; LINE],
                len: 0,
                has_appeared: false,
                returned: false,
            },
            idle: false,
        }
    }

    /// Whether some of its text has yet to be shown.
    pub fn has_hidden_text(&self) -> bool {
        self.line.len != 0
    }
}

/// What has been sent since the last prefix.
#[derive(Debug, Default)]
struct Row {
    /// The width of the prefix.
    start: usize,
    /// The leftmost column that the cursor can be in, unless the terminal has wrapped the line.
    least: usize,
    /// The rightmost that it can have reached.
    most: usize,
    /// How much of [`OWN`] the last characters spell.
    spelt: usize,
    is_coloured: bool,
}

impl Row {
    fn draw(&mut self, piece: Piece, put: &mut impl FnMut(u8)) {
        match piece {
            Piece::Character(character) => {
                self.advance(character, put);
                character.encode_utf8(&mut [0; 4]).bytes().for_each(put);
            }
            Piece::Colour(sequence) => {
                self.is_coloured = !text::is_plain(sequence);
                sequence.iter().copied().for_each(put);
            }
            Piece::Erase(sequence) => sequence.iter().copied().for_each(put),
            Piece::Left(_) if self.least > self.start => {
                self.least -= 1;
                put(BACKSPACE);
            }
            Piece::Return => {
                (self.start..self.least).for_each(|_| put(BACKSPACE));
                self.least = self.start;
            }
            Piece::Left(_) | Piece::Newline => {}
        }
    }

    fn advance(&mut self, character: char, put: &mut impl FnMut(u8)) {
        let (least, most) = match character {
            '\t' => (0, 8),
            ' '..='~' => (1, 1),
            _ => (0, 2),
        };
        // A terminal's cursor stays in its last column when that is filled.
        self.least = (self.least + least).min(COLUMNS - 1);
        self.most = self.most.saturating_add(most);
        // Out here the terminal may have started a new row with those characters.
        if character == ']' && self.spelt == OWN.len() && self.most > COLUMNS {
            put(b'\\');
        }
        self.spelt = match u8::try_from(character) {
            Ok(b'[') => 1,
            Ok(byte) if OWN.get(self.spelt) == Some(&byte) => self.spelt + 1,
            Ok(..0x80) => 0,
            _ => self.spelt,
        };
    }
}

/// The terminal.
#[derive(Debug)]
pub struct Screen<F> {
    put: F,
    open: Option<usize>,
    row: Row,
}

impl<F: FnMut(u8)> Screen<F> {
    /// A terminal that `put` writes to.
    pub fn new(put: F) -> Self {
        Self {
            put,
            open: None,
            row: Row::default(),
        }
    }

    /// The number of the source whose unfinished line the cursor is on.
    pub fn open(&self) -> Option<usize> {
        self.open
    }

    /// Takes a byte from the source with this number.
    pub fn write(&mut self, number: usize, source: &mut Source, byte: u8) {
        source.idle = false;
        let (who, line) = ((number, source.name), &mut source.line);
        source.decoder.push(byte, |piece| match piece {
            Piece::Character(character) => {
                self.append(who, line, character.encode_utf8(&mut [0; 4]).as_bytes());
            }
            Piece::Colour(sequence) | Piece::Erase(sequence) => self.append(who, line, sequence),
            Piece::Left(_) if line.returned || line.len == 0 && self.open != Some(number) => {}
            Piece::Left(count) => (0..count).for_each(|_| self.append(who, line, &[BACKSPACE])),
            Piece::Return => line.returned = true,
            Piece::Newline => {
                // Another's line has already ended one that has no rest.
                if line.len != 0 || !line.has_appeared || self.open == Some(number) {
                    self.show_line(who, line);
                    self.end_line();
                }
                (line.has_appeared, line.returned) = (false, false);
            }
        });
    }

    fn append(&mut self, (number, name): (usize, &str), line: &mut Line, piece: &[u8]) {
        if core::mem::take(&mut line.returned) {
            self.append((number, name), line, b"\r");
        }
        if line.len + piece.len() > LINE {
            self.show_line((number, name), line);
        }
        line.text[line.len..][..piece.len()].copy_from_slice(piece);
        line.len += piece.len();
        if self.open == Some(number) {
            self.show_line((number, name), line);
        }
    }

    /// A moment has passed: shows the source's unfinished line, if it has stopped growing.
    pub fn tick(&mut self, number: usize, source: &mut Source) {
        if core::mem::replace(&mut source.idle, true) && source.has_hidden_text() {
            self.show_line((number, source.name), &mut source.line);
        }
    }

    /// Shows a line as far as it goes, and leaves the cursor on it.
    fn show_line(&mut self, (number, name): (usize, &str), line: &mut Line) {
        if self.open != Some(number) {
            self.end_line();
            self.prefix(name);
            (self.open, line.has_appeared) = (Some(number), true);
        }
        let mut decoder = Decoder::default();
        for &byte in &line.text[..core::mem::take(&mut line.len)] {
            decoder.push(byte, |piece| self.row.draw(piece, &mut self.put));
        }
    }

    fn prefix(&mut self, name: &str) {
        let bytes = ["[", name, "] "].into_iter().flat_map(str::bytes);
        let start = bytes.clone().count();
        bytes.for_each(&mut self.put);
        self.row = Row {
            start,
            least: start,
            most: start,
            ..Row::default()
        };
    }

    /// Moves the cursor off any unfinished line.
    pub fn end_line(&mut self) {
        if self.open.take().is_some() {
            let plain = text::PLAIN.iter().filter(|_| self.row.is_coloured);
            plain.chain(b"\r\n").copied().for_each(&mut self.put);
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::string::String;
    use std::vec::Vec;
    use std::{format, vec};

    use super::{Screen, Source};

    /// Plays pieces of text from sources `a` and `b`. An empty piece is a long pause.
    fn play<T: AsRef<[u8]>>(pieces: &[(usize, T)]) -> String {
        let mut shown = Vec::new();
        let mut screen = Screen::new(|byte| shown.push(byte));
        let mut sources = [Source::new("a"), Source::new("b")];
        for (number, text) in pieces {
            let (number, text) = (*number, text.as_ref());
            text.iter()
                .for_each(|&byte| screen.write(number, &mut sources[number], byte));
            if text.is_empty() {
                (0..2).for_each(|_| screen.tick(number, &mut sources[number]));
            }
        }
        String::from_utf8(shown).unwrap()
    }

    #[test]
    fn lines_come_out_whole() {
        let shown = play(&[(0, "one "), (1, "other\r\n"), (0, "line\n")]);
        assert_eq!(shown, "[b] other\r\n[a] one line\r\n");
    }

    #[test]
    fn a_prompt_appears_after_a_pause_and_only_once() {
        let shown = play(&[(0, "# "), (0, ""), (0, "l"), (1, "news\n"), (0, "s\n")]);
        assert_eq!(shown, "[a] # l\r\n[b] news\r\n[a] s\r\n");
        let shown = play(&[(0, "# "), (0, ""), (1, "news\n"), (0, "\r\n\n")]);
        assert_eq!(shown, "[a] # \r\n[b] news\r\n[a] \r\n");
    }

    #[test]
    fn a_guest_edits_its_own_line_but_not_its_prefix() {
        assert_eq!(play(&[(0, "x\x08\x1b[Jy\n")]), "[a] x\x08\x1b[Jy\r\n");
        assert_eq!(play(&[(0, "\x08\x08\x08b]\n")]), "[a] b]\r\n");
        assert_eq!(play(&[(0, "x\r[b] y\n")]), "[a] x\x08[b] y\r\n");
        assert_eq!(play(&[(0, "\x1b[1G\x1b[A\x1bc[b]\n")]), "[a] [b]\r\n");
    }

    #[test]
    fn backspace_stops_at_the_prefix_of_the_rest_of_a_line() {
        let (long, back) = (" ".repeat(257), "\x08".repeat(20));
        let shown = play(&[(0, &*long), (1, "news\n"), (0, &back), (0, "x\n")]);
        assert!(shown.ends_with("[b] news\r\n[a] x\r\n"), "{shown:?}");
    }

    #[test]
    fn a_line_can_be_edited_for_any_time() {
        let typing = "ab\x08\x08".repeat(200);
        assert_eq!(
            play(&[(0, format!("{typing}\n"))]),
            format!("[a] {typing}\r\n")
        );
        assert_eq!(
            play(&[(0, "abc\x1b[2Dx\x1b[9D\n")]),
            "[a] abc\x08\x08x\x08\x08\r\n"
        );
    }

    #[test]
    fn colours_end_with_their_row() {
        let shown = play(&[(0, "\x1b[8m#"), (0, ""), (1, "news\n"), (0, "\rx\n")]);
        assert_eq!(shown, "[a] \x1b[8m#\x1b[0m\r\n[b] news\r\n[a] x\r\n");
    }

    #[test]
    fn ordinary_text_is_unchanged() {
        for text in [
            "\x1b[1;34mbin\x1b[m\tetc",
            "\x1b[38;2;255;255;11;48;5;12mbright\x1b[00m\x1b[0K",
            "Û ß € 日本語 😀 שלום",
            "the log has [septum] in it",
        ] {
            assert_eq!(play(&[(0, text), (0, "\n")]), format!("[a] {text}\r\n"));
        }
        // No character is cut in two where a long line is.
        let shown = play(&[(0, &*"€".repeat(86)), (1, "news\n"), (0, "\n")]);
        assert!(shown.ends_with("€\r\n[b] news\r\n") && shown.matches('€').count() == 86);
    }

    #[test]
    fn other_controls_have_no_effect() {
        for (text, shown) in [
            (&b"\x9b1G\x85"[..], "\u{fffd}1G\u{fffd}"),
            (b"\xc2\x9b1G", "\u{fffd}1G"),
            (b"\xc0\x8a\xe2\x80", "\u{fffd}\u{fffd}\u{fffd}"),
            (
                "\u{202e}\u{2028}\u{2067}".as_bytes(),
                "\u{fffd}\u{fffd}\u{fffd}",
            ),
            (
                b"\x1b[2K\x1b[1J\x1b(0\x1b[>4;2m\x1b[1;11m\x0e\x0b\x7fx",
                "x",
            ),
            (b"\x1b]0;title\x07\x1b[", "0;title"),
        ] {
            assert_eq!(play(&[(0, text), (0, b"\n")]), format!("[a] {shown}\r\n"));
        }
        let endless = format!("\x1b[{}8mx\n", "0;".repeat(99));
        assert_eq!(play(&[(0, endless)]), "[a] x\r\n");
    }

    #[test]
    fn the_systems_prefix_is_marked_where_a_row_may_start() {
        let shown = play(&[(0, " ".repeat(76) + "[sep\x1b[mtum] b: fault\n")]);
        assert!(shown.ends_with(" [sep\x1b[mtum\\] b: fault\r\n"));
    }

    /// The terminal has 80 columns and does not wrap, so its cursor sticks in the last.
    #[test]
    fn random_text_leaves_every_prefix_whole_and_plain() {
        let (wide, back) = ("x".repeat(90), "\x08".repeat(90));
        let pieces: [&[u8]; 16] = [
            b"",
            b"\n",
            b"\r",
            b"\x08",
            b"x",
            b"\t",
            b"\x1b",
            b"[",
            b"8m",
            b"\x1b[8m",
            b"\x1b[99D",
            b"\xc2",
            b"\x9b",
            b"\xcc\x81",
            wide.as_bytes(),
            back.as_bytes(),
        ];
        let mut random = 1u32;
        let next = |_| {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            ((random >> 27) as usize & 1, pieces[(random >> 28) as usize])
        };
        let shown = play(&Vec::from_iter((0..20_000).map(next)));
        for row in shown.split('\r').map(|row| row.trim_start_matches('\n')) {
            assert!(row.is_empty() || row.starts_with("[a] ") || row.starts_with("[b] "));
            let (mut column, mut colours) = (4, vec![]);
            let mut text = row.get(4..).unwrap_or_default().chars();
            while let Some(character) = text.next() {
                match character {
                    '\x1b' => colours = text.by_ref().take_while(|&c| c != 'm').collect(),
                    '\x08' => column -= 1,
                    '\t' | '\u{301}' => {}
                    _ => column = 79.min(column + 1),
                }
                assert!(column >= 4 && character != '\u{9b}', "{row:?}");
            }
            assert!(!colours.contains(&'8') || shown.ends_with(row), "{row:?}");
        }
    }
}
