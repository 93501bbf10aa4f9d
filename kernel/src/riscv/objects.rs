//! The kernel objects that only RISC-V has, or that differ here.

use core::sync::atomic::Ordering::SeqCst;

use septum_kernel_core::{Capability, Invocation, Objects, Outcome};
use septum_protocols::boot::device;
use septum_protocols::extension::label;
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::label::Error;
use septum_protocols::psci;
use septum_protocols::riscv::{ATTACHED, COUNTER, FENCE_VM, READ_SATP, SIGNAL, STRAY};

use super::extensions::has;
use super::hart::{Cpu, Hart};
use super::interrupt::TIMER_LINE;
use super::{controller, devices, local_line, shared, system, units};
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
                let satp = cpu.arch.set_aside(vcpu).satp;
                return cpu.answer(call, [satp]);
            }
            Capability::Vcpu { vcpu, .. } if call.label == FENCE_VM => {
                let [hgatp] = cpu.arguments(call)?;
                if cpu.arch.features.extensions.has(has::HYPERVISOR) {
                    cpu.arch.make_resident(vcpu);
                    let own = csrr!(hgatp);
                    csr!(csrw hgatp, hgatp);
                    units::fence_vm();
                    csr!(csrw hgatp, own);
                }
            }
            Capability::Vcpu { vcpu, .. } if call.label == ATTACHED => {
                let [devices] = cpu.arguments(call)?;
                cpu.arch.set_aside(vcpu).attach(devices);
            }
            Capability::Vcpu { vcpu, .. } if call.label == COUNTER => {
                let words = cpu.arguments(call)?;
                cpu.arch.set_aside(vcpu).set_counter(words)?;
            }
            #[cfg(not(feature = "aia"))]
            Capability::Vcpu { .. } if call.label == septum_protocols::riscv::CONTEXT => {
                let [offset, value, writes] = cpu.arguments(call)?;
                let register = controller::of_guest(cpu.id(), offset).ok_or(Error::Range)?;
                if writes == 0 {
                    return cpu.answer(call, [register.read().into()]);
                }
                register.write(value as u32);
            }
            Capability::Device { candidate } => return hand_device(candidate, call),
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
            match local_line::line() == Some(line) {
                true => local_line::arm(),
                false => controller::complete(cpu.id(), line),
            }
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

/// See [`device`]. Its broker, which can reach it anyway, opens and closes the guest's PMP entries.
#[cold]
fn hand_device(device: u16, call: Invocation) -> Outcome {
    let owner = shared::device_owners().get(usize::from(device));
    let (owner, this) = (
        owner.ok_or(Error::InvalidCapability)?,
        u64::from(call.caller) as u8 + 1,
    );
    let (from, to) = match call.label {
        device::ATTACH => (0, this),
        device::RELEASE => (this, 0),
        _ => return Err(Error::IllegalOperation),
    };
    barrier!("fence");
    let outcome = owner.compare_exchange(from, to, SeqCst, SeqCst);
    outcome.map(|_| 0).map_err(|_| Error::DeleteFirst)
}
