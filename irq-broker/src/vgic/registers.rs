//! The distributor and the redistributors, as the guest reads and writes them.
//!
//! There is one security state. Lines that the partition does not own read as zero, and ignore
//! writes, like lines that the GIC does not implement.

use septum_gic::intid::FIRST_SPI;
use septum_gic::registers::{gicd, gicr};
use septum_gic::sgi;
use septum_protocols::Bits;

use super::line::{Line, flag};
use super::{LineId, Vgic};
use crate::machine::Interrupts;

/// Arm's code, as the implementer.
const IIDR: u32 = 0x43b;

/// A block of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The distributor.
    Distributor,
    /// All the redistributors, one after the other.
    Redistributors,
}

/// An access to some bytes of one 32-bit register.
#[derive(Clone, Copy)]
struct Word {
    /// The vCPU whose private lines it reaches.
    vcpu: usize,
    offset: u64,
    /// The bits that it covers.
    mask: u32,
}

impl Word {
    /// The first identifier in this word of a bank with `bits` for each line.
    #[inline(always)]
    fn first_intid(self, bank: u64, bits: u64) -> u16 {
        ((self.offset - bank) * 8 / bits) as u16
    }
}

/// The bank with one bit for each line that an offset is in.
#[inline(always)]
fn bit_bank(offset: u64) -> u64 {
    offset & !0x7f
}

impl Vgic {
    /// Reads `size` bytes for a vCPU.
    #[inline(always)]
    pub fn read(
        &mut self,
        hardware: &mut impl Interrupts,
        vcpu: usize,
        frame: Frame,
        offset: u64,
        size: u8,
    ) -> u64 {
        let low = u64::from(self.read_word(hardware, frame, vcpu, offset & !3)) >> (offset % 4 * 8);
        match size {
            8 => low | u64::from(self.read_word(hardware, frame, vcpu, (offset & !3) + 4)) << 32,
            _ => low,
        }
    }

    /// Writes `size` bytes for a vCPU.
    pub fn write(
        &mut self,
        hardware: &mut impl Interrupts,
        vcpu: usize,
        frame: Frame,
        offset: u64,
        size: u8,
        value: u64,
    ) {
        let shift = offset % 4 * 8;
        let (mask, value) = (
            u64::MAX >> ((64 - 8 * u32::from(size)) % 64) << shift,
            value << shift,
        );
        for half in (0..2).filter(|half| mask >> (32 * half) != 0) {
            let (offset, mask) = ((offset & !3) + 4 * half, (mask >> (32 * half)) as u32);
            let (word, value) = (
                Word { vcpu, offset, mask },
                (value >> (32 * half)) as u32 & mask,
            );
            match frame {
                Frame::Distributor => self.write_distributor(hardware, word, value),
                Frame::Redistributors => self.write_redistributor(hardware, word, value),
            }
        }
    }

    #[inline(never)]
    fn read_word(
        &mut self,
        hardware: &mut impl Interrupts,
        frame: Frame,
        vcpu: usize,
        offset: u64,
    ) -> u32 {
        let word = Word {
            vcpu,
            offset,
            mask: u32::MAX,
        };
        match frame {
            Frame::Distributor => self.read_distributor(hardware, word),
            Frame::Redistributors => self.read_redistributor(hardware, word),
        }
    }

    /// The identifiers that the distributor itself has registers for.
    fn distributor_lines(&self) -> core::ops::Range<u16> {
        if self.v3 { FIRST_SPI..1024 } else { 0..1024 }
    }

