//! The CSRs of a virtual hart: RV64GC with S and U, version 1.12, and no other extension but
//! what an [IMSIC file](crate::file) needs.
//! It has no debug triggers, which software learns from the exception at `tselect`.
//!
//! The floating-point CSRs are not here, since U-mode reaches the real ones.

#![allow(missing_docs, reason = "the names are the manual's")]

use crate::hart::{Hart, Mode, interrupt};

pub const SSTATUS: u16 = 0x100;
pub const SIE: u16 = 0x104;
pub const STVEC: u16 = 0x105;
pub const SCOUNTEREN: u16 = 0x106;
pub const SENVCFG: u16 = 0x10a;
pub const SSCRATCH: u16 = 0x140;
pub const SEPC: u16 = 0x141;
pub const SCAUSE: u16 = 0x142;
pub const STVAL: u16 = 0x143;
pub const SIP: u16 = 0x144;
pub const SATP: u16 = 0x180;
pub const MSTATUS: u16 = 0x300;
pub const MISA: u16 = 0x301;
pub const MEDELEG: u16 = 0x302;
pub const MIDELEG: u16 = 0x303;
pub const MIE: u16 = 0x304;
pub const MTVEC: u16 = 0x305;
pub const MCOUNTEREN: u16 = 0x306;
pub const MENVCFG: u16 = 0x30a;
pub const MCOUNTINHIBIT: u16 = 0x320;
pub const MHPMEVENT3: u16 = 0x323;
pub const MHPMEVENT31: u16 = 0x33f;
pub const MSCRATCH: u16 = 0x340;
pub const MEPC: u16 = 0x341;
pub const MCAUSE: u16 = 0x342;
pub const MTVAL: u16 = 0x343;
pub const MIP: u16 = 0x344;
pub const PMPCFG0: u16 = 0x3a0;
pub const PMPCFG2: u16 = 0x3a2;
pub const PMPADDR0: u16 = 0x3b0;
pub const PMPADDR15: u16 = 0x3bf;
pub const MCYCLE: u16 = 0xb00;
pub const MINSTRET: u16 = 0xb02;
pub const MHPMCOUNTER3: u16 = 0xb03;
pub const MHPMCOUNTER31: u16 = 0xb1f;
pub const CYCLE: u16 = 0xc00;
pub const INSTRET: u16 = 0xc02;
pub const HPMCOUNTER3: u16 = 0xc03;
pub const HPMCOUNTER31: u16 = 0xc1f;
pub const MVENDORID: u16 = 0xf11;
pub const MIMPID: u16 = 0xf13;
pub const MHARTID: u16 = 0xf14;
pub const MCONFIGPTR: u16 = 0xf15;
/// Smaia's, on a hart with an IMSIC file.
pub const MTOPI: u16 = 0xfb0;

/// Fields of `mstatus` (section 3.1.6).
pub mod status {
    pub const SIE: u64 = 1 << 1;
    pub const MIE: u64 = 1 << 3;
    pub const SPIE: u64 = 1 << 5;
    pub const MPIE: u64 = 1 << 7;
    pub const SPP: u64 = 1 << 8;
    pub const MPP_SHIFT: u32 = 11;
    pub const MPP: u64 = 3 << MPP_SHIFT;
    pub const FS: u64 = 3 << 13;
    pub const MPRV: u64 = 1 << 17;
    pub const SUM: u64 = 1 << 18;
    pub const MXR: u64 = 1 << 19;
    pub const TVM: u64 = 1 << 20;
    pub const TW: u64 = 1 << 21;
    pub const TSR: u64 = 1 << 22;
    pub const UXL: u64 = 2 << 32;
    pub const SXL: u64 = 2 << 34;
    pub const SD: u64 = 1 << 63;

