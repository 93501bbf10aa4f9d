//! The broker's end of its link to a PD that answers the guest's exits.

use core::sync::atomic::Ordering::{Acquire, Release};

use septum_protocols::id::VcpuId;
use septum_protocols::status::Refusal;
use septum_protocols::syndrome::Access;
use septum_protocols::vmm::{Exit, FromVmm, REQUESTS, Request, ToVmm};

use crate::ids::{ChannelId, PerVcpu};

/// What a vCPU waits for, which decides what an answer may do to it.
#[derive(Clone, Copy, Debug)]
pub enum Question {
    /// An access. The answer sets the one register that the instruction names.
    Access(Access),
    /// A call, or one of several accesses. The architecture goes on with it.
    Call,
}

/// A back end.
#[derive(Debug)]
pub struct BackEnd<'a> {
    /// The channel over which it is asked, and answers.
    pub channel: ChannelId,
    to: &'a ToVmm,
    from: &'a FromVmm,
    /// The number of its requests that have been taken.
    taken: u32,
    /// The serial number of each vCPU's latest exit.
    serials: PerVcpu<u32>,
    questions: PerVcpu<Option<Question>>,
}

impl<'a> BackEnd<'a> {
    pub fn new(channel: ChannelId, to: &'a ToVmm, from: &'a FromVmm) -> Self {
        Self {
            channel,
            to,
            from,
            taken: 0,
            serials: Default::default(),
            questions: Default::default(),
        }
    }

    /// Publishes an exit, whose access has `size` bytes.
    pub fn ask(&mut self, vcpu: VcpuId, question: Question, exit: Exit, size: u8) {
        self.questions[vcpu] = Some(question);
        self.serials[vcpu] = self.serials[vcpu].wrapping_add(1);
        self.to.vcpus[vcpu].post(self.serials[vcpu], exit, size);
    }

    /// Whether a vCPU waits for its answer.
    pub fn is_asked(&self, vcpu: VcpuId) -> bool {
        self.questions[vcpu].is_some()
    }

    /// The question to which an answer with this serial number belongs.
    pub fn question(&self, vcpu: VcpuId, serial: u32) -> Result<Question, Refusal> {
        let question = self.questions[vcpu].filter(|_| serial == self.serials[vcpu]);
        question.ok_or(Refusal::NoSuchExit)
    }

    /// A vCPU needs no answer any more.
    pub fn withdraw(&mut self, vcpu: VcpuId) {
        self.questions[vcpu] = None;
        self.to.vcpus[vcpu].withdraw_exit();
    }

    /// Takes what is in the ring now, to be copied one by one. A claim of more than a ringful is
    /// refused whole. After the last, the back end may write over them.
    pub fn take_requests(&mut self) -> Result<impl Iterator<Item = Request> + use<'a>, Refusal> {
        let (ring, to, written) = (self.from, self.to, self.from.written.load(Acquire));
        let mut next = core::mem::replace(&mut self.taken, written);
        if written.wrapping_sub(next) as usize > REQUESTS {
            to.taken.store(written, Release);
            return Err(Refusal::Malformed);
        }
        Ok(core::iter::from_fn(move || {
            if next == written {
                to.taken.store(written, Release);
                return None;
            }
            let request = ring.get(next);
            next = next.wrapping_add(1);
            Some(request)
        }))
    }

    /// Numbers its exits from 1 again.
    pub fn rewind(&mut self) {
        self.serials = Default::default();
        (self.to.vcpus.iter()).for_each(|mailbox| mailbox.exit_serial.store(0, Release));
    }

    /// Drops the requests that it has made so far.
    pub fn drop_requests(&mut self) {
        self.taken = self.from.written.load(Acquire);
        self.to.taken.store(self.taken, Release);
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;
    use crate::ids::LOCAL;

    #[test]
    fn a_ringful_is_taken_and_more_is_refused() {
        let (to, from) = (ToVmm::new_zeroed(), FromVmm::new_zeroed());
        let mut back_end = BackEnd::new(ChannelId::VMM, &to, &from);
        let mut take = |more: usize, drops| {
            from.written.fetch_add(more as u32, Release);
            if drops {
                back_end.drop_requests();
            }
            back_end.take_requests().map(Iterator::count)
        };
        assert_eq!(take(REQUESTS, false), Ok(REQUESTS));
        assert_eq!(take(REQUESTS + 1, false), Err(Refusal::Malformed));
        assert_eq!(take(2, true), Ok(0));
        assert_eq!(take(2, false), Ok(2));
    }

    #[test]
    fn exits_are_numbered_from_one_after_a_rewind() {
        let (to, from) = (ToVmm::new_zeroed(), FromVmm::new_zeroed());
        let mut back_end = BackEnd::new(ChannelId::VMM, &to, &from);
        for _ in 0..2 {
            assert!(!back_end.is_asked(LOCAL));
            back_end.ask(LOCAL, Question::Call, Exit::Read { address: 0 }, 4);
            assert!(back_end.is_asked(LOCAL) && back_end.question(LOCAL, 1).is_ok());
            back_end.withdraw(LOCAL);
            back_end.rewind();
        }
    }
}
