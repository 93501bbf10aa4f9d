//! Deprivileged RISC-V firmware: what the tool tells a monitor, and what a monitor and the kernel
//! tell each other.
//!
//! Each hart of such a partition has a monitor PD, with no capability but this protocol. When the
//! hart's vCPU traps, the kernel fills the [`Context`] and the monitor's [`RUN`] returns. The
//! monitor changes the context and calls [`RUN`] again. The kernel trusts none of it.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::config::Window;
use crate::riscv::image::{Pmp, pmp};
use crate::status::Cause;
use crate::wiring::MAX_VCPUS;

/// The system call that carries out the [`Context`], and returns at the vCPU's next exit. The
/// first only waits for the vCPU to start.
pub const RUN: i64 = -65;
/// The offset of the [`Context`] in the page of a monitor's IPC buffer.
pub const CONTEXT: u64 = 0x800;
/// The label of the fault that [`action::GIVE_UP`] raises. Its words are the pc, the
/// [`Context::value`], and a [`Failure`] from [`Context::cause`].
pub const FAULT: u64 = 0x38;

/// A monitor's priority.
pub const PRIORITY: u8 = crate::wiring::GUEST_PRIORITY + 2;
/// Its stack size.
pub const STACK_SIZE: u64 = 0x4000;
/// Its number as the broker's child is `CHILDREN` plus its vCPU's.
pub const CHILDREN: usize = 40;
/// Where it maps what a partition's monitors share.
pub const SHARED: u64 = 0x1010_0000;
/// The size of that.
pub const SHARED_SIZE: u64 = 0x2000;
/// Where it maps the partition's RAM.
pub const RAM: u64 = crate::wiring::broker::GUEST_RAM;

/// The PMP entries that a monitor may fill: all but the first, which is the broker's.
pub const PMP_ENTRIES: usize = 15;
/// The most [`Plain`] registers.
pub const PLAIN: usize = 8;
/// The most [`Grant`]s.
pub const MAX_GRANTS: usize = 32;

/// The registers of a hart that a guest can set.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
#[allow(missing_docs, reason = "the names are the manual's")]
pub struct Registers {
    pub x: [u64; 32],
    pub pc: u64,
    pub supervisor: Supervisor,
}

/// The supervisor's CSRs that are no view of the machine's.
#[derive(Clone, Copy, Debug, Default, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
#[allow(missing_docs, reason = "the names are the manual's")]
pub struct Supervisor {
    pub stvec: u64,
    pub sscratch: u64,
    pub sepc: u64,
    pub scause: u64,
    pub stval: u64,
    pub satp: u64,
    pub scounteren: u64,
}

/// PMP entries, from the second on. The kernel takes all rights from one that grants more than
/// the partition has.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct View {
    /// Their `pmpaddr`.
    pub addresses: [u64; PMP_ENTRIES],
    /// Their bytes of `pmpcfg`, and a spare one.
    pub configs: [u8; PMP_ENTRIES + 1],
}

impl View {
    /// These entries, for a hart whose smallest region has `grain` bytes. Such a hart takes the low
    /// bits of a smaller block's address for ones, which can give it a size of any extent. So that
    /// entry is turned off. It rounds a range within a page, and a partition owns whole pages.
    pub fn at_grain(mut self, grain: u64) -> Self {
        for (config, address) in self.configs.iter_mut().zip(self.addresses) {
            let words = match *config & pmp::NAPOT {
                pmp::NA4 => 1,
                pmp::NAPOT => (address ^ address.wrapping_add(1)).saturating_add(1),
                _ => continue,
            };
            if words < grain / 4 {
                *config = 0;
            }
        }
        self
    }

    /// The registers for these entries. One keeps its rights only if an entry of `granted` covers it
    /// and has them too. None is locked, and the first is left as `granted` has it.
    pub fn clamped(&self, granted: &Pmp) -> Pmp {
        let mut real = Pmp {
            settings: [0; 2],
            ..*granted
        };
        real.addresses[1..].copy_from_slice(&self.addresses);
        for (at, &config) in (1..pmp::ENTRIES).zip(&self.configs) {
            let (first, last) = words(&real, at, config);
            let covers = |entry: usize| {
                let setting = (granted.settings[entry / 8] >> (entry % 8 * 8)) as u8;
                let (low, high) = words(granted, entry, setting);
                low <= first && last <= high && config & !setting & RIGHTS == 0
            };
            if first <= last && (1..pmp::ENTRIES).any(covers) {
                real.settings[at / 8] |= u64::from(config & (pmp::NAPOT | RIGHTS)) << (at % 8 * 8);
            }
        }
        real
    }
}

