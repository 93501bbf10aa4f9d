//! Decodes A64's loads and stores, apart from the atomic, the exclusive and the interleaving ones:
//! Arm DDI 0487, C4.1, "Loads and Stores".

use septum_protocols::syndrome::Access;

use super::transfer::{Lanes, Transfer, bit, field};

/// `read` gives a general register.
pub fn decode(word: u32, mut read: impl FnMut(u8) -> u64) -> Option<Transfer> {
    let signed = |shift: u32, width: u32| (word << (32 - shift - width)) as i32 >> (32 - width);
    // The stack pointer is never at a device.
    let base = Some(field(word, 5, 5)).filter(|&base| base != 31)?;
    let (top, opc, is_vector) = (field(word, 30, 2), field(word, 22, 2), bit(word, 26));
    let (mut transfer, offset, step) = match word & 0x3a00_0000 {
        0x2800_0000 if top != 3 => {
            let scale = 2 + if is_vector { top } else { top / 2 };
            let pair = whole(word, scale, !is_vector && top == 1, true)
                .and([field(word, 10, 5)].into_iter());
            let offset = (signed(15, 7) << scale) as u64;
            match field(word, 23, 2) {
                1 => (pair, Some(0), offset),
                3 => (pair, Some(offset), offset),
                _ => (pair, Some(offset), 0),
            }
        }
        0x3800_0000 => {
            let mut single = match is_vector {
                true => whole(word, (top | (opc & 2) << 1).min(4), false, true),
                false => whole(word, top, opc >= 2, opc != 3),
            };
            single.access.write &= is_vector || opc == 0;
            match (bit(word, 24), bit(word, 21), field(word, 10, 2)) {
                (false, false, 1 | 3) => (single, None, signed(12, 9) as u64),
                (false, true, 0 | 1 | 3) => return None,
                _ => (single, None, 0),
            }
        }
        0x0800_0000 if is_vector && word & 0x8020_0000 == 0 => {
            let elements = elements(word)?;
            let step = match field(word, 16, 5) {
                _ if !bit(word, 23) => 0,
                31 => elements.size(),
                register => read(register),
            };
            (elements, Some(0), step)
        }
        _ => return None,
    };
    let address = read(base);
    transfer.start = offset.map(|offset| address.wrapping_add(offset));
    transfer.writeback = (step != 0).then_some((base, address.wrapping_add(step)));
    Some(transfer)
}

/// An instruction's first register, of which it moves the low `1 << scale` bytes.
fn whole(word: u32, scale: u8, signed: bool, wide: bool) -> Transfer {
    let lanes = Lanes {
        offset: 0,
        count: 1 + scale / 4,
        keeps_rest: false,
    };
    let access = Access {
        write: !bit(word, 22),
        size: 1 << scale.min(3),
        register: field(word, 0, 5),
        signed,
        wide,
    };
    Transfer {
        lanes: bit(word, 26).then_some(lanes),
        ..Transfer::of(access)
    }
}

/// `LD1` or `ST1`: of whole registers, or of one lane.
fn elements(word: u32) -> Option<Transfer> {
    let (size, is_long) = (field(word, 10, 2), field(word, 30, 1));
    let (scale, registers) = match (bit(word, 24), field(word, 12, 4)) {
        (false, 0b0111) => (size, 1),
        (false, 0b1010) => (size, 2),
        (false, 0b0110) => (size, 3),
        (false, 0b0010) => (size, 4),
        (true, opcode @ (0 | 1 | 4 | 5)) => (opcode / 4, 1),
        (true, 8 | 9) => (2 + size % 2, 1),
        _ => return None,
    };
    let lane = (is_long << 3 | field(word, 10, 3)) >> scale << scale;
    let keeps_rest = bit(word, 24);
    let (offset, count) = if keeps_rest {
        (lane, 1)
    } else {
        (0, 8 << is_long >> scale)
    };
    let mut first = whole(word, scale, false, true);
    first.lanes = Some(Lanes {
        offset,
        count,
        keeps_rest,
    });
    Some(first.and((1..registers).map(|later| (first.access.register + later) % 32)))
}
