//! The part of seL4's system-call interface that Microkit 2.3 uses. Both kernels speak it.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const RISCV: bool = cfg!(all(target_os = "none", target_arch = "riscv64"));

/// The address of a PD's IPC buffer, on the architecture that this is built for.
pub const IPC_BUFFER: u64 = if RISCV {
    0x3f_ffff_e000
} else {
    0xff_ffff_f000
};
/// The address above a PD's stack.
pub const STACK_TOP: u64 = IPC_BUFFER - crate::PAGE;
/// The number of words that a message may hold.
pub const MESSAGE_WORDS: usize = 120;
/// The number of a message's words that travel in registers.
pub const REGISTER_WORDS: usize = 4;
/// Channels are numbered below this.
pub const CHANNELS: usize = 62;

/// In a badge: the message is a protected call, on the channel in the low bits.
pub const BADGE_CALL: u64 = 1 << 63;
/// In a badge: the message is a fault, of the child or vCPU in the low bits.
pub const BADGE_FAULT: u64 = 1 << 62;

/// System-call numbers.
#[allow(missing_docs, reason = "the names are seL4's")]
pub mod syscall {
    pub const CALL: i64 = -1;
    pub const REPLY_RECV: i64 = -2;
    pub const NB_SEND_RECV: i64 = -3;
    pub const SEND: i64 = -5;
    pub const NB_SEND: i64 = -6;
    pub const RECV: i64 = -7;
    pub const NB_RECV: i64 = -8;
    pub const WAIT: i64 = -9;
    pub const NB_WAIT: i64 = -10;
    pub const YIELD: i64 = -11;
    pub const DEBUG_PUT_CHAR: i64 = -12;
    pub const DEBUG_NAME_THREAD: i64 = -17;
}

/// Capability slots. The last six start a range of 64, indexed by channel, child or vCPU.
#[allow(missing_docs, reason = "the names are Microkit's")]
pub mod slot {
    pub const INPUT: usize = 1;
    pub const VSPACE: usize = 3;
    pub const REPLY: usize = 4;
    pub const MONITOR: usize = 5;
    pub const TCB: usize = 6;
    pub const SMC: usize = 7;
    pub const NOTIFY: usize = 10;
    pub const CALL: usize = 74;
    pub const IRQ: usize = 138;
    pub const CHILD_TCB: usize = 202;
    pub const VM_TCB: usize = 266;
    pub const VCPU: usize = 330;
    /// The number of slots.
    pub const COUNT: usize = 394;
}

/// The labels of fault messages, with their words.
pub mod fault {
    /// A bad capability: pc, slot, whether receiving, kind of failure.
    pub const CAP: u64 = 1;
    /// An unknown system call: x0 to x7, pc, sp, x30, spsr, number.
    pub const UNKNOWN_SYSCALL: u64 = 2;
    /// The word that holds its pc. RISC-V has pc, sp, ra, a0 to a6, number.
    pub const UNKNOWN_SYSCALL_PC: usize = if super::RISCV { 0 } else { 8 };
    /// An undefined instruction or the like: pc, sp, spsr, syndrome, 0.
    pub const USER_EXCEPTION: u64 = 3;
    /// A memory fault: pc, address, whether it was a fetch, syndrome.
    pub const VM: u64 = 6;
    /// A guest ended an interrupt: the list register.
    pub const VGIC_MAINTENANCE: u64 = 7;
    /// Any other trap of a guest: syndrome.
    pub const VCPU: u64 = 8;
    /// A guest's timer fired: the interrupt identifier.
    pub const VPPI: u64 = 9;
}

/// The labels of replies to invocations.
#[allow(missing_docs, reason = "the names are seL4's")]
pub mod error {
    pub const NONE: u64 = 0;
    pub const INVALID_ARGUMENT: u64 = 1;
    pub const INVALID_CAPABILITY: u64 = 2;
    pub const ILLEGAL_OPERATION: u64 = 3;
    pub const RANGE: u64 = 4;
    pub const TRUNCATED_MESSAGE: u64 = 7;
    pub const DELETE_FIRST: u64 = 8;
}

/// The order in which `ReadRegisters` and `WriteRegisters` list a thread's registers.
pub mod context {
    /// The position of the program counter.
    pub const PC: usize = 0;
    /// The position of the stack pointer.
    pub const SP: usize = 1;
    /// The position of the saved program status.
    pub const SPSR: usize = 2;
    /// The position of x0 to x30.
    pub const X: [u8; 31] = [
        3, 4, 5, 6, 7, 8, 9, 10, 11, 17, 18, 19, 20, 21, 22, 23, 12, 13, 14, 24, 25, 26, 27, 28,
        29, 30, 31, 32, 33, 15, 16,
    ];
    /// The position of `TPIDR_EL0`.
    pub const TPIDR: usize = 34;
    /// The position of `TPIDRRO_EL0`.
    pub const TPIDRRO: usize = 35;
    /// The number of registers.
    pub const WORDS: usize = 36;
}

/// The numbers of those vCPU system registers that PDs here name.
#[allow(missing_docs, reason = "the names are the architecture's")]
pub mod vcpu_register {
    pub const SCTLR: u64 = 0;
    pub const CPACR: u64 = 1;
    pub const TTBR0: u64 = 2;
    pub const TTBR1: u64 = 3;
    pub const TCR: u64 = 4;
    pub const ESR: u64 = 11;
    pub const FAR: u64 = 12;
    pub const VBAR: u64 = 14;
    pub const VMPIDR: u64 = 16;
    pub const SP_EL1: u64 = 17;
    pub const ELR: u64 = 18;
    pub const SPSR: u64 = 19;
    pub const CNTV_CTL: u64 = 20;
    pub const CNTV_CVAL: u64 = 21;
    pub const CNTKCTL: u64 = 23;
}

/// Invocation labels, which differ between seL4's configurations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
#[allow(missing_docs, reason = "the names are seL4's")]
pub struct Labels {
    pub tcb_read_registers: u16,
    pub tcb_write_registers: u16,
    pub tcb_suspend: u16,
    pub tcb_resume: u16,
    pub irq_ack: u16,
    pub smc_call: u16,
    pub vcpu_inject_irq: u16,
    pub vcpu_read_reg: u16,
    pub vcpu_write_reg: u16,
    pub vcpu_ack_vppi: u16,
}

impl Labels {
    /// The labels of Microkit's `release` configuration on Arm.
    pub const RELEASE: Self = Self::shifted(0);
    /// The labels of its `debug` configuration, where four breakpoint calls come in between.
    pub const DEBUG: Self = Self::shifted(4);

    const fn shifted(by: u16) -> Self {
        Self {
            tcb_read_registers: 2,
            tcb_write_registers: 3,
            tcb_suspend: 12,
            tcb_resume: 13,
            irq_ack: 27 + by,
            smc_call: 43 + by,
            vcpu_inject_irq: 56 + by,
            vcpu_read_reg: 57 + by,
            vcpu_write_reg: 58 + by,
            vcpu_ack_vppi: 59 + by,
        }
    }
}

/// A message's label and length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MessageInfo(pub u64);

impl MessageInfo {
    /// A message of `count` words.
    #[inline]
    pub const fn new(label: u64, count: usize) -> Self {
        Self(label << 12 | count as u64 & 0x7f)
    }

    /// What the message means.
    #[inline]
    pub const fn label(self) -> u64 {
        self.0 >> 12
    }

    /// The number of words that the sender claims.
    #[inline]
    pub const fn count(self) -> usize {
        (self.0 & 0x7f) as usize
    }
}
