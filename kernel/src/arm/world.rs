//! The registers that differ between a PD and a guest.
//!
//! Between threads a core is set up for a plain PD: no FPU, no timer, and none of a guest's
//! settings for EL0.

use zerocopy::FromZeros;

/// Bits of `HCR_EL2`.
pub mod hcr {
    use septum_protocols::boot::{ThreadSpec, flag};

    const VM: u64 = 1 << 0;
    /// A guest's invalidation by set and way also cleans, or it would drop its neighbours' data.
    const SWIO: u64 = 1 << 1;
    pub const FMO: u64 = 1 << 3;
    pub const IMO: u64 = 1 << 4;
    const AMO: u64 = 1 << 5;
    const TWI: u64 = 1 << 13;
    pub const TWE: u64 = 1 << 14;
    const DC: u64 = 1 << 12;
    const TSC: u64 = 1 << 19;
    /// The implementation's own registers reach beyond the core: the shared cache, for one.
    const TIDCP_TACR: u64 = 3 << 20;
    const TGE: u64 = 1 << 27;
    const RW: u64 = 1 << 31;
    /// So do limited ordering regions, which name physical addresses, and the chip's error records.
    const TLOR_TERR: u64 = 3 << 35;

    /// The ID registers trap, and pointer authentication does not.
    const TID3_APK_API: u64 = 1 << 18 | 3 << 40;

    const COMMON: u64 = VM | SWIO | FMO | IMO | AMO | TSC | TIDCP_TACR | RW | TLOR_TERR;
    const GUEST: u64 = COMMON | TID3_APK_API;
    /// On a GICv3, `FMO` keeps group 0 virtual. On a GICv2 the guest chooses how it is interrupted.
    const DIRECT: u64 = (GUEST | TWI) & !IMO & !if cfg!(feature = "gicv3") { 0 } else { FMO };
    pub const PD: u64 = COMMON | DC | TGE;

    pub fn of_vcpu(spec: &ThreadSpec) -> u64 {
        let given = |flag, bits| if spec.flags & flag != 0 { bits } else { 0 };
        let bits = if spec.knock != 0 { DIRECT } else { GUEST };
        (bits | given(flag::TRAP_WAIT, TWI | TWE) | given(flag::LENDS, TWI))
            & !given(flag::AARCH32, RW)
    }
}

/// `SCTLR_EL1` for a PD: caches on, with their maintenance and `DC ZVA` allowed; `WFI` traps.
const SCTLR_PD: u64 = 0x34d4_d804;
/// `CNTKCTL_EL1`: EL0 may read both counters.
const CNTKCTL_PD: u64 = 0b11;
const CNTKCTL_EL0PTEN: u64 = 1 << 9;
/// `CNTHCTL_EL2`: lower levels may read the physical counter.
const CNTHCTL_COUNTER: u64 = 0b01;
const CNTHCTL_EL1PCEN: u64 = 0b10;
const CPACR_FPEN: u64 = 3 << 20;

/// The registers that bear on EL0, and so must change at each switch between a guest and a PD.
#[derive(Clone, Copy, FromZeros)]
pub struct World {
    pub sctlr: u64,
    pub cpacr: u64,
    pub cntkctl: u64,
    pub tpidrro: u64,
    pub hcr: u64,
}

impl World {
    pub const PD: Self = Self {
        sctlr: SCTLR_PD,
        cpacr: 0,
        cntkctl: CNTKCTL_PD,
        tpidrro: 0,
        hcr: hcr::PD,
    };

    pub fn enter(self) {
        msr!(sctlr_el1, self.sctlr);
        msr!(cpacr_el1, self.cpacr);
        msr!(cntkctl_el1, self.cntkctl);
        msr!(tpidrro_el0, self.tpidrro);
        msr!(hcr_el2, self.hcr);
    }

    /// Reads those that a guest can change.
    pub fn save(&mut self) {
        *self = Self {
            sctlr: mrs!(sctlr_el1),
            cpacr: mrs!(cpacr_el1),
            cntkctl: mrs!(cntkctl_el1),
            tpidrro: mrs!(tpidrro_el0),
            hcr: self.hcr,
        };
    }
}

/// In the PDs' world, switches the FPU and the physical timer on or off.
pub fn lend_units(fpu: bool, timer: bool) {
    msr!(cpacr_el1, if fpu { CPACR_FPEN } else { 0 });
    msr!(
        cntkctl_el1,
        CNTKCTL_PD | (CNTKCTL_EL0PTEN * u64::from(timer))
    );
}

/// Lets EL1 have the physical timer, and EL0 as far as [`lend_units`] or a guest allows.
pub fn open_timer(is_open: bool) {
    msr!(
        cnthctl_el2,
        CNTHCTL_COUNTER | (CNTHCTL_EL1PCEN * u64::from(is_open))
    );
}

pub fn load_address_space(vttbr: u64) {
    msr!(vttbr_el2, vttbr);
}