impl Pmp {
    /// Whether any entry but the first lets an address be executed.
    pub fn executes(&self, address: u64) -> bool {
        (1..pmp::ENTRIES).any(|entry| {
            let setting = (self.settings[entry / 8] >> (entry % 8 * 8)) as u8;
            let (first, last) = words(self, entry, setting);
            setting & pmp::X != 0 && (first..=last).contains(&(address / 4))
        })
    }
}

const RIGHTS: u8 = pmp::R | pmp::W | pmp::X;

/// The first and last word that an entry other than the first would match with a setting. They are
/// in the wrong order if there is none.
fn words(registers: &Pmp, entry: usize, setting: u8) -> (u64, u64) {
    let address = registers.addresses[entry];
    let next = address.wrapping_add(1);
    match setting & pmp::NAPOT {
        0 => (1, 0),
        pmp::TOR => (registers.addresses[entry - 1], address.wrapping_sub(1)),
        pmp::NAPOT => (address & next, address | next),
        _ => (address, address),
    }
}

/// A virtual CSR that the kernel reads and writes for the firmware, without an exit.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Plain {
    /// Its number.
    pub number: u64,
    /// Its value.
    pub value: u64,
    /// The bits in which a write may differ from the value. Any other write is an exit.
    pub free: u64,
}

/// A vCPU, between an exit and the next [`RUN`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Context {
    /// Both ways. With [`flag::FIRMWARE`] the kernel leaves the supervisor's alone.
    pub registers: Registers,
    /// Both ways: the bits of `sstatus`, with `MPP` (U or S), `MPV`, `TVM`, `TW` and `TSR`.
    pub mstatus: u64,
    /// Both ways: the supervisor's bits, and H's. One that is not delegated causes exits.
    pub mie: u64,
    /// Both ways.
    pub plain: [Plain; PLAIN],

    /// At an exit: `mcause`, or one of [`exit`]. For [`action::ACCESS`], that of the access fault.
    pub cause: u64,
    /// At an exit: `mtval`, or the guest-physical address of a guest-page fault. For
    /// [`action::ACCESS`], the physical address. With [`flag::VM`], that of the VM's units.
    pub value: u64,
    /// At an exit: the supervisor's bits.
    pub mip: u64,
    /// At an exit: `mcycle`, `mtime` and `minstret`.
    pub counters: [u64; 3],
    /// At [`exit::START`]: `misa`, `mvendorid`, `marchid` and `mimpid`.
    pub identity: [u64; 4],

    /// One of [`action`].
    pub action: u64,
    /// For [`action::ACCESS`]. At a guest-page fault: the instruction, or 0.
    pub instruction: u64,
    /// Bits from [`flag`].
    pub flags: u64,
    /// The exceptions that the guest takes by itself.
    pub medeleg: u64,
    /// The interrupts that it takes by itself.
    pub mideleg: u64,
    /// The counters that it may read.
    pub mcounteren: u64,
    /// The bits of `mip` to set.
    pub raise: u64,
    /// Those to clear.
    pub lower: u64,
    /// The time of an [`exit::KICKED`].
    pub deadline: u64,
    /// The harts, as bits, whose vCPUs are to have an [`exit::KICKED`]. Only the partition's count.
    pub kick: u64,
    /// What the guest may reach, then what the firmware may. Read only with [`flag::NEW_VIEWS`].
    pub views: [View; 2],
}

const _: () = assert!(CONTEXT + size_of::<Context>() as u64 <= crate::PAGE);

/// Values of [`Context::cause`] that no trap has.
pub mod exit {
    /// The broker has started the vCPU. Its registers mean nothing.
    pub const START: u64 = 1 << 62;
    /// A kick has come, or the deadline, or a wait has ended.
    pub const KICKED: u64 = START + 1;
}

/// Values of [`Context::action`].
pub mod action {
    /// Runs the vCPU.
    pub const RESUME: u64 = 0;
    /// Sleeps until there may be an interrupt, and exits.
    pub const WAIT: u64 = 1;
    /// Has Septum answer the SBI call in the registers, as for a guest with no firmware.
    pub const CALL: u64 = 2;
    /// Has the broker carry out a load or store, as for a guest with no firmware.
    pub const ACCESS: u64 = 3;
    /// Reports that the firmware cannot go on.
    pub const GIVE_UP: u64 = 4;
}

