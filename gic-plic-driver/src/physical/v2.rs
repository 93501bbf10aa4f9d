//! GICv2.

use septum_protocols::id::Set;
use septum_protocols::irq::WiredIrq;

use super::flaw::{self, Flaw, require, require_soon};
use super::frame::{FIRST_GUEST_PRIORITY, Frame, complete, publish};
use super::line::Line;
use super::numbers::{Acknowledged, Bank, KICK, ListRegister, PrivateLines, Sgi};
use super::values::{self, IDLE, Lent, PriorityMask, Target, VirtualInterface};
use crate::Entry;
use crate::registers::{gicc, gicd, gich};

/// One core's view of a GICv2.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gic {
    /// The CPU interface. The kernel's interrupt vector reads this field and the next.
    pub gicc: Frame,
    /// The virtual interface control frame.
    pub gich: Frame,
    /// The distributor.
    pub gicd: Frame,
    /// This core.
    pub target: Target,
    /// The priority mask at its most open.
    open: u8,
    /// How the board numbers its private lines.
    pub private: PrivateLines,
}

impl Gic {
    /// The calling core's view, if the distributor is a GICv2's.
    pub fn find(
        gicd: Frame,
        gicc: Frame,
        gich: Frame,
        private: PrivateLines,
    ) -> Result<Self, Flaw> {
        require(gicd.version(gicd::ICPIDR2) == 2, Flaw::NotVersion(2))?;
        // A private line's target is whoever reads it. A GIC for one core reads zero.
        let own = gicd.read(gicd::ITARGETSR) as u8;
        Ok(Self {
            gicc,
            gich,
            gicd,
            target: Target(own.max(1).into()),
            open: 0,
            private,
        })
    }

    /// One more than the highest identifier.
    pub fn lines(&self) -> u16 {
        self.gicd.words() as u16 * 32
    }

    /// With one security state every line goes to group 0. With two, groups are the firmware's.
    fn reset_word(&self, word: u64) {
        self.gicd.write(gicd::IGROUPR + word * 4, 0u32);
        self.gicd.reset_word(word);
    }

    /// Resets the shared lines, and switches the distributor on.
    pub fn init_distributor(&self) -> Result<(), Flaw> {
        self.gicd.write(gicd::CTLR, 0u32);
        (1..self.gicd.words()).for_each(|word| self.reset_word(word));
        self.gicd.write(gicd::CTLR, 1u32);
        require(self.gicd.read(gicd::CTLR) & 1 != 0, Flaw::DistributorOff)
    }

    /// Resets this core's lines and both of its interfaces, switches the real one on, and tries it.
    pub fn init_cpu(&mut self) -> Result<(), Flaw> {
        self.set_control(0);
        for index in 0..flaw::list_registers(self.gich.read(gich::VTR))? {
            self.gich.write(gich::LR + index as u64 * 4, 0u32);
        }
        self.reset_word(0);
        for offset in (gicd::CPENDSGIR..gicd::SPENDSGIR).step_by(4) {
            self.gicd.write(offset, u32::MAX);
        }
        self.forget_guest();
        self.set_priority_mask(PriorityMask::OPEN);
        self.open = self.gicc.read(gicc::PMR) as u8;
        require(self.open >= 0xf0, Flaw::TooFewPriorities)?;
        self.gicc.write(gicc::CTLR, 1 | gicc::CTLR_EOI_MODE);

        self.line(KICK.line()).enable();
        self.send(KICK, self.target);
        let mut acknowledged = Acknowledged(0);
        let has_come = || {
            acknowledged = self.acknowledge();
            acknowledged.line() == KICK.line()
        };
        require_soon(has_come, Flaw::Deaf)?;
        self.drop_priority(acknowledged);
        self.finish(acknowledged);
        self.line(KICK.line()).disable();
        Ok(())
    }

    /// Sends a shared line to a core.
    pub fn set_target(&self, irq: WiredIrq, target: Target) {
        let offset = gicd::ITARGETSR + u64::from(irq);
        self.gicd.write(offset, target.0 as u8);
    }

    /// Acknowledges the next interrupt.
    pub fn acknowledge(&self) -> Acknowledged {
        Acknowledged(self.gicc.read(gicc::IAR))
    }

    /// The mask that holds back the lines that are not more urgent than `priority`. Unlike a
    /// GICv3's, this CPU interface always has the distributor's view of priorities.
    pub fn mask_from(&self, priority: u8) -> PriorityMask {
        PriorityMask(priority)
    }

    /// Sets the priority mask.
    pub fn set_priority_mask(&self, mask: PriorityMask) {
        self.gicc.write(gicc::PMR, u32::from(mask.0));
    }

    /// Lets other interrupts in. The line stays active.
    pub fn drop_priority(&self, acknowledged: Acknowledged) {
        self.gicc.write(gicc::EOIR, acknowledged.0);
    }

    /// Deactivates what this core has just acknowledged.
    pub fn finish(&self, acknowledged: Acknowledged) {
        self.gicc.write(gicc::DIR, acknowledged.0);
    }

