//! What the rules for a system depend on.

use std::fmt;

use crate::{PAGE, Pd};

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    /// 64-bit Arm.
    Aarch64,
    /// 64-bit RISC-V.
    Riscv64,
}

/// Which build of seL4 the PDs were compiled for. The two number their invocations differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Config {
    /// No kernel console.
    #[default]
    Release,
    /// PDs can print through the kernel.
    Debug,
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Release => "release",
            Self::Debug => "debug",
        })
    }
}

/// The board and kernel that a system is checked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The instruction set.
    pub arch: Arch,
    /// How many cores the kernel runs on.
    pub cores: u32,
    /// Whether PDs may have virtual machines.
    pub hypervisor: bool,
    /// Whether the kernel forwards SMC calls.
    pub smc: bool,
    /// One past the highest address in an address space.
    pub address_limit: u64,
}

impl Target {
    /// What the Microkit SDK's kernels offer on `arch`.
    pub fn new(arch: Arch, cores: u32) -> Self {
        let arm = arch == Arch::Aarch64;
        // seL4 on Sv39 keeps the last page below 256 GiB from user level.
        let address_limit = if arm { 1 << 40 } else { (1 << 38) - PAGE };
        Self {
            arch,
            cores,
            hypervisor: arm,
            smc: arm,
            address_limit,
        }
    }

    /// The address of every PD's IPC buffer.
    pub fn ipc_buffer(&self) -> u64 {
        self.address_limit - PAGE
    }

    /// Where every PD's stack starts, a guard page below the IPC buffer.
    pub fn stack_top(&self) -> u64 {
        self.ipc_buffer() - PAGE
    }

    /// The lowest address of `pd`'s stack. Its maps must end by here.
    pub fn stack_bottom(&self, pd: &Pd) -> u64 {
        self.stack_top().saturating_sub(pd.stack_size)
    }
}