    #[inline(always)]
    fn read_distributor(&mut self, hardware: &mut impl Interrupts, word: Word) -> u32 {
        const ID_BITS: u32 = 9 << 19;
        const NO_ONE_OF_N: u32 = 1 << 25;
        let words = (self.reported_lines / 32).saturating_sub(1) & 0x1f;
        match (word.offset, self.v3) {
            (gicd::IGROUPR..gicd::ITARGETSR | gicd::ICFGR..gicd::IGRPMODR, _) => {
                self.read_bank(hardware, word, self.distributor_lines())
            }
            (gicd::CTLR, false) => self.groups.into(),
            (gicd::CTLR, true) => u32::from(self.groups) | gicd::CTLR_ARE | gicd::CTLR_DS,
            (gicd::TYPER, false) => words | (self.vcpus.saturating_sub(1) as u32) << 5,
            (gicd::TYPER, true) => words | ID_BITS | NO_ONE_OF_N,
            (gicd::IIDR, _) => IIDR,
            (gicd::ITARGETSR..gicd::ICFGR, false) if self.vcpus > 1 => {
                self.gather(word, gicd::ITARGETSR, 8, |line| match line.is_private() {
                    true => 1 << (line.target % 8),
                    false => line.routing as u32,
                })
            }
            (gicd::CPENDSGIR..gicd::SPENDSGIR_END, false) => {
                let bank = word.offset & !0xf;
                if self.direct {
                    return self.read_real(hardware, word, bank, 8) << (word.vcpu % 8);
                }
                self.for_each(word, bank, 8, |gic, id, _| gic.reclaim(hardware, id));
                self.gather(word, bank, 8, |line| line.latch.into())
            }
            (gicd::IROUTER..gicd::IROUTER_END, true) => {
                let routing = self.routed_line(word).map_or(0, |id| self.line(id).routing);
                (routing >> (word.offset % 8 * 8)) as u32
            }
            (gicd::ICPIDR2, false) => 0x2b,
            (gicd::PIDR2, true) => 0x3b,
            _ => 0,
        }
    }

    fn write_distributor(&mut self, hardware: &mut impl Interrupts, word: Word, value: u32) {
        match (word.offset, self.v3) {
            (gicd::SGIR, false) => {
                self.send_sgi(
                    hardware,
                    word.vcpu,
                    sgi::Request::from_sgir(value, word.vcpu),
                    false,
                );
            }
            (gicd::IGROUPR..gicd::ITARGETSR | gicd::ICFGR..gicd::IGRPMODR, _) => {
                self.write_bank(hardware, word, value, self.distributor_lines());
            }
            (gicd::CTLR, _) if word.mask & 3 != 0 && value as u8 & 3 != self.groups => {
                self.groups = value as u8 & 3;
                self.all_lines()
                    .for_each(|id| self.reconfigure(hardware, id, |_| {}));
            }
            (gicd::ITARGETSR..gicd::ICFGR, false) if self.vcpus > 1 => {
                let present = (1 << self.vcpus) - 1;
                self.for_each(word, gicd::ITARGETSR, 8, |gic, id, shift| {
                    gic.retarget(hardware, id, u64::from(value >> shift) & present);
                });
            }
            (gicd::CPENDSGIR..gicd::SPENDSGIR_END, false) => {
                let (bank, present) = (word.offset & !0xf, (1u32 << self.vcpus) - 1);
                self.for_each(word, bank, 8, |gic, id, shift| {
                    let senders = (value >> shift & present) as u8;
                    if gic.direct && bank == gicd::CPENDSGIR && senders != 0 {
                        gic.strobe(hardware, id, gicd::ICPENDR);
                    }
                    gic.update(hardware, id, |line| match bank {
                        gicd::SPENDSGIR => line.latch |= senders,
                        _ => line.latch &= !senders,
                    });
                });
            }
            (gicd::IROUTER..gicd::IROUTER_END, true) => {
                const IMPLEMENTED: u64 = 0xff_80ff_ffff;
                if let Some(id) = self.routed_line(word) {
                    let shift = word.offset % 8 * 8;
                    let kept = self.line(id).routing & !(u64::from(word.mask) << shift);
                    self.retarget(
                        hardware,
                        id,
                        (kept | u64::from(value) << shift) & IMPLEMENTED,
                    );
                }
            }
            _ => {}
        }
    }

    /// The SPI of a word of `GICD_IROUTER`.
    fn routed_line(&self, word: Word) -> Option<LineId> {
        let intid = word.first_intid(gicd::IROUTER, 64);
        self.find(word.vcpu, intid).filter(|_| intid >= FIRST_SPI)
    }

    fn retarget(&mut self, hardware: &mut impl Interrupts, id: LineId, routing: u64) {
        let (line, target) = (self.line(id), self.target_of(routing));
        if !line.is_private() && line.routing != routing {
            self.reconfigure(hardware, id, |line| {
                (line.routing, line.target) = (routing, target)
            });
        }
    }

