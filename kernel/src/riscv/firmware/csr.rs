//! The firmware's accesses to CSRs that only hold a value, and to the vendor's.
//!
//! The former are the monitor's work. That is done here because OpenSBI makes eleven such accesses in each
//! call, and a trip to the monitor costs as much as all of them.

use septum_protocols::PAGE;
use septum_protocols::riscv::instruction::register;

use crate::riscv::frame::Frame;
use crate::riscv::tables::expected;
use crate::riscv::vcpu::monitor::Monitor;
use crate::riscv::{emulate, vendor};

const SYSTEM: u32 = 0x73;
/// Those fields of `csrr`, which sets no bit.
const OPERATION_AND_SOURCE: u32 = 0xf_f000;
const ONLY_READS: u32 = 0x2000;

/// Carries out the CSR instruction at `pc`, if the vCPU runs the firmware, its monitor has listed the
/// CSR and the change, and the instruction uses none of the registers that are bits in `unsaved`.
#[inline(always)]
pub fn access_plain_csr(
    monitor: &mut Monitor,
    frame: &mut Frame,
    pc: u64,
    unsaved: u32,
) -> Option<()> {
    if !monitor.runs_firmware || pc.wrapping_add(2).is_multiple_of(PAGE) {
        return None;
    }
    // SAFETY: the firmware is unpaged, and the hart has just fetched from this page for it.
    let half = |address: u64| u32::from(unsafe { (address as *const u16).read_volatile() });
    // `mtval` may be stale.
    let bits = half(pc) | half(pc + 2) << 16;
    let destination = bits >> 7 & 31;
    if bits & 0x7f != SYSTEM || unsaved >> destination & 1 != 0 {
        return None;
    }
    let listed = &mut monitor.context.as_mut()?.plain;
    let csr = listed
        .iter_mut()
        .find(|it| it.number == (bits >> 20).into())?;
    let old = csr.value;
    if bits & OPERATION_AND_SOURCE != ONLY_READS {
        let [clear, set] = change(bits, frame, unsaved)?;
        let new = old & !clear | set;
        csr.value = (csr.free != 0 && (new ^ old) & !csr.free == 0).then_some(new)?;
    }
    frame.set_register(register(destination).into(), old);
    Some(())
}

/// The bits that a CSR instruction clears, and those that it then sets.
#[inline(always)]
fn change(bits: u32, frame: &Frame, unsaved: u32) -> Option<[u64; 2]> {
    let source = bits >> 15 & 31;
    let operand = match bits >> 14 & 1 {
        0 if unsaved >> source & 1 != 0 => return None,
        0 => frame.register(register(source)),
        _ => source.into(),
    };
    match bits >> 12 & 3 {
        1 => Some([u64::MAX, operand]),
        2 => Some([0, operand]),
        3 => Some([operand, 0]),
        _ => None,
    }
}

/// Carries out the firmware's instruction, if it is for one of the vendor's CSRs that it may use.
#[cold]
pub fn access_vendor_csr(frame: &mut Frame) -> Option<()> {
    let bits = emulate::fetch(frame.pc)
        .ok()
        .filter(|bits| bits & 0x7f == SYSTEM)?;
    let number = u64::from(bits >> 20);
    let csr = expected()
        .firmware_csrs
        .iter()
        .find(|it| it.number == number)?;
    let [clear, set] = change(bits, frame, 0)?;
    frame.set_register(
        register(bits >> 7).into(),
        vendor::access(*csr, clear, set)?,
    );
    Some(())
}
