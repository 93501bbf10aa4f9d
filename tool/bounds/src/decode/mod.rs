//! Of each instruction, only where it goes next and how it forms an address.

pub mod arm;
pub mod riscv;

/// A general register. On Arm, 31 is the stack pointer.
pub type Register = usize;

/// The zero register, on either architecture.
pub const ZERO: Register = 32;

/// Where an instruction goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// To the next, too.
    ExclusiveStore,
    Jump(u64),
    /// There, or to the next.
    Branch(u64),
    Call(u64),
    /// To a register's value, and so many bytes on.
    JumpVia(Register, i64),
    CallVia(Register, i64),
    Return,
    SystemCall,
    Sleep,
    /// Out of the kernel, or into a trap.
    Leave,
}

/// What it leaves in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    Constant(u64),
    Address(u64),
    /// The first half of one.
    Upper(u64),
    Offset(Register, i64),
    /// The second is shifted left.
    Sum(Register, Register, u32),
    Difference(Register, Register),
    /// Rounded down to a multiple of so many bytes.
    Aligned(Register, i64),
    /// So many bytes, from the sum of two registers.
    Loaded(Register, Register, u64),
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub length: u64,
    pub flow: Flow,
    pub writes: Vec<(Register, Formula)>,
}

/// What differs between the architectures.
pub struct Isa {
    /// Takes an instruction's address, and the four bytes there.
    pub decode: fn(u64, u32) -> Instruction,
    pub stack_pointer: Register,
    pub third_argument: Register,
    /// The register with a system call's number.
    pub call_number: Register,
    /// The registers that a call leaves as they are, as bits.
    pub preserved: u32,
}

fn field(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

fn signed(value: u32, width: u32) -> i64 {
    i64::from(value) << (64 - width) >> (64 - width)
}
