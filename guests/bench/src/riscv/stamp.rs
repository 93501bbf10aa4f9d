//! The time of the guest's first instruction, and of each entry to its trap vector. The stamp is
//! kept in `gp`, which the compiler never uses.

use core::arch::{asm, global_asm};

global_asm!(
    ".section .text.prelude, \"ax\"",
    ".global stamped_start",
    "stamped_start:",
    "   rdcycle gp",
    "   tail _start",
    ".text",
    ".balign 4",
    "stamped_vector:",
    "   rdcycle gp",
    "   j guest_vector",
    ".global install_stamped_vector",
    "install_stamped_vector:",
    "   lla t0, stamped_vector",
    "   csrw stvec, t0",
    "   ret",
);

unsafe extern "C" {
    /// Has this hart stamp each trap, before the runtime's vector takes it.
    #[link_name = "install_stamped_vector"]
    pub safe fn install();
}

/// This hart's latest stamp.
pub fn read() -> u64 {
    let stamp;
    // SAFETY: reading a register changes nothing.
    unsafe { asm!("mv {}, gp", out(reg) stamp, options(nostack)) };
    stamp
}
