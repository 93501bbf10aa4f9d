//! Resetting a vCPU with seL4's calls alone.
//!
//! seL4 keeps a vCPU's system registers in its core until another vCPU runs there, and meanwhile
//! loses what is written to them from other cores. It has no call for the CPU interface at all.

use septum_gic::registers::gicc;
use septum_protocols::config;
use septum_protocols::sel4::{context, vcpu_register};
use septum_protocols::wiring::broker as wiring;
use septum_runtime::memory::{self, Register};
use septum_runtime::{Child, Vcpu, time};

/// How a vCPU starts: at EL1 on its own stack, with every exception masked.
pub const SPSR: u64 = 0x3c5;
/// No guest has anything at this address.
pub const UNMAPPED: u64 = 0xff_ffff_f000;
/// Another core gets this many microseconds to run a few instructions, then twice as many, and so on.
const FIRST_LOOK: u64 = 20;
const LOOKS: u32 = 17;

/// The registers of a CPU interface that differ after a reset, which makes each the least it can be.
const CPU_INTERFACE: [u64; 5] = [gicc::CTLR, gicc::PMR, gicc::BPR, gicc::ABPR, gicc::APR];

/// Runs a thread from `entry`, with `argument` in x0, until it has come to `end`.
fn run(thread: Child, entry: u64, argument: u64, end: u64) {
    thread.write_registers(&[entry, 0, SPSR, argument], true);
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

/// Puts the system registers of a vCPU that is off in their state at power-on.
pub fn reset_registers(config: &config::Broker, vcpu: usize) {
    const SCTLR: u64 = 0x30d5_0838;
    const MPIDR_RES1: u64 = 1 << 31;
    const SYNCHRONOUS_VECTOR: u64 = 0x200;
    if vcpu != 0 && config.has_decoys != 0 {
        // A misaligned program counter takes the decoy to its vector, where it faults.
        let decoy = Vcpu::new(wiring::DECOYS + vcpu);
        decoy.write(vcpu_register::VBAR, UNMAPPED);
        run(
            decoy.thread(),
            config.ram.base + 1,
            0,
            UNMAPPED + SYNCHRONOUS_VECTOR,
        );
    }
    for register in 0..=vcpu_register::CNTKCTL {
        let value = match register {
            vcpu_register::SCTLR => SCTLR,
            vcpu_register::VMPIDR => MPIDR_RES1 | vcpu as u64,
            _ => 0,
        };
        Vcpu::new(vcpu).write(register, value);
    }
}

/// Clears what a guest's last life has left in its CPU interfaces, such as a running priority that
/// would block every interrupt. The broker reaches only its own core's; each other vCPU runs a few
/// instructions that the broker puts in the guest's RAM, which no guest code can touch just then.
pub fn reset_cpu_interfaces(config: &config::Broker) {
    const STR_WZR_AT_X0: u32 = 0xb900_001f;
    const TLBI_VMALLE1: u32 = 0xd508_871f;
    const IC_IALLU: u32 = 0xd508_751f;
    const DSB_SY: u32 = 0xd503_3f9f;
    const WFI: u32 = 0xd503_207f;
    for offset in CPU_INTERFACE {
        Register::at(wiring::GICV + offset).write(0);
    }
    let stores = CPU_INTERFACE.map(|offset| STR_WZR_AT_X0 | (offset as u32 / 4) << 10);
    let program = stores
        .into_iter()
        .chain([TLBI_VMALLE1, IC_IALLU, DSB_SY, WFI]);
    let mut size = 0;
    for instruction in program {
        Register::at(wiring::GUEST_RAM + size).write(instruction);
        size += 4;
    }
    memory::write_back(wiring::GUEST_RAM, size);
    memory::drop_instructions(wiring::GUEST_RAM);
    for vcpu in 1..config.vcpus as usize {
        reset_registers(config, vcpu);
        // Its last instruction traps, and stays there.
        let (entry, interface) = (config.ram.base, config.cpu_frames.base);
        run(Vcpu::new(vcpu).thread(), entry, interface, entry + size - 4);
    }
}
