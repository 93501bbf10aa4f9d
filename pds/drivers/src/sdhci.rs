//! An SD card behind a standard host controller, with four data lines at up to 25 MHz. Names are those
//! of the SD Host Controller and Physical Layer Simplified Specifications. Every access is of a word.

use septum_protocols::served::BLOCK;
use septum_protocols::virtio::Memory;

use crate::hardware::{Dma, Registers, poll, table};
use crate::medium::{Command, Medium};

const BLOCK_SIZE_AND_COUNT: u64 = 0x04;
const ARGUMENT: u64 = 0x08;
const MODE_AND_COMMAND: u64 = 0x0c;
const RESPONSE: u64 = 0x10;
const PRESENT_STATE: u64 = 0x24;
const INHIBITS: u32 = 3;
const HOST_AND_POWER_CONTROL: u64 = 0x28;
const FOUR_BITS: u32 = 1 << 1;
const ADMA2_32: u32 = 2 << 3;
const VOLTS_3_3: u32 = 7 << 9;
const BUS_POWER: u32 = 1 << 8;
const CLOCK_AND_RESET: u64 = 0x2c;
const INTERNAL_CLOCK: u32 = 1 << 0;
const CLOCK_STABLE: u32 = 1 << 1;
const SD_CLOCK: u32 = 1 << 2;
const LONGEST_TIMEOUT: u32 = 0xe << 16;
const RESET_ALL: u32 = 1 << 24;
const RESET_COMMAND: u32 = 1 << 25;
const STATUS: u64 = 0x30;
const COMMAND_COMPLETE: u32 = 1 << 0;
const TRANSFER_COMPLETE: u32 = 1 << 1;
const ERRORS: u32 = 0xffff_0000;
const STATUS_ENABLE: u64 = 0x34;
const SIGNAL_ENABLE: u64 = 0x38;
const CAPABILITIES: u64 = 0x40;
const ADMA_ADDRESS: u64 = 0x58;

// The kinds of response, as they stand in `MODE_AND_COMMAND`.
const NONE: u32 = 0;
const R1: u32 = 0x1a << 16;
const R1_BUSY: u32 = 0x1b << 16;
const R2: u32 = 0x09 << 16;
const R3: u32 = 0x02 << 16;
/// With data, by DMA, in a counted number of blocks, and then CMD12.
const TRANSFER: u32 = R1 | 1 << 21 | 1 << 5 | 1 << 2 | 1 << 1 | 1;
const FROM_CARD: u32 = 1 << 4;
/// The bits of a card's status that report a failure.
const CARD_ERRORS: u32 = 0xfdf9_8008;
const OUT_OF_RANGE: u32 = 1 << 31;

const SECTOR: u64 = 512;
/// In microseconds.
const MOMENT: u64 = 100_000;

pub struct Sdhci {
    registers: Registers,
    descriptors: Dma,
    sectors: u64,
    /// Whether the card takes the number of a sector, and not of a byte.
    is_high_capacity: bool,
    /// Whether a flush has been asked for. A card has no cache unless one is turned on, and a write is
    /// complete only once it is programmed, so that has nothing to do.
    is_flushing: bool,
}

/// The number of sectors in a card, from its CSD. The controller leaves out the lowest byte.
fn sectors(csd: u128) -> u64 {
    let field = |lowest: u32, bits: u32| (csd >> (lowest - 8)) as u64 & ((1 << bits) - 1);
    match field(126, 2) {
        0 => ((field(62, 12) + 1) << (field(47, 3) + 2 + field(80, 4))) / SECTOR,
        _ => (field(48, 22) + 1) << 10,
    }
}

impl Sdhci {
    pub fn open(registers: Registers) -> Option<Self> {
        let mut host = Self {
            registers,
            descriptors: Dma::rings(),
            sectors: 0,
            is_high_capacity: false,
            is_flushing: false,
        };
        host.reset(RESET_ALL)?;
        registers.write(STATUS_ENABLE, ERRORS | TRANSFER_COMPLETE | COMMAND_COMPLETE);
        registers.write(HOST_AND_POWER_CONTROL, VOLTS_3_3);
        registers.write(HOST_AND_POWER_CONTROL, VOLTS_3_3 | BUS_POWER);
        host.set_clock(400_000)?;
        // The card wants a millisecond of power, and 74 cycles.
        poll(2_000, || None::<()>);
        host.select_card()?;
        let control = VOLTS_3_3 | BUS_POWER | FOUR_BITS | ADMA2_32;
        registers.write(HOST_AND_POWER_CONTROL, control);
        host.set_clock(25_000_000)?;
        registers.write(SIGNAL_ENABLE, ERRORS | TRANSFER_COMPLETE);
        Some(host)
    }

    fn until(&self, register: u64, is_so: impl Fn(u32) -> bool) -> Option<u32> {
        poll(MOMENT, || {
            Some(self.registers.read(register)).filter(|&it| is_so(it))
        })
    }

    fn reset(&self, part: u32) -> Option<()> {
        let clock = self.registers.read(CLOCK_AND_RESET) & 0xff_ffff;
        self.registers.write(CLOCK_AND_RESET, clock | part);
        self.until(CLOCK_AND_RESET, |it| it & part == 0).map(drop)
    }

