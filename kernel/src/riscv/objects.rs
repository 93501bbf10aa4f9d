//! The kernel objects that only RISC-V has, or that differ here.

use septum_kernel_core::{Capability, Invocation, Objects, Outcome};
use septum_protocols::extension::label;
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;
use septum_protocols::psci;
use septum_protocols::riscv::{READ_SATP, SIGNAL, STRAY};

use super::devices::{self, Context};
use super::hart::{Cpu, Hart};
use super::interrupt::TIMER_LINE;
use super::system;
use crate::image;

impl Objects for Hart {
    /// The caches are coherent, so an address space has no operations.
    fn invoke(cpu: &mut Cpu, object: Capability, call: Invocation) -> Outcome {
        let labels = &image::info().labels;
        match object {
            Capability::Vcpu { vcpu, .. } if call.label == SIGNAL => {
                let [open, priority] = cpu.arguments(call)?;
                Self::interrupt(cpu, vcpu, [SIGNAL, open, priority]);
            }
            Capability::Vcpu { vcpu, .. } if call.label == label::RESET => {
                cpu.arch.reset_vcpu(vcpu)
            }
            Capability::Vcpu { vcpu, .. } if call.label == STRAY => {
                let access = cpu.arguments(call)?;
                cpu.arch.make_resident(vcpu);
                cpu.arch.vcpus.resident.stray = access;
            }
            Capability::Vcpu { vcpu, .. } if call.label == READ_SATP => {
                cpu.arch.make_resident(vcpu);
                cpu.arch.unload();
                return cpu.answer(call, [cpu.arch.vcpus.resident.satp]);
            }
            // No firmware runs under the kernel, which itself answers the one call that health makes.
            Capability::Smc
                if call.is(labels.smc_call)
                    && cpu.arguments(call)? == [psci::SYSTEM_OFF.into()] =>
            {
                devices::power_off();
                system::halt()
            }
            _ => return Err(Error::IllegalOperation),
        }
        Ok(0)
    }

    /// Every request for a vCPU is carried out before its caller goes on.
    fn post(_: &mut Cpu, _: ThreadId, _: Invocation) -> bool {
        false
    }

    /// A line's owner runs on the hart that has claimed it.
    fn acknowledge(cpu: &mut Cpu, line: WiredIrq) {
        if line != TIMER_LINE {
            // What the owner did to silence the device must have reached it.
            barrier!("fence");
            Context::machine(cpu.id())
                .claim()
                .write(line.index() as u32);
        }
    }

    /// There are no list registers. In their place a wait takes [`SIGNAL`], and its two words.
    #[inline(always)]
    fn interrupt(cpu: &mut Cpu, vcpu: ThreadId, [label, words @ ..]: [u64; 3]) {
        if label == SIGNAL {
            let hart = &mut cpu.arch;
            hart.make_resident(vcpu);
            // A request from another hart may find the vCPU loaded.
            if hart.is_in_guest() {
                hart.unload();
            }
            hart.vcpus.resident.signal(hart.id, words);
        }
    }
}
