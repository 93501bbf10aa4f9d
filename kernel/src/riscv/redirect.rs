//! Has a guest take an exception, as if it had been delegated.

use septum_protocols::riscv::cause;

use super::emulate::Exception;
use super::extensions::{Extensions, has};
use super::frame::Frame;
use super::system::status;

// In `hstatus`.
const GVA: u64 = 1 << 6;
const SPV: u64 = 1 << 7;
const SPVP: u64 = 1 << 8;

/// What an exception from the guest itself, and not from a VM, leaves in `hstatus`.
pub fn after_own_trap(hstatus: u64) -> u64 {
    hstatus & !(GVA | SPV)
}

/// `sstatus` or `vsstatus`, after a trap from the mode that `mstatus` gives.
fn after_trap(old: u64, mstatus: u64) -> u64 {
    let moved = |from: u64, to: u64| if from != 0 { to } else { 0 };
    old & !(status::SIE | status::SPIE | status::SPP)
        | moved(old & status::SIE, status::SPIE)
        | moved(mstatus & status::MPP_S, status::SPP)
}

/// The vCPU is loaded. With H, this follows section 8.6.2 of the privileged specification.
pub fn redirect(extensions: &Extensions, frame: &mut Frame, exception: Exception) {
    let old = frame.status();
    let is_from_vm = old & status::MPV != 0;
    if is_from_vm && csrr!(hedeleg) >> (exception.cause % 64) & 1 != 0 {
        csr!(csrw vsepc, frame.pc);
        csr!(csrw vscause, exception.cause);
        csr!(csrw vstval, exception.value);
        csr!(csrw vsstatus, after_trap(csrr!(vsstatus), old));
        frame.set_status(old | status::MPP_S);
        frame.pc = csrr!(vstvec) & !3;
        return;
    }
    if extensions.has(has::HYPERVISOR) {
        let mut hstatus = after_own_trap(csrr!(hstatus));
        if is_from_vm {
            let mode = if old & status::MPP_S != 0 { SPVP } else { 0 };
            hstatus = hstatus & !SPVP | SPV | mode;
        }
        let has_address = is_from_vm && exception.cause != cause::ILLEGAL_INSTRUCTION;
        csr!(csrw hstatus, hstatus | if has_address { GVA } else { 0 });
        csr!(csrw htval, 0);
        csr!(csrw htinst, 0);
    }
    csr!(csrw sepc, frame.pc);
    csr!(csrw scause, exception.cause);
    csr!(csrw stval, exception.value);
    frame.set_status(after_trap(old, old) & !status::MPV | status::MPP_S);
    frame.pc = csrr!(stvec) & !3;
}
