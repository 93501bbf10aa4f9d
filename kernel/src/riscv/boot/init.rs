//! The first values of a hart's registers, and of the PLIC's.

use septum_protocols::irq::WiredIrq;

use crate::image;
use crate::riscv::devices::{self, Context};
use crate::riscv::hart::{self, Cpu};
use crate::riscv::{system, tables};

/// Sends each PD's lines to the M-mode context of its hart. The rest of the PLIC is the brokers'.
pub fn board() {
    for line in WiredIrq::all()
        .take(tables::platform().sources as usize)
        .skip(1)
    {
        let hart = crate::riscv::tables::owner_of(line)
            .and_then(|(owner, _)| image::thread(owner)?.home());
        devices::priority(line).write(hart.is_some().into());
        if let Some(hart) = hart {
            let enables = Context::machine(hart).enables(line);
            enables.write(enables.read() | 1 << (line.index() % 32));
        }
    }
}

/// # Safety
///
/// It is called once for each hart.
pub unsafe fn hart(cpu: &mut Cpu) {
    hart::enter_pd_world();
    csr!(csrw mcounteren, system::counter::TIME);
    for thread in image::threads_of(cpu.id()) {
        // SAFETY: the caller's promise.
        unsafe { cpu.arch.enrol_monitor(thread) };
    }
    for vcpu in image::threads_of(cpu.id()).filter(|thread| thread.is_vcpu()) {
        cpu.arch.reset_vcpu(vcpu.id());
    }
    system::fence();
}
