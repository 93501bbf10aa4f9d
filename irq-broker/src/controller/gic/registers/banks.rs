//! The banks of registers that the distributor and the redistributors have in common.

use core::ops::Range;

use septum_gic::registers::gicd;

use super::word::{Bank, Word};
use crate::controller::gic::hardware::Hardware;
use crate::controller::gic::line::{Line, LineId, flag};
use crate::controller::gic::state::Vgic;

const PRIORITIES: Bank = Bank::new(gicd::IPRIORITYR, 8);
const TRIGGERS: Bank = Bank::new(gicd::ICFGR, 2);

/// The bank that a word is in, if the frame has registers for its `lines`.
fn bank_of(word: Word, lines: Range<u32>) -> Option<Bank> {
    let bank = match word.offset {
        gicd::IGROUPR..gicd::IPRIORITYR => Bank::new(word.offset & !0x7f, 1),
        gicd::IPRIORITYR..gicd::ITARGETSR => PRIORITIES,
        gicd::ICFGR..gicd::IGRPMODR => TRIGGERS,
        _ => return None,
    };
    lines.contains(&word.first_line(bank).0).then_some(bank)
}

impl Vgic {
    #[inline(always)] // For the target for a read of the distributor.
    pub(super) fn read_bank(
        &mut self,
        hardware: &mut impl Hardware,
        word: Word,
        lines: Range<u32>,
    ) -> u32 {
        let Some(bank) = bank_of(word, lines) else {
            return 0;
        };
        let flags = |flag| self.gather(word, bank, |_, line| line.has(flag).into());
        match bank.base {
            gicd::ISENABLER | gicd::ICENABLER => {
                self.enables.word(word.vcpu, word.first_line(bank).0 / 32)
            }
            gicd::IGROUPR => flags(flag::GROUP1),
            gicd::ICFGR => flags(flag::CONFIGURED_EDGE) << 1,
            gicd::IPRIORITYR => self.gather(word, bank, |_, line| u32::from(line.priority) << 3),
            gicd::ISPENDR | gicd::ICPENDR => self.read_pending(hardware, word, bank),
            _ => self.read_active(hardware, word, bank),
        }
    }

    #[inline(never)] // For the target for a read of the distributor.
    fn read_pending(&mut self, hardware: &mut impl Hardware, word: Word, bank: Bank) -> u32 {
        if self.is_direct {
            return self.gather(word, bank, |id, _| self.strobe(hardware, id, 0)[0].into());
        }
        let mut masked = 0;
        self.for_each(word, bank, |gic, id, shift| {
            masked |= u32::from(gic.is_masked(hardware, id, 0)) << shift;
            gic.resample(hardware, id, false);
        });
        // A list register that cannot be read counts as pending.
        let is_unread = |line: &Line| line.has(flag::LISTED) && !line.has(flag::ACTIVE);
        masked
            | self.gather(word, bank, |_, it| {
                (it.is_pending() || is_unread(it)).into()
            })
    }

    #[inline(never)] // For the target for a read of the distributor.
    fn read_active(&mut self, hardware: &mut impl Hardware, word: Word, bank: Bank) -> u32 {
        if self.is_direct {
            return self.gather(word, bank, |id, _| self.strobe(hardware, id, 0)[1].into());
        }
        self.for_each(word, bank, |gic, id, _| gic.resample(hardware, id, false));
        self.gather(word, bank, |_, line| line.has(flag::ACTIVE).into())
    }

    pub(super) fn write_bank(
        &mut self,
        hardware: &mut impl Hardware,
        word: Word,
        value: u32,
        lines: Range<u32>,
    ) {
        let Some(bank) = bank_of(word, lines) else {
            return;
        };
        self.for_each(word, bank, |gic, id, shift| {
            let (line, field) = (&gic.lines[id], value >> shift);
            let (is_set, priority) = (field & 1 != 0, field as u8 >> 3);
            // A GICv2's SGIs are always enabled, and have registers of their own for their senders.
            let applies = is_set && (gic.is_v3 || !line.is_sgi());
            match bank.base {
                gicd::IGROUPR if is_set != line.has(flag::GROUP1) => {
                    gic.reconfigure(hardware, id, |line| line.set(flag::GROUP1, is_set));
                }
                gicd::ISENABLER if applies => gic.set_enabled(hardware, id, true),
                gicd::ICENABLER if applies => gic.set_enabled(hardware, id, false),
                gicd::ISPENDR if applies => gic.latch(hardware, id, 1),
                gicd::ICPENDR if applies && gic.is_direct => {
                    gic.strobe(hardware, id, gicd::ICPENDR);
                }
                gicd::ICPENDR if applies => {
                    gic.is_masked(hardware, id, gicd::ICPENDR);
                    gic.reconfigure(hardware, id, |line| line.latch = 0);
                }
                gicd::ISACTIVER if is_set && gic.is_direct => {
                    gic.strobe(hardware, id, gicd::ISACTIVER);
                }
                gicd::ISACTIVER if is_set => gic.activate(hardware, word.vcpu, id),
                gicd::ICACTIVER if is_set => gic.deactivate(hardware, word.vcpu, line.irq),
                gicd::IPRIORITYR if priority != line.priority => {
                    gic.reconfigure(hardware, id, |line| line.priority = priority);
                }
                gicd::ICFGR if !line.is_sgi() => gic.set_trigger(hardware, id, field & 2 != 0),
                _ => {}
            }
        });
    }

    fn set_enabled(&mut self, hardware: &mut impl Hardware, id: LineId, is_enabled: bool) {
        if self.enables.contains(&self.lines[id]) != is_enabled {
            // As for any other setting, the guest must not get a level that has fallen meanwhile.
            self.resample(hardware, id, true);
            self.enables.set(&self.lines[id], is_enabled);
            self.update(hardware, id, |_| {});
        }
    }

    /// Changes a line for the guest, which must not then get a level that has fallen meanwhile.
    pub(super) fn reconfigure(
        &mut self,
        hardware: &mut impl Hardware,
        id: LineId,
        change: impl FnOnce(&mut Line),
    ) {
        self.resample(hardware, id, true);
        self.update(hardware, id, change);
    }
}