    /// The divisor is a power of two where it can be, since controllers before version 3 take no other.
    fn set_clock(&self, most: u32) -> Option<()> {
        let stated = (self.registers.read(CAPABILITIES) >> 8 & 0xff) * 1_000_000;
        let half = stated.max(table().hertz).div_ceil(2 * most);
        let half = half.next_power_of_two().min(0x3ff);
        let value = LONGEST_TIMEOUT | (half & 0xff) << 8 | half >> 8 << 6 | INTERNAL_CLOCK;
        self.registers.write(CLOCK_AND_RESET, 0);
        self.registers.write(CLOCK_AND_RESET, value);
        self.until(CLOCK_AND_RESET, |it| it & CLOCK_STABLE != 0)?;
        self.registers.write(CLOCK_AND_RESET, value | SD_CLOCK);
        Some(())
    }

    /// Sends a command that has no data, and gives the first word of its response.
    fn command(&self, index: u32, kind: u32, argument: u32) -> Option<u32> {
        self.until(PRESENT_STATE, |it| it & INHIBITS == 0)?;
        self.registers.write(ARGUMENT, argument);
        self.registers.write(MODE_AND_COMMAND, index << 24 | kind);
        let end = match kind {
            R1_BUSY => TRANSFER_COMPLETE,
            _ => COMMAND_COMPLETE,
        };
        let status = self.until(STATUS, |it| it & (end | ERRORS) != 0)?;
        self.registers.write(STATUS, status);
        if status & ERRORS != 0 {
            return self.reset(RESET_COMMAND).and(None);
        }
        Some(self.registers.read(RESPONSE))
    }

    /// Takes the card from any state to that for transfers.
    fn select_card(&mut self) -> Option<()> {
        const VOLTAGES: u32 = 0x00ff_8000;
        const HIGH_CAPACITY: u32 = 1 << 30;
        const POWERED_UP: u32 = 1 << 31;
        self.command(0, NONE, 0)?;
        let is_recent = self.command(8, R1, 0x1aa) == Some(0x1aa);
        let offer = VOLTAGES | if is_recent { HIGH_CAPACITY } else { 0 };
        let conditions = poll(10 * MOMENT, || {
            let answer = (self.command(55, R1, 0)).and_then(|_| self.command(41, R3, offer));
            answer
                .is_none_or(|it| it & POWERED_UP != 0)
                .then_some(answer)
        })??;
        self.is_high_capacity = conditions & HIGH_CAPACITY != 0;
        self.command(2, R2, 0)?;
        let address = self.command(3, R1, 0)? & 0xffff_0000;
        self.command(9, R2, address)?;
        let word = |at: u64| u128::from(self.registers.read(RESPONSE + 4 * at)) << (32 * at);
        self.sectors = sectors((0..4).map(word).sum());
        self.command(7, R1_BUSY, address)?;
        // Four data lines, and blocks of one sector.
        self.command(55, R1, address)?;
        self.command(6, R1, 2)?;
        self.command(16, R1, SECTOR as u32).map(drop)
    }
}

impl Medium for Sdhci {
    fn blocks(&self) -> u64 {
        self.sectors * SECTOR / BLOCK
    }

    fn start(&mut self, command: Command) {
        const VALID_TRANSFER: u32 = 0x21;
        const END: u32 = 1 << 1;
        let Command::Move {
            is_write,
            block,
            address,
            size,
        } = command
        else {
            self.is_flushing = true;
            return;
        };
        let count = u64::from(size) / BLOCK;
        for at in 0..count {
            let end = if at + 1 == count { END } else { 0 };
            let control = (BLOCK as u32) << 16 | VALID_TRANSFER | end;
            (self.descriptors.bytes).store(8 * at, [control, (address + at * BLOCK) as u32]);
        }
        let unit = if self.is_high_capacity { SECTOR } else { 1 };
        let command = match is_write {
            true => 25 << 24 | TRANSFER,
            false => 18 << 24 | TRANSFER | FROM_CARD,
        };
        self.until(PRESENT_STATE, |it| it & INHIBITS == 0);
        for (register, value) in [
            (ADMA_ADDRESS, self.descriptors.address as u32),
            (
                BLOCK_SIZE_AND_COUNT,
                (size / SECTOR as u32) << 16 | SECTOR as u32,
            ),
            (ARGUMENT, (block * BLOCK / unit) as u32),
            (MODE_AND_COMMAND, command),
        ] {
            self.registers.write(register, value);
        }
    }

    fn outcome(&mut self) -> Option<bool> {
        if core::mem::take(&mut self.is_flushing) {
            return Some(true);
        }
        let status = self.registers.read(STATUS);
        self.registers.write(STATUS, status);
        // The response to CMD12 is in the last word. A card that has run to its end may complain there.
        let card =
            || self.registers.read(RESPONSE) | self.registers.read(RESPONSE + 12) & !OUT_OF_RANGE;
        (status & (ERRORS | TRANSFER_COMPLETE) != 0)
            .then(|| status & ERRORS == 0 && card() & CARD_ERRORS == 0)
    }
}
