//! A guest's ELF file: of 32 or 64 bits, and of either byte order.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use object::Endianness;
use object::elf::{
    ELFCLASS32, EM_AARCH64, EM_ARM, EM_RISCV, EM_X86_64, ET_DYN, ET_EXEC, FileHeader32,
    FileHeader64, PT_LOAD, SHF_ALLOC, SHT_SYMTAB, STT_FUNC,
};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use septum_board::Arch;
use septum_board::extent::Extent;
use septum_protocols::config::{MAX_SEGMENTS, Symbol};

use crate::image::{Image, REBUILD, State};
use crate::segment::Segment;

const DAMAGED: &str = "is a damaged ELF file";

/// An error reads on from the file's name.
pub fn parse(file: &Bytes, arch: Arch) -> Result<(Image, State)> {
    match file.get(4) == Some(&ELFCLASS32.0) {
        true => parse_as::<FileHeader32<Endianness>>(file, arch),
        false => parse_as::<FileHeader64<Endianness>>(file, arch),
    }
}

/// What kind of code a file has, unless the board cannot run that.
fn state_of<Elf: FileHeader>(header: &Elf, order: Elf::Endian, arch: Arch) -> Result<State> {
    /// In `e_flags`: only the data is big-endian, as it must be from Armv7 on.
    const BE8: u32 = 0x80_0000;
    let (is_64, is_big_endian) = (header.is_class_64(), header.is_big_endian());
    let foreign = match header.e_machine(order) {
        EM_ARM if is_big_endian && header.e_flags(order).0 & BE8 == 0 => {
            bail!("has big-endian instructions; link it with `--be8`")
        }
        machine @ (EM_AARCH64 | EM_ARM) if arch == Arch::Aarch64 => {
            return Ok(State {
                is_aarch32: machine == EM_ARM,
                is_big_endian,
            });
        }
        EM_RISCV if !is_64 => "32-bit RISC-V",
        EM_RISCV if is_big_endian => "big-endian RISC-V",
        EM_RISCV if arch == Arch::Riscv64 => return Ok(State::default()),
        EM_AARCH64 => "AArch64",
        EM_ARM => "32-bit Arm",
        EM_RISCV => "RISC-V",
        EM_X86_64 => "x86-64",
        _ => "another architecture",
    };
    bail!("is built for {foreign}, and the board is {arch}; {REBUILD}")
}

fn parse_as<Elf: FileHeader>(file: &Bytes, arch: Arch) -> Result<(Image, State)> {
    let bytes = &file[..];
    let header = Elf::parse(bytes).context(DAMAGED)?;
    let order = header.endian().context(DAMAGED)?;
    let state = state_of(header, order, arch)?;
    ensure!(
        matches!(header.e_type(order), ET_EXEC | ET_DYN),
        "is not linked as an executable"
    );

    let entry: u64 = header.e_entry(order).into();
    let (mut physical_entry, mut headers) = (None, Extent::new(0, 0));
    let first_section = first_section(header, order, bytes).context(DAMAGED)?;
    let mut segments: Vec<Segment> = Vec::new();
    for program in header.program_headers(order, bytes).context(DAMAGED)? {
        let place = Extent::new(program.p_paddr(order).into(), program.p_memsz(order).into());
        if program.p_type(order) != PT_LOAD || place.size == 0 {
            continue;
        }
        let data = program.data(order, bytes).ok().context(DAMAGED)?;
        ensure!(data.len() as u64 <= place.size, DAMAGED);
        ensure!(
            place.is_valid(),
            "has a segment at {place}, which is no physical address"
        );
        // The initrd and the tree take one each.
        ensure!(
            segments.len() < MAX_SEGMENTS - 2,
            "has more than {} segments",
            MAX_SEGMENTS - 2
        );
        if let Some(other) = segments.iter().find(|other| other.place.overlaps(place)) {
            bail!("has overlapping segments, at {} and {place}", other.place);
        }
        // The MMU is off at entry, so a kernel linked to run elsewhere starts at its load address.
        let offset = entry.wrapping_sub(program.p_vaddr(order).into());
        if offset < place.size {
            physical_entry = Some(place.base + offset);
        }
        if let (0, Some(first)) = (program.p_offset(order).into(), first_section) {
            headers = Extent::new(place.base, first.min(data.len() as u64));
        }
        segments.push(Segment {
            place,
            bytes: file.slice_ref(data),
        });
    }
    ensure!(!segments.is_empty(), "has nothing to load");
    let image = Image::Elf {
        segments,
        entry: physical_entry.unwrap_or(entry),
        symbols: functions(header, order, bytes).context(DAMAGED)?,
        headers,
        movable: arch == Arch::Riscv64 && header.e_type(order) == ET_DYN,
    };
    Ok((image, state))
}

/// The offset in the file of the first section that is loaded.
fn first_section<Elf: FileHeader>(
    header: &Elf,
    order: Elf::Endian,
    bytes: &[u8],
) -> object::Result<Option<u64>> {
    let sections = header.section_headers(order, bytes)?.iter();
    let loaded = sections
        .filter(|it| it.sh_flags(order).contains(SHF_ALLOC) && it.sh_size(order).into() > 0);
    Ok(loaded.map(|section| section.sh_offset(order).into()).min())
}

/// The functions that fault reports can name, by address.
fn functions<Elf: FileHeader>(
    header: &Elf,
    order: Elf::Endian,
    bytes: &[u8],
) -> object::Result<Vec<Symbol>> {
    /// Any number of symbols can share one name, of any length.
    const LONGEST_NAME: usize = 4096;
    let table = header
        .sections(order, bytes)?
        .symbols(order, bytes, SHT_SYMTAB)?;
    let mut functions = Vec::new();
    for symbol in table
        .iter()
        .filter(|s| s.st_type() == STT_FUNC && s.st_size(order).into() > 0)
    {
        let name = table.symbol_name(order, symbol)?;
        let name = String::from_utf8_lossy(&name[..name.len().min(LONGEST_NAME)]);
        let name = format!("{:#}", rustc_demangle::demangle(&name));
        let name = name.replace(|c: char| c != ' ' && !c.is_ascii_graphic(), "?");
        functions.push(Symbol {
            // The lowest bit marks a function of Thumb code.
            start: symbol.st_value(order).into() & !1,
            size: symbol.st_size(order).into(),
            name: septum_model::padded(&name),
        });
    }
    functions.sort_by_key(|function| function.start);
    Ok(functions)
}
