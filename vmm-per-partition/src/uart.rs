//! An emulated PL011 (Arm DDI 0183), whose FIFOs are the rings to the console.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::fence;

use septum_protocols::console::Terminal;

const DR: u64 = 0x00;
const FR: u64 = 0x18;
/// From `ILPR` to `IMSC`, registers hold what was written.
const ILPR: u64 = 0x20;
const IMSC: u64 = 0x38;
const RIS: u64 = 0x3c;
const MIS: u64 = 0x40;
const ICR: u64 = 0x44;
const ID: u64 = 0xfe0;
const ID_BYTES: [u8; 8] = [0x11, 0x10, 0x14, 0x00, 0x0d, 0xf0, 0x05, 0xb1];
/// Those registers at power-on.
const SETTINGS: [u32; 7] = [0, 0, 0, 0, 0x300, 0x12, 0];

const FR_RXFE: u32 = 1 << 4;
const FR_TXFE: u32 = 1 << 7;
const RX_INTERRUPT: u32 = 1 << 4;
const TX_INTERRUPT: u32 = 1 << 5;

/// The UART. Its transmitter always looks empty; a write waits if the console is behind.
#[derive(Debug)]
pub struct Pl011<'a> {
    terminal: Option<&'a Terminal>,
    settings: [u32; 7],
    /// Set by each byte sent, until the guest clears it.
    transmitted: bool,
    /// Whether the console has something new to do.
    news: bool,
}

impl<'a> Pl011<'a> {
    pub fn new(terminal: Option<&'a Terminal>) -> Self {
        Self {
            terminal,
            settings: SETTINGS,
            transmitted: false,
            news: false,
        }
    }

    fn has_input(&self) -> bool {
        self.terminal
            .is_some_and(|terminal| !terminal.input.is_empty())
    }

    fn raw_interrupts(&self) -> u32 {
        u32::from(self.has_input()) * RX_INTERRUPT + u32::from(self.transmitted) * TX_INTERRUPT
    }

    fn setting(&mut self, offset: u64) -> &mut u32 {
        &mut self.settings[(offset - ILPR) as usize / 4]
    }

    pub fn is_interrupting(&mut self) -> bool {
        self.raw_interrupts() & *self.setting(IMSC) != 0
    }

    pub fn take_news(&mut self) -> bool {
        core::mem::take(&mut self.news)
    }

    pub fn read(&mut self, offset: u64) -> u32 {
        match offset {
            DR => self.receive().into(),
            FR if self.has_input() => FR_TXFE,
            FR => FR_TXFE | FR_RXFE,
            ILPR..=IMSC => *self.setting(offset),
            RIS => self.raw_interrupts(),
            MIS => self.raw_interrupts() & *self.setting(IMSC),
            ID..0x1000 => ID_BYTES[(offset - ID) as usize / 4].into(),
            _ => 0,
        }
    }

    fn receive(&mut self) -> u8 {
        let Some(terminal) = self.terminal else {
            return 0;
        };
        let byte = terminal.input.pop();
        // The console may be holding more back.
        self.news |= byte.is_some() && terminal.input.is_empty();
        byte.unwrap_or(0)
    }

    /// Says whether the write is done. If not, the console will notify when it can be.
    pub fn write(&mut self, offset: u64, value: u32) -> bool {
        match offset {
            DR => return self.transmit(value as u8),
            ILPR..=IMSC => *self.setting(offset) = value & 0xffff,
            ICR if value & TX_INTERRUPT != 0 => self.transmitted = false,
            _ => {}
        }
        true
    }

    fn transmit(&mut self, byte: u8) -> bool {
        if let Some(terminal) = self.terminal {
            self.news = true;
            if terminal.output.is_full() {
                terminal.wants_room.store(1, SeqCst);
                fence(SeqCst);
            }
            if !terminal.output.push(byte) {
                return false;
            }
        }
        self.transmitted = true;
        true
    }
}
