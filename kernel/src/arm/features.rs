//! What a core's ID registers say, and what a guest is shown of that.

use super::system::field;
use crate::image::Present;

pub fn has_ras() -> bool {
    field(mrs!(id_aa64pfr0_el1), 28) != 0
}

pub fn has_sve() -> bool {
    field(mrs!(id_aa64pfr0_el1), 32) != 0
}

/// Whether it has pointer authentication, with any algorithm: `API`, `APA` or `APA3`.
pub fn has_keys() -> bool {
    mrs!(id_aa64isar1_el1) & 0xff0 != 0 || field(mrs!(s3_0_c0_c6_2), 12) != 0
}

/// Whether exception level 0 or 1 can run AArch32 code.
pub fn has_aarch32_at(level: u32) -> bool {
    field(mrs!(id_aa64pfr0_el1), 4 * level) == 2
}

/// The ID register at an index of a vCPU's ceilings, with each field held to its ceiling.
pub fn shown(vcpu: Option<Present>, index: u64) -> Option<u64> {
    let ceilings = *vcpu?.vcpu_spec().ceilings.get(index as usize)?;
    let real: u64;
    // SAFETY: the table has a pair of instructions for each index of `ceilings`. Those registers that
    // a core lacks read as zero.
    unsafe {
        core::arch::asm!("adr {real}, 0f", "add {real}, {real}, {index}, lsl #3", "br {real}", "0:",
            ".irp crm, 1, 2, 3, 4, 5, 6, 7", ".irp op2, 0, 1, 2, 3, 4, 5, 6, 7",
            r"mrs {real}, s3_0_c0_c\crm\()_\op2", "b 1f", ".endr", ".endr", "1:",
            real = out(reg) real, index = in(reg) index, options(nomem, nostack));
    }
    let held = |shift| field(real, shift).min(field(ceilings, shift)) << shift;
    Some((0..16).fold(0, |shown, at| shown | held(4 * at)))
}
