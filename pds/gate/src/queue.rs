//! One virtqueue, and the slots through which its requests pass.

use core::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use core::sync::atomic::fence;

use septum_protocols::id::Set;
use septum_protocols::virtio::{Memory, Part, QUEUE_SIZE, Ring, Slots};

use crate::chains::{Chain, Chains, Index};
use crate::ram::Ram;

/// A queue's share of its device's window.
#[derive(Clone, Copy)]
pub struct Way<'a, M> {
    pub ram: Ram<'a, M>,
    pub shape: &'a Slots,
    pub slots: M,
    pub posts: &'a Ring,
    pub replies: &'a Ring,
    /// Whether the guest has accepted `VIRTIO_F_EVENT_IDX`.
    pub has_events: bool,
}

/// The three parts of a queue, in the guest's RAM.
#[derive(Clone, Copy)]
struct Rings<M> {
    size: u16,
    table: M,
    available: M,
    used: M,
}

/// A chain as the guest gave it, and what is left of it.
#[derive(Clone, Copy)]
struct Request {
    whole: Chain,
    left: Chain,
}

pub struct Queue<M> {
    /// What the guest has written to `QueueNum`, and to the halves of the three addresses.
    pub size: u32,
    pub addresses: [[u32; 2]; 3],
    rings: Option<Rings<M>>,
    next_available: u16,
    next_used: u16,
    chains: Chains,
    requests: [Option<Request>; QUEUE_SIZE],
    busy: Set<Index>,
    /// The requests that must be posted from their start.
    waiting: Set<Index>,
    next_reply: u32,
}

impl<M: Memory> Queue<M> {
    pub const UNUSED: Self = Self {
        size: 0,
        addresses: [[0; 2]; 3],
        rings: None,
        next_available: 0,
        next_used: 0,
        chains: Chains::EMPTY,
        requests: [None; QUEUE_SIZE],
        busy: Set::EMPTY,
        waiting: Set::EMPTY,
        next_reply: 0,
    };

    pub fn is_ready(&self) -> bool {
        self.rings.is_some()
    }

    /// Fixes its size and addresses, if they are sound.
    pub fn make_ready(&mut self, ram: Ram<M>) -> Option<()> {
        let size = Some(u64::from(self.size)).filter(|it| it.is_power_of_two())?;
        Index::new(size - 1)?;
        let find = |[low, high]: [u32; 2], align, size| {
            let address = u64::from(high) << 32 | u64::from(low);
            ram.find(address, size)
                .filter(|_| address.is_multiple_of(align))
        };
        self.rings = Some(Rings {
            size: size as u16,
            table: find(self.addresses[0], 16, 16 * size)?,
            available: find(self.addresses[1], 2, 6 + 2 * size)?,
            used: find(self.addresses[2], 4, 6 + 8 * size)?,
        });
        Some(())
    }

    /// A new epoch begins, in which the back end knows of no request.
    pub fn rewind(&mut self) {
        (self.waiting, self.next_reply) = (self.busy, 0);
    }

    /// Takes replies and then new requests, as many as there are slots. Says whether the guest is to be
    /// interrupted, unless it has broken the rules.
    pub fn serve(&mut self, way: Way<M>) -> Option<bool> {
        let Some(rings) = self.rings else {
            return Some(false);
        };
        for slot in core::mem::take(&mut self.waiting) {
            let request = self.requests[slot].as_mut()?;
            request.left = request.whole;
            self.post(way, slot, true)?;
        }
        let (first, written) = (self.next_used, way.replies.written.load(Acquire));
        for _ in 0..written.wrapping_sub(self.next_reply).min(QUEUE_SIZE as u32) {
            // A reply that breaks the rules is dropped.
            _ = self.take_reply(way, rings);
        }
        self.take_requests(way, rings)?;
        if first == self.next_used {
            return Some(false);
        }
        fence(SeqCst);
        let word = |offset| rings.available.load::<u16>(offset);
        let (flags, event) = (word(0)?, word(4 + 2 * u64::from(rings.size))?);
        let is_due = event.wrapping_sub(first) < self.next_used.wrapping_sub(first);
        Some(if way.has_events {
            is_due
        } else {
            flags & 1 == 0
        })
    }

    fn take_reply(&mut self, way: Way<M>, rings: Rings<M>) -> Option<()> {
        let reply = way.replies.get(self.next_reply);
        self.next_reply = self.next_reply.wrapping_add(1);
        let slot = Index::new(reply.slot.into())?;
        let Request { whole, left } = self.requests[slot].as_mut()?;
        let source = (way.shape.at(way.slots, slot.index())?, reply.length);
        let copy = |to, from: M| from.copy_into(to);
        (self.chains).advance(way.ram, &mut left.writable, source, copy)?;
        if reply.is_end == 0 {
            return self.post(way, slot, false);
        }
        let (whole, written) = (*whole, whole.writable.left.wrapping_sub(left.writable.left));
        self.requests[slot] = None;
        self.busy.remove(slot);
        self.chains.close(whole);
        let entry = 4 + 8 * u64::from(self.next_used & rings.size.wrapping_sub(1));
        let element = [whole.head.index() as u32, written];
        rings.used.store(entry, element)?;
        self.next_used = self.next_used.wrapping_add(1);
        fence(Release);
        rings.used.store(2, self.next_used)
    }

    fn take_requests(&mut self, way: Way<M>, rings: Rings<M>) -> Option<()> {
        let word = |offset| rings.available.load::<u16>(offset);
        let is_slot = |slot: &Index| slot.index() < way.shape.count as usize;
        // With no slot free, the next reply brings the gate back here.
        for slot in (Set::ALL - self.busy).take_while(is_slot) {
            if way.has_events && (way.shape.is_lazy == 0 || self.busy.is_empty()) {
                let event = 4 + 8 * u64::from(rings.size);
                rings.used.store(event, self.next_available)?;
                fence(SeqCst);
            }
            match word(2)?.wrapping_sub(self.next_available) {
                0 => break,
                count if count > rings.size => return None,
                _ => fence(Acquire),
            }
            let head = word(4 + 2 * u64::from(self.next_available & rings.size.wrapping_sub(1)))?;
            self.next_available = self.next_available.wrapping_add(1);
            let whole = self.chains.open(way.ram, rings.table, head)?;
            self.requests[slot] = Some(Request { whole, left: whole });
            self.busy.insert(slot);
            self.post(way, slot, true)?;
        }
        Some(())
    }

    /// Fills a slot with the next part of its request.
    fn post(&mut self, way: Way<M>, slot: Index, is_first: bool) -> Option<()> {
        let chain = &mut self.requests[slot].as_mut()?.left;
        let length = chain.readable.left.min(way.shape.size);
        let target = (way.shape.at(way.slots, slot.index())?, length);
        (self.chains).advance(way.ram, &mut chain.readable, target, M::copy_into)?;
        way.posts.push(Part {
            slot: slot.index() as u16,
            is_end: is_first.into(),
            length,
            readable: chain.readable.left,
            writable: chain.writable.left,
        });
        Some(())
    }
}
