//! The distributor.

use core::ops::Range;

use septum_gic::intid::FIRST_SPI;
use septum_gic::registers::gicd;
use septum_gic::sgi;
use septum_protocols::id::Set;

use super::word::{Bank, IIDR, Word};
use crate::controller::gic::hardware::Hardware;
use crate::controller::gic::line::LineId;
use crate::controller::gic::state::Vgic;
use crate::ids::SpiSlot;

const TARGETS: Bank = Bank::new(gicd::ITARGETSR, 8);
const ROUTERS: Bank = Bank::new(gicd::IROUTER, 64);

/// `GICD_CPENDSGIR` or `GICD_SPENDSGIR`, whichever a word is in.
fn senders_bank(word: Word) -> Bank {
    Bank::new(word.offset & !0xf, 8)
}

impl Vgic {
    /// The lines that the distributor itself has registers for.
    fn distributor_lines(&self) -> Range<u32> {
        let first = if self.is_v3 { FIRST_SPI } else { 0 };
        first.into()..1024
    }

    #[inline(always)] // For the target for a read of the distributor.
    pub(super) fn read_distributor(&mut self, hardware: &mut impl Hardware, word: Word) -> u32 {
        const ID_BITS: u32 = 9 << 19;
        const NO_ONE_OF_N: u32 = 1 << 25;
        let words = || (self.reported_lines / 32).saturating_sub(1) & 0x1f;
        match (word.offset, self.is_v3) {
            (gicd::IGROUPR..gicd::ITARGETSR | gicd::ICFGR..gicd::IGRPMODR, _) => {
                self.read_bank(hardware, word, self.distributor_lines())
            }
            (gicd::CTLR, false) => self.groups.into(),
            (gicd::CTLR, true) => u32::from(self.groups) | gicd::CTLR_ARE | gicd::CTLR_DS,
            (gicd::TYPER, false) => words() | (self.vcpus.count() as u32 - 1) << 5,
            (gicd::TYPER, true) => words() | ID_BITS | NO_ONE_OF_N,
            (gicd::IIDR, _) => IIDR,
            (gicd::ITARGETSR..gicd::ICFGR, false) if !self.has_one_vcpu() => {
                let own = Set::of(word.vcpu).bits();
                let targets = |id: LineId| id.slot().map_or(own, |slot| self.routings[slot]);
                self.gather(word, TARGETS, |id, _| targets(id) as u32)
            }
            (gicd::CPENDSGIR..gicd::SPENDSGIR_END, false) => self.read_senders(hardware, word),
            (gicd::IROUTER..gicd::IROUTER_END, true) => {
                let slot = self.slot_of(word.first_line(ROUTERS));
                (slot.map_or(0, |slot| self.routings[slot]) >> ((word.offset & 4) * 8)) as u32
            }
            (gicd::ICPIDR2, false) => 0x2b,
            (gicd::PIDR2, true) => 0x3b,
            _ => 0,
        }
    }

    pub(super) fn write_distributor(
        &mut self,
        hardware: &mut impl Hardware,
        word: Word,
        value: u32,
    ) {
        match (word.offset, self.is_v3) {
            (gicd::SGIR, false) => {
                let request = sgi::Request::from_sgir(value, word.vcpu);
                self.send_sgi(hardware, word.vcpu, request, false);
            }
            (gicd::IGROUPR..gicd::ITARGETSR | gicd::ICFGR..gicd::IGRPMODR, _) => {
                self.write_bank(hardware, word, value, self.distributor_lines());
            }
            (gicd::CTLR, _) if word.mask & 3 != 0 && value as u8 & 3 != self.groups => {
                self.groups = value as u8 & 3;
                (self.all_lines()).for_each(|id| self.reconfigure(hardware, id, |_| {}));
            }
            (gicd::ITARGETSR..gicd::ICFGR, false) if !self.has_one_vcpu() => {
                self.for_each(word, TARGETS, |gic, id, shift| {
                    if let Some(slot) = id.slot() {
                        gic.retarget(hardware, slot, u64::from(value >> shift) & gic.vcpus.bits());
                    }
                });
            }
            (gicd::CPENDSGIR..gicd::SPENDSGIR_END, false) => {
                self.write_senders(hardware, word, value);
            }
            (gicd::IROUTER..gicd::IROUTER_END, true) => {
                const IMPLEMENTED: u64 = 0xff_80ff_ffff;
                if let Some(slot) = self.slot_of(word.first_line(ROUTERS)) {
                    let shift = (word.offset & 4) * 8;
                    let kept = self.routings[slot] & !(u64::from(word.mask) << shift);
                    let routing = (kept | u64::from(value) << shift) & IMPLEMENTED;
                    self.retarget(hardware, slot, routing);
                }
            }
            _ => {}
        }
    }

    fn retarget(&mut self, hardware: &mut impl Hardware, slot: SpiSlot, routing: u64) {
        if core::mem::replace(&mut self.routings[slot], routing) != routing {
            let target = self.target_of(routing);
            self.reconfigure(hardware, LineId::shared(slot), |line| line.target = target);
        }
    }

    /// The senders whose SGIs are pending. A real line does not tell, and shows the reader itself.
    fn read_senders(&mut self, hardware: &mut impl Hardware, word: Word) -> u32 {
        let bank = senders_bank(word);
        if self.is_direct {
            let pending = self.gather(word, bank, |id, _| self.strobe(hardware, id, 0)[0].into());
            return pending << word.vcpu.index();
        }
        self.for_each(word, bank, |gic, id, _| gic.reclaim(hardware, id));
        self.gather(word, bank, |_, line| line.latch.into())
    }

    fn write_senders(&mut self, hardware: &mut impl Hardware, word: Word, value: u32) {
        let bank = senders_bank(word);
        self.for_each(word, bank, |gic, id, shift| {
            match (u64::from(value >> shift) & gic.vcpus.bits()) as u8 {
                0 => {}
                senders if bank.base == gicd::SPENDSGIR => {
                    gic.latch(hardware, id, senders);
                }
                _ if gic.is_direct => _ = gic.strobe(hardware, id, gicd::ICPENDR),
                senders => gic.update(hardware, id, |line| line.latch &= !senders),
            }
        });
    }
}
