//! RV64IC, by the opcode maps of the unprivileged specification.

use super::Formula::{self, Aligned, Constant, Difference, Loaded, Offset, Other, Sum, Upper};
use super::{Flow, Instruction, Isa, Register, ZERO, field, signed};

const RA: Register = 1;
const SP: Register = 2;

pub const ISA: Isa = Isa {
    decode,
    stack_pointer: SP,
    third_argument: 12,
    call_number: 17,
    preserved: 0x0ffc_0304,
};

type Effect = (Flow, Option<(Register, Formula)>);

fn decode(pc: u64, word: u32) -> Instruction {
    let (length, (flow, write)) = match word & 3 {
        3 => (4, full(pc, word)),
        _ => (2, compressed(pc, word & 0xffff)),
    };
    Instruction {
        length,
        flow,
        writes: write.into_iter().collect(),
    }
}

fn register(word: u32, low: u32) -> Register {
    match field(word, low, 5) {
        0 => ZERO,
        number => number as Register,
    }
}

/// A signed number from pieces of a word: each piece's place there, its width, and its place in the
/// number. The first piece has the sign.
fn gather(word: u32, pieces: &[(u32, u32, u32)]) -> i64 {
    let bits = pieces
        .iter()
        .map(|&(low, width, to)| field(word, low, width) << to);
    signed(bits.sum(), pieces[0].1 + pieces[0].2)
}

fn indirect(link: Register, base: Register, offset: i64) -> Effect {
    let flow = match (link, base, offset) {
        (ZERO, RA, 0) => Flow::Return,
        (ZERO, ..) => Flow::JumpVia(base, offset),
        _ => Flow::CallVia(base, offset),
    };
    (flow, None)
}

fn full(pc: u64, word: u32) -> Effect {
    let (target, first, second) = (register(word, 7), register(word, 15), register(word, 20));
    let (immediate, upper) = (signed(word >> 20, 12), signed(word & !0xfff, 32));
    let place = |pieces| pc.wrapping_add_signed(gather(word, pieces));
    let formula = match (word & 0x7f, field(word, 12, 3)) {
        _ if word == 0x0000_0073 => return (Flow::SystemCall, None),
        _ if word == 0x1050_0073 => return (Flow::Sleep, None),
        // MRET, and the long form of UNIMP.
        _ if word == 0x3020_0073 || word == 0xc000_1073 => return (Flow::Leave, None),
        (0x6f, _) => {
            let to = place(&[(31, 1, 20), (21, 10, 1), (20, 1, 11), (12, 8, 12)]);
            let flow = if target == ZERO {
                Flow::Jump
            } else {
                Flow::Call
            };
            return (flow(to), None);
        }
        (0x67, _) => return indirect(target, first, immediate),
        (0x63, _) => {
            let to = place(&[(31, 1, 12), (25, 6, 5), (8, 4, 1), (7, 1, 11)]);
            return (Flow::Branch(to), None);
        }
        // Stores, fences, and the loads of other register files.
        (0x23 | 0x27 | 0x0f | 0x07, _) => return (Flow::Next, None),
        (0x2f, _) if word >> 27 == 3 => return (Flow::ExclusiveStore, Some((target, Other))),
        (0x37, _) => Constant(upper as u64),
        (0x17, _) => Upper(pc.wrapping_add_signed(upper)),
        (0x13 | 0x1b, 0) => Offset(first, immediate),
        (0x13, 7) if target == SP => Aligned(first, -immediate),
        (0x33, 0) if word >> 25 == 0 => Sum(first, second, 0),
        (0x33, 0) if word >> 25 == 0x20 => Difference(first, second),
        // An offset here only corrects an index that does not start at 0.
        (0x03, size @ (2 | 3)) => Loaded(first, ZERO, 1 << size),
        _ => Other,
    };
    (Flow::Next, Some((target, formula)))
}

fn compressed(pc: u64, word: u32) -> Effect {
    let (target, second) = (register(word, 7), register(word, 2));
    let short = |low| 8 + field(word, low, 3) as Register;
    let immediate = gather(word, &[(12, 1, 5), (2, 5, 0)]);
    let place = |pieces| pc.wrapping_add_signed(gather(word, pieces));
    let write = match (word & 3, word >> 13) {
        _ if word == 0 => return (Flow::Leave, None),
        (0, 0) => {
            let pieces = [(15, 1, 10), (11, 2, 4), (7, 4, 6), (6, 1, 2), (5, 1, 3)];
            (short(2), Offset(SP, gather(word, &pieces)))
        }
        (0, size @ (2 | 3)) => (short(2), Loaded(short(7), ZERO, 1 << size)),
        (1, 0 | 1) => (target, Offset(target, immediate)),
        (1, 2) => (target, Constant(immediate as u64)),
        (1, 3) if target == SP => {
            let pieces = [(12, 1, 9), (6, 1, 4), (5, 1, 6), (3, 2, 7), (2, 1, 5)];
            (SP, Offset(SP, gather(word, &pieces)))
        }
        (1, 3) => (target, Constant((immediate << 12) as u64)),
        (1, 4) => (short(7), Other),
        (1, 5) => {
            #[rustfmt::skip]
            let pieces = [
                (12, 1, 11), (11, 1, 4), (9, 2, 8), (8, 1, 10), (7, 1, 6), (6, 1, 7), (3, 3, 1), (2, 1, 5),
            ];
            return (Flow::Jump(place(&pieces)), None);
        }
        (1, 6 | 7) => {
            let pieces = [(12, 1, 8), (10, 2, 3), (5, 2, 6), (3, 2, 1), (2, 1, 5)];
            return (Flow::Branch(place(&pieces)), None);
        }
        (2, 0 | 2 | 3) => (target, Other),
        (2, 4) => match (field(word, 12, 1), second) {
            (0, ZERO) => return indirect(ZERO, target, 0),
            (_, ZERO) => return indirect(RA, target, 0),
            (0, _) => (target, Offset(second, 0)),
            _ => (target, Sum(target, second, 0)),
        },
        _ => return (Flow::Next, None),
    };
    (Flow::Next, Some(write))
}
