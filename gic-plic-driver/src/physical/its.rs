//! The Interrupt Translation Service, which turns a device's message into an LPI (Arm IHI 0069,
//! chapter 5). It knows the sender from the bus, so a device can raise only what is mapped for it.
//!
//! Each core is a collection with the core's number. The ITS need not see the caches.

use septum_protocols::boot;
use septum_protocols::id::CoreId;

use super::flaw::{Flaw, require, require_soon};
use super::frame::{Frame, complete};
use super::version::Gic;
use crate::registers::{gicd, gicr};

const CTLR: u64 = 0x00;
const TYPER: u64 = 0x08;
const CBASER: u64 = 0x80;
const CWRITER: u64 = 0x88;
const CREADR: u64 = 0x90;
const BASER: u64 = 0x100;
const GICR_PROPBASER: u64 = 0x70;
const GICR_PENDBASER: u64 = 0x78;

const MOVI: u64 = 0x01;
const MAPD: u64 = 0x08;
const MAPC: u64 = 0x09;
const MAPTI: u64 = 0x0a;

const VALID: u64 = 1 << 63;
/// Normal memory that is not cached, in the ITS's registers and in a redistributor's.
const UNCACHED: [u64; 2] = [1 << 59, 1 << 7];
const LPI_BITS: u32 = 16;
const EVENT_BITS: u32 = boot::LINES.ilog2();
const QUEUE_SIZE: u64 = 0x1000;

/// An ITS with its tables. One core at a time may use it.
pub struct Its<'a> {
    frame: Frame,
    tables: &'a boot::Its,
}

impl<'a> Its<'a> {
    /// # Safety
    ///
    /// The registers are mapped, and the queue is too, at its physical address and for nothing else.
    pub unsafe fn new(tables: &'a boot::Its) -> Self {
        Self {
            frame: Frame(tables.registers),
            tables,
        }
    }

    fn command(&self, words: [u64; 3]) -> Result<(), Flaw> {
        let [first, second, third] = words;
        let at = u64::from(self.frame.read(CWRITER)) % QUEUE_SIZE / 32 * 32;
        let slot = (self.tables.queue + at) as *mut [u64; 4];
        // SAFETY: the slot is in the queue, and cleaning it changes no data.
        unsafe {
            slot.write_volatile([first, second, third, 0]);
            core::arch::asm!("dc civac, {}", in(reg) slot, options(nostack, preserves_flags));
        }
        complete();
        let next = (at + 32) % QUEUE_SIZE;
        self.frame.write(CWRITER, next);
        require_soon(|| u64::from(self.frame.read(CREADR)) == next, Flaw::NoIts)
    }

    fn senders(&self) -> impl Iterator<Item = (usize, &'a boot::Sender)> {
        (self.tables.senders.iter().enumerate()).take_while(|(_, sender)| sender.end != 0)
    }

    /// Gives it its tables, switches it on, and tells it of each sender.
    pub fn start(&self, gic: &Gic) -> Result<(), Flaw> {
        const QUIESCENT: u32 = 1 << 31;
        let (kind, tables) = (gic.gicd.read(gicd::TYPER), self.tables);
        let has_lpis = kind >> 17 & 1 != 0 && (kind >> 19 & 0x1f) + 1 >= LPI_BITS;
        require(
            has_lpis && matches!(self.frame.version(gicr::PIDR2), 3 | 4),
            Flaw::NoIts,
        )?;
        self.frame.write(CTLR, 0u32);
        require_soon(|| self.frame.read(CTLR) & QUIESCENT != 0, Flaw::NoIts)?;
        for register in (BASER..BASER + 64).step_by(8) {
            let (address, size) = match self.frame.read(register + 4) >> 24 & 7 {
                1 => (tables.devices, tables.devices_size),
                4 => (tables.collections, boot::Its::BLOCK),
                _ => continue,
            };
            // It may take only one size of page: 4, 16 or 64 KiB.
            let page = u64::from(self.frame.read(register) >> 8 & 3).min(2);
            let pages = (size >> (12 + 2 * page)).saturating_sub(1);
            self.frame
                .write(register, VALID | UNCACHED[0] | address | page << 8 | pages);
        }
        self.frame.write(CBASER, VALID | UNCACHED[0] | tables.queue);
        self.frame.write(CWRITER, 0u64);
        self.frame.write(CTLR, 1u32);
        self.senders().try_for_each(|(number, sender)| {
            let events = tables.events + number as u64 * boot::Its::EVENTS_SIZE;
            self.command([
                u64::from(sender.device) << 32 | MAPD,
                (EVENT_BITS - 1).into(),
                VALID | events,
            ])
        })
    }

    /// Lets the calling core take LPIs. Its redistributor is at the `physical` address.
    pub fn add_core(&self, gic: &Gic, core: CoreId, physical: u64) -> Result<(), Flaw> {
        const BY_ADDRESS: u32 = 1 << 19;
        const ALL_ZEROS: u64 = 1 << 62;
        let pending = self.tables.pending + u64::from(core) * boot::Its::BLOCK;
        (gic.gicr).write(
            GICR_PROPBASER,
            self.tables.settings | UNCACHED[1] | u64::from(LPI_BITS - 1),
        );
        gic.gicr
            .write(GICR_PENDBASER, pending | UNCACHED[1] | ALL_ZEROS);
        gic.gicr.write(
            gicr::CTLR,
            gic.gicr.read(gicr::CTLR) | gicr::CTLR_ENABLE_LPIS,
        );
        complete();
        let target = match self.frame.read(TYPER) & BY_ADDRESS {
            0 => u64::from(gic.gicr.read(gicr::TYPER) >> 8 & 0xffff) << 16,
            _ => physical,
        };
        self.command([MAPC, 0, VALID | target | u64::from(core)])
    }

    /// Sends the messages for a line to a core, for the first time or anew.
    pub fn steer(&self, line: u16, core: CoreId, is_first: bool) -> Result<(), Flaw> {
        let mut raisers = self
            .senders()
            .filter(|(_, it)| (it.first..it.end).contains(&line));
        raisers.try_for_each(|(number, sender)| {
            let (code, lpi) = if is_first {
                (MAPTI, boot::Its::lpi(number, line))
            } else {
                (MOVI, 0)
            };
            self.command([
                u64::from(sender.device) << 32 | code,
                lpi << 32 | u64::from(line),
                core.into(),
            ])
        })
    }

    /// Whether any sender may raise a line.
    pub fn has(&self, line: u16) -> bool {
        self.senders()
            .any(|(_, it)| (it.first..it.end).contains(&line))
    }
}
