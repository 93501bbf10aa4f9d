//! A disk on a medium, which a driver has.
//!
//! The driver has one request at a time, and the members take turns. It works in blocks, and guests in
//! sectors, so a write to part of a block reads that first.

use septum_protocols::driver::DATA_SIZE;
use septum_protocols::served::BLOCK;
use septum_protocols::virtio::Memory;

use super::request::{Requests, Step, Work};
use crate::link::{Blocks, READY, Request};
use crate::port::{Port, Service};

/// The ticks after which requests fail, if the driver is silent.
const PATIENCE: u32 = 40;

/// The step for which the driver is working.
#[derive(Clone, Copy)]
struct Job<M> {
    step: Step<M>,
    /// What the driver has been asked.
    code: u32,
}

/// A disk's server.
pub struct LinkedDisk<M> {
    link: Blocks<M>,
    first: u64,
    requests: Requests,
    job: Option<Job<M>>,
    /// The member whose turn it is.
    turn: usize,
    /// The ticks for which the driver has been silent.
    waited: u32,
}

/// The bytes of the disk that a step moves. A write is split only where a block ends, so what a part has
/// beyond that is carried over to the next.
fn span<M>(step: Step<M>) -> (u64, u64) {
    let is_write = matches!(step.work, Work::Write(_));
    let cut = |at: u64, is_inner| at - if is_write && is_inner { at % BLOCK } else { 0 };
    (
        cut(step.at, step.post.is_end == 0),
        cut(step.at + step.length, step.post.readable != 0),
    )
}

impl<M: Memory> LinkedDisk<M> {
    /// It has `size` bytes, from block `first` of what the link reaches.
    pub fn new(link: Blocks<M>, first: u64, size: u64, name: &[u8; 32]) -> Self {
        Self {
            link,
            first,
            requests: Requests::new(size, name),
            job: None,
            turn: 0,
            waited: 0,
        }
    }

    /// The driver may be working for an earlier life of a member's, or of this server's.
    fn is_driver_free(&self) -> bool {
        self.link.requests.tail() == self.link.responses.head()
            && self.link.info.load(READY) != Some(0u8)
    }

    fn ask(&mut self, step: Step<M>, code: u32) {
        let (start, end) = span(step);
        let count = match code {
            Request::FLUSH => 0,
            _ => end.div_ceil(BLOCK) - start / BLOCK,
        };
        let request = Request::new(code, self.first + start / BLOCK, count as u16);
        self.link.requests.push(request);
        self.job = Some(Job { step, code });
    }

    /// Puts a step's bytes in their blocks, and has those written. Only one member can write, so each
    /// slot has a block for what is carried over.
    fn write(&mut self, step: Step<M>, bytes: M) -> Option<()> {
        let (data, (start, end)) = (self.link.data, span(step));
        let carried = data.part(DATA_SIZE - BLOCK * u64::from(step.post.slot + 1), BLOCK)?;
        let (early, own) = (step.at - start, end.checked_sub(step.at)?);
        carried.part(0, early)?.copy_into(data)?;
        (bytes.part(0, own)?).copy_into(data.part(step.at % BLOCK, own)?)?;
        bytes.part(own, step.length - own)?.copy_into(carried)?;
        self.ask(step, Request::WRITE);
        Some(())
    }

    /// Goes on with a step, after the driver has done what `code` says.
    fn go_on(&mut self, step: Step<M>, code: Option<u32>) -> Option<()> {
        let (start, end) = span(step);
        match (step.work, code) {
            (Work::Read(_), None) => self.ask(step, Request::READ),
            (Work::Read(to), _) => {
                (self.link.data.part(start % BLOCK, step.length))?.copy_into(to)?
            }
            (Work::Write(_), None) if (start | end) % BLOCK != 0 => self.ask(step, Request::READ),
            (Work::Write(bytes), None | Some(Request::READ)) => self.write(step, bytes)?,
            (Work::Flush, None) => self.ask(step, Request::FLUSH),
            _ => {}
        }
        Some(())
    }

    /// Answers a step, unless it is the driver's job now.
    fn settle(&mut self, ports: &mut [Port<M>], step: Step<M>, outcome: Option<()>) {
        if self.job.is_none() {
            (self.requests).answer(&mut ports[step.member], step, outcome.is_some());
        }
    }

    fn advance(&mut self, ports: &mut [Port<M>]) {
        if let Some(response) = self.link.responses.pop() {
            self.waited = 0;
            if let Some(Job { step, code }) = self.job.take() {
                let outcome = (response.status == 0).then(|| self.go_on(step, Some(code)));
                self.settle(ports, step, outcome.flatten());
            }
        }
        let is_overdue = self.waited >= PATIENCE;
        if let Some(job) = self.job.take_if(|_| is_overdue) {
            self.settle(ports, job.step, None);
        }
        while self.is_driver_free() || is_overdue && self.job.is_none() {
            let (turn, count) = (self.turn, ports.len());
            let mut members = (0..count).map(|step| (turn + step) % count);
            let Some(step) = members.find_map(|it| self.requests.take(&mut ports[it], it)) else {
                return;
            };
            self.turn = step.member + 1;
            let outcome = self.is_driver_free().then(|| self.go_on(step, None));
            self.settle(ports, step, outcome.flatten());
        }
    }
}

impl<M: Memory> Service<M> for LinkedDisk<M> {
    fn forget(&mut self, member: usize) {
        self.job.take_if(|job| job.step.member == member);
    }

    fn serve(&mut self, ports: &mut [Port<M>], _: usize) {
        self.advance(ports);
    }

    fn heard(&mut self, ports: &mut [Port<M>]) {
        if self.is_driver_free() {
            self.waited = 0;
        }
        self.advance(ports);
    }

    fn tick(&mut self, ports: &mut [Port<M>]) {
        self.waited = self.waited.saturating_add(1);
        self.heard(ports);
    }

    fn take_news(&mut self) -> [bool; 2] {
        [self.link.requests.take_news(), false]
    }
}
