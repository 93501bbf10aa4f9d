//! A virtual hart's state, and how it takes traps.

use septum_protocols::firmware::Context;
pub use septum_protocols::riscv::cause;
use septum_protocols::syndrome::Access;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::csr::status;
use crate::file::File;
use crate::pmp::Pmp;

/// Bits of `mip` and `mie` (section 3.1.9).
#[allow(missing_docs, reason = "the names are the manual's")]
pub mod interrupt {
    pub const SSI: u64 = 1 << 1;
    pub const MSI: u64 = 1 << 3;
    pub const STI: u64 = 1 << 5;
    pub const MTI: u64 = 1 << 7;
    pub const SEI: u64 = 1 << 9;
    pub const MEI: u64 = 1 << 11;
    pub const SUPERVISOR: u64 = SSI | STI | SEI;
    pub const MACHINE: u64 = MSI | MTI | MEI;
    /// Most urgent first.
    pub const ORDER: [u64; 6] = [MEI, MSI, MTI, SEI, SSI, STI];
}

/// A privilege mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the manual's")]
pub enum Mode {
    User = 0,
    Supervisor = 1,
    Machine = 3,
}

impl Mode {
    /// The mode in the two lowest bits. The reserved value stands for the least privileged.
    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        match bits & 3 {
            3 => Self::Machine,
            1 => Self::Supervisor,
            _ => Self::User,
        }
    }

    /// As a value of `mstatus.MPP`.
    #[inline]
    pub fn as_mpp(self) -> u64 {
        (self as u64) << status::MPP_SHIFT
    }
}

/// An exception or an interrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    /// For `mcause`.
    pub cause: u64,
    /// For `mtval`.
    pub value: u64,
}

impl Trap {
    /// Whether it is an interrupt.
    #[inline]
    pub fn is_interrupt(self) -> bool {
        self.cause & cause::INTERRUPT != 0
    }
}

/// A hart with M, S and U modes.
#[allow(missing_docs, reason = "the names are the manual's")]
pub struct Hart<'a> {
    /// Has the registers that the kernel moves, and the real counters and identity.
    pub context: &'a mut Context,
    pub id: u64,
    /// The most levels of page tables.
    pub levels: u64,
    pub mode: Mode,
    /// Only its writable fields.
    pub mstatus: u64,
    pub mie: u64,
    pub mip: u64,
    pub medeleg: u64,
    pub mideleg: u64,
    pub mtvec: u64,
    pub mscratch: u64,
    pub mepc: u64,
    pub mcause: u64,
    pub mtval: u64,
    pub mcounteren: u64,
    pub mcountinhibit: u64,
    /// What `mcycle`, `time` and `minstret` are ahead of the real ones, or hold while inhibited.
    pub offsets: [u64; 3],
    pub pmp: Pmp,
    /// It has executed `WFI`, and no enabled interrupt has been pending since.
    pub waiting: bool,
    /// The guest's own, for extensions that firmware is not shown.
    pub hidden: Hidden,
    /// Those extensions' CSRs that firmware expects. They read as 0.
    pub idle_csrs: &'a [u16],
    /// Only a board with IMSICs has one.
    pub file: Option<File<'a>>,
}

/// What a guest has in the real `mstatus` and `mie` for H, V and Sscofpmf.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
#[allow(missing_docs, reason = "the names are the manual's")]
pub struct Hidden {
    pub mstatus: u64,
    pub mie: u64,
    /// Where it was when it had those. `MPV` holds only for a return there.
    pub pc: u64,
}

impl Hidden {
    /// `mstatus.MPV`: the hart is in one of the guest's VMs.
    pub const IN_VM: u64 = 1 << 39;
    /// `mstatus.VS`.
    pub const VECTORS: u64 = 3 << 9;
}

impl<'a> Hart<'a> {
    /// A hart at reset, apart from what is in the context.
    pub fn new(context: &'a mut Context, id: u64, levels: u64) -> Self {
        Self {
            context,
            id,
            levels,
            mode: Mode::Machine,
            mstatus: 0,
            mie: 0,
            mip: 0,
            medeleg: 0,
            mideleg: 0,
            mtvec: 0,
            mscratch: 0,
            mepc: 0,
            mcause: 0,
            mtval: 0,
            mcounteren: 0,
            mcountinhibit: 0,
            offsets: [0; 3],
            pmp: Pmp::default(),
            waiting: false,
            hidden: Hidden::default(),
            idle_csrs: &[],
            file: None,
        }
    }

    /// Goes back to that state.
    pub fn reset(&mut self) {
        (self.mode, self.waiting) = (Mode::Machine, false);
        [self.mstatus, self.mie, self.mip, self.medeleg, self.mideleg] = [0; 5];
        [
            self.mtvec,
            self.mscratch,
            self.mepc,
            self.mcause,
            self.mtval,
        ] = [0; 5];
        [self.mcounteren, self.mcountinhibit] = [0; 2];
        (self.offsets, self.pmp, self.hidden) = Default::default();
    }

