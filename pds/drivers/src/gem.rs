//! Cadence's Gigabit Ethernet MAC. Names are those of the Zynq UltraScale+ register reference, UG1087.

use septum_protocols::Bits;
use septum_protocols::served::FRAME;
use septum_protocols::virtio::Memory;

use crate::card::{Card, RING};
use crate::hardware::{Dma, Registers, poll, settle, table};

const NETWORK_CONTROL: u64 = 0x00;
const ENABLE_RECEIVE: u32 = 1 << 2;
const ENABLE_TRANSMIT: u32 = 1 << 3;
const MAN_PORT_EN: u32 = 1 << 4;
const TX_START: u32 = 1 << 9;

const NETWORK_CONFIG: u64 = 0x04;
const SPEED_100: u32 = 1 << 0;
const FULL_DUPLEX: u32 = 1 << 1;
const COPY_ALL_FRAMES: u32 = 1 << 4;
const RECEIVE_1536_BYTE_FRAMES: u32 = 1 << 8;
const GIGABIT_MODE: u32 = 1 << 10;
const PCS_SELECT: u32 = 1 << 11;
const FCS_REMOVE: u32 = 1 << 17;
/// For a bus clock of up to 240 MHz.
const MDC_BY_96: u32 = 5 << 18;
const DATA_BUS_WIDTH: u32 = 21;
const SGMII_MODE: u32 = 1 << 27;
const LINK_MODE: u32 = SPEED_100 | FULL_DUPLEX | GIGABIT_MODE;

const NETWORK_STATUS: u64 = 0x08;
const MAN_DONE: u32 = 1 << 2;
const DMA_CONFIG: u64 = 0x10;
/// Bursts of 16, all of both packet buffers, and the size of a receive buffer.
const DMA_SETTINGS: u32 = 0x10 | 7 << 8 | (FRAME as u32 / 64) << 16;
const TRANSMIT_STATUS: u64 = 0x14;
/// Too many retries, a bus error, an underrun. After each, it starts again at the top of its ring.
const TRANSMIT_FAILURES: u32 = 1 << 2 | 1 << 4 | 1 << 6 | 1 << 8;
const RECEIVE_Q_PTR: u64 = 0x18;
const TRANSMIT_Q_PTR: u64 = 0x1c;
const RECEIVE_STATUS: u64 = 0x20;
const INT_STATUS: u64 = 0x24;
const INT_ENABLE: u64 = 0x28;
const INT_DISABLE: u64 = 0x2c;
const RECEIVE_COMPLETE: u32 = 1 << 1;
const TRANSMIT_COMPLETE: u32 = 1 << 7;
const PHY_MANAGEMENT: u64 = 0x34;
const PCS_CONTROL: u64 = 0x200;
const ENABLE_AUTO_NEG: u32 = 1 << 12;
const DESIGNCFG_DEBUG1: u64 = 0x280;
const DESIGNCFG_DEBUG6: u64 = 0x294;
const TRANSMIT_Q1_PTR: u64 = 0x440;
const RECEIVE_Q1_PTR: u64 = 0x480;
const UPPER_TX_Q_BASE_ADDR: u64 = 0x4c8;
const UPPER_RX_Q_BASE_ADDR: u64 = 0x4d4;

// A descriptor has two words. These are in the first of one for receiving.
const RX_USED: u32 = 1 << 0;
const RX_WRAP: u32 = 1 << 1;
// These are in its second.
const RX_LENGTH: u32 = 0x1fff;
const RX_WHOLE: u32 = 3 << 14;
// And these in the second of one for sending.
const TX_LAST: u32 = 1 << 15;
const TX_WRAP: u32 = 1 << 30;
const TX_USED: u32 = 1 << 31;

/// A ring has one descriptor to spare, at which the card always stops.
const DESCRIPTORS: u64 = RING as u64 + 1;

/// A ring of descriptors.
struct Ring {
    memory: Dma,
    /// The next to be given to the card, and the oldest that it has.
    next: u64,
    oldest: u64,
}

impl Ring {
    fn new(memory: Option<Dma>, idle: [u32; 2]) -> Option<Self> {
        let memory = memory?;
        (0..DESCRIPTORS).try_for_each(|at| memory.bytes.store(8 * at, idle))?;
        let (next, oldest) = (0, 0);
        Some(Self {
            memory,
            next,
            oldest,
        })
    }

    /// Fills the next descriptor. Word `last` hands it over, and has the bit that `wraps` the ring.
    fn push(&mut self, mut words: [u32; 2], last: usize, wraps: u32) {
        let at = self.next;
        self.next = (at + 1) % DESCRIPTORS;
        words[last] |= if self.next == 0 { wraps } else { 0 };
        for word in [1 - last, last] {
            settle();
            (self.memory.bytes).store(8 * at + 4 * word as u64, words[word]);
        }
    }

    /// The second word of the oldest, if the card has set `used` in the given word.
    fn pop(&mut self, word: u64, used: u32) -> Option<u32> {
        let (bytes, at) = (self.memory.bytes, 8 * self.oldest);
        bytes
            .load::<u32>(at + 4 * word)
            .filter(|it| it & used != 0)?;
        settle();
        self.oldest = (self.oldest + 1) % DESCRIPTORS;
        bytes.load(at + 4)
    }
}

pub struct Gem {
    registers: Registers,
    receive: Ring,
    transmit: Ring,
    phy: Option<u32>,
}