    /// What `sstatus` can write.
    pub const SUPERVISOR: u64 = SIE | SPIE | SPP | FS | SUM | MXR;
    /// What makes the supervisor's instructions trap.
    pub const INTERCEPTS: u64 = TVM | TW | TSR;
    /// What `mstatus` can write.
    pub const MACHINE: u64 = SUPERVISOR | INTERCEPTS | MIE | MPIE | MPP | MPRV;
}

/// The exceptions that exist and can come from below M-mode.
pub const DELEGABLE: u64 = 0xb3ff;
/// `cycle`, `time` and `instret`. The other counters are zero.
const COUNTERS: u64 = 0b111;

impl Hart<'_> {
    /// Reads a CSR, or gives `None` if the current mode has no such register.
    #[inline]
    pub fn read(&self, csr: u16) -> Option<u64> {
        if !self.may_use(csr) {
            return None;
        }
        let supervisor = &self.context.registers.supervisor;
        Some(match csr {
            SSTATUS => self.status() & (status::SUPERVISOR | status::UXL | status::SD),
            SIE => self.mie & self.mideleg,
            STVEC => supervisor.stvec,
            SCOUNTEREN => supervisor.scounteren,
            SSCRATCH => supervisor.sscratch,
            SEPC => supervisor.sepc,
            SCAUSE => supervisor.scause,
            STVAL => supervisor.stval,
            SIP => self.mip & self.mideleg,
            SATP => supervisor.satp,
            MSTATUS => self.status(),
            MISA => self.context.identity[0],
            MEDELEG => self.medeleg,
            MIDELEG => self.mideleg,
            MIE => self.mie,
            MTVEC => self.mtvec,
            MCOUNTEREN => self.mcounteren,
            MCOUNTINHIBIT => self.mcountinhibit,
            MSCRATCH => self.mscratch,
            MEPC => self.mepc,
            MCAUSE => self.mcause,
            MTVAL => self.mtval,
            MIP => self.mip,
            PMPCFG0 | PMPCFG2 => self.pmp.configs((csr - PMPCFG0) as usize * 4),
            PMPADDR0..=PMPADDR15 => self.pmp.address((csr - PMPADDR0).into()),
            MCYCLE | MINSTRET | CYCLE..=INSTRET => self.counter(counter_of(csr)),
            MVENDORID..=MIMPID => self.context.identity[(csr - MVENDORID) as usize + 1],
            MHARTID => self.id,
            MTOPI if self.file.is_some() => self.top_interrupt(),
            SENVCFG | MENVCFG | MCONFIGPTR | MHPMEVENT3..=MHPMEVENT31 => 0,
            MHPMCOUNTER3..=MHPMCOUNTER31 | HPMCOUNTER3..=HPMCOUNTER31 => 0,
            _ if self.idle_csrs.contains(&csr) && csr != 0 && self.mode == Mode::Machine => 0,
            _ => return self.file.as_ref()?.read(csr),
        })
    }

    /// Writes a CSR that [`Self::read`] gives, keeping each field legal.
    pub fn write(&mut self, csr: u16, value: u64) {
        let merged = |old: u64, mask: u64| old & !mask | value & mask;
        // The two reserved modes leave the mode as it was.
        let vector = |old| merged(old, if value & 2 == 0 { !0 } else { !3 });
        let supervisor = &mut self.context.registers.supervisor;
        match csr {
            SSTATUS => self.mstatus = merged(self.mstatus, status::SUPERVISOR),
            SIE => self.mie = merged(self.mie, self.mideleg),
            STVEC => supervisor.stvec = vector(supervisor.stvec),
            SCOUNTEREN => supervisor.scounteren = value & COUNTERS,
            SSCRATCH => supervisor.sscratch = value,
            SEPC => supervisor.sepc = value & !1,
            SCAUSE => supervisor.scause = value,
            STVAL => supervisor.stval = value,
            SIP => self.mip = merged(self.mip, self.mideleg & interrupt::SSI),
            SATP if crate::paging::levels(value).is_some_and(|levels| levels <= self.levels) => {
                supervisor.satp = value;
            }
            MSTATUS => {
                let mode = Mode::from_bits(value >> status::MPP_SHIFT);
                self.mstatus = value & status::MACHINE & !status::MPP | mode.as_mpp();
            }
            MEDELEG => self.medeleg = value & DELEGABLE,
            MIDELEG => self.mideleg = value & interrupt::SUPERVISOR,
            MIE => self.mie = value & (interrupt::SUPERVISOR | interrupt::MACHINE),
            MTVEC => self.mtvec = vector(self.mtvec),
            MCOUNTEREN => self.mcounteren = value & COUNTERS,
            MCOUNTINHIBIT => {
                let counts = [0, 2].map(|index| (index, self.counter(index)));
                self.mcountinhibit = value & 0b101;
                for (index, count) in counts {
                    self.set_counter(index, count);
                }
            }
            MSCRATCH => self.mscratch = value,
            MEPC => self.mepc = value & !1,
            MCAUSE => self.mcause = value,
            MTVAL => self.mtval = value,
            MIP => self.mip = merged(self.mip, interrupt::SUPERVISOR),
            PMPCFG0 | PMPCFG2 => self.pmp.set_configs((csr - PMPCFG0) as usize * 4, value),
            PMPADDR0..=PMPADDR15 => self.pmp.set_address((csr - PMPADDR0).into(), value),
            MCYCLE | MINSTRET => self.set_counter(counter_of(csr), value),
            _ => {
                if let Some(file) = &mut self.file {
                    file.write(csr, value);
                    self.sample_file();
                }
            }
        }
    }

    /// The most urgent of M-mode's interrupts, with the priority 1 that stands for the default order.
    fn top_interrupt(&self) -> u64 {
        let pending = self.mip & self.mie & !self.mideleg;
        let first = interrupt::ORDER.into_iter().find(|bit| pending & bit != 0);
        first.map_or(0, |bit| u64::from(bit.trailing_zeros()) << 16 | 1)
    }

    /// Makes `mip` follow the IMSIC file, if there is one.
    #[inline]
    pub(crate) fn sample_file(&mut self) {
        if let Some(file) = &self.file {
            self.mip = self.mip & !interrupt::MEI | (u64::from(file.is_raised()) * interrupt::MEI);
        }
    }

    /// `mstatus`, with its read-only fields.
    #[inline]
    pub(crate) fn status(&self) -> u64 {
        let dirty = self.mstatus & status::FS == status::FS;
        self.mstatus | status::UXL | status::SXL | if dirty { status::SD } else { 0 }
    }

    /// Sections 2.1, 3.1.6.5 and 3.1.11.
    fn may_use(&self, csr: u16) -> bool {
        let enabled = match self.mode {
            Mode::Machine => return true,
            Mode::Supervisor => self.mcounteren,
            Mode::User => self.mcounteren & self.context.registers.supervisor.scounteren,
        };
        match csr {
            CYCLE..=HPMCOUNTER31 => enabled >> (csr - CYCLE) & 1 != 0,
            SATP if self.mstatus & status::TVM != 0 => false,
            _ => csr >> 8 & 3 <= self.mode as u16,
        }
    }

    /// What a counter's offset is added to: the real one, unless it is inhibited.
    fn counter_base(&self, index: usize) -> u64 {
        match self.mcountinhibit >> index & 1 {
            0 => self.context.counters[index],
            _ => 0,
        }
    }

    fn counter(&self, index: usize) -> u64 {
        self.counter_base(index).wrapping_add(self.offsets[index])
    }

    fn set_counter(&mut self, index: usize, value: u64) {
        self.offsets[index] = value.wrapping_sub(self.counter_base(index));
    }
}

/// The number of the counter that a CSR shows, which is the low five bits of its address.
fn counter_of(csr: u16) -> usize {
    usize::from(csr & 0x1f)
}
