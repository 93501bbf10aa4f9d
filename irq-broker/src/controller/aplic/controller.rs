//! A partition's share of the APLIC as a [`Controller`].

use septum_protocols::Bits;
use septum_protocols::config::Window;
use septum_protocols::doorbell::Wanted;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::Lines;

use super::registers;
use super::sources::{Hardware, Line, Vaplic};
use crate::controller::{Controller, Counts, Registers, VIRTUAL_SOURCES};
use crate::devices::windows::DoorbellModel;
use crate::ids::LOCAL;
use crate::table::{Spi, Table};

impl<H: Hardware> Controller<H> for Vaplic {
    /// There is only one.
    type Frame = ();
    const DOORBELL: DoorbellModel = DoorbellModel::DesignwareGpio;

    fn set_up(&mut self, _: &mut H, table: Table) {
        *self = Self::with_sources(table);
    }

    fn frames(table: Table) -> [Option<(Window, ())>; 2] {
        [Some((table.config.plic.window, ())), None]
    }

    /// The kernel empties a hart's files when its vCPU starts.
    fn reset(&mut self, hardware: &mut H) {
        self.is_on = false;
        for word in 0..32 {
            for bit in Bits(self.owned.word(word).into()) {
                self.deactivate(hardware, VirtIrq(32 * word + bit as u32));
            }
        }
        for at in 0..VIRTUAL_SOURCES {
            let Some(irq) = self.lines().nth(at).map(|line| line.irq) else {
                break;
            };
            self.deactivate(hardware, irq);
            self.change(irq, |line| line.is_high = false);
        }
    }

    fn power_on(&mut self, hardware: &mut H, _: VcpuId, start: impl FnOnce(&mut H)) {
        start(hardware);
    }

    fn read(&mut self, hardware: &mut H, at: Registers<()>) -> u64 {
        self.load(hardware, at.offset).unwrap_or(0).into()
    }

    fn write(&mut self, hardware: &mut H, at: Registers<()>, value: u64) {
        self.store(hardware, at.offset, value as u32);
    }

    fn shows_pending(at: Registers<()>) -> bool {
        registers::shows_pending(at.offset)
    }

    fn ring(&mut self, _: &mut H, irq: VirtIrq) {
        self.drive(irq, true);
    }

    /// The broker cannot see into a file. So a doorbell that is a level takes no ring until the guest
    /// has ended the last, by asking for it again.
    fn wanted_by(&mut self, irq: VirtIrq) -> Wanted {
        let is_idle = |line: &Line| !(line.is_high || line.is_pending || line.is_in_service);
        match self.line(irq) {
            Some(line) if self.is_on && self.enabled.contains(irq) && is_idle(line) => Wanted::Any,
            _ => Wanted::Nothing,
        }
    }

    fn is_stirred(&self) -> bool {
        self.is_stirred
    }

    fn calm(&mut self) {
        self.is_stirred = false;
    }

    fn set_level(&mut self, _: &mut H, irq: VirtIrq, high: bool) -> Result<(), Refusal> {
        match self.line(irq).map(|line| line.is_emulated) {
            Some(true) => self.drive(irq, high),
            None if !self.owned.contains(irq) => return Err(Refusal::NotOwned),
            _ => return Err(Refusal::NotEmulated),
        }
        Ok(())
    }

    /// Nothing is ever offered.
    fn inject(&mut self, _: &mut H, _: VcpuId, _: Lines) -> Result<(), Refusal> {
        Err(Refusal::NeverRaised)
    }

    /// A message needs nothing of the vCPU that gets it, so one stands for all.
    fn unsettled(&self) -> Set<VcpuId> {
        if self.is_unsettled {
            Set::of(LOCAL)
        } else {
            Set::EMPTY
        }
    }

    fn settle(&mut self, hardware: &mut H, _: VcpuId) -> Lines {
        self.forward(hardware);
        Lines::default()
    }

    /// An identity is its own priority, and the guest chooses that.
    fn adopt(&mut self, _: &mut H, _: VcpuId, spi: Spi, _: u8) -> Option<()> {
        self.owned.set(spi.irq, true);
        Some(())
    }

    fn disown(&mut self, hardware: &mut H, irq: VirtIrq) {
        self.deactivate(hardware, irq);
        self.owned.set(irq, false);
    }

    fn priority(&self, _: &H, _: VirtIrq) -> u8 {
        0
    }

    fn counts(&mut self, _: &mut H) -> Counts {
        self.counts
    }
}

impl Vaplic {
    /// Sets a virtual source's input.
    fn drive(&mut self, irq: VirtIrq, high: bool) {
        self.change(irq, |line| {
            let before = line.rectified();
            line.is_high = high;
            line.follow(before);
        });
    }
}
