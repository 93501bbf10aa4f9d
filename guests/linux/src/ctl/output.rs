//! Standard output, as text or as JSON.

use core::fmt::{self, Write};
use core::mem::ManuallyDrop;

use septum_linux::system::{Errno, File, STDOUT};

use crate::error::Error;

/// It writes whole lines, so that other output cannot split them.
pub struct Output {
    pub is_json: bool,
    pending: heapless::Vec<u8, 4096>,
    failure: Option<Errno>,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        Self {
            is_json,
            pending: heapless::Vec::new(),
            failure: None,
        }
    }

    /// So that `write!` needs no result.
    pub fn write_fmt(&mut self, text: fmt::Arguments) {
        let _ = Write::write_fmt(self, text);
    }

    fn flush(&mut self) {
        let outcome = ManuallyDrop::new(File(STDOUT)).write_all(&self.pending);
        self.failure = self.failure.or(outcome.err());
        self.pending.clear();
    }

    pub fn finish(&mut self) -> Result<(), Error> {
        self.flush();
        (self.failure).map_or(Ok(()), |errno| {
            Err(Error::System("write to", "standard output", errno))
        })
    }
}

impl Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            let _ = self.pending.push(byte);
            if byte == b'\n' || self.pending.is_full() {
                self.flush();
            }
        }
        Ok(())
    }
}

/// Text as a JSON string.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}")?,
                ..' ' => write!(f, "\\u{:04x}", character as u32)?,
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}

/// Gives nothing before the first item of a list, and a comma before each other.
#[derive(Default)]
pub struct Commas(bool);

impl Commas {
    pub fn next(&mut self) -> &'static str {
        if core::mem::replace(&mut self.0, true) {
            ","
        } else {
            ""
        }
    }
}
