//! Keeps a hart's extensions from carrying a guest's state into a PD, into its firmware, or into the
//! guest's next life. At boot the kernel turns off what it can, and learns what is left.

use core::arch::asm;

use septum_protocols::riscv::image::letters;
use septum_protocols::riscv::units::csr::{HIDELEG, SISELECT, VSTART};
use septum_protocols::riscv::units::{CSRS, XL_64};
use zerocopy::FromZeros;

use super::controller;

/// The CSRs that a switch or a vCPU's reset deals with, and those that only show parts of others.
#[rustfmt::skip]
const BASIC: [u16; 19] = [
    // The FPU's.
    0x001, 0x002, FCSR,
    // `sstatus`, `sie`, `stvec`, `scounteren`, `sscratch`, `sepc`, `scause`, `stval`, `sip`, `satp`.
    0x100, 0x104, 0x105, 0x106, 0x140, 0x141, 0x142, 0x143, 0x144, 0x180,
    // `vxsat`, `vxrm`, `hie`, `hip`.
    0x009, 0x00a, 0x604, 0x644, HIDELEG, STIMECMP,
];
const FCSR: u16 = 0x003;
const JVT: u16 = 0x017;
const SENVCFG: u16 = 0x10a;
const STIMECMP: u16 = 0x14d;
const MCOUNTINHIBIT: u16 = 0x320;
const HSTATUS: u16 = 0x600;

const _: () = assert!(CSRS.len() <= 64);

/// What [`Extensions::has`] takes, as bits.
pub mod has {
    pub const SENVCFG: u8 = 1 << 0;
    pub const HYPERVISOR: u8 = 1 << 1;
    pub const JVT: u8 = 1 << 2;
    /// An `fcsr` that `mstatus.FS` does not guard.
    pub const ZFINX: u8 = 1 << 3;
    pub const VECTORS: u8 = 1 << 4;
    pub const SELECTOR: u8 = 1 << 5;
    /// Performance counters that are some guest's.
    pub const COUNTERS: u8 = 1 << 6;
    pub const SSTC: u8 = 1 << 7;
}

/// The CSRs that a guest can write, and that U-mode reads or obeys.
#[derive(Clone, Copy, FromZeros)]
pub struct Lent {
    /// It can impose landing pads or pointer masking.
    pub senvcfg: u64,
    /// With `HU` set, U-mode can load and store past its own page tables.
    pub hstatus: u64,
    pub jvt: u64,
    pub fcsr: u64,
    /// `mcountinhibit`. A guest's counters must not count what PDs do.
    pub stopped: u64,
}

impl Lent {
    /// What PDs and firmware run with, and what a guest starts with.
    pub const AT_REST: Self = Self {
        senvcfg: 0,
        hstatus: XL_64,
        jvt: 0,
        fcsr: 0,
        stopped: 0xffff_fff8,
    };
}

/// What a guest can reach on a hart beyond RV64GC.
#[derive(Default)]
pub struct Extensions {
    has: u8,
    /// By position in [`CSRS`].
    pub reachable: u64,
}

/// Writes a CSR of [`Lent`], and gives its old value.
fn swap<const NUMBER: u16>(value: u64) -> u64 {
    let old;
    // SAFETY: callers have checked that the hart has this CSR, which bears only on lower modes.
    unsafe {
        asm!("csrrw {}, {}, {}", lateout(reg) old, const NUMBER, in(reg) value, options(nomem, nostack))
    };
    old
}

impl Extensions {
    pub fn has(&self, any: u8) -> bool {
        self.has & any != 0
    }

    /// Takes note of a CSR that a guest can reach, and says whether the kernel can deal with it.
    pub fn note(&mut self, number: u16) -> bool {
        let feature = match number {
            SENVCFG => has::SENVCFG,
            HSTATUS => has::HYPERVISOR,
            JVT => has::JVT,
            FCSR if csrr!(misa) & letters("f") == 0 => has::ZFINX,
            VSTART => has::VECTORS,
            SISELECT => has::SELECTOR,
            STIMECMP => has::SSTC,
            _ => 0,
        };
        self.has |= feature;
        let position = CSRS.iter().position(|&known| known == number);
        if let Some(position) = position {
            self.reachable |= 1 << position;
        }
        let mut others = BASIC.iter().chain(&controller::CSRS);
        feature != 0 || position.is_some() || others.any(|&known| known == number)
    }

    pub fn note_counters(&mut self) {
        self.has |= has::COUNTERS;
        swap::<MCOUNTINHIBIT>(Lent::AT_REST.stopped);
    }

    /// Gives the hart a vCPU's values. Its PMP entries must be loaded already.
    pub fn load(&self, lent: &Lent) {
        self.exchange(lent, &mut { Lent::AT_REST });
        if self.has(has::HYPERVISOR) {
            // `hfence.gvma`: those translations too may hold the PMP's verdicts.
            barrier!(".insn r 0x73, 0, 0x31, x0, x0, x0");
        }
    }

    /// Takes them out again.
    #[inline(always)]
    pub fn unload(&self, lent: &mut Lent) {
        self.exchange(&Lent::AT_REST, lent);
    }

    #[inline(always)]
    fn exchange(&self, new: &Lent, old: &mut Lent) {
        if self.has(has::SENVCFG) {
            old.senvcfg = swap::<SENVCFG>(new.senvcfg);
        }
        if !self.has(has::HYPERVISOR | has::JVT | has::ZFINX | has::COUNTERS) {
            return;
        }
        if self.has(has::HYPERVISOR) {
            old.hstatus = swap::<HSTATUS>(new.hstatus);
        }
        if self.has(has::JVT) {
            old.jvt = swap::<JVT>(new.jvt);
        }
        if self.has(has::ZFINX) {
            old.fcsr = swap::<FCSR>(new.fcsr);
        }
        if self.has(has::COUNTERS) {
            old.stopped = swap::<MCOUNTINHIBIT>(new.stopped);
        }
    }
}
