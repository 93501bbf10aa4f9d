//! How the handling of a trap ends.

use septum_kernel_core::Report;
use septum_protocols::id::ThreadId;
use septum_protocols::label::Fault;

use crate::arm::frame::Frame;
use crate::arm::processor::{Cpu, Processor};

/// What follows a trap.
#[derive(Clone, Copy)]
pub enum Then {
    /// The thread goes on. It is still loaded.
    Resume,
    /// The same, once an interrupt has come.
    Sleep,
    /// The scheduler chooses.
    Schedule,
}

/// The current thread's frame, and the hardware.
pub fn trapped(cpu: &mut Cpu) -> Option<(&mut Frame, &mut Processor)> {
    let (thread, processor) = cpu.thread_and_arch(cpu.current())?;
    Some((&mut thread.registers, processor))
}

/// Tells the current vCPU's parent of its exit.
#[inline(always)]
pub fn exit(cpu: &mut Cpu, vcpu: ThreadId, fault: Fault, words: [u64; 4], operand: u64) -> Then {
    let report = Report {
        fault,
        words,
        operand,
    };
    cpu.fault(vcpu, report);
    Then::Schedule
}
