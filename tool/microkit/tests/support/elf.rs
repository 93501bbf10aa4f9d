//! Writes small AArch64 executables.

/// Where [`program`]'s code starts.
pub const CODE: u64 = 0x20_0000;
/// Where its data starts. All its symbols lie in the zero-filled part.
pub const DATA: u64 = 0x20_1000;
/// Where its data ends.
pub const END: u64 = 0x24_0000;
/// Its symbols, with their addresses and sizes.
pub const SYMBOLS: [(&str, u64, u64); 13] = [
    ("microkit_name", DATA + 0x100, 64),
    ("microkit_passive", DATA + 0x140, 1),
    ("microkit_irqs", DATA + 0x148, 8),
    ("microkit_notifications", DATA + 0x150, 8),
    ("microkit_pps", DATA + 0x158, 8),
    ("microkit_ioports", DATA + 0x160, 8),
    ("a", DATA + 0x1000, 8),
    ("b", DATA + 0x1008, 8),
    ("c", DATA + 0x1010, 8),
    ("d", DATA + 0x1018, 8),
    ("short", DATA + 0x1020, 4),
    ("twice", DATA + 0x1028, 8),
    ("twice", DATA + 0x1030, 8),
];

/// Something that passes for a PD.
pub fn program() -> Vec<u8> {
    build(
        &[
            (CODE, b"code", 4, 5),
            (DATA + 8, b"data", END - DATA - 8, 6),
        ],
        &SYMBOLS,
    )
}

/// Each segment is an address, bytes, a size in memory and `p_flags`. The first is the entry point.
pub fn build(segments: &[(u64, &[u8], u64, u64)], symbols: &[(&str, u64, u64)]) -> Vec<u8> {
    fn put(bytes: &mut Vec<u8>, fields: &[(u64, usize)]) {
        fields
            .iter()
            .for_each(|&(value, width)| bytes.extend(&value.to_le_bytes()[..width]));
    }
    let (mut table, mut names) = (vec![0; 24], vec![0]);
    for &(name, address, size) in symbols {
        put(
            &mut table,
            &[
                (names.len() as u64, 4),
                (0x11, 2),
                (0xfff1, 2),
                (address, 8),
                (size, 8),
            ],
        );
        names.extend(name.bytes().chain([0]));
    }
    let sections = 64 + 56 * segments.len() as u64;
    let table_at = sections + 3 * 64;
    let names_at = table_at + table.len() as u64;

    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    put(
        &mut file,
        &[
            (2, 2),
            (183, 2),
            (1, 4),
            (segments[0].0, 8),
            (64, 8),
            (sections, 8),
            (0, 4),
        ],
    );
    put(
        &mut file,
        &[64, 56, segments.len() as u64, 64, 3, 2].map(|half| (half, 2)),
    );
    let mut offset = names_at + names.len() as u64;
    for &(address, bytes, size, flags) in segments {
        put(
            &mut file,
            &[
                1 | flags << 32,
                offset,
                address,
                address,
                bytes.len() as u64,
                size,
                1,
            ]
            .map(|word| (word, 8)),
        );
        offset += bytes.len() as u64;
    }
    file.extend([0; 64]);
    put(
        &mut file,
        &[
            2 << 32,
            0,
            0,
            table_at,
            table.len() as u64,
            2 | 1 << 32,
            8,
            24,
        ]
        .map(|word| (word, 8)),
    );
    put(
        &mut file,
        &[3 << 32, 0, 0, names_at, names.len() as u64, 0, 1, 0].map(|word| (word, 8)),
    );
    file.extend(
        table
            .iter()
            .chain(&names)
            .chain(segments.iter().flat_map(|segment| segment.1)),
    );
    file
}
