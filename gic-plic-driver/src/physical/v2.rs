//! GICv2. A core's CPU interface has the core's number.

use super::{FIRST_GUEST_PRIORITY, Frame, Lent, Line, publish};
use crate::intid::FIRST_PPI;
use crate::registers::{gicc, gicd, gich};
use crate::{Entry, LIST_REGISTERS};

/// One core's view of a GICv2.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct V2 {
    /// The CPU interface. The kernel's interrupt entry reads this field and the next together.
    pub gicc: Frame,
    /// The virtual interface control frame.
    pub gich: Frame,
    /// The distributor.
    pub gicd: Frame,
}

impl V2 {
    /// Resets the shared lines, and switches the distributor on.
    pub fn init_distributor(&self) {
        self.gicd.write(gicd::CTLR, 0u32);
        (1..self.gicd.words()).for_each(|word| self.gicd.reset_word(word));
        self.gicd.write(gicd::CTLR, 1u32);
    }

    /// Resets this core's lines, and switches its interface on.
    pub fn init_cpu(&self) {
        self.gicd.reset_word(0);
        self.set_priority_mask(u8::MAX);
        self.gicc.write(gicc::CTLR, 1 | gicc::CTLR_EOI_MODE);
    }

    /// Sends a shared line to a core.
    pub fn set_target(&self, intid: u16, core: usize, _mpidr: u64) {
        let offset = gicd::ITARGETSR + u64::from(intid % 1024);
        self.gicd.write(offset, 1u8 << (core % 8));
    }

    /// Acknowledges the next interrupt. The result's low ten bits identify it.
    pub fn acknowledge(&self) -> u32 {
        self.gicc.read(gicc::IAR)
    }

    /// Holds back the lines that are not more urgent than `mask`.
    #[inline(always)]
    pub fn set_priority_mask(&self, mask: u8) {
        self.gicc.write(gicc::PMR, u32::from(mask));
    }

    /// Lets other interrupts in. The line stays active.
    #[inline(always)]
    pub fn drop_priority(&self, acknowledged: u32) {
        self.gicc.write(gicc::EOIR, acknowledged);
    }

    /// Deactivates what this core has just acknowledged.
    #[inline(always)]
    pub fn finish(&self, acknowledged: u32) {
        self.gicc.write(gicc::DIR, acknowledged);
    }

    /// Sends an SGI to a core.
    pub fn send(&self, intid: u16, core: usize, _mpidr: u64) {
        publish();
        let request = 1u32 << (16 + core % 8) | u32::from(intid % 16);
        self.gicd.write(gicd::SGIR, request);
    }

    /// A shared line, or one of this core's.
    #[inline(always)]
    pub fn line(&self, intid: u16) -> Line {
        Line(self.gicd, intid)
    }

    /// Sets or clears a line's pending or active state, as a write to `bank` does.
    pub fn change(&self, intid: u16, bank: u64) {
        const TO_SELF: u32 = 2 << 24;
        match (intid, bank) {
            (..FIRST_PPI, gicd::ISPENDR) => self.gicd.write(gicd::SGIR, TO_SELF | u32::from(intid)),
            (..FIRST_PPI, gicd::ICPENDR) => {
                self.gicd.write(gicd::CPENDSGIR + u64::from(intid), u8::MAX)
            }
            _ => self.line(intid).strobe(bank),
        }
    }

    /// Gives the CPU interface to a guest.
    #[inline(always)]
    pub fn lend(&self, guest: Lent) {
        self.gicc.write(gicc::APR, guest.rest[0]);
        self.gicc.write(gicc::NSAPR, guest.rest[1]);
        self.gicc.write(gicc::CTLR, guest.control);
        self.gicc.write(gicc::PMR, guest.mask);
    }

