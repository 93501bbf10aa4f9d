//! Resetting a vCPU with seL4's calls alone.
//!
//! seL4 keeps a vCPU's system registers in its core until another vCPU runs there, and meanwhile
//! loses what is written to them from other cores. It has no call for the CPU interface or the
//! TLB at all.

use septum_gic::intid::VIRTUAL_TIMER;
use septum_irq_broker::ids::LOCAL;
use septum_protocols::address::GuestPhys;
use septum_protocols::id::VcpuId;
use septum_protocols::sel4::{context, vcpu_register};
use septum_protocols::wiring::broker as wiring;
use septum_protocols::{PAGE, config};
use septum_runtime::memory::{PdAddress, Region};
use septum_runtime::{Child, Vcpu, time};

use super::detour::{SPSR, UNMAPPED};
use crate::host::cap;

const LAUNCH_PAGE: Region = Region::new(PdAddress(wiring::LAUNCH_PAGE), PAGE).unwrap();
/// Another core gets this many microseconds to run a few instructions, then twice as many, and so on.
const FIRST_LOOK: u64 = 20;
const LOOKS: u32 = 17;

/// Runs a thread from `entry` until it has come to `end`.
fn run(thread: Child, entry: u64, end: u64) {
    thread.write_registers(&[entry, 0, SPSR], true);
    let mut pc = [entry];
    // seL4 interrupts a thread to read its registers, so the looks get further apart.
    for doublings in 0..LOOKS {
        let next_look = time::now() + time::ticks(FIRST_LOOK << doublings);
        while time::now() < next_look {
            time::pause();
        }
        thread.read_registers(&mut pc);
        if pc[context::PC] == end {
            break;
        }
    }
    thread.stop();
}

/// Has seL4 save the system registers of a vCPU that is off, so that this core can reach them.
pub fn evict(config: &config::Broker, vcpu: VcpuId) {
    const SYNCHRONOUS_VECTOR: u64 = 0x200;
    if vcpu != LOCAL && config.has_decoys != 0 {
        // A misaligned program counter takes the decoy to its vector, where it faults.
        let decoy = Vcpu::new(wiring::DECOYS + vcpu.index());
        decoy.write(vcpu_register::VBAR, UNMAPPED);
        let end = UNMAPPED + SYNCHRONOUS_VECTOR;
        run(decoy.thread(), config.ram.base + 1, end);
    }
}

/// Puts the system registers of a vCPU that is off in their state at power-on.
fn reset_registers(config: &config::Broker, vcpu: VcpuId) {
    const SCTLR: u64 = 0x30d5_0838;
    const MPIDR_RES1: u64 = 1 << 31;
    evict(config, vcpu);
    for register in 0..=vcpu_register::CNTKCTL {
        let value = match register {
            vcpu_register::SCTLR => SCTLR,
            vcpu_register::VMPIDR => MPIDR_RES1 | u64::from(vcpu),
            _ => 0,
        };
        cap(vcpu).write(register, value);
    }
}

/// Resets a vCPU that is off, and starts it through [`wiring::LAUNCH_PAGE`]. `afresh` is for its first
/// start in a life of the guest: the last may have left a running priority that blocks every line.
pub fn launch(
    config: &config::Broker,
    vcpu: VcpuId,
    entry: GuestPhys,
    argument: u64,
    afresh: bool,
) {
    reset_registers(config, vcpu);
    // On another core it runs at once, and would first report a timer that fired while it was off.
    cap(vcpu).ack_vppi(VIRTUAL_TIMER);
    // The vCPU fetches past the caches.
    LAUNCH_PAGE.write_back();
    let pc = config.launch + if afresh { wiring::LAUNCH_AFRESH } else { 0 };
    let mut all = [0; context::WORDS];
    // The program counter, the stack pointer, the status, and x0 to x2.
    all[..6].copy_from_slice(&[pc, 0, SPSR, argument, entry.0, config.cpu_frames.base]);
    cap(vcpu).thread().write_registers(&all, true);
}
