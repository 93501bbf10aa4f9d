//! Chains of descriptors. Each is read once, and only that private copy is ever followed.

use septum_protocols::bounded;
use septum_protocols::virtio::{Memory, QUEUE_SIZE};

use crate::ram::Ram;

const NEXT: u16 = 1;
const WRITE: u16 = 2;
const INDIRECT: u16 = 4;

bounded! {
    /// A descriptor, or a slot.
    pub struct Index(u8) < QUEUE_SIZE;
}

#[derive(Clone, Copy)]
struct Descriptor {
    address: u64,
    length: u32,
    next: Option<Index>,
}

/// What is left of a chain's readable bytes, or of its writable ones.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    at: Option<Index>,
    offset: u32,
    pub left: u32,
}

/// A chain that has been checked.
#[derive(Clone, Copy)]
pub struct Chain {
    pub head: Index,
    pub readable: Cursor,
    pub writable: Cursor,
}

/// The descriptors of a queue's open chains.
pub struct Chains([Option<Descriptor>; QUEUE_SIZE]);

impl Chains {
    pub const EMPTY: Self = Self([None; QUEUE_SIZE]);

    /// Copies and checks the chain at `head`. A descriptor can be in only one open chain, and only once,
    /// so this ends within the size of the table.
    pub fn open<M: Memory>(&mut self, ram: Ram<M>, table: M, head: u16) -> Option<Chain> {
        let head = Index::new(head.into())?;
        let ([mut readable, mut writable], mut next) = ([Cursor::default(); 2], Some(head));
        while let Some(index) = next {
            let [address, rest]: [u64; 2] = table.load(16 * index.index() as u64)?;
            let (length, flags) = (rest as u32, (rest >> 32) as u16);
            next = match flags & NEXT {
                0 => None,
                _ => Some(Index::new(rest >> 48)?),
            };
            let is_out_of_order = flags & WRITE == 0 && writable.at.is_some();
            if self.0[index].is_some() || flags & INDIRECT != 0 || is_out_of_order {
                return None;
            }
            ram.find(address, length.into())?;
            let cursor = if flags & WRITE == 0 {
                &mut readable
            } else {
                &mut writable
            };
            (cursor.at, cursor.left) =
                (cursor.at.or(Some(index)), cursor.left.checked_add(length)?);
            self.0[index] = Some(Descriptor {
                address,
                length,
                next,
            });
        }
        Some(Chain {
            head,
            readable,
            writable,
        })
    }

    /// Gives its descriptors back to the guest.
    pub fn close(&mut self, chain: Chain) {
        let mut next = Some(chain.head);
        while let Some(descriptor) = next.and_then(|index| self.0[index].take()) {
            next = descriptor.next;
        }
    }

    /// Moves a cursor on by `length` bytes, if it has that many. `copy` gets each piece of the guest's
    /// that it passes, and the matching piece of `slot`.
    pub fn advance<M: Memory>(
        &self,
        ram: Ram<M>,
        cursor: &mut Cursor,
        (slot, length): (M, u32),
        copy: impl Fn(M, M) -> Option<()>,
    ) -> Option<()> {
        let (slot, mut done) = (slot.part(0, length.into())?, 0);
        cursor.left = cursor.left.checked_sub(length)?;
        while done < length {
            let descriptor = self.0[cursor.at?]?;
            let size = descriptor
                .length
                .checked_sub(cursor.offset)?
                .min(length - done);
            if size != 0 {
                let address = descriptor.address.wrapping_add(cursor.offset.into());
                copy(
                    ram.find(address, size.into())?,
                    slot.part(done.into(), size.into())?,
                )?;
            }
            (done, cursor.offset) = (done + size, cursor.offset + size);
            if cursor.offset == descriptor.length {
                (cursor.at, cursor.offset) = (descriptor.next, 0);
            }
        }
        Some(())
    }
}