    /// A general register.
    #[inline]
    pub fn x(&self, number: Gpr) -> u64 {
        self.context.registers.x[number]
    }

    /// Sets it, unless it is x0.
    #[inline]
    pub fn set_x(&mut self, number: Gpr, value: u64) {
        self.context.registers.x[number] = value;
        self.context.registers.x[0] = 0;
    }

    /// The program counter.
    #[inline]
    pub fn pc(&self) -> u64 {
        self.context.registers.pc
    }

    /// Steps over an instruction of `length` bytes.
    #[inline]
    pub fn advance(&mut self, length: u64) {
        self.context.registers.pc = self.pc().wrapping_add(length);
    }

    /// The mode whose protection and translation apply to loads and stores (section 3.1.6.3).
    #[inline]
    pub fn data_mode(&self) -> Mode {
        if self.mode == Mode::Machine && self.mstatus & status::MPRV != 0 {
            Mode::from_bits(self.mstatus >> status::MPP_SHIFT)
        } else {
            self.mode
        }
    }

    /// The interrupt that the hart takes before its next instruction (section 3.1.9).
    #[inline]
    pub fn interrupt(&self) -> Option<Trap> {
        let pending = self.mip & self.mie;
        if pending == 0 {
            return None;
        }
        let (machine, supervisor) = match self.mode {
            Mode::Machine => (self.mstatus & status::MIE != 0, false),
            Mode::Supervisor => (true, self.mstatus & status::SIE != 0),
            Mode::User => (true, true),
        };
        let taken = match pending & !self.mideleg {
            undelegated @ 1.. if machine => undelegated,
            _ if supervisor => pending & self.mideleg,
            _ => 0,
        };
        let first = interrupt::ORDER.into_iter().find(|bit| taken & bit != 0)?;
        Some(Trap {
            cause: cause::INTERRUPT | u64::from(first.trailing_zeros()),
            value: 0,
        })
    }

    /// Whether a trap goes to S-mode (section 3.1.8).
    #[inline]
    pub fn delegates(&self, trap: Trap) -> bool {
        let delegated = match trap.is_interrupt() {
            true => self.mideleg,
            false => self.medeleg,
        };
        let code = trap.cause & !cause::INTERRUPT;
        self.mode != Mode::Machine && code < 64 && delegated >> code & 1 != 0
    }

    /// Takes a trap, in the mode that it is delegated to.
    pub fn take(&mut self, trap: Trap) {
        if self.delegates(trap) {
            self.enter_supervisor(trap);
        } else {
            self.enter_machine(trap);
        }
    }

    /// Takes a trap in M-mode.
    #[inline]
    pub fn enter_machine(&mut self, trap: Trap) {
        let kept = self.mstatus & !(status::MIE | status::MPIE | status::MPP);
        self.mstatus = kept | (self.mstatus & status::MIE) << 4 | self.mode.as_mpp();
        (self.mepc, self.mcause, self.mtval) = (self.pc(), trap.cause, trap.value);
        self.context.registers.pc = handler(self.mtvec, trap);
        self.mode = Mode::Machine;
    }

    /// Takes a trap in S-mode.
    pub fn enter_supervisor(&mut self, trap: Trap) {
        let kept = self.mstatus & !(status::SIE | status::SPIE | status::SPP);
        self.mstatus = kept | (self.mstatus & status::SIE) << 4 | (self.mode as u64 & 1) << 8;
        let registers = &mut self.context.registers;
        let csrs = &mut registers.supervisor;
        (csrs.sepc, csrs.scause, csrs.stval) = (registers.pc, trap.cause, trap.value);
        registers.pc = handler(csrs.stvec, trap);
        self.mode = Mode::Supervisor;
    }
}

/// Where a trap goes, given `mtvec` or `stvec` (section 3.1.7).
#[inline]
pub fn handler(vector: u64, trap: Trap) -> u64 {
    let vectored = vector & 1 != 0 && trap.is_interrupt();
    (vector & !3).wrapping_add(if vectored { trap.cause << 2 } else { 0 })
}

septum_protocols::bounded! {
    /// The number of a general register.
    pub struct Gpr(u8) < 32;
}

impl Gpr {
    /// x0, which is always 0.
    pub const ZERO: Self = Self::FIRST;

    /// The register that an access moves. An [`Access`] counts from x1, and has x0 last.
    pub fn of(access: Access) -> Self {
        Self::new(u64::from(access.register) + 1).unwrap_or(Self::ZERO)
    }

    /// The register that an instruction names in the five bits from `shift` up.
    pub fn in_field(instruction: u32, shift: u32) -> Self {
        Self((instruction >> shift & 0x1f) as u8)
    }
}
