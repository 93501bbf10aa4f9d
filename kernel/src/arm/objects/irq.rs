//! A PD's lines.

use septum_gic::physical::{Bank, FIRST_SPI};
use septum_kernel_core::{Invocation, Outcome};
use septum_protocols::extension::{label, setting};
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;

use crate::arm::processor::{Cpu, Processor};
use crate::arm::{offers, shared};

/// Notifies the owner of an active line, or offers a masking one. A direct guest could deactivate
/// the line early, again and again, so beside one it is disabled too.
#[inline(always)]
pub fn hand_to(cpu: &mut Cpu, line: WiredIrq, (owner, channel): (ThreadId, u64), is_masking: bool) {
    if cpu.arch.is_wary {
        disable_if_shared(&cpu.arch, line);
    }
    if !(is_masking && offers::offer(cpu, line, channel)) {
        cpu.notify(owner, channel);
    }
}

#[cold]
fn disable_if_shared(processor: &Processor, line: WiredIrq) {
    if line >= FIRST_SPI {
        processor.gic.line(line).strobe(Bank::ClearEnable);
    }
}

/// Lets a line interrupt again.
#[inline]
pub fn acknowledge(processor: &Processor, line: WiredIrq) {
    shared::acknowledge(&processor.gic, line, processor.is_wary);
}

pub fn invoke(cpu: &mut Cpu, line: WiredIrq, call: Invocation) -> Outcome {
    if call.label == label::ASSERTED {
        cpu.answer(call, [cpu.arch.gic.line(line).is_pending().into()])
    } else if call.label == label::TRIGGER && line >= FIRST_SPI {
        let [edge] = cpu.arguments(call)?;
        shared::enable(&cpu.arch.gic, line, edge != 0);
        Ok(0)
    } else {
        Err(Error::IllegalOperation)
    }
}

/// Says whether a line is pending, now that the caller's earlier stores can be seen by whoever
/// takes it.
pub fn tell_pending(cpu: &mut Cpu, line: WiredIrq, call: Invocation) -> Outcome {
    barrier!("dsb sy");
    cpu.answer(call, [cpu.arch.gic.line(line).is_pending().into()])
}

/// The two words of a request about a line: one that the caller owns, or one of its vCPU's own.
fn line_and_word(cpu: &mut Cpu, call: Invocation) -> Result<(WiredIrq, u64), Error> {
    let [line, word] = cpu.arguments(call)?;
    let reaches = |&line: &WiredIrq| match line >= FIRST_SPI {
        true => {
            (cpu.arch.lines.owners[line].get().map(|it| it.0)).or(super::crowd::owner(line))
                == Some(call.caller)
        }
        false => cpu.arch.direct.is_some() || cpu.arch.vcpus.resident.has_timer(line),
    };
    let line = WiredIrq::new(line).filter(reaches);
    Ok((line.ok_or(Error::InvalidArgument)?, word))
}

/// See [`label::STATE`].
pub fn state(cpu: &mut Cpu, call: Invocation) -> Outcome {
    let (irq, word) = line_and_word(cpu, call)?;
    match Bank::from_number(word) {
        None | Some(Bank::SetEnable | Bank::ClearEnable) => {}
        Some(bank) => cpu.arch.gic.change(irq, bank),
    }
    let line = cpu.arch.gic.line(irq);
    cpu.answer(call, [line.is_pending().into(), line.is_active().into()])
}

/// See [`label::CONFIGURE`].
pub fn configure(cpu: &mut Cpu, call: Invocation) -> Outcome {
    let (irq, word) = line_and_word(cpu, call)?;
    if cpu.arch.direct.is_none() {
        return Err(Error::InvalidArgument);
    }
    let (gic, line) = (&cpu.arch.gic, cpu.arch.gic.line(irq));
    if irq >= FIRST_SPI {
        shared::set_trigger(gic, irq, word as u16 & setting::EDGE != 0);
        gic.set_target(irq, gic.target);
    } else {
        line.disable();
    }
    if word as u16 & setting::ENABLED != 0 {
        line.set_priority(gic.priority_for_guest(word as u8));
        line.enable();
    } else {
        // A GICv2's SGIs cannot be disabled.
        line.set_priority(u8::MAX);
    }
    Ok(0)
}
