//! What a RISC-V board's file has and an Arm board's has not: its `[riscv]` table.

use serde::Deserialize;

use crate::extent::Extent;

/// The PLIC's source 0 means "no interrupt".
pub const FIRST_SOURCE: u32 = 1;

/// A RISC-V platform.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Platform {
    /// By core number.
    pub harts: Vec<Modes>,
    /// What the harts with S-mode offer a guest, as a device tree's `riscv,isa` has it.
    pub isa: String,
    /// The widest translation that guests are told of.
    pub mmu: Mmu,
    /// The rate of `mtime`, in hertz.
    pub timebase: u32,
    /// How many PMP entries each hart has.
    pub pmp_entries: u32,
    /// The timers' and IPIs' registers.
    pub clint: Extent,
    /// Present if the board can turn itself off.
    pub power_off: Option<PowerOff>,
    /// Other addresses at which RAM answers. Nobody is given them.
    #[serde(default)]
    pub aliases: Vec<Extent>,
    /// CSRs that a guest can reach and the kernel does not know, which hold and control nothing.
    #[serde(default)]
    pub harmless_csrs: Vec<u16>,
    /// The vendor's CSRs that a partition's firmware may use.
    #[serde(default)]
    pub firmware_csrs: Vec<FirmwareCsr>,
    /// The size of the blocks of Zicbom, Zicbop and Zicboz.
    #[serde(default = "usual_block_size")]
    pub block_size: u32,
    /// How many counters each hart has from `mhpmcounter3` up, if guests may have counters.
    pub counters: Option<u32>,
    /// What those can count.
    #[serde(default)]
    pub events: Vec<Event>,
    /// An interrupt that only a hart with no S-mode takes.
    pub local_irq: Option<LocalIrq>,
}

fn usual_block_size() -> u32 {
    64
}

/// A vendor's CSR.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FirmwareCsr {
    /// Its number.
    pub number: u16,
    /// The bits that firmware may change.
    #[serde(default)]
    pub writable: u64,
}

/// One of the SBI's events.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    /// Its `event_idx`.
    pub event: u32,
    /// Its value of `mhpmevent`.
    pub selector: u64,
    /// The counters that can count it, as bits, unless all can.
    pub counters: Option<u32>,
}

/// An interrupt of one hart, and the line under which a PD gets it.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocalIrq {
    /// The hart.
    pub hart: u32,
    /// Its bit in `mip`.
    pub bit: u32,
    /// A number above those of the real sources.
    pub irq: u32,
}

/// The extensions that need more of M-mode than the kernel gives, and so are kept from guests.
const WITHHELD: [&str; 12] = [
    "sdtrig",
    "smcdeleg",
    "smcntrpmf",
    "smctr",
    "smdbltrp",
    "smmpm",
    "smnpm",
    "ssccfg",
    "ssctr",
    "ssdbltrp",
    "ssqosid",
    "zicfiss",
];

/// The modes in which a hart takes interrupts. Each has a PLIC context, in this order.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub enum Modes {
    /// Machine mode alone, so it can run no guest.
    M,
    /// Machine and supervisor mode.
    #[serde(rename = "MS")]
    MAndS,
}

/// The widest address translation that guests are told of.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mmu {
    /// Three levels of tables.
    Sv39 = 39,
    /// Four levels.
    Sv48 = 48,
    /// Five levels.
    Sv57 = 57,
}

/// The 32-bit write that turns the board off.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PowerOff {
    /// The register.
    pub address: u64,
    /// What is written.
    pub value: u32,
}

impl Platform {
    /// Whether a core can run a guest.
    pub fn has_supervisor(&self, core: usize) -> bool {
        self.harts[core] == Modes::MAndS
    }

    /// The PLIC context that interrupts a core in M-mode.
    pub fn machine_context(&self, core: usize) -> u32 {
        (0..core)
            .map(|earlier| 1 + u32::from(self.has_supervisor(earlier)))
            .sum()
    }

    /// The PLIC context that interrupts a core in S-mode.
    pub fn supervisor_context(&self, core: usize) -> Option<u32> {
        self.has_supervisor(core)
            .then(|| self.machine_context(core) + 1)
    }

    /// The names in `isa`, without the base's `rv64`.
    pub fn extensions(&self) -> impl Iterator<Item = &str> {
        let mut parts = self.isa.trim_start_matches("rv64").split('_');
        let letters = parts.next().unwrap_or_default();
        letters.split_inclusive(|_| true).chain(parts)
    }

    /// Whether `isa` has a name.
    pub fn has(&self, extension: &str) -> bool {
        self.extensions().any(|name| name == extension)
    }

    /// Those that no guest gets, although `isa` has them.
    pub fn withheld(&self) -> impl Iterator<Item = &str> {
        self.extensions().filter(|name| WITHHELD.contains(name))
    }

    /// Those that a guest gets. Firmware reads its tree too, and has none of M-mode's part of them.
    pub fn offered(&self, has_counters: bool, has_firmware: bool) -> Vec<&str> {
        let is_offered = |name: &&str| match *name {
            "zihpm" | "sscofpmf" => has_counters,
            "smaia" | "smcsrind" | "smepmp" | "smrnmi" => !has_firmware,
            name => !WITHHELD.contains(&name),
        };
        self.extensions().filter(is_offered).collect()
    }

    /// The counters of a guest that has them, as `mcounteren` numbers them.
    pub fn counter_bits(&self) -> u64 {
        self.counters
            .map_or(0, |count| ((1 << count) - 1) << 3 | 0b101)
    }

    /// The addresses that belong to no partition, each with its key and what it is.
    pub fn reserved(&self) -> Vec<(&'static str, &'static str, Extent)> {
        let switch = self.power_off.map(|off| Extent::new(off.address, 4));
        let switch = switch.map(|place| match place.is_valid() {
            true => place.pages(),
            false => place,
        });
        let aliases = self.aliases.iter();
        [("riscv.clint", "the CLINT", self.clint)]
            .into_iter()
            .chain(switch.map(|page| ("riscv.power_off", "the power switch", page)))
            .chain(aliases.map(|&alias| ("riscv.aliases", "an alias of RAM", alias)))
            .collect()
    }
}
