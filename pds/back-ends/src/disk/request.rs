//! A guest's requests, whatever holds the disk.

use septum_protocols::served::MAX_MEMBERS;
use septum_protocols::virtio::{Memory, Part, QUEUE_SIZE};

use crate::port::Port;

const HEADER: u32 = 16;
const SECTOR: u64 = 512;

const READ: u32 = 0;
const WRITE: u32 = 1;
const FLUSH: u32 = 4;
const IDENTIFY: u32 = 8;

const OK: u8 = 0;
const FAILED: u8 = 1;
const UNSUPPORTED: u8 = 2;

/// A request, between its parts.
#[derive(Clone, Copy, Default)]
struct Request {
    kind: u32,
    /// The next byte of the disk.
    at: u64,
    status: u8,
}

/// A part of a request, which has been taken and not yet answered.
#[derive(Clone, Copy)]
pub struct Step<M> {
    pub member: usize,
    pub post: Part,
    /// Where on the disk its bytes start, and their number.
    pub at: u64,
    pub length: u64,
    pub work: Work<M>,
}

/// What a [`Step`] needs of the disk.
#[derive(Clone, Copy)]
pub enum Work<M> {
    /// Its bytes go here.
    Read(M),
    /// They are here.
    Write(M),
    Flush,
    Nothing,
}

/// Every member's open requests.
pub struct Requests {
    size: u64,
    serial: [u8; 20],
    open: [[Request; QUEUE_SIZE]; MAX_MEMBERS],
}

/// The length of the reply to a post, and how much of that is data. The status is the last byte that
/// the guest offers.
fn reply_to<M>(port: &Port<M>, post: Part) -> (u32, u64) {
    let length = match post.readable {
        0 => post.writable.min(port.member.queues[0].size),
        _ => 0,
    };
    let has_status = length != 0 && length == post.writable;
    (length, (length - u32::from(has_status)).into())
}

impl Requests {
    /// The disk's serial number is the start of its `name`.
    pub fn new(size: u64, name: &[u8; 32]) -> Self {
        Self {
            size,
            serial: core::array::from_fn(|at| name[at]),
            open: [[Request::default(); QUEUE_SIZE]; MAX_MEMBERS],
        }
    }

    fn begin<M: Memory>(&self, slot: M, post: Part, may_write: bool) -> Option<Request> {
        let kind = slot.load(0)?;
        let at = slot.load::<u64>(8)?.checked_mul(SECTOR)?;
        let given = u64::from(post.length.checked_sub(HEADER)?) + u64::from(post.readable);
        let room = u64::from(post.writable.checked_sub(1)?);
        let fits = |size: u64| size.is_multiple_of(SECTOR) && at.saturating_add(size) <= self.size;
        let status = match kind {
            READ if fits(room) => OK,
            WRITE if may_write && fits(given) => OK,
            IDENTIFY if room == self.serial.len() as u64 => OK,
            FLUSH => OK,
            READ | WRITE | IDENTIFY => FAILED,
            _ => UNSUPPORTED,
        };
        Some(Request { kind, at, status })
    }

    /// Takes a member's next post.
    pub fn take<M: Memory>(&mut self, port: &mut Port<M>, member: usize) -> Option<Step<M>> {
        let post = port.take(0)?;
        let (slot, number) = (port.slot(0, post.slot), usize::from(post.slot));
        if post.is_end != 0 {
            let begun = self.begin(slot, post, port.member.is_privileged != 0);
            self.open[member][number] = begun.unwrap_or(Request {
                status: FAILED,
                ..Request::default()
            });
        }
        let Request { kind, at, status } = self.open[member][number];
        let skipped = if post.is_end != 0 { HEADER } else { 0 };
        let given = u64::from(post.length.saturating_sub(skipped));
        let (_, wanted) = reply_to(port, post);
        let (length, work) = match (status, kind) {
            (OK, READ) if wanted != 0 => (wanted, Work::Read(slot.part(0, wanted)?)),
            (OK, WRITE) if given != 0 => (given, Work::Write(slot.part(skipped.into(), given)?)),
            (OK, FLUSH) if post.is_end != 0 => (0, Work::Flush),
            _ => (0, Work::Nothing),
        };
        Some(Step {
            member,
            post,
            at,
            length,
            work,
        })
    }

    /// Answers it, once its work has been done or has failed.
    pub fn answer<M: Memory>(&mut self, port: &mut Port<M>, step: Step<M>, is_done: bool) {
        let (post, slot) = (step.post, port.slot(0, step.post.slot));
        let request = &mut self.open[step.member][usize::from(post.slot)];
        request.at += step.length;
        if !is_done {
            request.status = FAILED;
        }
        let (length, data) = reply_to(port, post);
        match (request.status, request.kind) {
            (OK, READ) => {}
            (OK, IDENTIFY) => _ = slot.store(0, self.serial),
            _ => (0..data).for_each(|at| _ = slot.store(at, 0u8)),
        }
        if data < length.into() {
            slot.store(data, request.status);
        }
        let is_last = post.readable == 0 && length == post.writable;
        port.reply(0, post.slot, length, is_last);
    }
}
