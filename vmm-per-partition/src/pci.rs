//! The guest's PCI configuration space, made from copies of its own functions' headers.
//!
//! No access reaches the hardware, so a guest can neither move a BAR nor find another function. It
//! can size a BAR, and it reads back its own command register and interrupt line.

use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::config::Window;
use septum_protocols::iommu::{Header, Headers};
use septum_protocols::vmm::Exit;

// The words of a header.
const COMMAND: usize = 1;
const HEADER_TYPE: usize = 3;
const FIRST_BAR: usize = 4;
const LAST_BAR: usize = 9;
const CAPABILITIES: usize = 13;
const INTERRUPT: usize = 15;

const MEMORY_SPACE: u16 = 1 << 1;
/// That, bus master, parity and `SERR#` response, and interrupt disable.
const COMMAND_BITS: u16 = 0x546;
const HAS_CAPABILITIES: u32 = 1 << 20;
/// The only kind of capability that is shown. The others, MSI first, need writes to work.
const VENDOR_SPECIFIC: u32 = 0x09;

/// What the guest has written to one function.
#[derive(Clone, Copy, Debug)]
struct Written {
    command: u16,
    /// The BARs that it is sizing, as bits.
    sizing: u8,
    line: u8,
}

/// Bus 0, in the layout of ECAM.
#[derive(Debug)]
pub struct Pci<'a> {
    headers: &'a Headers,
    written: [Written; 32],
}

impl<'a> Pci<'a> {
    /// A bus as firmware would leave it.
    pub fn new(headers: &'a Headers) -> Self {
        let written = Written {
            command: MEMORY_SPACE,
            sizing: 0,
            line: 0,
        };
        Self {
            headers,
            written: [written; 32],
        }
    }

    /// Answers an exit, if it is an access to the bus at `window`.
    pub fn answer(&mut self, window: Window, exit: Exit) -> Option<u64> {
        match exit {
            Exit::Read { address } => Some(self.read(window.offset(address)?)),
            Exit::Write { address, value } => {
                self.write(window.offset(address)?, value);
                Some(0)
            }
            _ => None,
        }
    }

    /// The slot, its header, and the word in that.
    fn find(&self, offset: u64) -> Option<(usize, &'a Header, usize)> {
        let (slot, function) = ((offset >> 15) as usize, offset >> 12 & 7);
        let header = self.headers.get(slot).filter(|_| function == 0)?;
        (header.words[0].load(Relaxed) != 0).then_some((slot, header, offset as usize % 4096 / 4))
    }

    /// The bytes from `offset` to the end of its word. The broker keeps as many as were asked for.
    fn read(&self, offset: u64) -> u64 {
        let Some((slot, header, index)) = self.find(offset) else {
            return u64::MAX;
        };
        let written = self.written[slot];
        let copy = header.words.get(index).map_or(0, |word| word.load(Relaxed));
        let word = match index {
            COMMAND => copy & HAS_CAPABILITIES | u32::from(written.command),
            HEADER_TYPE => 0,
            FIRST_BAR..=LAST_BAR => match header.masks[index - FIRST_BAR].load(Relaxed) {
                0 => 0,
                mask if written.sizing >> (index - FIRST_BAR) & 1 != 0 => mask,
                _ => copy,
            },
            INTERRUPT => copy & !0xff | u32::from(written.line),
            // With the identifier 0, a capability only leads to the next.
            _ if is_capability(header, index) && copy & 0xff != VENDOR_SPECIFIC => copy & 0xff00,
            _ => copy,
        };
        (word >> (offset % 4 * 8)).into()
    }

    /// Takes a store of any size.
    fn write(&mut self, offset: u64, value: u64) {
        let Some((slot, header, index)) = self.find(offset).filter(|_| offset.is_multiple_of(4))
        else {
            return;
        };
        let written = &mut self.written[slot];
        match index {
            COMMAND => written.command = value as u16 & COMMAND_BITS,
            FIRST_BAR..=LAST_BAR => {
                let bar = index - FIRST_BAR;
                let address_bits = header.masks[bar].load(Relaxed) & !0xf;
                let sizes = value as u32 & address_bits == address_bits;
                written.sizing = written.sizing & !(1 << bar) | u8::from(sizes) << bar;
            }
            INTERRUPT => written.line = value as u8,
            _ => {}
        }
    }
}

/// Whether a capability starts at this word.
fn is_capability(header: &Header, index: usize) -> bool {
    let word = |index: usize| header.words[index].load(Relaxed) as usize;
    let first = word(CAPABILITIES) % 256 / 4;
    let list = core::iter::successors(Some(first), |&at| Some((word(at) >> 8) % 256 / 4));
    word(COMMAND) & HAS_CAPABILITIES as usize != 0
        && (list.take(48).take_while(|&at| at > INTERRUPT)).any(|at| at == index)
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    const SLOT_2: u64 = 2 << 15;

    /// A function with a BAR of 1 MiB, then MSI at 0x40 and a vendor's capability at 0x50.
    fn headers() -> Headers {
        let headers = Headers::new_zeroed();
        for (index, word) in [
            (0, 0x11e8_1234),
            (COMMAND, HAS_CAPABILITIES | 0x402),
            (HEADER_TYPE, 0x80_0000),
            (FIRST_BAR, 0x1000_0000),
            (CAPABILITIES, 0x40),
            (0x10, 0x0080_5005),
            (0x14, 0x0110_0009),
        ] {
            headers[2].words[index].store(word, Relaxed);
        }
        headers[2].masks[0].store(0xfff0_0000, Relaxed);
        headers
    }

    #[test]
    fn only_the_first_function_of_an_own_slot_is_there() {
        let headers = headers();
        let pci = Pci::new(&headers);
        let present = (0..4096).filter(|function| pci.read(function << 12) != u64::MAX);
        assert!(present.eq([SLOT_2 >> 12]));
        assert_eq!(pci.read(SLOT_2 + 2), 0x11e8);
        assert_eq!(pci.read(SLOT_2 + 0xe), 0);
    }

    #[test]
    fn a_bar_can_be_sized_but_not_moved() {
        let headers = headers();
        let mut pci = Pci::new(&headers);
        for (written, read) in [(0xffff_ffff, 0xfff0_0000), (0x1010_0000, 0x1000_0000)] {
            pci.write(SLOT_2 + 0x10, written);
            pci.write(SLOT_2 + 0x14, written);
            assert_eq!([0x10, 0x14].map(|at| pci.read(SLOT_2 + at)), [read, 0]);
        }
    }

    #[test]
    fn only_the_vendors_capabilities_show() {
        let headers = headers();
        let pci = Pci::new(&headers);
        let words = [0x40, 0x50, 0x100].map(|at| pci.read(SLOT_2 + at));
        assert_eq!(words, [0x5000, 0x0110_0009, 0]);
    }
}
