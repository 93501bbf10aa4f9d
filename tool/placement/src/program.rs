//! Reads a guest's program from its file, which may be compressed, or wrapped for a boot loader.

use std::io::{self, BufReader, Cursor, Read, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use septum_board::Board;
use septum_host::{Size, files};
use septum_model::Partition;
use septum_source::{Diagnostics, Spanned, blame};
use septum_unpack::{Compression, Input, MARK, peek};

use crate::image::{Image, State};
use crate::{elf, wrapped};

const ELF: &[u8] = b"\x7fELF";
/// What a file may hold that is not loaded: an ELF's debug information, or a FIT's other images.
const UNLOADED: u64 = 512 << 20;
/// The most wrappers round a program. A FIT round an EFI zboot has two.
const WRAPPERS: usize = 3;

/// What a guest's file holds.
pub struct Program {
    pub image: Image,
    pub state: State,
    /// Whether it is an ELF file, and not merely a flat binary with an address.
    pub is_elf: bool,
    /// That of a FIT image.
    pub initrd: Option<Bytes>,
}

/// The most that a partition can be given to load.
pub fn room(partition: &Partition, board: &Board) -> u64 {
    let largest = board.banks().map(|bank| bank.size).max().unwrap_or(0);
    (partition.all_memory()).map_or(largest, |memory| memory.value.min(largest))
}

/// Reads the program that was found at `path` for `name`.
pub fn read(
    (name, path): (&Spanned<String>, &Path),
    partition: &Partition,
    board: &Board,
    report: &mut Diagnostics,
) -> Option<Program> {
    let (file, size) = blame(files::open(path), name.span, report)?;
    let mut reader = Reader {
        board,
        room: room(partition, board),
        ignored: None,
    };
    let program = reader.program(&mut BufReader::new(file), size);
    if let Some((count, compression)) = reader.ignored {
        let message = format!(
            "`{}` has {count} bytes after its {compression} data, which are not loaded",
            name.value
        );
        (report.warning(name.span, message))
            .help("give an appended device tree or initrd as an element of its own");
    }
    let program = program.map_err(|why| anyhow::anyhow!("`{}` {why:#}", name.value));
    let mut program = blame(program, name.span, report)?;
    if let Some(given) = partition.kernel.as_ref().and_then(|it| it.is_aarch32) {
        if given.value != program.state.is_aarch32 && (program.is_elf || !program.image.is_flat()) {
            let bits = if given.value { 64 } else { 32 };
            let message = format!("`{}` is {bits}-bit code", name.value);
            (report.error(given.span, message)).help("only a flat binary needs `state`");
        }
        program.state.is_aarch32 = given.value;
    }
    Some(program)
}

/// Its errors read on from the file's name.
struct Reader<'a> {
    board: &'a Board,
    room: u64,
    /// The bytes that have followed compressed data, unless they were only padding.
    ignored: Option<(u64, Compression)>,
}

impl Reader<'_> {
    fn program(&mut self, file: &mut dyn Input, size: u64) -> Result<Program> {
        let mut bytes = self.contents(file, size)?;
        let (mut addresses, mut initrd, mut is_aarch32) = (None, None, false);
        for _ in 0..=WRAPPERS {
            if !wrapped::is_wrapped(&bytes) {
                let is_elf = bytes.starts_with(ELF);
                let (image, mut state) = match is_elf {
                    true => elf::parse(&bytes, self.board.arch)?,
                    false => Image::parse(bytes, self.board.arch)?,
                };
                state.is_aarch32 |= is_aarch32 && image.is_flat();
                return Ok(Program {
                    image: image.linked_at(addresses)?,
                    state,
                    is_elf,
                    initrd,
                });
            }
            let inner = wrapped::open(&bytes, self.board)?;
            (addresses, initrd) = (addresses.or(inner.addresses), initrd.or(inner.initrd));
            is_aarch32 |= inner.is_aarch32;
            bytes = match Compression::of(&inner.program) {
                Some(how) => self.unpack(how, &mut Cursor::new(inner.program))?,
                None => inner.program,
            };
        }
        bail!("has more than {WRAPPERS} wrappers round its program")
    }

    fn contents(&mut self, file: &mut dyn Input, size: u64) -> Result<Bytes> {
        let start = peek(file).context("cannot be read")?;
        if let Some(how) = Compression::of(&start) {
            return self.unpack(how, file);
        }
        let limit = match start.starts_with(ELF) {
            true => self.limit(&start).max(self.board.memory.size),
            false => self.limit(&start),
        };
        ensure!(
            size <= limit,
            "is too large for its partition: {}, with room for {}",
            Size(size),
            Size(self.room)
        );
        Ok(files::read_exactly(file, size)
            .context("cannot be read")?
            .into())
    }

    /// The most that may be read of something that starts with these bytes.
    fn limit(&self, start: &[u8]) -> u64 {
        match start.starts_with(ELF) || wrapped::is_wrapped(start) {
            true => self.room + UNLOADED,
            false => self.room,
        }
    }

    /// The input is unpacked once to measure it, so that one that is too large takes no memory.
    fn unpack(&mut self, how: Compression, input: &mut dyn Input) -> Result<Bytes> {
        let pass = |input: &mut dyn Input, output: &mut dyn io::Write, limit| {
            let size = input
                .rewind()
                .and_then(|()| how.unpack(input, output, limit));
            size.with_context(|| format!("is a damaged {how} file"))
        };
        let mut bytes = Vec::new();
        pass(input, &mut bytes, MARK as u64)?;
        let limit = self.limit(&bytes);
        let size = pass(input, &mut io::sink(), limit + 1)?;
        ensure!(
            size <= limit,
            "is too large for its partition: over {} unpacked",
            Size(limit)
        );
        self.note_rest(how, input, size)?;
        bytes.clear();
        bytes.try_reserve_exact(size as usize)?;
        pass(input, &mut bytes, size)?;
        Ok(bytes.into())
    }

    /// Looks at what follows data that has unpacked to `size` bytes.
    fn note_rest(&mut self, how: Compression, input: &mut dyn Input, size: u64) -> Result<()> {
        let end_of_data = input.stream_position()?;
        let is_size = peek(input)? == (size as u32).to_le_bytes();
        let is_padding = (input.take(self.room).bytes()).all(|byte| matches!(byte, Ok(0)));
        let count = input.seek(SeekFrom::End(0))? - end_of_data;
        if !(is_size || is_padding && count <= self.room) {
            self.ignored = Some((count, how));
        }
        Ok(())
    }
}
