//! A guest's breakpoints, watchpoints and single step.
//!
//! They would act on the PDs of its core too, so `MDSCR_EL1` must change at each switch. Most guests
//! are spared that: the registers trap until their first use.
//!
//! The OS lock stays the kernel's, since it opens the external debugger's registers, which can halt
//! the core. The guest's locks are bits that lock nothing.

use zerocopy::FromZeros;

use crate::arm::system::field;

/// `MDCR_EL2.TDA`. It is taken as set while a PD runs.
const TRAP: u64 = 1 << 9;

/// All zeros is the state at power-on.
#[derive(FromZeros)]
pub struct Debug {
    pub is_used: bool,
    is_unlocked: bool,
    is_double_locked: bool,
    /// The `MDSCR_EL1` that is not in the hardware.
    control: u64,
    /// The rest is stale while it is resident.
    claims: u64,
    /// A value and a control for each breakpoint, and for each watchpoint.
    points: [[u64; 32]; 2],
}

/// Exchanges the breakpoints (`b`) or the watchpoints (`w`), up to number `last`, with saved ones.
macro_rules! exchange {
    ($kind:literal, $saved:expr, $last:expr) => {
        // SAFETY: this reads and writes at most the 32 words, and the kernel takes no debug exception.
        unsafe {
            core::arch::asm!(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
                r".irp name, vr\n\()_el1, cr\n\()_el1", "ldr {new}, [{at}]",
                concat!("mrs {old}, dbg", $kind, r"\name"),
                concat!("msr dbg", $kind, r"\name, {new}"),
                "str {old}, [{at}], #8", ".endr", r"cmp {last}, #\n", "b.eq 0f", ".endr", "0:",
                at = inout(reg) $saved.as_mut_ptr() => _, last = in(reg) $last,
                old = out(reg) _, new = out(reg) _, options(nostack))
        }
    };
}

impl Debug {
    /// Changes from the PDs' `MDSCR_EL1`, which is 0, to the guest's, or back.
    pub fn switch(&mut self) {
        msr!(
            mdscr_el1,
            core::mem::replace(&mut self.control, mrs!(mdscr_el1))
        );
    }

    /// For a save and a restore alike. The hardware has zeros unless a guest that uses it is resident.
    pub fn move_over(&mut self) {
        if self.is_used {
            self.exchange();
        }
        self.set_used(self.is_used);
    }

    /// Gives it, and the hardware, the state at power-on.
    pub fn power_on(&mut self) {
        self.zero();
        self.exchange();
        self.zero();
    }

    /// Saves what the hardware has, and puts there what was saved.
    fn exchange(&mut self) {
        let counts = mrs!(id_aa64dfr0_el1);
        exchange!("b", self.points[0], field(counts, 12));
        exchange!("w", self.points[1], field(counts, 20));
        let claims = core::mem::replace(&mut self.claims, mrs!(dbgclaimclr_el1));
        msr!(dbgclaimclr_el1, 0xff);
        msr!(dbgclaimset_el1, claims);
    }

    pub fn set_used(&mut self, is_used: bool) {
        self.is_used = is_used;
        msr!(
            mdcr_el2,
            mrs!(mdcr_el2) & !TRAP | if is_used { 0 } else { TRAP }
        );
    }

    /// Makes an access to a register that always traps, by its `CRm`. Apart from `OSLAR_EL1`,
    /// `OSLSR_EL1` and `OSDLR_EL1`, they read as zero.
    pub fn access_lock(&mut self, crm: u64, stored: Option<u64>) -> u64 {
        const HAS_LOCK: u64 = 1 << 3;
        match (crm, stored) {
            (0, Some(value)) => self.is_unlocked = value & 1 == 0,
            (1, None) => return HAS_LOCK | u64::from(!self.is_unlocked) << 1,
            (3, Some(value)) => self.is_double_locked = value & 1 != 0,
            (3, None) => return self.is_double_locked.into(),
            _ => {}
        }
        0
    }
}
