//! Loads and stores that need more than one plain access: of several registers, of vector
//! registers, with writeback, or big-endian. Each is made an element at a time, lowest first.

use septum_protocols::address::GuestPhys;
use septum_protocols::id::VcpuId;
use septum_protocols::syndrome::Access;

use super::machine::{Guest, Machine};
use crate::arch::Verdict;
use crate::controller::gic::Frame;
use crate::devices::windows::Place;
use crate::host::Resumption;
use crate::partition::Question;

/// What an instruction moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The access to each element. Its register is the first.
    pub access: Access,
    /// The registers after that, counted from 1, in a byte each.
    pub others: u128,
    /// If the registers are vectors: which part of each is moved.
    pub lanes: Option<Lanes>,
    /// The virtual address of the first element, if that need not be aligned to the whole.
    pub start: Option<u64>,
    /// The base register and its new value.
    pub writeback: Option<(u8, u64)>,
}

/// Neighbouring elements of a vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// The offset of the first, in bytes.
    pub offset: u8,
    pub count: u8,
    /// Whether a load leaves the rest of the register as it is.
    pub keeps_rest: bool,
}

impl Transfer {
    /// That of one general register.
    pub fn of(access: Access) -> Self {
        Self {
            access,
            others: 0,
            lanes: None,
            start: None,
            writeback: None,
        }
    }

    /// The same, with these registers after the first.
    pub fn and(self, others: impl DoubleEndedIterator<Item = u8>) -> Self {
        let others = others.rfold(0, |later, it| later << 8 | (u128::from(it) + 1));
        Self { others, ..self }
    }

    /// The number of bytes that it moves.
    pub fn size(&self) -> u64 {
        let registers = 1 + (u128::BITS - self.others.leading_zeros()).div_ceil(8);
        let lanes = self.lanes.map_or(1, |lanes| lanes.count);
        u64::from(registers) * u64::from(lanes) * u64::from(self.access.size)
    }
}

/// A transfer that is under way, wholly inside one window.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What is left of it. The next element is the first.
    pub left: Transfer,
    /// The lanes of its first register that are done.
    pub lanes_done: u8,
    pub place: Place<Frame>,
    pub is_big_endian: bool,
}

impl Progress {
    /// Goes on until all is done, or a back end must answer. `answer` is that for the last element.
    #[cold]
    #[inline(never)]
    pub fn go_on<M: Machine>(
        &mut self,
        guest: &mut Guest<M>,
        vcpu: VcpuId,
        mut answer: Option<u64>,
    ) -> Verdict {
        loop {
            let access = self.left.access;
            if let Some(value) = answer {
                if !access.write {
                    self.load(&mut guest.machine, vcpu, value);
                }
                if !self.advance() {
                    return Verdict::Resume(Resumption::SKIP);
                }
            }
            let stored = access.write.then(|| self.stored(&mut guest.machine, vcpu));
            answer = guest.access_or_ask(vcpu, self.place, access.size, stored, || Question::Call);
            if answer.is_none() {
                return Verdict::AskedAgain;
            }
        }
    }

    /// Moves to the next element, if there is one.
    fn advance(&mut self) -> bool {
        let (size, left) = (u64::from(self.left.access.size), &mut self.left);
        self.place.offset = self.place.offset.wrapping_add(size);
        self.place.address = GuestPhys(self.place.address.0.wrapping_add(size));
        self.lanes_done = self.lanes_done.wrapping_add(1);
        if left.lanes.is_some_and(|it| self.lanes_done < it.count) {
            return true;
        }
        let next = (left.others as u8).checked_sub(1);
        (left.access.register, left.others, self.lanes_done) =
            (next.unwrap_or(0), left.others >> 8, 0);
        next.is_some()
    }

    /// The element's position in its vector register, in bits.
    fn shift(&self, lanes: Lanes) -> u32 {
        8 * (u32::from(lanes.offset)
            + u32::from(self.lanes_done) * u32::from(self.left.access.size))
    }

    /// An element as the other of the register and the device has it.
    fn in_order(&self, value: u64) -> u64 {
        let access = self.left.access;
        match self.is_big_endian {
            true => value.swap_bytes().rotate_left(8 * u32::from(access.size)),
            false => value,
        }
    }

    fn stored(&self, machine: &mut impl Machine, vcpu: VcpuId) -> u64 {
        let access = self.left.access;
        let value = match self.left.lanes {
            Some(lanes) => {
                let vector = machine.vector(vcpu, access.register);
                vector.wrapping_shr(self.shift(lanes)) as u64
            }
            None => machine.register(vcpu, access.register),
        };
        self.in_order(access.stored(value))
    }

    fn load(&self, machine: &mut impl Machine, vcpu: VcpuId, value: u64) {
        let access = self.left.access;
        let value = access.loaded(self.in_order(access.stored(value)));
        let Some(lanes) = self.left.lanes else {
            return machine.set_register(vcpu, access.register, value);
        };
        let placed = |bits| u128::from(bits).wrapping_shl(self.shift(lanes));
        let rest = match lanes.keeps_rest || self.lanes_done != 0 {
            true => machine.vector(vcpu, access.register) & !placed(access.stored(u64::MAX)),
            false => 0,
        };
        machine.set_vector(vcpu, access.register, rest | placed(value));
    }
}

/// The field of `width` bits at `shift` in an instruction.
pub fn field(word: u32, shift: u32, width: u32) -> u8 {
    (word >> shift & !(u32::MAX << width)) as u8
}

/// Whether a bit of an instruction is set.
pub fn bit(word: u32, shift: u32) -> bool {
    word >> shift & 1 != 0
}
