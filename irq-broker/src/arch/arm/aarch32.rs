//! A guest's AArch32 code: its loads and stores that have no syndrome (Arm DDI 0487, F3 and F4), and
//! the exceptions of an EL1 that is AArch32 (G1.17). seL4 can write the registers of neither.

use septum_protocols::address::GuestVirt;
use septum_protocols::extension::register::{IFSR, SPSR_ABORT, SPSR_UNDEFINED};
use septum_protocols::id::VcpuId;
use septum_protocols::sel4::vcpu_register::{ESR, FAR, SCTLR, TCR, VBAR};
use septum_protocols::syndrome::Access;

use super::exception::Exception;
use super::machine::Machine;
use super::transfer::{Lanes, Transfer, bit, field};

const THUMB: u64 = 1 << 5;
const LINK: u8 = 14;
const PC: u8 = 15;

/// The X register that holds one of r0 to r14 in a mode.
fn banked(number: u8, status: u64) -> u8 {
    match (status & 0xf, number) {
        (1, 8..) => number + 16,
        (2, 13..) => 30 - number,
        (3, 13..) => 32 - number,
        (7, 13..) => 34 - number,
        (11, 13..) => 36 - number,
        _ => number,
    }
}

/// Reads a vCPU's instruction in its long form, and says whether it has only two bytes.
pub fn fetch(machine: &mut impl Machine, vcpu: VcpuId, pc: u64, spsr: u64) -> Option<(u32, bool)> {
    let mut half = |at: u64| {
        let word = machine.instruction(vcpu, GuestVirt(at & !3))?;
        Some(word >> (8 * (at & 2)) & 0xffff)
    };
    let (first, is_thumb) = (half(pc)?, spsr & THUMB != 0);
    let is_short = is_thumb && first < 0xe800;
    let word = match (is_thumb, is_short) {
        (false, _) => first | half(pc.wrapping_add(2))? << 16,
        (true, false) => first << 16 | half(pc.wrapping_add(2))?,
        (true, true) => widened(first)?,
    };
    Some((word, is_short))
}

/// Decodes that. `read` gives a register by its number in AArch64.
pub fn decode(word: u32, status: u64, mut read: impl FnMut(u8) -> u64) -> Option<Transfer> {
    let operand = |number| read(banked(number, status)) as u32;
    let form = Form::of(word, status & THUMB != 0, operand)?;
    let base = Some(field(word, 16, 4)).filter(|&base| base != PC && form.registers >> PC == 0)?;
    let (base, mut transfer) = (banked(base, status), form.transfer);
    let address = read(base) as u32;
    transfer.start = Some(address.wrapping_add(form.offset).into());
    transfer.writeback = (form.step != 0).then_some((base, address.wrapping_add(form.step).into()));
    if transfer.lanes.is_none() {
        let others =
            (0..PC).filter(|&it| form.registers >> it & 1 != 0 && it != transfer.access.register);
        transfer = transfer.and(others.map(|number| banked(number, status)));
        transfer.access.register = banked(transfer.access.register, status);
    }
    Some(transfer)
}

/// The long form of Thumb's short `LDM` or `STM`. A load of the base leaves out the writeback.
fn widened(half: u32) -> Option<u32> {
    let (base, load) = (half >> 8 & 7, half >> 11 & 1);
    let writeback = !(load & half >> base) & 1;
    (half >> 12 == 0xc)
        .then_some(0xe880_0000 | writeback << 21 | load << 20 | base << 16 | half & 0xff)
}

/// An instruction, before its registers are banked.
struct Form {
    transfer: Transfer,
    /// The general registers that it moves, as bits.
    registers: u32,
    /// From the base to the first element, and to the base's new value.
    offset: u32,
    step: u32,
}

