//! Power control (Arm DEN 0022), through the conduit that the device tree names.

use core::arch::asm;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use septum_protocols::psci::{
    self, AFFINITY_INFO, CPU_OFF, CPU_ON, SMC64, SYSTEM_OFF, SYSTEM_RESET,
};

use crate::interrupt;
use crate::tree::Tree;

/// The interface's name.
pub const NAME: &str = "psci";
/// The call succeeded.
pub const SUCCESS: i32 = 0;
/// There is no such core.
pub const INVALID_PARAMETERS: i32 = -2;
/// The core is running.
pub const ALREADY_ON: i32 = -4;

static BY_HVC: AtomicBool = AtomicBool::new(false);

pub(crate) fn init(tree: Tree) {
    let method = tree.node("psci").and_then(|node| node.text("method"));
    BY_HVC.store(method == Some("hvc"), Relaxed);
}

/// Makes any call under the SMC Calling Convention, with x1 to x6, and returns x0.
///
/// # Safety
/// Whatever memory the call writes must be the caller's to write.
pub unsafe fn smccc(function: u32, arguments: [usize; 6]) -> u64 {
    let mut x0 = u64::from(function);
    // SAFETY: the caller's promise. It changes at most the registers that a C call may.
    unsafe {
        asm!(
            "cbnz {by_hvc:w}, 1f", "smc #0", "b 2f", "1: hvc #0", "2:",
            by_hvc = in(reg) u32::from(BY_HVC.load(Relaxed)),
            inout("x0") x0, in("x1") arguments[0], in("x2") arguments[1], in("x3") arguments[2],
            in("x4") arguments[3], in("x5") arguments[4], in("x6") arguments[5],
            clobber_abi("C"),
        );
    }
    x0
}

fn call(function: u32, [x1, x2, x3]: [usize; 3]) -> i32 {
    // SAFETY: PSCI touches none of our memory.
    unsafe { smccc(function, [x1, x2, x3, 0, 0, 0]) as i32 }
}

fn last_call(function: u32) -> ! {
    call(function, [0; 3]);
    loop {
        interrupt::wait();
    }
}

/// The major and minor version of PSCI.
pub fn version() -> (u16, u16) {
    let version = call(psci::VERSION, [0; 3]);
    ((version >> 16) as u16, version as u16)
}

/// # Safety
/// `entry` must be code that can start a core, given `context` in x0.
pub(crate) unsafe fn cpu_on(cpu: usize, entry: usize, context: usize) -> i32 {
    call(CPU_ON | SMC64, [cpu, entry, context])
}

/// Whether core `cpu` is off.
pub fn is_off(cpu: usize) -> bool {
    call(AFFINITY_INFO | SMC64, [cpu, 0, 0]) == 1
}

/// Turns this core off.
pub fn cpu_off() -> ! {
    last_call(CPU_OFF)
}

/// Turns the machine off.
pub fn power_off() -> ! {
    last_call(SYSTEM_OFF)
}

/// Restarts the machine.
pub fn reset() -> ! {
    last_call(SYSTEM_RESET)
}
