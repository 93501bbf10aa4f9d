//! An ELF file: its bytes, its functions, and the source of each instruction.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use anyhow::{Context, Result, bail};
use object::{Architecture, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use crate::decode::{Instruction, Isa, arm, riscv};

const DATA: [SectionKind; 3] = [
    SectionKind::Data,
    SectionKind::ReadOnlyData,
    SectionKind::ReadOnlyString,
];

/// A function of the source, as the debugging information names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    /// From the checkout, for one of Septum's.
    pub file: String,
    /// Without its path or its generic arguments.
    pub name: String,
}

pub struct Binary<'a> {
    pub isa: &'static Isa,
    file: object::File<'a>,
    /// By address: the contents of each section that is loaded, and whether it is code.
    sections: BTreeMap<u64, (&'a [u8], bool)>,
    /// By address: what a relocation makes of a word, with the program at 0.
    relocated: BTreeMap<u64, u64>,
    /// The start and the end of each compiled function.
    pub functions: BTreeMap<u64, u64>,
    lines: addr2line::Context<EndianSlice<'a, LittleEndian>>,
}

impl<'a> Binary<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = object::File::parse(bytes)?;
        let isa = match file.architecture() {
            Architecture::Aarch64 => &arm::ISA,
            Architecture::Riscv64 => &riscv::ISA,
            other => bail!("it is for {other:?}"),
        };
        let mut sections = BTreeMap::new();
        for section in file.sections() {
            let is_code = section.kind() == SectionKind::Text;
            if is_code || DATA.contains(&section.kind()) {
                sections.insert(section.address(), (section.data()?, is_code));
            }
        }
        let functions = (file.symbols())
            .filter(|it| it.kind() == SymbolKind::Text && it.size() != 0)
            .map(|it| (it.address(), it.address() + it.size()));
        let debugging = |id: SectionId| {
            let data = file.section_by_name(id.name()).map(|it| it.data());
            anyhow::Ok(EndianSlice::new(data.unwrap_or(Ok(&[]))?, LittleEndian))
        };
        let relocations = file.dynamic_relocations().into_iter().flatten();
        Ok(Self {
            relocated: relocations
                .map(|(at, it)| (at, it.addend() as u64))
                .collect(),
            isa,
            sections,
            functions: functions.collect(),
            lines: addr2line::Context::from_dwarf(Dwarf::load(debugging)?)?,
            file,
        })
    }

    pub fn entry(&self) -> u64 {
        self.file.entry()
    }

    pub fn symbol(&self, name: &str) -> Option<u64> {
        Some(self.file.symbol_by_name(name)?.address())
    }

    fn bytes_from(&self, address: u64) -> Option<(&'a [u8], bool)> {
        let (start, &(data, is_code)) = self.sections.range(..=address).next_back()?;
        let rest = data.get((address - start) as usize..)?;
        (!rest.is_empty()).then_some((rest, is_code))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.bytes_from(address).is_some_and(|(_, is_code)| is_code)
    }

    /// A little-endian number of up to `size` bytes.
    pub fn number(&self, address: u64, size: u64) -> Option<u64> {
        let bytes = self.bytes_from(address)?.0.iter().take(size as usize);
        let stored = bytes.rfold(0, |high, &low| high << 8 | u64::from(low));
        Some(self.relocated.get(&address).copied().unwrap_or(stored))
    }

    pub fn instruction(&self, address: u64) -> Result<Instruction> {
        let word = self.number(address, 4).filter(|_| self.is_code(address));
        let word = word.with_context(|| format!("it goes to {address:#x}, which is not code"))?;
        Ok((self.isa.decode)(address, word as u32))
    }

    /// Every word of its data.
    pub fn words(&self) -> BTreeSet<u64> {
        let data = self.sections.iter().filter(|(_, (_, is_code))| !is_code);
        let places = data.flat_map(|(&start, (data, _))| {
            (start.next_multiple_of(8)..start + data.len() as u64).step_by(8)
        });
        places.filter_map(|at| self.number(at, 8)).collect()
    }

    /// Whether the compiler has kept an instruction's line. It drops that of one which it moves or merges.
    pub fn has_line(&self, address: u64) -> bool {
        matches!(self.lines.find_location(address), Ok(Some(place)) if place.line.is_some())
    }

    /// The functions to which an instruction belongs, from the compiled one to the last that was inlined.
    pub fn source(&self, address: u64) -> Vec<Function> {
        let mut frames = self.lines.find_frames(address).skip_all_loads();
        let next = || frames.as_mut().ok()?.next().ok()?;
        let functions = std::iter::from_fn(next).filter_map(|frame| {
            Some(Function {
                file: frame.location?.file?.trim_start_matches("./").into(),
                name: frame
                    .function?
                    .name
                    .to_string_lossy()
                    .split('<')
                    .next()?
                    .into(),
            })
        });
        let mut functions = Vec::from_iter(functions);
        functions.reverse();
        functions
    }

    /// The compiled function at an address. Assembly has no file, and is named after its first label.
    pub fn function(&self, address: u64) -> Function {
        self.source(address).into_iter().next().unwrap_or_else(|| {
            let is_past = |name: &&str| self.symbol(name).is_some_and(|it| it <= address);
            let label = ["vectors", "vector", "_start"].into_iter().find(is_past);
            let (file, name) = (String::new(), label.unwrap_or_default().into());
            Function { file, name }
        })
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` ({})", self.name, self.file)
    }
}

impl Function {
    /// Rust's own library names its functions by their symbols.
    pub fn is_mangled(&self, name: &str) -> bool {
        self.name.ends_with(&format!("{}{name}", name.len()))
    }

    /// A file of Rust's own is named from the root, and one of another crate from its name and version.
    pub fn is_septums(&self) -> bool {
        let folder = self.file.split('/').next().unwrap_or_default();
        !folder.is_empty() && !folder.contains('.')
    }
}
