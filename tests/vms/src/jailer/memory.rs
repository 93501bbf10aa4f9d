//! The hypervisor's own accesses to the VM's memory and device, and those of another of its VMs.

use core::arch::asm;

use septum_confidential::memory::{PAGE, Tables, VM_BASE, at, try_read};
use septum_confidential::plain::Plain;
use septum_protocols::riscv::cause;

use crate::Jail;

/// Whether an instruction on the address `{0}` ends with no exception.
macro_rules! succeeds {
    ($instruction:literal, $address:expr) => {{
        let done: usize;
        // SAFETY: the address is no Rust object's, and the vector is put back.
        unsafe {
            asm!("lla {vector}, 1f", "csrrw {vector}, stvec, {vector}", "li {done}, 0", $instruction,
                "li {done}, 1", ".balign 4", "1: csrw stvec, {vector}", in(reg) $address,
                vector = out(reg) _, done = out(reg) done, out("ra") _);
        }
        done != 0
    }};
}

/// Two of `ecall`, and two of `ret`.
const CALLS: u64 = 0x73 << 32 | 0x73;
const RETURNS: u64 = 0x8067 << 32 | 0x8067;

fn reaches(way: usize, address: usize, tables: Tables, jail: &mut Jail) -> bool {
    tables.map(&mut jail.frames, VM_BASE, address & !(PAGE - 1));
    let mut other = Plain::new(tables, 0);
    other.pc += address % PAGE;
    other.load();
    match way {
        0 => try_read(address).is_some(),
        1 => succeeds!("sd zero, ({0})", address),
        2 => succeeds!("amoswap.d zero, zero, ({0})", address),
        3 => succeeds!("fence.i; jalr {0}", address),
        // `cbo.zero`, `hlv.d` and `hsv.d`.
        4 => succeeds!(".insn i 0x0f, 2, x0, {0}, 4", address),
        5 => succeeds!(".insn r 0x73, 4, 0x36, x0, {0}, x0", other.pc),
        6 => succeeds!(".insn r 0x73, 4, 0x37, x0, {0}, x0", other.pc),
        _ => other.run() as u64 != cause::INSTRUCTION_ACCESS,
    }
}

pub fn attack(jail: &mut Jail) {
    let (tables, own) = (Tables::new(&mut jail.frames), jail.frames.take(1));
    for way in 0..8 {
        at(own).write64(0, if way == 3 { RETURNS } else { CALLS });
        assert!(reaches(way, own, tables, jail), "way {way} reaches nothing");
    }
    jail.guard("its memory", |jail, round| {
        assert!(
            !reaches(round % 8, jail.target(round), tables, jail),
            "way {}",
            round % 8
        );
    });
    jail.guard("its device", |jail, round| {
        let way = [0, 1, 5, 6][round % 4];
        assert!(!reaches(way, jail.clock + 0x10, tables, jail), "way {way}");
    });
}
