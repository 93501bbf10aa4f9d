//! The domain's registers, as the guest reads and writes them. What is another partition's is an
//! inactive source: it reads as 0, and ignores writes.

use septum_protocols::Bits;
use septum_protocols::irq::VirtIrq;
use septum_protocols::riscv::aia::{self, *};

use super::sources::{Hardware, Line, Vaplic};

/// A register. A `word` holds the bits of 32 sources.
#[derive(Clone, Copy)]
enum Register {
    Domain,
    Source(VirtIrq),
    Target(VirtIrq),
    Generate,
    /// One that takes a bit for each source, and has the offset of its first word.
    Bits {
        first: u64,
        word: u32,
    },
    /// The same for one that takes a source's number.
    Number {
        first: u64,
    },
    SwappedNumber,
}

impl Register {
    fn at(offset: u64) -> Option<Self> {
        let (source, first) = (VirtIrq((offset % 0x1000 / 4) as u32), offset & !0xff);
        Some(match offset {
            DOMAINCFG => Self::Domain,
            4..0x1000 => Self::Source(source),
            SETIPNUM | CLRIPNUM | SETIENUM | CLRIENUM => Self::Number { first },
            SETIP..SETIPNUM_LE if offset & 0x80 == 0 => Self::Bits {
                first,
                word: source.0 % 32,
            },
            SETIPNUM_LE => Self::Number { first: SETIP },
            SETIPNUM_BE => Self::SwappedNumber,
            GENMSI => Self::Generate,
            0x3004..DOMAIN_SIZE => Self::Target(source),
            _ => return None,
        })
    }
}

/// Whether the registers at an offset show which sources are pending.
pub fn shows_pending(offset: u64) -> bool {
    (SETIP..SETIE).contains(&offset)
}

impl Vaplic {
    pub(super) fn load(&self, hardware: &impl Hardware, offset: u64) -> Option<u32> {
        let real = || hardware.read_domain(offset);
        let bits = |word: u32, is_set: fn(&Line) -> bool| {
            let set = self
                .lines()
                .filter(|it| it.irq.0 / 32 == word && is_set(it));
            set.fold(real() & self.owned.word(word), |all, it| {
                all | 1 << (it.irq.0 % 32)
            })
        };
        Some(match Register::at(offset)? {
            Register::Domain => {
                domain::ALWAYS | domain::DM | if self.is_on { domain::IE } else { 0 }
            }
            Register::Source(irq) => self.mode(hardware, irq),
            Register::Target(irq) if self.mode(hardware, irq) == mode::INACTIVE => 0,
            Register::Target(irq) => self.line(irq).map_or_else(real, |line| line.target.bits),
            Register::Bits { first: SETIP, word } => bits(word, |line| line.is_pending),
            Register::Bits {
                first: IN_CLRIP,
                word,
            } => bits(word, Line::rectified),
            Register::Bits { first: SETIE, word } => self.enabled.word(word),
            _ => 0,
        })
    }

    pub(super) fn store(
        &mut self,
        hardware: &mut impl Hardware,
        offset: u64,
        value: u32,
    ) -> Option<()> {
        match Register::at(offset)? {
            Register::Domain => self.switch(hardware, value & domain::IE != 0),
            Register::Source(irq) => self.configure(hardware, irq, value),
            Register::Target(irq) => {
                let target = self.target(hardware, value)?;
                if self.owned.contains(irq) {
                    hardware.write_domain(offset, target.bits);
                }
                self.change(irq, |line| line.target = target);
            }
            Register::Generate => self.target(hardware, value & !GUEST)?.send(hardware),
            Register::Bits { first, word } => Bits(value.into())
                .for_each(|bit| self.strobe(hardware, first, VirtIrq(32 * word + bit as u32))),
            Register::Number { first } => self.strobe(hardware, first, VirtIrq(value)),
            Register::SwappedNumber => self.strobe(hardware, SETIP, VirtIrq(value.swap_bytes())),
        }
        Some(())
    }

    fn mode(&self, hardware: &impl Hardware, irq: VirtIrq) -> u32 {
        match self.owned.contains(irq) {
            true => hardware.read_domain(aia::sourcecfg(irq.0)),
            false => self.line(irq).map_or(mode::INACTIVE, |line| line.mode),
        }
    }

    fn switch(&mut self, hardware: &mut impl Hardware, is_on: bool) {
        (self.is_on, self.is_unsettled, self.is_stirred) = (is_on, true, true);
        for word in 0..32 {
            let (bits, first) = (
                self.enabled.word(word) & self.owned.word(word),
                if is_on { SETIE } else { CLRIE },
            );
            if bits != 0 {
                hardware.write_domain(first + 4 * u64::from(word), bits);
            }
        }
    }

    fn configure(&mut self, hardware: &mut impl Hardware, irq: VirtIrq, new: u32) {
        if !matches!(new, mode::DETACHED | mode::EDGE1..=mode::LEVEL0) {
            return self.deactivate(hardware, irq);
        }
        let (was_inactive, first) = (
            self.mode(hardware, irq) == mode::INACTIVE,
            self.first_target(),
        );
        if self.owned.contains(irq) {
            hardware.write_domain(aia::sourcecfg(irq.0), new);
            // It may have come to life with any hart for its target, and is not yet enabled.
            if was_inactive {
                hardware.write_domain(aia::target(irq.0), first.bits);
            }
        }
        self.change(irq, |line| {
            let before = line.rectified();
            (line.mode, line.is_in_service) = (new, false);
            line.target = if was_inactive { first } else { line.target };
            line.follow(before);
        });
    }

    /// Sets or clears a source's pending bit or its enable, by the offset of the first word of those.
    fn strobe(&mut self, hardware: &mut impl Hardware, first: u64, irq: VirtIrq) {
        if self.mode(hardware, irq) == mode::INACTIVE {
            return;
        }
        if first >= SETIE {
            self.enabled.set(irq, first == SETIE);
        }
        if self.owned.contains(irq) && (first != SETIE || self.is_on) {
            hardware.write_domain(first + (SETIPNUM - SETIP), irq.0);
        }
        self.change(irq, |line| match first {
            SETIP => {
                line.is_pending |= line.rectified() || !line.is_level();
                line.is_in_service = false;
            }
            IN_CLRIP => line.is_pending = false,
            _ => {}
        });
    }
}