    /// The same access, within the redistributor that it falls in.
    fn in_redistributor(&self, word: Word) -> Option<Word> {
        let vcpu = (word.offset / gicr::STRIDE) as usize;
        (vcpu < self.vcpus).then_some(Word {
            vcpu,
            offset: word.offset % gicr::STRIDE,
            ..word
        })
    }

    fn read_redistributor(&mut self, hardware: &mut impl Interrupts, word: Word) -> u32 {
        let Some(word) = self.in_redistributor(word) else {
            return 0;
        };
        match word.offset {
            gicr::IIDR => IIDR,
            gicr::TYPER if word.vcpu + 1 == self.vcpus => {
                (word.vcpu as u32) << 8 | gicr::TYPER_LAST
            }
            gicr::TYPER => (word.vcpu as u32) << 8,
            gicr::TYPER_HIGH => word.vcpu as u32,
            gicr::WAKER if self.awake >> (word.vcpu % 8) & 1 == 0 => {
                gicr::WAKER_PROCESSOR_SLEEP | gicr::WAKER_CHILDREN_ASLEEP
            }
            gicr::PIDR2 => 0x3b,
            gicr::SGI_FRAME.. => {
                let offset = word.offset - gicr::SGI_FRAME;
                self.read_bank(hardware, Word { offset, ..word }, 0..FIRST_SPI)
            }
            _ => 0,
        }
    }

    fn write_redistributor(&mut self, hardware: &mut impl Interrupts, word: Word, value: u32) {
        let Some(word) = self.in_redistributor(word) else {
            return;
        };
        if word.offset == gicr::WAKER {
            let awake = u8::from(value & gicr::WAKER_PROCESSOR_SLEEP == 0);
            self.awake = self.awake & !(1 << (word.vcpu % 8)) | awake << (word.vcpu % 8);
        } else if let Some(offset) = word.offset.checked_sub(gicr::SGI_FRAME) {
            self.write_bank(hardware, Word { offset, ..word }, value, 0..FIRST_SPI);
        }
    }

    /// The bank that a word is in and its bits for each line, if the frame has those `lines`.
    #[inline(always)]
    fn bank_of(word: Word, lines: core::ops::Range<u16>) -> Option<(u64, u64)> {
        let (bank, bits) = match word.offset {
            gicd::IGROUPR..gicd::IPRIORITYR => (bit_bank(word.offset), 1),
            gicd::IPRIORITYR..gicd::ITARGETSR => (gicd::IPRIORITYR, 8),
            gicd::ICFGR..gicd::IGRPMODR => (gicd::ICFGR, 2),
            _ => return None,
        };
        lines
            .contains(&word.first_intid(bank, bits))
            .then_some((bank, bits))
    }

    #[inline(always)]
    fn read_bank(
        &mut self,
        hardware: &mut impl Interrupts,
        word: Word,
        lines: core::ops::Range<u16>,
    ) -> u32 {
        let Some((bank, bits)) = Self::bank_of(word, lines) else {
            return 0;
        };
        match bank {
            gicd::ISENABLER | gicd::ICENABLER => {
                self.gather(word, bank, 1, |line| line.has(flag::ENABLED).into())
            }
            gicd::IGROUPR => self.gather(word, bank, 1, |line| line.has(flag::GROUP1).into()),
            gicd::IPRIORITYR => self.gather(word, bank, bits, |line| u32::from(line.priority) << 3),
            gicd::ICFGR => self.gather(word, bank, bits, |line| {
                u32::from(line.has(flag::CONFIGURED_EDGE)) << 1
            }),
            _ => self.read_state(hardware, word, bank),
        }
    }

    /// With direct delivery: which of a word's lines are active or pending in the real GIC.
    #[inline(never)]
    fn read_real(
        &mut self,
        hardware: &mut impl Interrupts,
        word: Word,
        bank: u64,
        bits: u64,
    ) -> u32 {
        let (mut value, active) = (0, matches!(bank, gicd::ISACTIVER | gicd::ICACTIVER));
        self.for_each(word, bank, bits, |gic, id, shift| {
            value |= u32::from(gic.strobe(hardware, id, 0)[usize::from(active)]) << shift;
        });
        value
    }

