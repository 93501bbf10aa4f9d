//! A disk in RAM.

use septum_protocols::virtio::{Memory, QUEUE_SIZE};

use super::request::{Requests, Work};
use crate::port::{Port, Service};

/// A disk's server.
pub struct Disk<M> {
    medium: M,
    requests: Requests,
}

impl<M: Memory> Disk<M> {
    /// `medium` has `size` bytes.
    pub fn new(medium: M, size: u64, name: &[u8; 32]) -> Self {
        let requests = Requests::new(size, name);
        Self { medium, requests }
    }
}

impl<M: Memory> Service<M> for Disk<M> {
    fn forget(&mut self, _: usize) {}

    fn serve(&mut self, ports: &mut [Port<M>], member: usize) {
        let port = &mut ports[member];
        for _ in 0..QUEUE_SIZE {
            let Some(step) = self.requests.take(port, member) else {
                return;
            };
            let bytes = self.medium.part(step.at, step.length);
            let outcome = match step.work {
                Work::Read(to) => bytes.and_then(|from| from.copy_into(to)),
                Work::Write(from) => bytes.and_then(|to| from.copy_into(to)),
                Work::Flush | Work::Nothing => Some(()),
            };
            self.requests.answer(port, step, outcome.is_some());
        }
    }
}
