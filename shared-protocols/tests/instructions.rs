//! The decoder of RISC-V instructions, against what an assembler makes.

use septum_protocols::riscv::instruction::{Transfer, length, reads_time, register};

/// As `l` or `s`, the size, `u` if a load adds zeros, and the register.
fn describe(instruction: u32) -> Option<String> {
    let Transfer { access, float } = Transfer::decode(instruction)?;
    let kind = if access.write { "s" } else { "l" };
    let unsigned = if access.signed || float { "" } else { "u" };
    let name = match float {
        true => format!("f{}", access.register),
        false => format!("x{}", (access.register + 1) % 32),
    };
    Some(format!("{kind}{}{unsigned} {name}", access.size))
}

#[test]
fn loads_and_stores_are_decoded() {
    for (instruction, expected) in [
        (0x0005_8503, "l1 x10"),
        (0x0025_df83, "l2u x31"),
        (0x0045_a083, "l4 x1"),
        (0x0005_e903, "l4u x18"),
        (0x0005_b003, "l8 x0"),
        (0x01b5_0023, "s1 x27"),
        (0x00b5_1023, "s2 x11"),
        (0x0005_2023, "s4 x0"),
        (0x01f5_3423, "s8 x31"),
        (0x0005_2007, "l4 f0"),
        (0x01f5_3027, "s8 f31"),
        (0x415c, "l4 x15"),
        (0x6500, "l8 x8"),
        (0xc104, "s4 x9"),
        (0xe110, "s8 x12"),
        (0x2104, "l8 f9"),
        (0xa11c, "s8 f15"),
        (0x4082, "l4 x1"),
        (0x6f82, "l8 x31"),
        (0xc002, "s4 x0"),
        (0xe04a, "s8 x18"),
        (0x2082, "l8 f1"),
        (0xa07a, "s8 f30"),
    ] {
        assert_eq!(describe(instruction).as_deref(), Some(expected));
        assert_eq!(
            length(instruction),
            if instruction >> 16 == 0 { 2 } else { 4 }
        );
    }
}

#[test]
fn nothing_else_is_a_load_or_a_store() {
    // amoswap.w, lr.d, fence, a vector load, and the widths that do not exist.
    for other in [
        0x08a5_a52f,
        0x1005_b52f,
        0x0ff0_000f,
        0x0205_7007,
        0x7003,
        0x4023,
    ] {
        assert_eq!(describe(other), None, "{other:#x}");
    }
    // Six of the eight operations, in two of the three quadrants.
    let compressed = (0..=0xffff).filter(|&bits| length(bits) == 2);
    // Zcb adds `lbu` and `sb` with 8 free bits, and `lhu`, `lh` and `sh` with 7.
    let zcb = (2 << 8) + (3 << 7);
    assert_eq!(
        compressed.filter_map(describe).count(),
        ((6 * 2) << 11) + zcb
    );
}

#[test]
fn a_load_extends_as_its_instruction_says() {
    let loaded = |instruction| Transfer::decode(instruction).unwrap().loaded(0x8000_0080);
    let [lb, lw, lwu, flw] = [0x0005_8503, 0x0045_a083, 0x0005_e903, 0x0005_2007].map(loaded);
    assert_eq!([lb, lw, lwu], [!0x7f, !0x7fff_ff7f, 0x8000_0080]);
    assert_eq!(flw >> 32, 0xffff_ffff);
}

#[test]
fn only_a_plain_read_of_time_is_one() {
    assert_eq!(reads_time(0xc010_2af3), Some(register(21)));
    assert_eq!(reads_time(0xc010_7573), Some(register(10)));
    // rdcycle, and two that would write.
    assert_eq!(
        [0xc000_2573, 0xc015_a573, 0xc010_1573].map(reads_time),
        [None; 3]
    );
}
