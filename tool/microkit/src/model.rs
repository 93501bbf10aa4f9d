//! A plain Microkit 2.3 system, as data.
//!
//! Fields have the names of the XML's attributes, and things refer to each other by name, so a
//! system can be put together in any order. Nothing here is valid until [`check`](crate::check) says so.
//! A `span` is where errors about the thing will point: for generated things, the element they came from.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use septum_source::Span;

/// The size of a small page.
pub const PAGE: u64 = 0x1000;
/// The size of a large page.
pub const LARGE_PAGE: u64 = 0x20_0000;
/// The highest id of a channel, interrupt or vCPU: each is a bit of a badge, and two bits are flags.
pub const MAX_ID: u64 = 61;
/// The most PDs in a system, children included.
pub const MAX_PDS: usize = 63;
/// The highest priority of a PD. Microkit's monitor runs above it.
pub const MAX_PRIORITY: u8 = 254;

/// A whole system.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct System {
    /// The `<memory_region>`s.
    pub regions: Vec<Region>,
    /// The PDs that have no parent.
    pub pds: Vec<Pd>,
    /// The `<channel>`s.
    pub channels: Vec<Channel>,
    /// The `<domains>`.
    pub domains: Option<Domains>,
    /// The `<system>` element.
    pub span: Option<Span>,
}

impl System {
    /// Every PD, each followed by its descendants. This is the order in which Microkit numbers them.
    pub fn all_pds(&self) -> Vec<&Pd> {
        let mut all = Vec::new();
        let mut waiting: Vec<&Pd> = self.pds.iter().rev().collect();
        while let Some(pd) = waiting.pop() {
            all.push(pd);
            waiting.extend(pd.children.iter().rev());
        }
        all
    }

    /// Each channel end that `pd` holds, with the end opposite.
    pub fn ends_of<'a>(&'a self, pd: &'a Pd) -> impl Iterator<Item = (&'a End, &'a End)> {
        let both_ways = |Channel { ends: [a, b], .. }: &'a Channel| [(a, b), (b, a)];
        self.channels
            .iter()
            .flat_map(both_ways)
            .filter(|(own, _)| own.pd == pd.name)
    }

    /// One more than the highest core that a PD or vCPU runs on.
    pub fn cores_needed(&self) -> u32 {
        let highest = |pd: &Pd| {
            pd.vcpus()
                .iter()
                .filter_map(|vcpu| vcpu.cpu)
                .fold(pd.cpu, u32::max)
        };
        self.all_pds()
            .into_iter()
            .map(highest)
            .max()
            .unwrap_or(0)
            .saturating_add(1)
    }
}

/// Physical memory or device registers.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Unique among regions.
    pub name: String,
    /// In bytes; a multiple of the page size.
    pub size: u64,
    /// [`PAGE`] or [`LARGE_PAGE`]; by default the largest that its addresses allow.
    pub page_size: Option<u64>,
    /// Where it must be; by default anywhere in RAM.
    pub phys_addr: Option<u64>,
    /// What it starts with.
    pub prefill: Option<Prefill>,
    /// If false, the embedded kernel leaves it as found, for a PD to clear. seL4 always zeroes RAM.
    pub zeroed: bool,
    /// Where it is declared.
    pub span: Option<Span>,
}

impl Region {
    /// Zeroed RAM at any address.
    pub fn new(name: impl Into<String>, size: u64) -> Self {
        Self {
            name: name.into(),
            size,
            page_size: None,
            phys_addr: None,
            prefill: None,
            zeroed: true,
            span: None,
        }
    }

    /// RAM that starts with `bytes`, rounded up to whole pages.
    pub fn filled(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        let bytes = bytes.into();
        let size = (bytes.len() as u64).next_multiple_of(PAGE);
        Self {
            prefill: Some(Prefill::Bytes(bytes)),
            ..Self::new(name, size)
        }
    }
}

/// The first contents of a region.
#[derive(Clone, Debug, PartialEq)]
pub enum Prefill {
    /// A file, read when the image is built.
    File {
        /// Where it was found.
        path: PathBuf,
        /// Its length then.
        length: u64,
    },
    /// Bytes that the tool made.
    Bytes(Arc<[u8]>),
    /// What seL4 passes on from the boot loader, by its `prefill_bootinfo` name.
    BootInfo(String),
}