impl Gem {
    pub fn open(registers: Registers) -> Option<Self> {
        let width = Some(registers.read(DESIGNCFG_DEBUG1)).filter(|&it| it != 0 && it != !0)?;
        registers.write(NETWORK_CONTROL, 0);
        for register in [INT_DISABLE, TRANSMIT_STATUS, RECEIVE_STATUS] {
            registers.write(register, !0);
        }
        let (rings, size) = (Dma::rings(), 8 * DESCRIPTORS);
        let receive = Ring::new(rings.part(0, size), [RX_USED, 0])?;
        let transmit = Ring::new(rings.part(0x1000, size), [0, TX_USED])?;
        // The further queues cannot be turned off, so they get a descriptor that is never theirs.
        let closed = rings.part(0x2000, 8)?;
        closed
            .bytes
            .store(0, [RX_USED | RX_WRAP, TX_USED | TX_WRAP])?;
        for queue in Bits(u64::from(registers.read(DESIGNCFG_DEBUG6) & 0xff) >> 1) {
            for first in [RECEIVE_Q1_PTR, TRANSMIT_Q1_PTR] {
                registers.write(first + 4 * queue as u64, closed.address as u32);
            }
        }
        let is_sgmii = table().is_sgmii != 0;
        let config = COPY_ALL_FRAMES
            | RECEIVE_1536_BYTE_FRAMES
            | FCS_REMOVE
            | MDC_BY_96
            | (width >> 25 & 7).max(1).ilog2() << DATA_BUS_WIDTH
            | if is_sgmii { SGMII_MODE | PCS_SELECT } else { 0 };
        for (register, value) in [
            (NETWORK_CONFIG, config | GIGABIT_MODE | FULL_DUPLEX),
            (DMA_CONFIG, DMA_SETTINGS),
            (UPPER_RX_Q_BASE_ADDR, 0),
            (UPPER_TX_Q_BASE_ADDR, 0),
            (RECEIVE_Q_PTR, receive.memory.address as u32),
            (TRANSMIT_Q_PTR, transmit.memory.address as u32),
            (INT_ENABLE, RECEIVE_COMPLETE | TRANSMIT_COMPLETE),
            (NETWORK_CONTROL, MAN_PORT_EN),
        ] {
            registers.write(register, value);
        }
        if is_sgmii {
            registers.write(PCS_CONTROL, registers.read(PCS_CONTROL) | ENABLE_AUTO_NEG);
        }
        let mut gem = Self {
            registers,
            receive,
            transmit,
            phy: None,
        };
        let answers = |&phy: &u32| {
            gem.read_phy(phy, 2)
                .is_some_and(|id| id != 0 && id != 0xffff)
        };
        gem.phy = Bits(table().phys.into()).map(|it| it as u32).find(answers);
        Some(gem)
    }

    /// IEEE 802.3, clause 22.
    fn read_phy(&self, phy: u32, register: u32) -> Option<u32> {
        const READ: u32 = 0x6002_0000;
        (self.registers).write(PHY_MANAGEMENT, READ | phy << 23 | register << 18);
        let is_done = || self.registers.read(NETWORK_STATUS) & MAN_DONE != 0;
        poll(1_000, || is_done().then_some(()))?;
        Some(self.registers.read(PHY_MANAGEMENT) & 0xffff)
    }

    /// The best mode that the PHY and its partner have both offered, if they have finished.
    fn negotiated(&self) -> Option<u32> {
        const COMPLETE: u32 = 1 << 5;
        let read = |register| self.read_phy(self.phy?, register);
        read(1).filter(|status| status & COMPLETE != 0)?;
        let (gigabit, slower) = (read(9)? & read(10)? >> 2, read(4)? & read(5)?);
        let modes = [
            (gigabit & 1 << 9, GIGABIT_MODE | FULL_DUPLEX),
            (slower & 1 << 8, SPEED_100 | FULL_DUPLEX),
            (slower & 1 << 7, SPEED_100),
            (slower & 1 << 6, FULL_DUPLEX),
        ];
        Some(modes.iter().find(|it| it.0 != 0).map_or(0, |it| it.1))
    }
}

impl Card for Gem {
    /// A read clears it on some chips, and a write on others.
    fn acknowledge(&mut self) {
        (self.registers).write(INT_STATUS, self.registers.read(INT_STATUS));
    }

    fn offer(&mut self, buffer: u64) {
        self.receive.push([buffer as u32 & !3, 0], 0, RX_WRAP);
    }

    fn received(&mut self) -> Option<u16> {
        let status = self.receive.pop(0, RX_USED)?;
        let is_whole = status & RX_WHOLE == RX_WHOLE;
        Some(if is_whole { status & RX_LENGTH } else { 0 } as u16)
    }

    fn send(&mut self, buffer: u64, length: u16) {
        (self.transmit).push([buffer as u32, u32::from(length) | TX_LAST], 1, TX_WRAP);
    }

    fn sent(&mut self) -> bool {
        self.transmit.pop(1, TX_USED).is_some()
    }

    fn kick(&mut self) {
        let running = MAN_PORT_EN | ENABLE_RECEIVE | ENABLE_TRANSMIT;
        self.registers.write(NETWORK_CONTROL, running | TX_START);
    }

    fn tick(&mut self) -> Option<()> {
        let config = self.registers.read(NETWORK_CONFIG);
        if let Some(mode) = self.negotiated().filter(|&mode| config & LINK_MODE != mode) {
            (self.registers).write(NETWORK_CONFIG, config & !LINK_MODE | mode);
        }
        // A start that comes just as it stops can be missed.
        self.kick();
        (self.registers.read(TRANSMIT_STATUS) & TRANSMIT_FAILURES == 0).then_some(())
    }
}
