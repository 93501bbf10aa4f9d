//! A64, by the index of encodings in chapter C4 of Arm's manual, DDI 0487.

use super::Formula::{self, Address, Aligned, Constant, Loaded, Offset, Other, Sum, Upper};
use super::{Flow, Instruction, Isa, Register, ZERO, field, signed};

const SP: Register = 31;

pub const ISA: Isa = Isa {
    decode,
    stack_pointer: SP,
    third_argument: 2,
    call_number: 7,
    preserved: 0xbff8_0000,
};

type Writes = Vec<(Register, Formula)>;

fn decode(pc: u64, word: u32) -> Instruction {
    let writes = match field(word, 25, 4) {
        0b1000 | 0b1001 => with_immediate(pc, word),
        0b0101 | 0b1101 => with_registers(word),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => access(word),
        0b1010 | 0b1011 if word & 0xffe0_0000 != 0xd520_0000 => vec![],
        // MRS, or an instruction of the FPU's that may name a general register.
        _ => vec![(or_zero(word, 0), Other)],
    };
    Instruction {
        length: 4,
        flow: flow(pc, word),
        writes,
    }
}

fn or_sp(word: u32, low: u32) -> Register {
    field(word, low, 5) as Register
}

fn or_zero(word: u32, low: u32) -> Register {
    match or_sp(word, low) {
        SP => ZERO,
        register => register,
    }
}

fn flow(pc: u64, word: u32) -> Flow {
    let target = |low, width| pc.wrapping_add_signed(4 * signed(field(word, low, width), width));
    match word {
        0xd65f_03c0 => Flow::Return,
        0xd503_207f => Flow::Sleep,
        0xd400_0001 => Flow::SystemCall,
        // ERET, and UDF.
        0xd69f_03e0 | 0..=0xffff => Flow::Leave,
        _ if word & 0xffe0_001f == 0xd420_0000 => Flow::Leave,
        _ if word & 0xffff_fc1f == 0xd61f_0000 => Flow::JumpVia(or_zero(word, 5), 0),
        _ if word & 0xffff_fc1f == 0xd63f_0000 => Flow::CallVia(or_zero(word, 5), 0),
        _ if word >> 26 == 0b00_0101 => Flow::Jump(target(0, 26)),
        _ if word >> 26 == 0b10_0101 => Flow::Call(target(0, 26)),
        _ if word >> 24 == 0x54 || field(word, 25, 6) == 0b01_1010 => Flow::Branch(target(5, 19)),
        _ if field(word, 25, 6) == 0b01_1011 => Flow::Branch(target(5, 14)),
        _ if word & 0x3fc0_0000 == 0x0800_0000 => Flow::ExclusiveStore,
        _ => Flow::Next,
    }
}

fn with_immediate(pc: u64, word: u32) -> Writes {
    let (is_wide, operation, source) = (word >> 31 == 1, field(word, 29, 2), or_sp(word, 5));
    let write = match field(word, 23, 3) {
        // ADR, and ADRP.
        0 | 1 => {
            let offset = signed(field(word, 5, 19) << 2 | operation, 21);
            let page = (pc & !0xfff).wrapping_add_signed(offset << 12);
            let near = pc.wrapping_add_signed(offset);
            (
                or_zero(word, 0),
                if is_wide { Upper(page) } else { Address(near) },
            )
        }
        // ADD and SUB.
        2 if operation & 1 == 0 && is_wide => {
            let size = i64::from(field(word, 10, 12) << (12 * field(word, 22, 1)));
            let offset = if operation == 0 { size } else { -size };
            (or_sp(word, 0), Offset(source, offset))
        }
        // Only a mask of high bits is ever applied to the stack pointer.
        4 if operation == 0 && or_sp(word, 0) == SP => {
            (SP, Aligned(source, 1 << (64 - field(word, 16, 6))))
        }
        // MOVN, as for the number of a system call.
        5 if operation == 0 && is_wide && field(word, 21, 2) == 0 => {
            (or_zero(word, 0), Constant(!u64::from(field(word, 5, 16))))
        }
        // MOVZ, as for a size.
        5 if operation == 2 => {
            let value = u64::from(field(word, 5, 16)) << (16 * field(word, 21, 2));
            (or_zero(word, 0), Constant(value))
        }
        _ => (or_zero(word, 0), Other),
    };
    vec![write]
}

fn with_registers(word: u32) -> Writes {
    let (first, second, target) = (or_zero(word, 5), or_zero(word, 16), or_zero(word, 0));
    let write = match word >> 21 {
        0x458 => (target, Sum(first, second, field(word, 10, 6))),
        0x550 if first == ZERO && field(word, 10, 6) == 0 => (target, Offset(second, 0)),
        // CMP SP: the loop that probes a large frame ends when the two are equal.
        0x759 if first == ZERO && target == ZERO => (SP, Offset(second, 0)),
        // ADD and SUB with an extended register.
        0x459 | 0x659 => (or_sp(word, 0), Other),
        // A conditional comparison has its flags where others have a register.
        opcode if opcode & 0xff == 0xd2 => return vec![],
        _ => (target, Other),
    };
    vec![write]
}

fn access(word: u32) -> Writes {
    let (base, target, size) = (or_sp(word, 5), or_zero(word, 0), word >> 30);
    let is_general = field(word, 26, 1) == 0;
    let (is_load, moved, loaded) = match field(word, 28, 2) {
        // A pair, whose base moves if bit 23 is set.
        0b10 => {
            let scale = if is_general { 2 + size / 2 } else { 2 + size };
            let moved = (field(word, 23, 1) == 1).then(|| signed(field(word, 15, 7), 7) << scale);
            let both = vec![(target, Other), (or_zero(word, 10), Other)];
            (field(word, 22, 1) == 1, moved, both)
        }
        0b11 => {
            let form = (field(word, 24, 1), field(word, 21, 1), field(word, 10, 2));
            let moved = matches!(form, (0, 0, 1 | 3)).then(|| signed(field(word, 12, 9), 9));
            let formula = match form {
                (0, 1, 2) => Loaded(base, or_zero(word, 16), 1 << size),
                _ => Other,
            };
            (field(word, 22, 2) != 0, moved, vec![(target, formula)])
        }
        // Literals, and exclusives with their status.
        _ => (
            true,
            None,
            vec![(target, Other), (or_zero(word, 16), Other)],
        ),
    };
    let loaded = loaded.into_iter().filter(|_| is_load && is_general);
    (loaded.chain(moved.map(|offset| (base, Offset(base, offset))))).collect()
}