    #[inline(never)]
    fn read_state(&mut self, hardware: &mut impl Interrupts, word: Word, bank: u64) -> u32 {
        if self.direct {
            return self.read_real(hardware, word, bank, 1);
        }
        let (mut masked, pending) = (0, matches!(bank, gicd::ISPENDR | gicd::ICPENDR));
        self.for_each(word, bank, 1, |gic, id, shift| {
            masked |= u32::from(pending && gic.masked(hardware, id, 0)) << shift;
            gic.resample(hardware, id, false);
        });
        masked
            | self.gather(word, bank, 1, |line| {
                // A list register that cannot be read counts as pending.
                let unread = line.has(flag::LISTED) && !line.has(flag::ACTIVE);
                u32::from(match pending {
                    true => line.is_pending() || unread,
                    false => line.has(flag::ACTIVE),
                })
            })
    }

    fn write_bank(
        &mut self,
        hardware: &mut impl Interrupts,
        word: Word,
        value: u32,
        lines: core::ops::Range<u16>,
    ) {
        let Some((bank, bits)) = Self::bank_of(word, lines) else {
            return;
        };
        self.for_each(word, bank, bits, |gic, id, shift| {
            let (line, field) = (gic.line(id), value >> shift);
            let (set, priority) = (field & 1 != 0, field as u8 >> 3);
            // A GICv2's SGIs are always enabled, and have registers of their own for their senders.
            let plain = set && (gic.v3 || !line.is_sgi());
            match bank {
                gicd::IGROUPR if set != line.has(flag::GROUP1) => {
                    gic.reconfigure(hardware, id, |line| line.set(flag::GROUP1, set));
                }
                gicd::ISENABLER | gicd::ICENABLER
                    if plain && line.has(flag::ENABLED) == (bank == gicd::ICENABLER) =>
                {
                    gic.reconfigure(hardware, id, |line| line.flags ^= flag::ENABLED);
                }
                gicd::ISPENDR if plain => gic.latch(hardware, id, 0),
                gicd::ICPENDR if plain && gic.direct => _ = gic.strobe(hardware, id, bank),
                gicd::ISACTIVER if set && gic.direct => _ = gic.strobe(hardware, id, bank),
                gicd::ICPENDR if plain => {
                    gic.masked(hardware, id, bank);
                    gic.reconfigure(hardware, id, |line| line.latch = 0);
                }
                gicd::ISACTIVER if set => gic.activate(hardware, word.vcpu, id),
                gicd::ICACTIVER if set => gic.deactivate(hardware, id),
                gicd::IPRIORITYR if priority != line.priority => {
                    gic.reconfigure(hardware, id, |line| line.priority = priority);
                }
                gicd::ICFGR if !line.is_sgi() => gic.set_trigger(hardware, id, field & 2 != 0),
                _ => {}
            }
        });
    }

    /// Changes a line for the guest, which must not then get a level that has fallen meanwhile.
    fn reconfigure(
        &mut self,
        hardware: &mut impl Interrupts,
        id: LineId,
        change: impl FnOnce(&mut Line),
    ) {
        self.resample(hardware, id, true);
        self.update(hardware, id, change);
    }

    /// The partition's lines in a word of a bank, each with the position of its field.
    #[inline(always)]
    fn lines_in(
        &self,
        word: Word,
        bank: u64,
        bits: u64,
    ) -> impl Iterator<Item = (u16, u32)> + use<> {
        let first = word.first_intid(bank, bits);
        let owned = u64::from(self.owned[usize::from(first / 32 % 32)] >> (first % 32));
        let owned = Bits(owned & ((1 << (32 / bits)) - 1));
        owned.map(move |at| (first + at as u16, at as u32 * bits as u32 % 32))
    }

    fn for_each(
        &mut self,
        word: Word,
        bank: u64,
        bits: u64,
        mut act: impl FnMut(&mut Self, LineId, u32),
    ) {
        for (intid, shift) in self.lines_in(word, bank, bits) {
            if let Some(id) = self
                .find(word.vcpu, intid)
                .filter(|_| word.mask >> shift & 1 != 0)
            {
                act(self, id, shift);
            }
        }
    }

    #[inline(always)]
    fn gather(&self, word: Word, bank: u64, bits: u64, field: impl Fn(&Line) -> u32) -> u32 {
        self.lines_in(word, bank, bits)
            .fold(0, |value, (intid, shift)| {
                value
                    | self
                        .find(word.vcpu, intid)
                        .map_or(0, |id| field(self.line(id)) << shift)
            })
    }
}