    /// Takes it back, so that it signals what outranks the guest's lines and nothing else.
    #[inline(always)]
    pub fn reclaim(&self) -> Lent {
        let [control, mask, rest @ ..] =
            [gicc::CTLR, gicc::PMR, gicc::APR, gicc::NSAPR].map(|offset| self.gicc.read(offset));
        self.lend(Lent {
            control: 1 | gicc::CTLR_EOI_MODE,
            mask: FIRST_GUEST_PRIORITY.into(),
            rest: [0; 2],
        });
        Lent {
            control,
            mask,
            rest,
        }
    }

    /// Resets what a guest can leave in the CPU interface beside its [`Lent`].
    pub fn forget_guest(&self) {
        for offset in [gicc::BPR, gicc::ABPR] {
            self.gicc.write(offset, 0u32);
        }
        for offset in (gicc::APR..gicc::NSAPR + 16).step_by(4) {
            self.gicc.write(offset, 0u32);
        }
    }

    /// Whether the CPU interface would signal an interrupt of priority 0.
    #[inline(always)]
    pub fn is_listening(&self) -> bool {
        let read = |offset| self.gicc.read(offset);
        read(gicc::CTLR) & 1 != 0 && read(gicc::PMR) != 0 && read(gicc::RPR) != 0
    }

    /// A GICv2 has no system registers for a guest to trap on.
    pub fn access_for_guest(&self, _name: u64, _value: u64) -> Option<u64> {
        None
    }

    /// The value that a list register takes for `entry`.
    #[inline(always)]
    pub fn encode(entry: Entry) -> u64 {
        let physical = if entry.has(Entry::HW) {
            entry.intid()
        } else {
            0
        };
        u64::from(entry.0) | u64::from(physical) << 10
    }

    /// The reverse of [`Self::encode`].
    #[inline(always)]
    pub fn decode(value: u64) -> Entry {
        let entry = Entry(value as u32);
        if entry.has(Entry::HW) {
            entry.without(0x3ff << 10)
        } else {
            entry
        }
    }

    /// Reads a list register.
    #[inline(always)]
    pub fn list_register(&self, index: usize) -> Entry {
        let offset = gich::LR + (index % LIST_REGISTERS) as u64 * 4;
        Self::decode(self.gich.read(offset).into())
    }

    /// Writes a list register.
    #[inline(always)]
    pub fn set_list_register(&self, index: usize, entry: Entry) {
        let offset = gich::LR + (index % LIST_REGISTERS) as u64 * 4;
        self.gich.write(offset, Self::encode(entry) as u32);
    }

    /// The list registers that are free, as bits.
    #[inline(always)]
    pub fn free_list_registers(&self) -> u64 {
        self.gich.read(gich::ELRSR).into()
    }

    /// The list registers whose end has raised the maintenance interrupt, as bits.
    pub fn ended_list_registers(&self) -> u64 {
        self.gich.read(gich::EISR).into()
    }

    /// The priorities at which the guest has handlers running, as bits.
    pub fn active_priorities(&self) -> u32 {
        self.gich.read(gich::APR)
    }

    /// `GICH_MISR`: the causes of the maintenance interrupt.
    pub fn maintenance_causes(&self) -> u32 {
        self.gich.read(gich::MISR)
    }

    /// Whether the guest deactivates interrupts apart from dropping their priority.
    pub fn guest_splits_ends(&self) -> bool {
        self.gich.read(gich::VMCR) & gich::VMCR_VEOIM != 0
    }

    /// `GICH_HCR`.
    pub fn control(&self) -> u32 {
        self.gich.read(gich::HCR)
    }

    /// Writes `GICH_HCR`.
    pub fn set_control(&self, value: u32) {
        self.gich.write(gich::HCR, value);
    }

    /// The bit of the control register that traps deactivation. GICv2 has none: the page of
    /// `GICV_DIR` is left unmapped instead.
    pub const TRAP_DEACTIVATION: u32 = 0;

    /// Puts the guest's CPU interface in its state at power-on.
    pub fn reset_virtual_interface(&self) {
        const LEAST_BINARY_POINTS: u32 = 2 << 21 | 3 << 18;
        self.gich.write(gich::VMCR, LEAST_BINARY_POINTS);
        self.gich.write(gich::APR, 0u32);
    }
}
