//! A dump as an ELF core file, in the form that Linux gives a process's. Each vCPU is a thread.
//!
//! The RAM is in the file once. Its segments give it the virtual addresses that the vCPU at fault had
//! for it, and then its physical ones.

use septum_protocols::operation::Registers;
use septum_protocols::sel4::context;
use zerocopy::IntoBytes;

use crate::answers::Dump;
use crate::paging::{self, Run};

const HEADER: u64 = 64;
const SEGMENT: u64 = 56;
/// Where the RAM starts. The notes come before it, and the table of segments after.
const RAM: u64 = 4096;
/// A file can count no more segments without a section to hold their number.
const MOST_MAPPINGS: u64 = 65_000;
/// The number of each RISC-V register, in seL4's order. 0 stands for the pc.
const RISCV: [usize; 32] = [
    0, 1, 2, 3, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 10, 11, 12, 13, 14, 15, 16, 17, 5, 6,
    7, 28, 29, 30, 31, 4,
];

/// Gives `out` the file, in order. `read` copies the dump's RAM from an offset, through `buffer`, whose
/// length must be a multiple of 8.
pub fn write<E>(
    dump: &Dump,
    buffer: &mut [u8],
    mut read: impl FnMut(u64, &mut [u8]) -> Result<(), E>,
    mut out: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let (machine, size) = (&dump.machine, dump.machine.ram_size());
    let vcpus = dump.registers.iter().zip(0..machine.vcpus);
    let culprit = &dump.registers[dump.vcpu as usize % dump.registers.len()];
    let banks = || paging::in_ram(machine, 0, 0, u64::MAX);
    let mut mappings = 0;
    paging::walk(machine, culprit, &mut read, &mut |_| {
        mappings = MOST_MAPPINGS.min(mappings + 1);
        Ok(())
    })?;
    let segments = 1 + mappings + banks().count() as u64;
    out(header(dump, RAM + size, segments).as_bytes())?;

    // A debugger starts with the first thread.
    let (mut notes, is_culprit) = (0, |it: &(_, u64)| it.1 == dump.vcpu);
    let others = vcpus.clone().filter(|it| !is_culprit(it));
    for (registers, vcpu) in vcpus.filter(is_culprit).chain(others) {
        notes += note(dump, vcpu, registers, &mut out)?;
    }
    out(&[0; RAM as usize][(HEADER + notes) as usize..])?;

    let step = buffer.len();
    for offset in (0..size).step_by(step) {
        let piece = &mut buffer[..step.min((size - offset) as usize)];
        read(offset, piece)?;
        out(piece)?;
    }

    const PT_NOTE: u64 = 4;
    /// `PT_LOAD`, with every permission.
    const LOAD: u64 = 1 | 7 << 32;
    out([PT_NOTE, HEADER, 0, 0, notes, 0, 4].as_bytes())?;
    let mut load = |run: Run| {
        let Run {
            virtual_address,
            physical_address,
            offset,
            size,
        } = run;
        out([
            LOAD,
            RAM + offset,
            virtual_address,
            physical_address,
            size,
            size,
            1,
        ]
        .as_bytes())
    };
    paging::walk(
        machine,
        culprit,
        &mut read,
        &mut |run| match mappings.checked_sub(1) {
            Some(left) => {
                mappings = left;
                load(run)
            }
            None => Ok(()),
        },
    )?;
    banks().try_for_each(load)
}

/// An `Elf64_Ehdr`.
fn header(dump: &Dump, table: u64, segments: u64) -> [u64; 8] {
    const ET_CORE: u64 = 4;
    let machine = if dump.machine.is_riscv != 0 { 243 } else { 183 };
    let identity = u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0");
    let (kind, sizes) = (
        ET_CORE | machine << 16 | 1 << 32,
        HEADER << 32 | SEGMENT << 48,
    );
    [identity, 0, kind, 0, table, 0, sizes, segments]
}

/// Writes an `NT_PRSTATUS`, and returns its size.
fn note<E>(
    dump: &Dump,
    vcpu: u64,
    registers: &Registers,
    out: &mut impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<u64, E> {
    const SIGSEGV: u64 = 11;
    /// The words of `struct elf_prstatus` before its registers. One follows them.
    const BEFORE: usize = 14;
    let mut status = [0; BEFORE + 35];
    status[1] = SIGSEGV << 32;
    // No thread has the number 0.
    status[4] = vcpu + 1;
    let general = &mut status[BEFORE..];
    let count = if dump.machine.is_riscv != 0 {
        (RISCV.iter().zip(registers)).for_each(|(&number, &value)| general[number] = value);
        32
    } else {
        general[..31].copy_from_slice(&context::X.map(|at| registers[usize::from(at)]));
        // The lowest bit of the mode chooses between `SP_EL0` and `SP_EL1`.
        let sp = [context::SP, context::WORDS][registers[context::SPSR] as usize & 1];
        general[31..34].copy_from_slice(&[sp, context::PC, context::SPSR].map(|at| registers[at]));
        34
    };
    let status = status[..BEFORE + count + 1].as_bytes();
    let head = [5, status.len() as u32, 1, u32::from_le_bytes(*b"CORE"), 0];
    out(head.as_bytes())?;
    out(status)?;
    Ok((size_of_val(&head) + status.len()) as u64)
}
