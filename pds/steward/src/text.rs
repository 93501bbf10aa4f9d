//! Text for a mailbox, or for the journal.

use core::fmt::{self, Write};
use core::sync::atomic::AtomicU64;

use septum_management::Data;
use septum_protocols::journal::WORDS;

/// Writes text into shared words. What does not fit is dropped.
pub struct Pen<'a> {
    pub data: Data<'a>,
    /// The number of bytes before the next.
    pub length: usize,
}

impl Write for Pen<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.data.write(self.length, text.as_bytes());
        self.length = self.data.size().min(self.length + text.len());
        Ok(())
    }
}

/// The words of a note in the journal.
pub fn note(text: fmt::Arguments) -> [u64; WORDS] {
    let words = [const { AtomicU64::new(0) }; WORDS];
    let data = Data(&words);
    let _ = Pen { data, length: 0 }.write_fmt(text);
    words.map(AtomicU64::into_inner)
}
