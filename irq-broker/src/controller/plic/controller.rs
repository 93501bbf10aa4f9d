//! A partition's share of the PLIC as a [`Controller`].

use septum_gic::plic::Register;
use septum_protocols::Bits;
use septum_protocols::config::Window;
use septum_protocols::doorbell::Wanted;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::VirtIrq;
use septum_protocols::status::Refusal;
use septum_protocols::vmm::Lines;

use super::sources::{Hardware, Line, Vplic};
use crate::controller::{Controller, Counts, Registers};
use crate::devices::windows::DoorbellModel;
use crate::table::{Spi, Table};

impl<H: Hardware> Controller<H> for Vplic {
    /// There is only one.
    type Frame = ();
    const DOORBELL: DoorbellModel = DoorbellModel::SifiveGpio;

    fn set_up(&mut self, hardware: &mut H, table: Table) {
        *self = Self::with_sources(table);
        self.reset(hardware);
    }

    fn frames(table: Table) -> [Option<(Window, ())>; 2] {
        [Some((table.config.plic.window, ())), None]
    }

    fn reset(&mut self, hardware: &mut H) {
        for context in self.vcpus.map(|vcpu| self.contexts[vcpu]) {
            hardware.write(Register::Threshold { context }, 0);
            (0..self.words).for_each(|word| hardware.write(Register::Enable { context, word }, 0));
        }
        for word in 0..self.words {
            for bit in Bits(self.owned.word(word).into()) {
                flush(
                    hardware,
                    self.contexts[VcpuId::FIRST],
                    word * 32 + bit as u32,
                );
            }
        }
        for line in self.lines_mut() {
            *line = Line {
                irq: line.irq,
                is_emulated: line.is_emulated,
                ..Line::default()
            };
        }
        self.is_stirred = true;
    }

    fn power_on(&mut self, hardware: &mut H, vcpu: VcpuId, start: impl FnOnce(&mut H)) {
        self.settle(hardware, vcpu);
        start(hardware);
    }

    fn read(&mut self, hardware: &mut H, at: Registers<()>) -> u64 {
        let value = Register::at(at.offset).and_then(|register| self.load(hardware, register));
        value.unwrap_or(0).into()
    }

    fn write(&mut self, hardware: &mut H, at: Registers<()>, value: u64) {
        if let Some(register) = Register::at(at.offset) {
            self.store(hardware, register, value as u32);
        }
    }

    fn shows_pending(at: Registers<()>) -> bool {
        matches!(Register::at(at.offset), Some(Register::Pending { .. }))
    }

    fn claimed(at: Registers<()>, value: u64) -> Option<VirtIrq> {
        let is_claim = matches!(Register::at(at.offset), Some(Register::Claim { .. }));
        is_claim.then_some(VirtIrq(value as u32))
    }

    fn ring(&mut self, _: &mut H, irq: VirtIrq) {
        self.drive(irq, true);
    }

    fn wanted_by(&mut self, irq: VirtIrq) -> Wanted {
        let is_live = |line: &Line| !line.enabled.is_empty() && line.priority != 0;
        let is_idle = |line: &Line| !line.is_raised && line.claimed_by.is_none();
        match self.lines().find(|line| line.irq == irq) {
            Some(line) if is_live(line) && is_idle(line) => Wanted::Any,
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
        let line = self.lines().find(|line| line.irq == irq);
        match line.map(|line| line.is_emulated) {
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

    fn unsettled(&self) -> Set<VcpuId> {
        self.unsettled
    }

    fn settle(&mut self, hardware: &mut H, vcpu: VcpuId) -> Lines {
        let priority = self.most_urgent(vcpu).map_or(0, |line| line.priority);
        let may_complete = |line: &Line| {
            (line.claimed_by).is_some_and(|claimer| claimer == vcpu || line.enabled.contains(vcpu))
        };
        let is_open = self.is_direct && priority == 0 && !self.lines().any(may_complete);
        if self.signalled[vcpu].replace((is_open, priority)) != Some((is_open, priority)) {
            hardware.signal(vcpu, is_open, priority);
        }
        self.unsettled.remove(vcpu);
        Lines::default()
    }

    fn adopt(&mut self, hardware: &mut H, caller: VcpuId, spi: Spi, priority: u8) -> Option<()> {
        let (context, source) = (self.contexts[caller], spi.irq.0);
        let mut enables = [0; 32];
        for (word, kept) in (0..self.words).zip(&mut enables) {
            *kept = hardware.read(Register::Enable { context, word });
            hardware.write(Register::Enable { context, word }, 0);
        }
        flush(hardware, context, source);
        for (word, kept) in (0..self.words).zip(enables) {
            hardware.write(Register::Enable { context, word }, kept);
        }
        // The call has a GIC's priorities, of which the lowest is the most urgent.
        let level = 7 - u32::from(priority >> 5);
        hardware.write(Register::Priority { source }, level.max(1));
        self.owned.set(spi.irq, true);
        Some(())
    }

    fn disown(&mut self, hardware: &mut H, irq: VirtIrq) {
        self.owned.set(irq, false);
        hardware.write(Register::Priority { source: irq.0 }, 0);
        for context in self.vcpus.map(|vcpu| self.contexts[vcpu]) {
            let word = irq.0 / 32;
            let enables = Register::Enable { context, word };
            hardware.write(enables, hardware.read(enables) & self.owned.word(word));
        }
    }

    fn priority(&self, hardware: &H, irq: VirtIrq) -> u8 {
        self.priority_of(hardware, irq) as u8
    }

    fn counts(&mut self, _: &mut H) -> Counts {
        self.counts
    }
}

/// Leaves a source neither pending nor claimed, and with no priority. Only a claim clears a pending
/// bit, and only an enabled source can be completed, so this needs a context in which none is.
fn flush(hardware: &mut impl Hardware, context: u32, source: u32) {
    let (claim, word) = (Register::Claim { context }, source / 32);
    hardware.write(Register::Enable { context, word }, 1 << (source % 32));
    hardware.write(Register::Priority { source }, 1);
    hardware.write(claim, source);
    if hardware.read(claim) != 0 {
        hardware.write(claim, source);
    }
    hardware.write(Register::Priority { source }, 0);
    hardware.write(Register::Enable { context, word }, 0);
}

impl Vplic {
    /// Sets a virtual source's level, or gives it an edge. Only a claim takes a request back.
    fn drive(&mut self, irq: VirtIrq, high: bool) {
        if let Some(line) = self.line_mut(irq) {
            let was_raised = line.is_raised;
            line.is_high = high && line.is_emulated;
            line.is_raised |= high && (!line.is_emulated || line.claimed_by.is_none());
            let has_risen = line.is_raised && !was_raised;
            self.counts.recorded += u64::from(has_risen);
            trace!(RECORDED, 0, if has_risen { irq.0 } else { 0 });
        }
    }
}
