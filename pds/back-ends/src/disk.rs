//! A disk in RAM: virtio 1.2, section 5.2.

use septum_protocols::virtio::{Memory, Part, QUEUE_SIZE};
use septum_protocols::wiring::MAX_PARTITIONS;

use crate::port::{Port, Service};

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

/// A disk's server.
pub struct Disk<M> {
    medium: M,
    serial: [u8; 20],
    requests: [[Request; QUEUE_SIZE]; MAX_PARTITIONS],
}

impl<M: Memory> Disk<M> {
    /// Its serial number is the start of its `name`.
    pub fn new(medium: M, name: &[u8; 32]) -> Self {
        Self {
            medium,
            serial: core::array::from_fn(|at| name[at]),
            requests: [[Request::default(); QUEUE_SIZE]; MAX_PARTITIONS],
        }
    }

    fn begin(&self, slot: M, post: Part, may_write: bool) -> Option<Request> {
        let kind = slot.load(0)?;
        let at = slot.load::<u64>(8)?.checked_mul(SECTOR)?;
        let given = u64::from(post.length.checked_sub(HEADER)?) + u64::from(post.readable);
        let room = u64::from(post.writable.checked_sub(1)?);
        let fits = |size: u64| size.is_multiple_of(SECTOR) && self.medium.part(at, size).is_some();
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

    /// Deals with a part. Gives the length of the reply, and whether that is the last.
    fn go_on(&self, request: &mut Request, slot: M, size: u32, post: Part) -> Option<(u32, bool)> {
        if (request.kind, request.status) == (WRITE, OK) {
            let skipped = if post.is_end != 0 { HEADER } else { 0 };
            let length = u64::from(post.length - skipped);
            (slot.part(skipped.into(), length)?)
                .copy_into(self.medium.part(request.at, length)?)?;
            request.at += length;
        }
        if post.readable != 0 || post.writable == 0 {
            return Some((0, post.readable == 0));
        }
        // The status is the last byte that the guest offers.
        let (length, is_last) = (post.writable.min(size), post.writable <= size);
        let data = u64::from(length - u32::from(is_last));
        match (request.kind, request.status) {
            (READ, OK) => self.medium.part(request.at, data)?.copy_into(slot)?,
            (IDENTIFY, OK) => slot.store(0, self.serial)?,
            _ => (0..data).try_for_each(|at| slot.store(at, 0u8))?,
        }
        request.at = request.at.wrapping_add(data);
        if is_last {
            slot.store(data, request.status)?;
        }
        Some((length, is_last))
    }
}

impl<M: Memory> Service<M> for Disk<M> {
    fn forget(&mut self, _: usize) {}

    fn serve(&mut self, ports: &mut [Port<M>], member: usize, _: u64) {
        let port = &mut ports[member];
        for _ in 0..QUEUE_SIZE {
            let Some(post) = port.take(0) else { return };
            let (slot, number) = (port.slot(0, post.slot), usize::from(post.slot));
            let failed = Request {
                status: FAILED,
                ..Request::default()
            };
            let mut request = match post.is_end != 0 {
                true => (self.begin(slot, post, port.member.is_privileged != 0)).unwrap_or(failed),
                false => self.requests[member][number],
            };
            let reply = self.go_on(&mut request, slot, port.member.queues[0].size, post);
            self.requests[member][number] = request;
            let (length, is_last) = reply.unwrap_or((0, true));
            port.reply(0, post.slot, length, is_last);
        }
    }
}
