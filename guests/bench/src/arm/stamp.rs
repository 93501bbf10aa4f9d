//! The time of the guest's first instruction, and of each entry to its IRQ vector. The stamp is
//! kept in `TPIDRRO_EL0`, for which a guest with no user space has no other use.

use core::arch::{asm, global_asm};

global_asm!(
    ".global stamped_start",
    "stamped_start:",
    "   mrs x1, cntvct_el0",
    "   msr tpidrro_el0, x1",
    "   b _start",
    ".balign 0x800",
    "stamped_vectors:",
    ".irp vector, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    ".balign 0x80",
    ".if \\vector == 5", // An IRQ at EL1h.
    "   msr tpidr_el0, x0",
    "   mrs x0, cntvct_el0",
    "   sub x0, x0, #1", // The instruction before.
    "   msr tpidrro_el0, x0",
    "   mrs x0, tpidr_el0",
    ".endif",
    "   b guest_vectors + 0x80 * \\vector",
    ".endr",
    ".global install_stamped_vectors",
    "install_stamped_vectors:",
    "   adr x0, stamped_vectors",
    "   msr vbar_el1, x0",
    "   isb",
    "   ret",
);

unsafe extern "C" {
    /// Has this core stamp each IRQ, before the runtime's vector takes it.
    #[link_name = "install_stamped_vectors"]
    pub safe fn install();
}

/// This core's latest stamp.
pub fn read() -> u64 {
    let stamp;
    // SAFETY: reading a system register changes nothing.
    unsafe { asm!("mrs {}, tpidrro_el0", out(reg) stamp, options(nostack)) };
    stamp
}
