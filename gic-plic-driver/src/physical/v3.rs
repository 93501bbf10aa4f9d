//! GICv3, with every line in group 1.

use core::arch::asm;

use super::{FIRST_GUEST_PRIORITY, Frame, Lent, Line, publish};
use crate::intid::FIRST_SPI;
use crate::registers::{gicd, gich, gicr, icc};
use crate::{Entry, LIST_REGISTERS};

macro_rules! read {
    ($register:literal) => {{
        let value: u64;
        // SAFETY: the GIC's system registers have no effect on memory.
        unsafe { asm!(concat!("mrs {}, ", $register), out(reg) value, options(nomem, nostack, preserves_flags)) };
        value
    }};
}

macro_rules! write {
    ($register:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: as for `read`.
        unsafe { asm!(concat!("msr ", $register, ", {}"), in(reg) value, options(nomem, nostack, preserves_flags)) }
    }};
}

fn synchronise() {
    // SAFETY: a barrier has no effect on memory.
    unsafe { asm!("isb", options(nostack, preserves_flags)) }
}

/// One core's view of a GICv3.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct V3 {
    /// The distributor.
    pub gicd: Frame,
    /// This core's redistributor.
    pub gicr: Frame,
}

impl V3 {
    fn frame_of(&self, intid: u16) -> Frame {
        if intid < FIRST_SPI {
            Frame(self.gicr.0 + gicr::SGI_FRAME)
        } else {
            self.gicd
        }
    }

    fn set_distributor_control(&self, value: u32) {
        self.gicd.write(gicd::CTLR, value);
        while self.gicd.read(gicd::CTLR) & gicd::CTLR_RWP != 0 {}
    }

    /// Resets the shared lines, and switches the distributor on.
    pub fn init_distributor(&self) {
        self.set_distributor_control(gicd::CTLR_ARE);
        for word in 1..self.gicd.words() {
            self.gicd.reset_word(word);
            self.gicd.write(gicd::IGROUPR + word * 4, u32::MAX);
        }
        self.set_distributor_control(gicd::CTLR_ARE | gicd::CTLR_ENABLE_GRP1);
    }

    /// Resets this core's lines, and switches its interface on.
    pub fn init_cpu(&self) {
        const SRE_ALL: u64 = 0xf;
        self.gicr.write(gicr::WAKER, 0u32);
        while self.gicr.read(gicr::WAKER) & gicr::WAKER_CHILDREN_ASLEEP != 0 {}
        self.frame_of(0).reset_word(0);
        self.frame_of(0).write(gicd::IGROUPR, u32::MAX);
        write!("icc_sre_el2", SRE_ALL);
        synchronise();
        self.set_priority_mask(u8::MAX);
        write!("icc_ctlr_el1", icc::CTLR_EOI_MODE.into());
        write!("icc_igrpen1_el1", 1);
        synchronise();
    }

    /// Sends a shared line to a core.
    pub fn set_target(&self, intid: u16, _core: usize, mpidr: u64) {
        self.gicd
            .write(gicd::IROUTER + u64::from(intid % 1024) * 8, mpidr);
    }

    /// Acknowledges the next interrupt. The result's low ten bits identify it.
    pub fn acknowledge(&self) -> u32 {
        read!("icc_iar1_el1") as u32
    }

    /// Holds back the lines that are not more urgent than `mask`.
    #[inline(always)]
    pub fn set_priority_mask(&self, mask: u8) {
        write!("icc_pmr_el1", mask.into());
    }

    /// Lets other interrupts in. The line stays active.
    #[inline(always)]
    pub fn drop_priority(&self, acknowledged: u32) {
        write!("icc_eoir1_el1", acknowledged.into());
    }

    /// Deactivates what this core has just acknowledged.
    #[inline(always)]
    pub fn finish(&self, acknowledged: u32) {
        // The drop in priority, and whatever silenced the line, must take effect first.
        synchronise();
        write!("icc_dir_el1", acknowledged.into());
    }

    /// Sends an SGI to a core.
    pub fn send(&self, intid: u16, _core: usize, mpidr: u64) {
        let affinity = |shift: u32| mpidr >> shift & 0xff;
        let cluster = affinity(32) << 48 | affinity(16) << 32 | affinity(8) << 16;
        publish();
        write!(
            "icc_sgi1r_el1",
            cluster | u64::from(intid % 16) << 24 | 1 << (mpidr % 16)
        );
        synchronise();
    }

    /// A shared line, or one of this core's.
    #[inline(always)]
    pub fn line(&self, intid: u16) -> Line {
        Line(self.frame_of(intid), intid)
    }

    /// Sets or clears a line's pending or active state, as a write to `bank` does.
    pub fn change(&self, intid: u16, bank: u64) {
        self.line(intid).strobe(bank);
    }

    /// Gives the CPU interface to a guest.
    #[inline(always)]
    pub fn lend(&self, guest: Lent) {
        write!("icc_ctlr_el1", guest.control.into());
        write!("icc_ap1r0_el1", guest.rest[0].into());
        write!("icc_igrpen1_el1", guest.rest[1].into());
        write!("icc_pmr_el1", guest.mask.into());
    }

    /// Takes it back, so that it signals what outranks the guest's lines and nothing else.
    #[inline(always)]
    pub fn reclaim(&self) -> Lent {
        let guest = Lent {
            control: read!("icc_ctlr_el1") as u32,
            mask: read!("icc_pmr_el1") as u32,
            rest: [read!("icc_ap1r0_el1"), read!("icc_igrpen1_el1")].map(|value| value as u32),
        };
        self.lend(Lent {
            control: icc::CTLR_EOI_MODE,
            mask: FIRST_GUEST_PRIORITY.into(),
            rest: [0, 1],
        });
        synchronise();
        guest
    }

