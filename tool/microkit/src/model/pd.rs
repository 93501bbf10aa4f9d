//! Protection domains and virtual machines.

use std::path::PathBuf;

use septum_source::Span;

use super::Map;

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
    /// If the embedded kernel lends it the core's CPU interface: a spare line that the kernel keeps
    /// there. No file can set this.
    pub knock: Option<u32>,
    /// Where it is declared.
    pub span: Option<Span>,
}
