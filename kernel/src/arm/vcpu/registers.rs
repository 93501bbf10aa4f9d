//! A vCPU's system registers.

use septum_protocols::boot::flag;
use septum_protocols::extension::register::{FAULT_ADDRESS, IFSR, SPSR_ABORT, SPSR_UNDEFINED};
use septum_protocols::sel4::vcpu_register;
use zerocopy::FromZeros;

use crate::arm::features;
use crate::arm::world::{World, hcr};
use crate::image::Present;

const MPIDR_RES1: u64 = 1 << 31;

/// Lists the registers that stay in the hardware while PDs run, in groups that a vCPU may lack. Some
/// have a number by which a parent reaches them: seL4's, if it has one.
macro_rules! resident {
    ($($group:ident { $($register:ident $(= $number:expr)?,)* })*) => {
        #[derive(FromZeros)]
        struct Groups {
            $($group: bool,)*
        }

        #[derive(FromZeros)]
        struct Resident {
            $($($register: u64,)*)*
        }

        impl Resident {
            fn read(&mut self, has: &Groups) {
                $(if has.$group { $(self.$register = mrs!($register);)* })*
            }

            fn write(&self, has: &Groups) {
                $(if has.$group { $(msr!($register, self.$register);)* })*
            }

            fn numbered(&mut self, number: u64) -> Option<&mut u64> {
                $($($(if number == $number { return Some(&mut self.$register); })?)*)*
                None
            }
        }
    };
}

// A timer's control comes after its deadline, so that it is switched on with its own.
resident! {
    base {
        ttbr0_el1 = 2, ttbr1_el1 = 3, tcr_el1 = 4, mair_el1 = 5, amair_el1 = 6, contextidr_el1 = 7,
        actlr_el1 = 8, afsr0_el1 = 9, afsr1_el1 = 10, esr_el1 = 11, far_el1 = 12, par_el1 = 13,
        vbar_el1 = 14, tpidr_el1 = 15, vmpidr_el2 = 16, sp_el1 = 17, elr_el1 = 18, spsr_el1 = 19,
        csselr_el1, mdccint_el1, cntvoff_el2 = 22, cntv_cval_el0 = 21, cntv_ctl_el0 = 20,
    }
    physical_timer { cntp_cval_el0, cntp_ctl_el0, }
    counters { pmuserenr_el0, }
    // `VDISR_EL2`, which a guest knows as `DISR_EL1`.
    ras { s3_4_c12_c1_1, }
    // `ZCR_EL1`.
    sve { s3_0_c1_c2_0, }
    // Both halves of the five keys of pointer authentication.
    keys {
        s3_0_c2_c1_0, s3_0_c2_c1_1, s3_0_c2_c1_2, s3_0_c2_c1_3, s3_0_c2_c2_0,
        s3_0_c2_c2_1, s3_0_c2_c2_2, s3_0_c2_c2_3, s3_0_c2_c3_0, s3_0_c2_c3_1,
    }
    aarch32 {
        spsr_abt = SPSR_ABORT, spsr_und = SPSR_UNDEFINED, spsr_irq, spsr_fiq,
        ifsr32_el2 = IFSR, dacr32_el2, fpexc32_el2, dbgvcr32_el2,
    }
}

#[derive(FromZeros)]
pub struct SystemRegisters {
    /// These are in the hardware only while the vCPU is loaded.
    pub world: World,
    /// These are stale while it is resident, until [`Self::save`].
    resident: Resident,
    has: Groups,
    /// `FAR_EL2` at its last abort.
    pub fault_address: u64,
}

impl SystemRegisters {
    pub fn save(&mut self) {
        self.resident.read(&self.has);
    }

    pub fn restore(&self) {
        self.resident.write(&self.has);
    }

    /// Gives them their values at power-on.
    pub fn power_on(&mut self, thread: Present, has_counters: bool) {
        self.zero();
        self.world.sctlr = thread.vcpu_spec().sctlr;
        self.world.hcr = hcr::of_vcpu(thread.spec());
        self.resident.vmpidr_el2 = MPIDR_RES1 | thread.spec().id;
        self.has = Groups {
            base: true,
            physical_timer: thread.has(flag::TIMER),
            counters: has_counters,
            ras: features::has_ras(),
            sve: features::has_sve(),
            keys: features::has_keys(),
            aarch32: thread.has(flag::AARCH32),
        };
    }

    pub fn has_physical_timer(&self) -> bool {
        self.has.physical_timer
    }

    /// The one that a parent knows by this number.
    pub fn numbered(&mut self, number: u64) -> Option<&mut u64> {
        match number {
            vcpu_register::SCTLR => Some(&mut self.world.sctlr),
            vcpu_register::CPACR => Some(&mut self.world.cpacr),
            vcpu_register::CNTKCTL => Some(&mut self.world.cntkctl),
            FAULT_ADDRESS => Some(&mut self.fault_address),
            _ => self.resident.numbered(number),
        }
    }
}
