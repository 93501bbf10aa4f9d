//! Crowded lines: those of a broker that has more lines than channels. See [`label::FIRED`].

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_kernel_core::{Invocation, Outcome};
use septum_protocols::Bits;
use septum_protocols::boot::CROWDED;
use septum_protocols::extension::label;
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;

use super::irq;
use crate::arm::processor::Cpu;
use crate::arm::shared;
use crate::image;

/// The owner of a line, if it is a crowded one.
pub fn owner(line: WiredIrq) -> Option<ThreadId> {
    let spec = image::info().lines[line];
    (spec.used == CROWDED).then(|| ThreadId::field(spec.thread.into()))
}

/// Hands a line to its owner, and says whether it is a crowded one.
pub fn fire(cpu: &mut Cpu, line: WiredIrq) -> bool {
    let Some(owner) = owner(line) else {
        return false;
    };
    shared::board().fired[line.index() / 64].fetch_or(1 << (line.index() % 64), Release);
    let channel = 1 << (image::info().lines[line].channel % 64);
    irq::hand_to(cpu, line, (owner, channel), false);
    true
}

pub fn next_fired(cpu: &mut Cpu, call: Invocation) -> Outcome {
    for (first, word) in (0..).step_by(64).zip(&shared::board().fired) {
        let is_own = |&bit: &usize| owner(WiredIrq::field(first + bit as u64)) == Some(call.caller);
        if let Some(bit) = Bits(word.load(Acquire)).find(is_own) {
            word.fetch_and(!(1 << bit), Relaxed);
            return cpu.answer(call, [first + bit as u64]);
        }
    }
    cpu.answer(call, [0])
}

/// See [`label::CROWDED`].
pub fn invoke(cpu: &mut Cpu, call: Invocation) -> Outcome {
    let [line, request, edge] = cpu.arguments(call)?;
    let line = WiredIrq::new(line).filter(|&line| owner(line) == Some(call.caller));
    let line = line.ok_or(Error::InvalidArgument)?;
    match request {
        label::ASSERTED => return irq::tell_pending(cpu, line, call),
        label::TRIGGER => shared::enable(&cpu.arch.gic, line, edge != 0),
        _ => irq::acknowledge(&cpu.arch, line),
    }
    Ok(0)
}