    /// Sends an SGI to a core.
    pub fn send(&self, sgi: Sgi, target: Target) {
        publish();
        let request = (target.0 as u32) << 16 | sgi.index() as u32;
        self.gicd.write(gicd::SGIR, request);
    }

    /// A shared line, or one of this core's.
    pub fn line(&self, irq: WiredIrq) -> Line {
        Line {
            frame: self.gicd,
            irq: self.private.on_board(irq),
            in_redistributor: false,
        }
    }

    /// Sets or clears a line's pending or active state, as a write to `bank` does.
    pub fn change(&self, irq: WiredIrq, bank: Bank) {
        const TO_SELF: u32 = 2 << 24;
        match (Sgi::new(irq.into()), bank) {
            (Some(sgi), Bank::SetPending) => {
                self.gicd.write(gicd::SGIR, TO_SELF | sgi.index() as u32)
            }
            (Some(sgi), Bank::ClearPending) => {
                self.gicd.write(gicd::CPENDSGIR + u64::from(sgi), u8::MAX)
            }
            _ => self.line(irq).strobe(bank),
        }
    }

    /// Whether the CPU interface can be lent. A GIC-400's always can.
    pub fn can_be_lent(&self) -> bool {
        true
    }

    /// The real priority for a line to which the borrower of the CPU interface has given `priority`.
    pub fn priority_for_guest(&self, priority: u8) -> u8 {
        values::priority_for_guest(priority, self.open)
    }

    /// Gives the CPU interface to a guest.
    pub fn lend(&self, guest: Lent) {
        self.gicc.write(gicc::APR, guest.rest[0] as u32);
        self.gicc.write(gicc::NSAPR, guest.rest[1] as u32);
        self.gicc.write(gicc::CTLR, guest.control as u32);
        self.gicc.write(gicc::PMR, guest.mask as u32);
    }

    /// Takes it back, so that it signals what outranks the guest's lines and nothing else.
    pub fn reclaim(&self) -> Lent {
        let [control, mask, rest @ ..] = [gicc::CTLR, gicc::PMR, gicc::APR, gicc::NSAPR]
            .map(|offset| self.gicc.read(offset).into());
        self.lend(Lent {
            control: (1 | gicc::CTLR_EOI_MODE).into(),
            mask: FIRST_GUEST_PRIORITY.into(),
            rest: [0; 2],
        });
        // What the guest had let through, perhaps as an FIQ, must not reach a PD.
        complete();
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

    /// Whether the CPU interface is sure to signal an interrupt of priority 0. While a handler runs
    /// it is not: a wide binary point can make that priority the handler's equal.
    pub fn is_listening(&self) -> bool {
        let read = |offset| self.gicc.read(offset);
        read(gicc::CTLR) & 1 != 0 && read(gicc::PMR) != 0 && read(gicc::RPR) == IDLE.into()
    }

    /// A GICv2 has no system registers for a guest to trap on.
    pub fn access_for_guest(&self, _name: u64, _value: u64) -> Option<u64> {
        None
    }

    /// As for [`Self::access_for_guest`].
    pub fn access_virtual(&self, _name: u64, _value: u64) -> Option<u64> {
        None
    }

    /// The value that a list register takes for `entry`.
    pub fn encode(&self, entry: Entry) -> u64 {
        match entry.has(Entry::HW) {
            true => u64::from(entry.0) | self.private.linked(entry) << 10,
            false => entry.0.into(),
        }
    }

    /// The reverse of [`Self::encode`].
    pub fn decode(value: u64) -> Entry {
        let entry = Entry(value as u32);
        if entry.has(Entry::HW) {
            entry.without(0x3ff << 10)
        } else {
            entry
        }
    }

    /// Reads a list register.
    pub fn list_register(&self, index: ListRegister) -> Entry {
        let offset = gich::LR + u64::from(index) * 4;
        Self::decode(self.gich.read(offset).into())
    }

    /// Writes a list register.
    pub fn set_list_register(&self, index: ListRegister, entry: Entry) {
        let offset = gich::LR + u64::from(index) * 4;
        self.gich.write(offset, self.encode(entry) as u32);
    }

    /// The list registers that are free.
    pub fn free_list_registers(&self) -> Set<ListRegister> {
        Set::from_bits(self.gich.read(gich::ELRSR).into())
    }

    /// The list registers whose end has raised the maintenance interrupt.
    pub fn ended_list_registers(&self) -> Set<ListRegister> {
        Set::from_bits(self.gich.read(gich::EISR).into())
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

    /// Reads all of the virtual CPU interface.
    pub fn save_virtual(&self) -> VirtualInterface {
        VirtualInterface {
            control: self.control(),
            settings: self.gich.read(gich::VMCR),
            active: [self.gich.read(gich::APR), 0],
            lists: core::array::from_fn(|at| self.gich.read(gich::LR + at as u64 * 4).into()),
        }
    }

    /// Writes all of it.
    pub fn restore_virtual(&self, saved: &VirtualInterface) {
        self.gich.write(gich::VMCR, saved.settings);
        self.gich.write(gich::APR, saved.active[0]);
        for (at, list) in (0..).zip(saved.lists) {
            self.gich.write(gich::LR + at * 4, list as u32);
        }
        self.set_control(saved.control);
    }
}
