//! The kernel objects that only Arm has, or that differ here.

mod counter;
pub mod crowd;
pub mod devices;
pub mod irq;
mod vcpu;
mod vspace;

use septum_kernel_core::{Capability, Invocation, Objects, Outcome};
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;

pub use self::counter::report_overflow;
use super::processor::{Cpu, Processor};
use super::system;
use super::vcpu::decode_listing;
use crate::image;

impl Objects for Processor {
    fn invoke(cpu: &mut Cpu, object: Capability, call: Invocation) -> Outcome {
        match object {
            Capability::Irq { line, .. } => irq::invoke(cpu, line, call),
            Capability::Vcpu { vcpu, .. } => vcpu::invoke(cpu, vcpu, call),
            Capability::Device { candidate } => devices::invoke(cpu, candidate, call),
            Capability::Counter { .. } => counter::invoke(cpu, call),
            Capability::Pending { line } => irq::tell_pending(cpu, line, call),
            Capability::Vspace => vspace::invoke(cpu, call),
            Capability::Smc if call.is(image::info().labels.smc_call) => {
                let results = system::smc(cpu.arguments(call)?);
                cpu.answer(call, results)
            }
            _ => Err(Error::IllegalOperation),
        }
    }

    fn post(cpu: &mut Cpu, vcpu: ThreadId, call: Invocation) -> bool {
        vcpu::post(cpu, vcpu, call)
    }

    fn acknowledge(cpu: &mut Cpu, line: WiredIrq) {
        irq::acknowledge(&cpu.arch, line);
    }

    #[inline(always)]
    fn interrupt(cpu: &mut Cpu, vcpu: ThreadId, words: [u64; 3]) {
        cpu.arch.make_resident(vcpu);
        let (vcpu, gic) = cpu.arch.resident();
        for word in words.into_iter().take_while(|&word| word != 0) {
            if let Some((index, entry)) = decode_listing(word) {
                vcpu.list(gic, index, entry);
            }
        }
    }
}
