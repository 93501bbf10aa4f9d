//! Serves each disk's range of a medium, in turns.
//!
//! A request stays in its queue until it is answered, so after a restart it is carried out again.

use heapless::Vec;
use septum_back_ends::link::{Blocks, READY, Request};
use septum_protocols::config::MAX_BACK_ENDS;
use septum_protocols::served::BLOCK;
use septum_protocols::status::Lack;
use septum_protocols::virtio::Memory;
use septum_runtime::memory::Region;

use crate::Driver;
use crate::hardware::{Dma, link, table};

/// The ticks after which a medium that has not finished is reset.
const PATIENCE: u32 = 32;

/// What a medium can be asked.
#[derive(Clone, Copy)]
pub enum Command {
    /// To copy so many bytes from a block to an address, or the other way.
    Move {
        is_write: bool,
        block: u64,
        address: u64,
        size: u32,
    },
    Flush,
}

/// A medium, which has one command at a time.
pub trait Medium {
    /// Its size, in blocks.
    fn blocks(&self) -> u64;
    /// Begins a command.
    fn start(&mut self, command: Command);
    /// Lowers its line. If the command has ended, says whether it went well.
    fn outcome(&mut self) -> Option<bool>;
}

#[derive(Clone, Copy)]
struct Job {
    link: usize,
    request: Request,
    data: Dma,
    ticks: u32,
}

/// A medium, and its links.
pub struct Ranges<M, F> {
    open: F,
    medium: Option<M>,
    links: Vec<Blocks<Region>, MAX_BACK_ENDS>,
    job: Option<Job>,
    /// The link whose turn it is.
    turn: usize,
    /// The links that have yet to hear that it serves, as bits.
    untold: u32,
}

/// What a request means, if it stays within its link's range and rights.
fn check(link: usize, request: Request, blocks: u64) -> Option<(Command, Dma)> {
    let range = table().ranges[link];
    let count = u64::from(request.count);
    let data = Dma::data(link).part(request.offset, count * BLOCK)?;
    let is_write = match request.code {
        Request::FLUSH => return Some((Command::Flush, data)),
        Request::READ => false,
        Request::WRITE if range.is_writable != 0 => true,
        _ => return None,
    };
    let end = request.block.checked_add(count)?;
    let command = Command::Move {
        is_write,
        block: range.first.checked_add(request.block)?,
        address: data.address,
        size: (count * BLOCK) as u32,
    };
    let is_sound = count != 0 && request.offset.is_multiple_of(BLOCK);
    (is_sound && end <= range.count && range.first + end <= blocks).then_some((command, data))
}

impl<M: Medium, F: Fn() -> Option<M>> Ranges<M, F> {
    /// `open` resets the medium.
    pub fn new(open: F) -> Self {
        let links = Vec::from_iter((0..table().links as usize).map(|it| Blocks::from(link(it))));
        // The last life may have ended between taking a request and answering it.
        (links.iter()).for_each(|link| link.requests.set_head(link.responses.tail()));
        Self {
            open,
            medium: None,
            links,
            job: None,
            turn: 0,
            untold: u32::MAX,
        }
    }

    fn answer(&mut self, link: usize, request: Request, is_done: bool) {
        self.links[link].requests.pop();
        self.links[link].responses.push(request.answer(is_done));
    }

    /// Ends the job if the medium has. After a failure that is reset.
    fn collect(&mut self, is_tick: bool) {
        let outcome = self.medium.as_mut().and_then(Medium::outcome);
        let Some(job) = &mut self.job else { return };
        job.ticks += u32::from(is_tick);
        if let Some(is_done) = outcome.or((job.ticks >= PATIENCE).then_some(false)) {
            let Job { link, request, .. } = *job;
            if !is_done {
                self.medium = (self.open)();
            }
            job.data.bytes.write_back();
            self.job = None;
            self.answer(link, request, is_done);
        }
    }

    /// Takes the next request, and begins or refuses it.
    fn begin(&mut self) -> Option<()> {
        let count = self.links.len();
        let mut links = (0..count).map(|step| (self.turn + step) % count);
        let (link, request) = links.find_map(|it| Some((it, self.links[it].requests.peek(0)?)))?;
        self.turn = link + 1;
        let checked = (self.medium.as_ref()).and_then(|it| check(link, request, it.blocks()));
        let Some((medium, (command, data))) = self.medium.as_mut().zip(checked) else {
            self.answer(link, request, false);
            return Some(());
        };
        data.bytes.write_back();
        medium.start(command);
        self.job = Some(Job {
            link,
            request,
            data,
            ticks: 0,
        });
        // It may have ended at once.
        self.collect(false);
        Some(())
    }
}

impl<M: Medium, F: Fn() -> Option<M>> Driver for Ranges<M, F> {
    fn tend(&mut self, is_tick: bool) -> Result<(), Lack> {
        if is_tick && self.medium.is_none() {
            self.medium = (self.open)();
            (self.links.iter()).for_each(|link| _ = link.info.store(READY, 1u8));
        }
        self.collect(is_tick);
        // A sound client has one request at a time, and notifies again with its next.
        for _ in 0..self.links.len() {
            if self.job.is_some() || self.begin().is_none() {
                break;
            }
        }
        let blocks = self.medium.as_ref().ok_or(Lack::Silent)?.blocks();
        let mut ranges = table().ranges.iter();
        (ranges.all(|it| it.first + it.count <= blocks).then_some(())).ok_or(Lack::Short)
    }

    fn take_news(&mut self, link: usize) -> bool {
        let is_untold = self.untold >> link & 1 != 0;
        self.untold &= !(1 << link);
        self.links[link].responses.take_news() || is_untold
    }
}
