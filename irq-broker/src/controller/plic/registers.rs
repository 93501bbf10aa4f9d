//! The PLIC's registers, as the guest reads and writes them. What is another partition's reads as
//! 0, and ignores writes.

use septum_gic::plic::Register;
use septum_protocols::Bits;
use septum_protocols::id::VcpuId;
use septum_protocols::irq::VirtIrq;

use super::sources::{Hardware, Line, Vplic};

/// The bits of a virtual source's priority: those that the boards' physical ones have.
const PRIORITY_BITS: u32 = 7;

impl Vplic {
    pub(super) fn load(&mut self, hardware: &impl Hardware, register: Register) -> Option<u32> {
        let real = || hardware.read(register);
        Some(match register {
            Register::Priority { source } => self.priority_of(hardware, VirtIrq(source)),
            Register::Pending { word } => self.bits(word, real, Line::is_pending),
            Register::Enable { context, word } => {
                let vcpu = self.vcpu_of(context)?;
                self.bits(word, real, |line| line.enabled.contains(vcpu))
            }
            Register::Threshold { context } => self.vcpu_of(context).map(|_| real())?,
            Register::Claim { context } => self.claim(hardware, self.vcpu_of(context)?),
        })
    }

    pub(super) fn store(
        &mut self,
        hardware: &mut impl Hardware,
        register: Register,
        value: u32,
    ) -> Option<()> {
        match register {
            Register::Priority { source } if self.owned.contains(VirtIrq(source)) => {
                hardware.write(register, value);
            }
            Register::Priority { source } => {
                self.line_mut(VirtIrq(source))?.priority = value & PRIORITY_BITS;
                self.is_stirred = true;
            }
            Register::Pending { .. } => {}
            Register::Enable { context, word } => {
                self.enable(hardware, self.vcpu_of(context)?, word, value);
            }
            Register::Threshold { context } => {
                let vcpu = self.vcpu_of(context)?;
                hardware.write(register, value);
                self.signalled[vcpu] = None;
                self.unsettled.insert(vcpu);
            }
            Register::Claim { context } => {
                self.complete(hardware, self.vcpu_of(context)?, VirtIrq(value));
            }
        }
        Some(())
    }

    /// The partition's bits of a register that has one for each source.
    fn bits(&self, word: u32, physical: impl Fn() -> u32, is_set: impl Fn(&Line) -> bool) -> u32 {
        let owned = self.owned.word(word);
        let physical = if owned == 0 { 0 } else { physical() & owned };
        let set = self.lines().filter(|line| is_set(line));
        set.fold(physical, |bits, line| bits | line.bit(word))
    }

    fn enable(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, word: u32, value: u32) {
        let (context, owned) = (self.contexts[vcpu], self.owned.word(word));
        if owned != 0 {
            hardware.write(Register::Enable { context, word }, value & owned);
            // QEMU's PLIC acts on new enables only when something else is written.
            let source = word * 32 + owned.trailing_zeros();
            let priority = Register::Priority { source };
            hardware.write(priority, hardware.read(priority));
        }
        let has_virtual_sources = self.lines().any(|line| line.bit(word) != 0);
        self.is_stirred |= has_virtual_sources;
        for line in self.lines_mut().filter(|line| line.bit(word) != 0) {
            match value & line.bit(word) {
                0 => line.enabled.remove(vcpu),
                _ => line.enabled.insert(vcpu),
            }
        }
    }

    /// Hands out the most urgent source, physical or virtual, or 0. The threshold has no say.
    fn claim(&mut self, hardware: &impl Hardware, vcpu: VcpuId) -> u32 {
        let context = self.contexts[vcpu];
        let best = self.most_urgent(vcpu).copied();
        let best = best.filter(|line| line.priority != 0);
        let mut source = 0;
        if best.is_none_or(|line| self.is_overtaken(hardware, context, &line)) {
            source = hardware.read(Register::Claim { context });
            self.counts.recorded += u64::from(source != 0);
        }
        if source == 0
            && let Some(line) = best.and_then(|line| self.line_mut(line.irq))
        {
            (line.claimed_by, line.is_raised) = (Some(vcpu), false);
            source = line.irq.0;
        }
        self.counts.delivered += u64::from(source != 0);
        trace!(INJECTED, vcpu.index(), source);
        source
    }

    /// Whether a physical source goes before a virtual one.
    fn is_overtaken(&self, hardware: &impl Hardware, context: u32, line: &Line) -> bool {
        let words = (0..self.words).filter(|&word| self.owned.word(word) != 0);
        let mut waiting = words.flat_map(|word| {
            let enabled = hardware.read(Register::Enable { context, word });
            let bits = enabled & hardware.read(Register::Pending { word });
            Bits(bits.into()).map(move |bit| VirtIrq(word * 32 + bit as u32))
        });
        waiting.any(|irq| (self.priority_of(hardware, irq), !irq.0) > (line.priority, !line.irq.0))
    }

    fn complete(&mut self, hardware: &mut impl Hardware, vcpu: VcpuId, irq: VirtIrq) {
        // Some PLICs would let a context complete any source at all.
        if self.owned.contains(irq) {
            let context = self.contexts[vcpu];
            hardware.write(Register::Claim { context }, irq.0);
        } else if let Some(line) = self.line_mut(irq).filter(|it| it.enabled.contains(vcpu)) {
            let is_renewed = line.claimed_by.take().is_some() && line.is_high;
            line.is_raised |= is_renewed;
            self.counts.recorded += u64::from(is_renewed);
            self.is_stirred = true;
        }
    }
}