impl Prefill {
    /// How many bytes it gives, if that is known before boot.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::File { length, .. } => Some(*length),
            Self::Bytes(bytes) => Some(bytes.len() as u64),
            Self::BootInfo(_) => None,
        }
    }
}

/// A protection domain.
#[derive(Clone, Debug, PartialEq)]
pub struct Pd {
    /// Unique among PDs.
    pub name: String,
    /// How its parent knows it. Unused if it has none.
    pub id: u64,
    /// The parent's symbol that receives `id`.
    pub setvar_id: Option<String>,
    /// Its priority and CPU time.
    pub schedule: Schedule,
    /// Whether, once initialised, it serves calls on the caller's time.
    pub passive: bool,
    /// In bytes.
    pub stack_size: u64,
    /// Whether it may call the Arm secure monitor.
    pub smc: bool,
    /// Whether it may use floating-point registers.
    pub fpu: bool,
    /// The core that it runs on.
    pub cpu: u32,
    /// Its scheduling domain.
    pub domain: Option<String>,
    /// Whether it may use the embedded kernel's own calls. Means nothing on seL4.
    pub extensions: bool,
    /// Its code.
    pub program: Program,
    /// The regions that it sees.
    pub maps: Vec<Map>,
    /// The lines that it owns.
    pub irqs: Vec<Irq>,
    /// Its `<setvar>` elements.
    pub setvars: Vec<SetVar>,
    /// The contents of its `<cspace>`.
    pub caps: Vec<Cap>,
    /// The PDs whose faults it handles.
    pub children: Vec<Pd>,
    /// The virtual machine whose faults it handles.
    pub vm: Option<Vm>,
    /// Where it is declared.
    pub span: Option<Span>,
}

impl Pd {
    /// A PD with Microkit's defaults. `program` is absolute, or found on the search path.
    pub fn new(name: impl Into<String>, program: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            id: 0,
            setvar_id: None,
            schedule: Schedule::at(0),
            passive: false,
            stack_size: 0x2000,
            smc: false,
            fpu: true,
            cpu: 0,
            domain: None,
            extensions: false,
            program: Program {
                path: program.into(),
                path_for_symbols: None,
                span: None,
            },
            maps: Vec::new(),
            irqs: Vec::new(),
            setvars: Vec::new(),
            caps: Vec::new(),
            children: Vec::new(),
            vm: None,
            span: None,
        }
    }

    /// Its virtual machine's vCPUs, if it has one.
    pub fn vcpus(&self) -> &[Vcpu] {
        self.vm.as_ref().map_or(&[], |vm| &vm.vcpus)
    }
}

/// A `<program_image>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// The ELF file.
    pub path: PathBuf,
    /// Another ELF file with its symbols, if it is stripped.
    pub path_for_symbols: Option<PathBuf>,
    /// Where it is named; if `None`, errors point at the PD.
    pub span: Option<Span>,
}

/// A thread's priority and CPU time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// Higher runs first.
    pub priority: u8,
    /// Microseconds of each period.
    pub budget: u64,
    /// In microseconds. If it equals the budget, equals take turns of that length.
    pub period: u64,
}

impl Schedule {
    /// Microkit's default: no limit, and turns of a millisecond.
    pub const fn at(priority: u8) -> Self {
        Self {
            priority,
            budget: 1000,
            period: 1000,
        }
    }
}

/// Access rights. Displays as the XML writes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Perms {
    /// May load.
    pub read: bool,
    /// May store.
    pub write: bool,
    /// May fetch instructions.
    pub execute: bool,
}

impl Perms {
    /// Read only.
    pub const R: Self = Self {
        read: true,
        write: false,
        execute: false,
    };
    /// Read and write.
    pub const RW: Self = Self {
        write: true,
        ..Self::R
    };
    /// Read and execute.
    pub const RX: Self = Self {
        execute: true,
        ..Self::R
    };
    /// Everything.
    pub const RWX: Self = Self {
        execute: true,
        ..Self::RW
    };
}

impl fmt::Display for Perms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = [(self.read, "r"), (self.write, "w"), (self.execute, "x")];
        letters
            .iter()
            .filter(|(granted, _)| *granted)
            .try_for_each(|(_, letter)| f.write_str(letter))
    }
}