/// Why firmware cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It has taken a trap, and its handler is nowhere that it can execute.
    Crashed,
    /// Its PMP needs more real entries than there are.
    PmpTooLarge,
    /// It has tried to enter the guest on a hart that the guest has not started.
    UnaskedEntry,
}

impl Failure {
    /// What health is to hear of the one with a number.
    pub fn cause(number: u64) -> Cause {
        match number {
            1 => Cause::FirmwarePmp,
            2 => Cause::FirmwareEntry,
            _ => Cause::FirmwareCrashed,
        }
    }
}

/// Bits of [`Context::flags`].
pub mod flag {
    /// The firmware runs: in U-mode, unpaged, with its own view and the [`super::Plain`] CSRs.
    pub const FIRMWARE: u64 = 1 << 0;
    /// The kernel deals with the five hot traps.
    pub const HOT: u64 = 1 << 1;
    /// Access faults go to the broker, as for a guest with no firmware.
    pub const DEVICES: u64 = 1 << 2;
    /// [`super::Context::views`] have changed.
    pub const NEW_VIEWS: u64 = 1 << 3;
    /// The floating-point registers are to be zeroed, and the state of every other extension.
    pub const WIPE_FPU: u64 = 1 << 4;
    /// The vCPU reaches its PLIC context directly, whenever the broker lets it.
    pub const CLAIMS: u64 = 1 << 5;
    /// A confidential VM runs, with a view and [units](crate::riscv::units) of its own. Every trap
    /// that it does not take itself is an exit, at which the guest's units are back in the hart.
    /// [`NEW_VIEWS`] then means that the first of the views is the VM's.
    pub const VM: u64 = 1 << 6;
    /// The monitor has had the guest take an exception, which `hstatus` must show.
    pub const TRAPPED: u64 = 1 << 7;
}

/// Values of [`Monitor::policy`].
pub mod policy {
    /// The firmware has the whole partition.
    pub const OPEN: u64 = 0;
    /// The guest is protected from the firmware.
    pub const SANDBOX: u64 = 1;
    /// So it is, and enclaves are protected from both.
    pub const ENCLAVE: u64 = 2;
    /// So it is, and its confidential VMs are protected from both.
    pub const CONFIDENTIAL: u64 = 3;
}

/// Something in a partition's address space.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Grant {
    /// Where it is.
    pub window: Window,
    /// `R`, `W` and `X`, as in `pmpcfg`.
    pub rights: u16,
    /// Whether the broker serves it. If not, the hardware does.
    pub emulated: u16,
    /// Whether it is the guest's own: memory, or a device that can reach memory or speak for it.
    pub private: u32,
}

impl Grant {
    /// A value of [`Self::private`]: it is a device that only a confidential VM reaches.
    pub const CONFIDENTIAL: u32 = 2;
}

/// A monitor's table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Monitor {
    /// One of [`policy`].
    pub policy: u64,
    /// Whether there is a guest above the firmware. If not, the firmware has the interrupts.
    pub has_guest: u64,
    /// The number of this monitor's vCPU.
    pub vcpu: u64,
    /// The number of vCPUs.
    pub vcpus: u64,
    /// By vCPU.
    pub harts: [Hart; MAX_VCPUS],
    /// The most levels of page tables.
    pub levels: u64,
    /// The firmware's first instruction.
    pub entry: u64,
    /// Its first a1 and a2: the device tree, and where OpenSBI learns of the next stage.
    pub arguments: [u64; 2],
    /// The partition's RAM.
    pub ram: Window,
    /// The address of the virtual CLINT.
    pub clint: u64,
    /// The address of the PLIC.
    pub plic: u64,
    /// The address of the virtual test finisher, which powers the partition off or resets it.
    pub finisher: u64,
    /// All that the partition has, lowest first.
    pub grants: [Grant; MAX_GRANTS],
}

/// A hart in a [`Monitor`]'s table.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Hart {
    /// Its `mhartid`.
    pub id: u64,
    /// The number of its PLIC context for M-mode.
    pub machine_context: u32,
    /// The same for S-mode.
    pub supervisor_context: u32,
}
