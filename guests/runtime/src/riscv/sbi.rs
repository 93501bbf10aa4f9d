//! Calls of the Supervisor Binary Interface, version 2.0.

use core::arch::asm;

/// The base extension.
pub const BASE: usize = 0x10;
/// The timer extension.
pub const TIME: usize = 0x5449_4d45;
/// The IPI extension.
pub const IPI: usize = 0x73_5049;
/// The remote fence extension.
pub const RFENCE: usize = 0x5246_4e43;
/// The hart state management extension.
pub const HSM: usize = 0x48_534d;
/// The system reset extension.
pub const SRST: usize = 0x5352_5354;
/// The debug console extension.
pub const DBCN: usize = 0x4442_434e;
/// Septum's own [calls](crate::calls).
pub const SEPTUM: usize = 0x0a53_4550;

/// There is no such extension or function.
pub const NOT_SUPPORTED: isize = -2;
/// An argument is wrong; a hart that is not the caller's, for one.
pub const INVALID_PARAM: isize = -3;
/// An address is not the caller's.
pub const INVALID_ADDRESS: isize = -5;
/// The hart is running.
pub const ALREADY_AVAILABLE: isize = -6;

/// The state of a hart that runs.
pub const STARTED: usize = 0;
/// The state of a hart that can be started.
pub const STOPPED: usize = 1;

/// A call's value, or its error.
pub type Result = core::result::Result<usize, isize>;

/// Makes any call, with up to six arguments.
///
/// # Safety
/// Whatever memory the call writes must be the caller's to write, and whatever code it starts must
/// be fit to run.
pub unsafe fn call<const N: usize>(extension: usize, function: usize, given: [usize; N]) -> Result {
    let mut a = [0; 6];
    a[..N].copy_from_slice(&given);
    // SAFETY: the caller's promise. A call changes only a0 and a1.
    unsafe {
        asm!(
            "ecall", inout("a0") a[0], inout("a1") a[1], in("a2") a[2], in("a3") a[3],
            in("a4") a[4], in("a5") a[5], in("a6") function, in("a7") extension, options(nostack),
        );
    }
    match a[0] as isize {
        0 => Ok(a[1]),
        error => Err(error),
    }
}

fn harmless<const N: usize>(extension: usize, function: usize, given: [usize; N]) -> Result {
    // SAFETY: none of the calls below writes memory or starts code.
    unsafe { call(extension, function, given) }
}

/// Makes a call of the base extension.
pub fn base(function: usize, argument: usize) -> Result {
    harmless(BASE, function, [argument])
}

/// Has this hart's timer interrupt pending from the tick `deadline` on, and not before.
pub fn set_timer(deadline: u64) {
    // It cannot fail.
    let _ = harmless(TIME, 0, [deadline as usize]);
}

/// Interrupts the harts `base + n` for each bit `n` of `mask`; or all, if `base` is -1.
pub fn send_ipi(mask: usize, base: usize) -> Result {
    harmless(IPI, 0, [mask, base])
}

/// Has those harts run fence number `function`, over all addresses.
pub fn remote_fence(function: usize, mask: usize, base: usize) -> Result {
    harmless(RFENCE, function, [mask, base, 0, usize::MAX])
}

/// Starts `hart` at `entry`, with its id in a0 and `opaque` in a1.
///
/// # Safety
/// `entry` must be code that can start a hart.
pub unsafe fn hart_start(hart: usize, entry: usize, opaque: usize) -> Result {
    // SAFETY: the caller's promise.
    unsafe { call(HSM, 0, [hart, entry, opaque]) }
}

/// Stops this hart, or fails.
pub fn hart_stop() -> Result {
    harmless(HSM, 1, [])
}

/// The state of `hart`.
pub fn hart_status(hart: usize) -> Result {
    harmless(HSM, 2, [hart])
}

/// Shuts down (0), or reboots cold (1) or warm (2); or fails.
pub fn system_reset(kind: usize, reason: usize) -> Result {
    harmless(SRST, 0, [kind, reason])
}