impl Form {
    fn of(word: u32, is_thumb: bool, mut read: impl FnMut(u8) -> u32) -> Option<Self> {
        let (first, load, rm) = (field(word, 12, 4), bit(word, 20), field(word, 0, 4));
        // `P`, `U` and `W`: the offset comes first, is added, and is written back.
        let usual = [24, 23, 21].map(|shift| bit(word, shift));
        let arm = [usual[0], usual[1], usual[2] || !usual[0]];
        let form = |size, signed, load: bool, second: u8, [p, u, w]: [bool; 3], amount: u32| {
            let (write, amount) = (!load, if u { amount } else { amount.wrapping_neg() });
            Some(Self {
                transfer: Transfer::of(Access {
                    write,
                    size,
                    register: first,
                    signed,
                    wide: false,
                }),
                registers: 1 << first | 1 << second,
                offset: amount * u32::from(p),
                step: amount * u32::from(w),
            })
        };
        match (is_thumb, field(word, 25, 3)) {
            // The elements of vectors, `RFE` and `SRS`.
            (false, _) if word >> 28 == 0xf => None,
            (true, _) if word & 0xff10_0000 == 0xf900_0000 => None,
            (true, _) if word & 0xfe40_0000 == 0xe800_0000 && usual[0] == usual[1] => None,
            // `LDM` and `STM`. Upwards they start at the base, and downwards they end there.
            (_, 0b100)
                if word & 0x40_0000 == 0 && (!is_thumb || !bit(word, 28)) && word as u16 != 0 =>
            {
                let [p, u, w] = usual;
                let mut many = form(
                    4,
                    false,
                    load,
                    first,
                    [!u, u, w],
                    4 * (word as u16).count_ones(),
                )?;
                many.transfer.access.register = word.trailing_zeros() as u8;
                (many.registers, many.offset) = (
                    word & 0xffff,
                    many.offset.wrapping_add(4 * u32::from(p == u)),
                );
                Some(many)
            }
            // `VLDR` and `VSTR`, of a part of a Q register.
            (_, 0b110) if word & 0x120_0e00 == 0x100_0a00 => {
                let (size, offset) = match (bit(word, 8), field(word, 22, 1)) {
                    (true, top) => (8, 8 * u16::from(top << 4 | first)),
                    (false, low) => (4, 4 * u16::from(first << 1 | low)),
                };
                let mut one = form(size, false, load, first, usual, 4 * (word & 0xff))?;
                (one.transfer.access.register, one.registers) = ((offset / 16) as u8, 0);
                one.transfer.lanes = Some(Lanes {
                    offset: offset as u8 % 16,
                    count: 1,
                    keeps_rest: true,
                });
                Some(one)
            }
            // Thumb's `LDRD` and `STRD`; and its single registers with an offset of eight bits.
            (true, 0b100) if !bit(word, 28) && word & 0x120_0000 != 0 => {
                form(4, false, load, field(word, 8, 4), usual, 4 * (word & 0xff))
            }
            (true, 0b100) if bit(word, 28) && word & 0x80_0800 == 0x800 => {
                let how = [10, 9, 8].map(|shift| bit(word, shift));
                form(
                    1 << field(word, 21, 2),
                    bit(word, 24),
                    load,
                    first,
                    how,
                    word & 0xff,
                )
            }
            // Arm's words and bytes, with an immediate, or a register that is shifted left.
            (false, kind @ (0b010 | 0b011)) if kind == 0b010 || word & 0x70 == 0 => {
                let amount = if kind == 0b010 {
                    word & 0xfff
                } else {
                    read(rm) << field(word, 7, 5)
                };
                form(
                    if bit(word, 22) { 1 } else { 4 },
                    false,
                    load,
                    first,
                    arm,
                    amount,
                )
            }
            // Its halfwords, signed bytes and pairs.
            (false, 0) if word & 0x90 == 0x90 => {
                let amount = if bit(word, 22) {
                    word >> 4 & 0xf0 | word & 0xf
                } else {
                    read(rm)
                };
                match (field(word, 5, 2), load) {
                    (0, _) => None,
                    (kind @ 2.., false) => form(4, false, kind == 2, first | 1, arm, amount),
                    (kind, _) => form(1 + kind % 2, kind >= 2, load, first, arm, amount),
                }
            }
            _ => None,
        }
    }
}

/// Has a vCPU whose EL1 is AArch32 take an exception at `pc`.
pub fn take(machine: &mut impl Machine, vcpu: VcpuId, exception: Exception, pc: u64, old: u64) {
    const ABORT_MASKED: u64 = 0x197;
    const UNDEFINED_MASKED: u64 = 0x9b;
    /// `NZCVQ`, `DIT`, `PAN`, `GE`, `A` and `F`.
    const KEPT: u64 = 0xf94f_0140;
    let [sctlr, vbar, ttbcr, far] =
        [SCTLR, VBAR, TCR, FAR].map(|it| machine.system_register(vcpu, it));
    // An external abort, in the long or the short format. `FAR_EL1` has `IFAR` above `DFAR`.
    let external = if ttbcr >> 31 & 1 != 0 { 0x210 } else { 0x8 };
    let mut set = |number, value| machine.set_system_register(vcpu, number, value);
    let (vector, mode, link) = match exception {
        Exception::Undefined => (4, UNDEFINED_MASKED, if old & THUMB != 0 { 2 } else { 4 }),
        Exception::Fetch => {
            set(IFSR, external);
            set(FAR, pc << 32 | far & 0xffff_ffff);
            (12, ABORT_MASKED, 4)
        }
        Exception::Data { is_write, address } => {
            set(ESR, external | u64::from(is_write) << 11);
            set(FAR, far >> 32 << 32 | address.unwrap_or(0) & 0xffff_ffff);
            (16, ABORT_MASKED, 8)
        }
    };
    set(
        if mode == ABORT_MASKED {
            SPSR_ABORT
        } else {
            SPSR_UNDEFINED
        },
        old,
    );
    machine.set_register(vcpu, banked(LINK, mode), pc.wrapping_add(link));
    // `SCTLR.V`; and `TE` and `EE`, which give `T` and `E`.
    let vectors = if sctlr >> 13 & 1 != 0 {
        0xffff_0000
    } else {
        vbar & 0xffff_ffe0
    };
    let status = old & KEPT | mode | (sctlr >> 30 & 1) << 5 | (sctlr >> 25 & 1) << 9;
    machine.jump(vcpu, vectors | vector, status);
}
