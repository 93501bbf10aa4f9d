//! Seeded random loads and stores, of every form that an emulated device takes.
//!
//! They go to a window of 32 bytes that each keep five bits, with zeros around it. That is what the
//! priorities of 32 lines are in a partition, and plain RAM can stand in for it on a bare board.

use fastrand::Rng;
use septum_guest::mmio::Mmio;
use septum_guest::println;

use crate::trial::{ARM, EL0, EL1H, SVC, SVC_ARM, SVC_THUMB, THUMB, Trial};

const WINDOW: usize = 32;
/// No access goes further from the window.
const MARGIN: usize = 96;
const KEPT: u64 = 0xf8f8_f8f8_f8f8_f8f8;
/// `E` in a 32-bit status, and `E0E` in `SCTLR_EL1`.
const BIG_ENDIAN: [u64; 2] = [1 << 9, 1 << 24];

/// Four different registers.
#[derive(Clone, Copy)]
struct Names {
    first: u32,
    second: u32,
    base: u32,
    index: u32,
}

fn a64(rng: &mut Rng, names: Names, has_vectors: bool) -> u32 {
    let (any, step) = (rng.u32(..), rng.i32(-1..=1) as u32);
    let vector = any & u32::from(has_vectors) << 26;
    let after = [0, 0x9f_0000, 0x80_0000 | names.index << 16][rng.usize(..3)];
    let form = match rng.u8(..if has_vectors { 6 } else { 4 }) {
        0 => 0x2800_0000 | any & 0xc1c0_0000 | (step << 1 & 0x7f) << 15 | names.second << 10,
        1 => 0x3800_0000 | any & 0xc0c0_0c00 | (step << 4 & 0x1ff) << 12,
        2 => 0x3900_0000 | any & 0xc0c0_0400,
        3 => 0x3820_6800 | any & 0xc0c0_0000 | names.index << 16,
        4 => 0x0c00_0000 | any & 0x4040_0c00 | [7, 10, 6, 2][rng.usize(..4)] << 12 | after,
        _ => 0x0d00_0000 | any & 0x4040_1c00 | rng.u32(..3) << 14 | after,
    };
    form | vector | names.base << 5 | names.first
}

/// A long instruction of AArch32. Thumb's has its first half on top.
fn a32(rng: &mut Rng, names: Names, is_thumb: bool) -> u32 {
    let (any, first, offset) = (rng.u32(..), names.first << 12, rng.u32(..3) * 8);
    let list = (any & 0x1fff | 1 << names.first | 1 << names.second) & !(1 << names.base);
    let form = match (is_thumb, rng.u8(..6)) {
        (_, 0) => 0xed00_0a00 | any & 0xd0_f100 | (offset / 4),
        (false, 1) => 0xe400_0000 | any & 0x1f0_0000 | first | offset,
        (false, 2) => 0xe600_0000 | any & 0x1f0_0000 | first | names.index,
        // These include pairs, so they have registers of their own.
        (false, 3) => 0xe040_a090 | any & 0x130_0000 | rng.u32(1..4) << 5 | 8 | any & 0x80_0000,
        (false, 4) => 0xe000_a090 | any & 0x1b0_0000 | rng.u32(1..4) << 5 | names.index,
        (false, _) => 0xe800_0000 | any & 0x1b0_0000 | list,
        (true, 1) => [0xe880_0000, 0xe900_0000][rng.usize(..2)] | any & 0x30_0000 | list,
        (true, 2) => {
            let how = [0x100_0000, 0x120_0000, 0x20_0000][rng.usize(..3)];
            0xe840_0000 | how | any & 0x90_0000 | first | names.second << 8 | (offset / 4)
        }
        (true, _) => {
            [0xf800_0800, 0xf810_0800, 0xf910_0800][rng.usize(..3)]
                | any & 0x700
                | rng.u32(..3) << 21
                | first
                | offset
        }
    };
    form | names.base << 16
}

