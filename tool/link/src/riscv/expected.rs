//! What the kernel is to check of the harts and the RAM before it starts anything.

use std::array::from_fn;
use std::ops::Range;

use septum_protocols::riscv::image::{Expected, feature, instructions, letters, pmp};

use super::Riscv;

/// The letters that `misa` shows on every hart that has them. `b` is younger than its parts.
const SHOWN: u64 = letters("acdfhimqv");
const INSTRUCTIONS: [(&str, u64); 3] = [
    ("zba", instructions::ZBA),
    ("zbb", instructions::ZBB),
    ("zbs", instructions::ZBS),
];
/// `menvcfg.FIOM`, which only strengthens fences.
const FIOM: u64 = 1 << 0;
/// `mseccfg.SSEED`.
const SECURITY: [(&str, u64); 1] = [("zkr", 1 << 9)];
/// The bits of `mstateen0` that each extension needs.
const STATES: [(&str, u64); 12] = {
    const LOWER: u64 = 1 << 63;
    const ENVCFG: u64 = 1 << 62;
    const CSRIND: u64 = 1 << 60;
    const AIA_AND_IMSIC: u64 = 3 << 58;
    [
        ("smstateen", LOWER),
        ("ssstateen", LOWER),
        ("h", ENVCFG),
        ("zicbom", ENVCFG),
        ("zicboz", ENVCFG),
        ("zicfilp", ENVCFG),
        ("ssnpm", ENVCFG),
        ("supm", ENVCFG),
        ("sscsrind", CSRIND),
        ("ssaia", CSRIND | AIA_AND_IMSIC),
        ("zcmt", 1 << 2),
        ("zfinx", 1 << 1),
    ]
};

pub fn of(board: &Riscv, ram: &[Range<u64>]) -> Expected {
    let names = || board.extensions.iter().map(String::as_str);
    let bits = |table: &[(&str, u64)]| {
        let told = table
            .iter()
            .filter(|(name, _)| names().any(|it| it == *name));
        told.fold(0, |all, (_, bits)| all | bits)
    };
    let letter = |name: &str| match name.as_bytes() {
        [b'a'..=b'z'] => letters(name),
        [b'x', ..] => letters("x"),
        _ => 0,
    };
    let told = names().fold(0, |all, name| all | letter(name));
    let harmless = |at| board.harmless_csrs.get(at).copied();
    Expected {
        letters: told & SHOWN,
        kept_letters: told,
        // A guest that is told of neither way to keep `A` and `D` may count on that of the reset.
        kept_features: FIOM | (feature::SVADU & !bits(&[("svade", !0), ("svadu", !0)])),
        // One that is told of both must find them left to it.
        features: bits(&feature::ALL) & !bits(&[("svade", feature::SVADU)]),
        security: bits(&SECURITY),
        states: bits(&STATES),
        pmp_entries: board.pmp_entries.min(pmp::ENTRIES) as u64,
        firmware_csrs: from_fn(|at| board.firmware_csrs.get(at).copied().unwrap_or_default()),
        instructions: bits(&INSTRUCTIONS),
        // Sv39 is 8, and each further level of tables adds 9 bits.
        satp_mode: 8 + u64::from(board.address_bits.saturating_sub(39) / 9),
        harmless_csrs: from_fn(|at| harmless(at).map_or(u64::MAX, u64::from)),
        ram_ends: from_fn(|at| ram.iter().nth_back(at).map_or(0, |range| range.end)),
    }
}