    /// Resets what a guest can leave in the CPU interface beside its [`Lent`]. Its requests for
    /// SGIs must trap, and the registers that both groups share can only trap with them: see
    /// [`Self::access_for_guest`].
    pub fn forget_guest(&self) {
        const TRAP_COMMON: u32 = 1 << 10;
        self.set_control(gich::HCR_EN | TRAP_COMMON);
        write!("icc_bpr1_el1", 0);
    }

    /// Whether the CPU interface would signal an interrupt of priority 0.
    #[inline(always)]
    pub fn is_listening(&self) -> bool {
        read!("icc_igrpen1_el1") & 1 != 0 && read!("icc_pmr_el1") != 0 && read!("icc_rpr_el1") != 0
    }

    /// Makes a trapped access to a lent CPU interface, if it is one that stays on this core.
    /// `name` is as in [`icc`]. Returns what a read gives, or the `value` that was written.
    #[inline(always)]
    pub fn access_for_guest(&self, name: u64, value: u64) -> Option<u64> {
        match (name & !icc::READ, name & icc::READ != 0) {
            (icc::PMR_EL1, false) => write!("icc_pmr_el1", value & 0xff),
            (icc::CTLR_EL1, false) => write!("icc_ctlr_el1", value & icc::CTLR_CBPR_EOI_MODE),
            (icc::PMR_EL1, true) => return Some(read!("icc_pmr_el1")),
            (icc::CTLR_EL1, true) => return Some(read!("icc_ctlr_el1")),
            (icc::RPR_EL1, true) => return Some(read!("icc_rpr_el1")),
            _ => return None,
        }
        Some(value)
    }

    /// The value that a list register takes for `entry`. The layout is that of `ICH_LR<n>_EL2`.
    #[inline(always)]
    pub fn encode(entry: Entry) -> u64 {
        let (bits, intid) = (u64::from(entry.0), u64::from(entry.intid()));
        let physical = if entry.has(Entry::HW) {
            intid
        } else {
            bits >> 10 & 1 << 9
        };
        let state = (bits >> 28 & 3) << 62;
        let hw_and_group = bits >> 30 << 60;
        state | hw_and_group | u64::from(entry.priority()) << 51 | physical << 32 | intid
    }

    /// The reverse of [`Self::encode`], less [`Entry::EOI`].
    #[inline(always)]
    pub fn decode(value: u64) -> Entry {
        let flags = (value >> 62) << 28 | (value >> 60 & 3) << 30;
        Entry::new(value as u16, (value >> 51) as u8, flags as u32)
    }

    /// Reads a list register.
    #[inline(always)]
    pub fn list_register(&self, index: usize) -> Entry {
        Self::decode(match index % LIST_REGISTERS {
            0 => read!("ich_lr0_el2"),
            1 => read!("ich_lr1_el2"),
            2 => read!("ich_lr2_el2"),
            _ => read!("ich_lr3_el2"),
        })
    }

    /// Writes a list register.
    #[inline(always)]
    pub fn set_list_register(&self, index: usize, entry: Entry) {
        let value = Self::encode(entry);
        match index % LIST_REGISTERS {
            0 => write!("ich_lr0_el2", value),
            1 => write!("ich_lr1_el2", value),
            2 => write!("ich_lr2_el2", value),
            _ => write!("ich_lr3_el2", value),
        }
    }

    /// The list registers that are free, as bits.
    #[inline(always)]
    pub fn free_list_registers(&self) -> u64 {
        // Writes to list registers reach the status registers only after a barrier.
        synchronise();
        read!("ich_elrsr_el2")
    }

    /// The list registers whose end has raised the maintenance interrupt, as bits.
    pub fn ended_list_registers(&self) -> u64 {
        read!("ich_eisr_el2")
    }

    /// The priorities at which the guest has handlers running, as bits.
    pub fn active_priorities(&self) -> u32 {
        (read!("ich_ap0r0_el2") | read!("ich_ap1r0_el2")) as u32
    }

    /// `ICH_MISR_EL2`: the causes of the maintenance interrupt.
    pub fn maintenance_causes(&self) -> u32 {
        read!("ich_misr_el2") as u32
    }

    /// Whether the guest deactivates interrupts apart from dropping their priority.
    pub fn guest_splits_ends(&self) -> bool {
        read!("ich_vmcr_el2") as u32 & gich::VMCR_VEOIM != 0
    }

    /// `ICH_HCR_EL2`.
    pub fn control(&self) -> u32 {
        read!("ich_hcr_el2") as u32
    }

    /// Writes `ICH_HCR_EL2`.
    pub fn set_control(&self, value: u32) {
        write!("ich_hcr_el2", value.into());
    }

    /// The bit of the control register that traps deactivation: `TDIR`.
    pub const TRAP_DEACTIVATION: u32 = 1 << 14;

    /// Puts the guest's CPU interface in its state at power-on.
    pub fn reset_virtual_interface(&self) {
        const LEAST_BINARY_POINTS: u64 = 2 << 21 | 3 << 18;
        const VFIQ_EN: u64 = 1 << 3;
        write!("ich_vmcr_el2", LEAST_BINARY_POINTS | VFIQ_EN);
        write!("ich_ap0r0_el2", 0);
        write!("ich_ap1r0_el2", 0);
    }
}