/// Runs one, and gives it with what it has left in the registers.
fn one(rng: &mut Rng, window: usize) -> (u32, Trial) {
    let status = [EL1H, EL0, ARM, THUMB][rng.usize(..4)];
    let (is_wide, is_big_endian) = (status & 0x10 == 0, status != EL1H && rng.u8(..4) == 0);
    let mut numbers: [u32; 31] = core::array::from_fn(|number| number as u32);
    rng.shuffle(&mut numbers[..if is_wide { 31 } else { 8 }]);
    let [first, second, base, index, ..] = numbers;
    let names = Names {
        first,
        second,
        base,
        index,
    };

    let mut trial = Trial::new(status, &[]);
    let bits = if is_wide { KEPT } else { KEPT >> 32 };
    trial.x.fill_with(|| rng.u64(..) & bits);
    (trial.v).fill_with(|| rng.u128(..) & (u128::from(KEPT) << 64 | u128::from(KEPT)));
    (trial.x[base as usize], trial.x[index as usize]) = ((window + rng.usize(..2) * 16) as u64, 16);
    let control = get!("sctlr_el1");
    if is_big_endian {
        trial.status |= if is_wide { 0 } else { BIG_ENDIAN[0] };
        set!("sctlr_el1", control | BIG_ENDIAN[1]);
    }
    let (word, mut trial) = match status {
        EL0 | EL1H => {
            // The unprivileged forms are EL0's even at EL1, so they would be big-endian too.
            let word = a64(rng, names, !is_big_endian);
            (word, trial.run(&[word, SVC]))
        }
        ARM => {
            let word = a32(rng, names, false);
            (word, trial.run(&[word, SVC_ARM]))
        }
        _ if rng.u8(..6) == 0 => {
            let list = (rng.u32(..256) | 1 << first) & !(1 << base);
            let half = 0xc000 | rng.u32(..2) << 11 | base << 8 | list;
            (half, trial.run(&[half as u16, SVC_THUMB]))
        }
        _ => {
            let word = a32(rng, names, true);
            (
                word,
                trial.run(&[(word >> 16) as u16, word as u16, SVC_THUMB]),
            )
        }
    };
    set!("sctlr_el1", control);
    trial.x[base as usize] = trial.x[base as usize].wrapping_sub(window as u64);
    if !is_wide {
        (0..)
            .zip(&mut trial.x)
            .for_each(|(number, x)| *x &= if number < 15 { 0xffff_ffff } else { 0 });
    }
    (word, trial)
}

/// Prints a digest of what each of `count` accesses has done.
pub fn random(window: usize, seed: u64, count: usize) {
    // SAFETY: tests give a device's address, or RAM that nothing else uses.
    let [around, inside] = [window - MARGIN, window].map(|at| unsafe { Mmio::new(at) });
    let is_ram = window >= 0x4000_0000;
    let mut rng = Rng::with_seed(seed);
    for _ in 0..count {
        for at in (0..2 * MARGIN + WINDOW).step_by(4).filter(|_| is_ram) {
            around.write(at, 0);
        }
        for at in (0..WINDOW).step_by(4) {
            inside.write(at, rng.u32(..) & KEPT as u32);
        }
        let (word, trial) = one(&mut rng, window);
        let halves = trial
            .v
            .into_iter()
            .flat_map(|it| [it as u64, (it >> 64) as u64]);
        let stored = (0..WINDOW).step_by(4).map(|at| inside.read(at).into());
        let digest = (trial.x.into_iter().chain(halves).chain(stored)).fold(0_u64, |digest, it| {
            (digest ^ it).wrapping_mul(0x100_0000_01b3).rotate_left(23)
        });
        let (status, class, pc) = (trial.status, trial.syndrome >> 26, trial.pc);
        println!("{word:x}, from {status:x}: {class:x} at {pc}; {digest:x}");
    }
}
