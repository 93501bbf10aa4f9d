//! A manager's side of a mailbox.

use zerocopy::{FromBytes, IntoBytes};

use crate::answers::{Dump, Standing, Status};
use crate::mailbox::{Answer, Call, Mailbox, Question};
use crate::payload::HEADER_SIZE;
use crate::refusal::Refusal;

/// The size of the pieces in which bytes pass through the manager's own memory.
const PIECE: usize = 4096;

/// How a manager reaches the steward, and passes the time.
pub trait Link {
    /// Rings the mailbox's doorbell, or notifies its channel.
    fn ring(&mut self);
    /// Waits a moment for an answer.
    fn pause(&mut self) {
        core::hint::spin_loop();
    }
}

/// A manager's calls for one partition. Each waits for its answer.
#[derive(Debug)]
pub struct Client<'a, L> {
    /// What it shares with the steward.
    pub mailbox: Mailbox<'a>,
    /// How it reaches that.
    pub link: L,
}

impl<L: Link> Client<'_, L> {
    /// Waits until the mailbox is free. Its last user may have died before it rang.
    fn settle(&mut self) {
        if self.mailbox.answer().is_none() {
            let _ = self.await_answer();
        }
    }

    fn await_answer(&mut self) -> Result<Answer, Refusal> {
        self.link.ring();
        loop {
            match self.mailbox.answer() {
                Some(outcome) => return outcome,
                None => self.link.pause(),
            }
        }
    }

    /// Makes any call. Its data must be in the mailbox.
    pub fn call(&mut self, call: Call, argument: u64, length: usize) -> Result<Answer, Refusal> {
        self.settle();
        self.mailbox.ask(Question {
            call: call.number(),
            argument,
            length: length as u64,
        });
        self.await_answer()
    }

    fn fetch<T: FromBytes + IntoBytes>(&mut self, call: Call) -> Result<(T, usize), Refusal> {
        let (length, mut value) = (self.call(call, 0, 0)?.length, T::new_zeroed());
        self.mailbox.data.read(0, value.as_mut_bytes());
        Ok((value, length))
    }

    /// Gives `text` the answer's data from `start` to `end`, in pieces.
    fn pass_on(&self, start: usize, end: usize, text: &mut impl FnMut(&[u8])) {
        let mut piece = [0; PIECE];
        for at in (start..end).step_by(PIECE) {
            let piece = &mut piece[..PIECE.min(end - at)];
            self.mailbox.data.read(at, piece);
            text(piece);
        }
    }

    /// The partition's state. `report` gets the lines of its last fault in pieces, which are ASCII.
    pub fn status(&mut self, mut report: impl FnMut(&[u8])) -> Result<Status, Refusal> {
        let (status, length) = self.fetch(Call::Status)?;
        self.pass_on(size_of::<Status>(), length, &mut report);
        Ok(status)
    }

    /// Gives `text` health's lines on the partition, from a place in the log, which is 0 at first.
    /// Each starts with its time in seconds. Returns the place after them.
    pub fn log(&mut self, mut from: u64, mut text: impl FnMut(&[u8])) -> Result<u64, Refusal> {
        loop {
            let Answer { result, length } = self.call(Call::Log, from, 0)?;
            self.pass_on(0, length, &mut text);
            from = result;
            if length < self.mailbox.data.size() / 2 {
                return Ok(from);
            }
        }
    }

    /// What the partition runs.
    pub fn standing(&mut self) -> Result<Standing, Refusal> {
        Ok(self.fetch(Call::Standing)?.0)
    }

    /// Has the guest stopped. [`Self::standing`] shows when it has.
    pub fn stop(&mut self) -> Result<(), Refusal> {
        self.call(Call::Stop, 0, 0).map(drop)
    }

    /// Has it started, unless it runs.
    pub fn start(&mut self) -> Result<(), Refusal> {
        self.call(Call::Start, 0, 0).map(drop)
    }

    /// Has it started afresh.
    pub fn restart(&mut self) -> Result<(), Refusal> {
        self.call(Call::Restart, 0, 0).map(drop)
    }

    /// Hands a payload over, and returns its version. It is then on trial, which [`Self::standing`]
    /// shows. `read` fills its buffer with the next bytes, and returns their number, or 0 at the end.
    pub fn update(&mut self, mut read: impl FnMut(&mut [u8]) -> usize) -> Result<u64, Refusal> {
        self.settle();
        let data = self.mailbox.data;
        let mut fill = |wanted: usize| {
            let (mut piece, mut length) = ([0; PIECE], 0);
            while length < wanted
                && let count @ 1.. = read(&mut piece[..PIECE.min(wanted - length)])
            {
                data.write(length, &piece[..count]);
                length += count;
            }
            length
        };
        let length = self.call(Call::Begin, 0, fill(HEADER_SIZE))?.result;
        let mut offset = HEADER_SIZE as u64;
        // The steward names what is wrong with a payload that ends early.
        while let count @ 1.. = fill(data.size().min((length - offset) as usize)) / 8 * 8 {
            self.call(Call::Write, offset, count)?;
            offset += count as u64;
        }
        Ok(self.call(Call::Commit, 0, 0)?.result)
    }

    /// Gives `out` a dump as a core file, in pieces, and then lets the next fault replace it. The RAM
    /// passes through `buffer`, whose length is a multiple of 8.
    pub fn core_file<E: From<Refusal>>(
        &mut self,
        dump: &Dump,
        buffer: &mut [u8],
        out: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let read = |offset, into: &mut [u8]| Ok(self.read(dump, offset, into)?);
        let outcome = crate::core_file::write(dump, buffer, read, out);
        self.call(Call::Release, 0, 0)?;
        outcome
    }

    /// The latest dump, apart from its RAM.
    pub fn dump(&mut self) -> Result<Dump, Refusal> {
        Ok(self.fetch(Call::Dump)?.0)
    }

    /// Copies some of that dump's RAM, from an offset. Both that and the length are multiples of 8.
    pub fn read(&mut self, dump: &Dump, mut offset: u64, into: &mut [u8]) -> Result<(), Refusal> {
        for piece in into.chunks_mut(self.mailbox.data.size()) {
            if self.call(Call::Read, offset, piece.len())?.result != dump.number {
                return Err(Refusal::DumpReplaced);
            }
            self.mailbox.data.read(0, piece);
            offset += piece.len() as u64;
        }
        Ok(())
    }
}
