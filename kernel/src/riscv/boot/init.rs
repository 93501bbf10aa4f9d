//! The first values of a hart's registers.

use crate::image;
use crate::riscv::hart::{self, Cpu};
use crate::riscv::{local_line, system};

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
    local_line::start(cpu.id());
    system::fence();
}
