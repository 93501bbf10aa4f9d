//! Core files of guests whose page tables are large, looped or nonsense.

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, elf};
use septum_management::answers::Dump;
use septum_management::core_file;
use septum_protocols::config::Window;
use septum_protocols::sel4::context::WORDS;
use zerocopy::{FromZeros, IntoBytes};

const BASE: u64 = 0x8000_0000;
const SIZE: u64 = 0x4_0000;

/// Each loadable segment's virtual address, its offset in the RAM, and its size.
fn mappings(is_riscv: bool, system: [u64; 5], ram: &[u64]) -> Vec<[u64; 3]> {
    let mut dump = Dump::new_zeroed();
    (dump.machine.is_riscv, dump.machine.vcpus) = (is_riscv.into(), 8);
    dump.machine.banks[0] = Window {
        base: BASE,
        size: SIZE,
    };
    dump.registers[0][WORDS..].copy_from_slice(&system);
    let read = |at: u64, into: &mut [u8]| {
        into.copy_from_slice(&ram.as_bytes()[at as usize..][..into.len()]);
        Ok::<_, ()>(())
    };
    let mut file = Vec::new();
    let out = |bytes: &[u8]| {
        file.extend(bytes);
        Ok(())
    };
    core_file::write(&dump, &mut [0; 0x3000], read, out).unwrap();
    let parsed = ElfFile64::<LittleEndian>::parse(&*file).unwrap();
    let loads =
        (parsed.elf_program_headers().iter()).filter(|it| it.p_type(LittleEndian) == elf::PT_LOAD);
    let each = loads.map(|it| {
        let (offset, size) = (it.p_paddr(LittleEndian) - BASE, it.p_filesz(LittleEndian));
        assert!(
            offset + size <= SIZE
                && it.data(LittleEndian, &*file).unwrap()[..8]
                    == ram.as_bytes()[offset as usize..][..8]
        );
        [it.p_vaddr(LittleEndian), offset, size]
    });
    each.collect()
}

fn ram(entries: &[(usize, u64)]) -> Vec<u64> {
    let mut ram = vec![0; SIZE as usize / 8];
    entries.iter().for_each(|&(at, entry)| ram[at / 8] = entry);
    ram
}

#[test]
fn neighbouring_pages_join_and_blocks_are_cut_to_the_ram() {
    // 39 bits in the upper half: a table, a table of two pages, and a block of 1 GiB.
    let entries = [
        (0, BASE + 0x1003),
        (0x1000, BASE + 0x2003),
        (0x2008, BASE + 0x5003),
        (0x2010, BASE + 0x6003),
        (8, BASE + 1),
    ];
    let (tcr, upper) = (25 << 16 | 2 << 30 | 1 << 7, u64::MAX << 39);
    let expected = [
        [upper + 0x1000, 0x5000, 0x2000],
        [upper + (1 << 30), 0, SIZE],
        [BASE, 0, SIZE],
    ];
    assert_eq!(
        mappings(false, [0, 1, tcr, 0, BASE], &ram(&entries)),
        expected
    );
    assert_eq!(
        mappings(false, [0, 0, tcr, 0, BASE], &ram(&entries)),
        expected[2..]
    );

    // 42 bits in pages of 64 KiB.
    let entries = [(8, BASE + 0x1_0003), (0x1_8000, BASE + 0x3_0003)];
    let found = mappings(
        false,
        [0, 1, 22 | 1 << 14 | 1 << 23, BASE, 0],
        &ram(&entries),
    );
    assert_eq!(found[0], [0x3000_0000, 0x3_0000, 0x1_0000]);

    // Sv39: the last gigapage.
    let found = mappings(
        true,
        [8 << 60 | BASE >> 12, 0, 0, 0, 0],
        &ram(&[(0xff8, BASE >> 2 | 0xf)]),
    );
    assert_eq!(found[0], [u64::MAX << 30, 0, SIZE]);
}

#[test]
fn tables_that_loop_or_are_nonsense_give_a_sound_file() {
    let looped = vec![BASE + 3; SIZE as usize / 8];
    assert_eq!(
        mappings(false, [0, 1, 16 | 1 << 23, BASE, 0], &looped).len(),
        65_001
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let is_riscv = random.bool();
        let place = |random: &mut fastrand::Rng| BASE + random.u64(..SIZE);
        let mut entry = || match random.u8(..200) {
            0 => place(&mut random) >> (2 * u32::from(is_riscv)),
            1 => random.u64(..),
            _ => 0,
        };
        let ram = Vec::from_iter((0..SIZE / 8).map(|_| entry()));
        let system = [
            random.u64(7..12) << 60 | place(&mut random) >> 12,
            1,
            random.u64(..),
            place(&mut random),
            random.u64(..),
        ];
        assert_eq!(
            mappings(is_riscv, system, &ram).last(),
            Some(&[BASE, 0, SIZE])
        );
    }
}
