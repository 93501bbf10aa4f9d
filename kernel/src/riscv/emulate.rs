//! What some harts leave to M-mode: reads of `time`, and misaligned loads and stores.
//!
//! The kernel does this itself because only M-mode can make an access through a guest's own tables,
//! and because Linux reads `time` for every timestamp.

use core::arch::asm;

use septum_kernel_core::Report;
use septum_protocols::id::ThreadId;
use septum_protocols::label::Fault;
use septum_protocols::riscv::cause;
use septum_protocols::riscv::instruction::{self, Transfer};

use super::fpu;
use super::frame::{Frame, Unfinished};
use super::hart::Hart;
use super::system::{counter, status};
use super::timer::now;

/// An exception's `mcause` and `mtval`.
#[derive(Clone, Copy)]
pub struct Exception {
    pub cause: u64,
    pub value: u64,
}

/// Makes one access as the thread that has just trapped: in its mode, through its tables, and
/// within the PMP. `MPP` still holds that mode.
macro_rules! as_thread {
    ($instruction:literal, $address:expr, $data:expr, $status:expr) => {{
        let (mut data, failed): (u64, u64);
        data = $data;
        // SAFETY: the access reaches only what the thread itself can. If it traps, it does so to
        // the label, and the CSRs that the trap changes are restored or already in the frame.
        unsafe {
            asm!("lla {vector}, 1f", "csrrw {vector}, mtvec, {vector}", "li {failed}, 1",
                "csrrs {kept}, mstatus, {bits}", concat!($instruction, " {data}, ({address})"),
                "li {failed}, 0", ".balign 4", "1: csrw mstatus, {kept}", "csrw mtvec, {vector}",
                vector = out(reg) _, kept = out(reg) _, failed = out(reg) failed,
                data = inout(reg) data, address = in(reg) $address,
                bits = in(reg) status::MPRV | $status, options(nostack));
        }
        match failed {
            0 => Ok(data),
            _ => Err(Exception { cause: csrr!(mcause), value: $address }),
        }
    }};
}

/// Loads a byte in the mode that `MPP` holds.
pub fn load_byte(address: u64) -> Result<u64, Exception> {
    as_thread!("lbu", address, 0, 0)
}

/// The thread's instruction at `pc`. Its halves may lie in different pages.
pub fn fetch(pc: u64) -> Result<u32, Exception> {
    // Most code can be read as it is, and a change of `MXR` may empty the TLB.
    let half = |address: u64| {
        let half = as_thread!("lhu", address, 0, 0);
        let half = half.or_else(|_| as_thread!("lhu", address, 0, status::MXR));
        half.map(|half| half as u32)
    };
    let whole = half(pc).and_then(|low| match instruction::length(low) {
        2 => Ok(low),
        _ => Ok(half(pc.wrapping_add(2))? << 16 | low),
    });
    whole.map_err(|Exception { cause, value }| Exception {
        cause: match cause {
            cause::LOAD_PAGE => cause::INSTRUCTION_PAGE,
            _ => cause::INSTRUCTION_ACCESS,
        },
        value,
    })
}

/// Emulates the instruction at which a thread has just trapped. If it cannot, gives the exception
/// that the thread has instead.
#[inline(always)]
pub fn attempt(
    hart: &mut Hart,
    id: ThreadId,
    frame: &mut Frame,
    raised: Exception,
) -> Result<(), Exception> {
    match raised.cause {
        cause::ILLEGAL_INSTRUCTION => read_time(frame),
        cause::LOAD_MISALIGNED | cause::STORE_MISALIGNED => misaligned(hart, id, frame, raised),
        _ => Err(raised),
    }
}

#[inline(never)]
fn read_time(frame: &mut Frame) -> Result<(), Exception> {
    // Not every hart puts the instruction in `mtval`.
    let instruction = fetch(frame.pc)?;
    let illegal = Exception {
        cause: cause::ILLEGAL_INSTRUCTION,
        value: instruction.into(),
    };
    let register = instruction::reads_time(instruction).ok_or(illegal)?;
    if frame.status() & status::MPP_S == 0 && csrr!(scounteren) & counter::TIME == 0 {
        return Err(illegal);
    }
    frame.set_register(register.into(), now());
    frame.step(instruction::length(instruction));
    Ok(())
}

/// Moves a byte at a time. An atomic access cannot be split, and keeps its exception.
#[cold]
fn misaligned(
    hart: &mut Hart,
    id: ThreadId,
    frame: &mut Frame,
    raised: Exception,
) -> Result<(), Exception> {
    let instruction = fetch(frame.pc)?;
    // Another hart may have replaced the instruction, with one for a unit that is off.
    let has_fpu =
        hart.fpu.is_owned_by(id) && frame.status() & status::FS_DIRTY != 0 && fpu::is_there();
    let transfer = Transfer::decode(instruction).filter(|it| !it.float || has_fpu);
    let transfer @ Transfer { access, float } = transfer.ok_or(raised)?;
    let stored = match float {
        true => float_register(hart, id, access.register, None),
        false => frame.register(access.register),
    };
    let mut loaded = 0;
    for byte in 0..u64::from(access.size) {
        let address = raised.value.wrapping_add(byte);
        match access.write {
            true => _ = as_thread!("sb", address, stored >> (8 * byte), 0)?,
            false => loaded |= load_byte(address)? << (8 * byte),
        }
    }
    match (access.write, float) {
        (true, _) => {}
        (false, false) => frame.set_register(access.register.into(), transfer.loaded(loaded)),
        (false, true) => {
            float_register(hart, id, access.register, Some(transfer.loaded(loaded)));
            frame.set_status(frame.status() | status::FS_DIRTY);
        }
    }
    frame.step(instruction::length(instruction));
    Ok(())
}

/// Reads a register of the thread that has the FPU, and may replace it.
fn float_register(hart: &mut Hart, id: ThreadId, number: u8, new: Option<u64>) -> u64 {
    hart.fpu.release();
    let register = hart
        .fpu
        .saved(id)
        .and_then(|it| it.f.get_mut(usize::from(number)));
    let old = register.map_or(0, |it| core::mem::replace(it, new.unwrap_or(*it)));
    hart.fpu.give_to(id);
    old
}

/// What a vCPU's broker hears of an access that the PMP has refused. It can then complete it.
#[inline(always)]
pub fn report_access(frame: &mut Frame, refused: Exception, instruction: u32, satp: u64) -> Report {
    let stored = |Transfer { access, .. }| frame.register(access.register);
    let operand = Transfer::decode(instruction).map_or(0, stored);
    frame.unfinished = Unfinished::Instruction {
        length: instruction::length(instruction) as u8,
    };
    let described = u64::from(instruction) << 32 | refused.cause;
    Report {
        fault: Fault::Access,
        words: [frame.pc, refused.value, described, satp],
        operand,
    }
}