/// A region in an address space.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    /// The region's name.
    pub mr: String,
    /// Where it appears.
    pub vaddr: u64,
    /// What may be done with it.
    pub perms: Perms,
    /// If false, it is mapped as device memory.
    pub cached: bool,
    /// The symbol that receives `vaddr`. Like the next two, for a PD only.
    pub setvar_vaddr: Option<String>,
    /// The symbol that receives the region's size.
    pub setvar_size: Option<String>,
    /// The symbol that receives the length of the region's prefill.
    pub setvar_prefill_size: Option<String>,
    /// Where it is declared.
    pub span: Option<Span>,
}

impl Map {
    /// A cached map that sets no symbols.
    pub fn new(mr: impl Into<String>, vaddr: u64, perms: Perms) -> Self {
        Self {
            mr: mr.into(),
            vaddr,
            perms,
            cached: true,
            setvar_vaddr: None,
            setvar_size: None,
            setvar_prefill_size: None,
            span: None,
        }
    }
}

/// How a line signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// For as long as it is asserted.
    Level,
    /// Once each time it is asserted.
    Edge,
}

/// A physical interrupt line, delivered as a notification.
#[derive(Clone, Debug, PartialEq)]
pub struct Irq {
    /// The line's number at the controller.
    pub irq: u64,
    /// The channel on which it arrives.
    pub id: u64,
    /// How it signals.
    pub trigger: Trigger,
    /// The symbol that receives `id`.
    pub setvar_id: Option<String>,
    /// Where it is declared.
    pub span: Option<Span>,
}

impl Irq {
    /// A line that sets no symbol.
    pub fn new(irq: u64, id: u64, trigger: Trigger) -> Self {
        Self {
            irq,
            id,
            trigger,
            setvar_id: None,
            span: None,
        }
    }
}

/// A symbol that receives a region's physical address.
#[derive(Clone, Debug, PartialEq)]
pub struct SetVar {
    /// The symbol.
    pub symbol: String,
    /// The region's name.
    pub region_paddr: String,
    /// Where it is declared.
    pub span: Option<Span>,
}

/// A capability to part of a PD, in a `<cspace>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cap {
    /// Its element: `cap_tcb`, `cap_sc` or `cap_vspace`.
    pub kind: String,
    /// Where it goes.
    pub slot: u64,
    /// The name of the PD that it gives control of.
    pub pd: String,
    /// Where it is declared.
    pub span: Option<Span>,
}

/// A virtual machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Vm {
    /// Unique among virtual machines.
    pub name: String,
    /// The priority and CPU time of each vCPU.
    pub schedule: Schedule,
    /// At least one.
    pub vcpus: Vec<Vcpu>,
    /// The regions that the guest sees; `vaddr` is the guest's physical address.
    pub maps: Vec<Map>,
    /// Where it is declared.
    pub span: Option<Span>,
}

/// One core of a virtual machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Vcpu {
    /// How the parent knows it. Children share these numbers.
    pub id: u64,
    /// The core that it runs on; by default its parent's.
    pub cpu: Option<u32>,
    /// Where it is declared.
    pub span: Option<Span>,
}

/// A link between two PDs.
#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    /// Its two ends.
    pub ends: [End; 2],
    /// Where it is declared.
    pub span: Option<Span>,
}

/// One PD's end of a channel.
#[derive(Clone, Debug, PartialEq)]
pub struct End {
    /// The PD's name.
    pub pd: String,
    /// How that PD knows the channel.
    pub id: u64,
    /// Whether it may call the other end.
    pub pp: bool,
    /// Whether it may notify the other end.
    pub notify: bool,
    /// The symbol that receives `id`.
    pub setvar_id: Option<String>,
    /// Where it is declared; if `None`, errors point at the channel.
    pub span: Option<Span>,
}

impl End {
    /// An end that may notify but not call.
    pub fn new(pd: impl Into<String>, id: u64) -> Self {
        Self {
            pd: pd.into(),
            id,
            pp: false,
            notify: true,
            setvar_id: None,
            span: None,
        }
    }
}

/// seL4's domain scheduler.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Domains {
    /// Each domain's name, and its number if the file fixes it.
    pub domains: Vec<(String, Option<u64>)>,
    /// Each turn's domain and duration (`1000 us`, `50 ticks`); `None` is an end marker.
    pub schedule: Vec<Option<(String, String)>>,
    /// The turn that comes first.
    pub start_index: Option<u64>,
    /// Where in the kernel's table the schedule goes.
    pub index_shift: Option<u64>,
    /// Where it is declared.
    pub span: Option<Span>,
}
