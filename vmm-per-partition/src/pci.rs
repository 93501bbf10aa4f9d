//! The guest's PCI configuration space, made from copies of its own functions' headers.
//!
//! No access reaches the hardware, so a guest can neither move a BAR nor find another function. It
//! can size a BAR, and it reads back its own command register and interrupt line. What it writes to
//! the capabilities for messages goes to the `iommu` PD.

use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::config::Window;
use septum_protocols::iommu::{Header, Headers, Signalling};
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
// The kinds of capability that are shown. The others need writes to work.
const MSI: u32 = 0x05;
const VENDOR_SPECIFIC: u32 = 0x09;
const MSI_X: u32 = 0x11;
/// In the first word of MSI: that its address has 64 bits, and with that how many vectors it has.
const WIDE_ADDRESS: u32 = 1 << 23;
const MSI_FACTS: u32 = WIDE_ADDRESS | 0xe_ffff;
/// In that of MSI-X: the size of its table.
const MSI_X_FACTS: u32 = 0x7ff_ffff;

/// What the guest has written to one function.
#[derive(Clone, Copy, Debug)]
struct Written {
    command: u16,
    /// The BARs that it is sizing, as bits.
    sizing: u8,
    line: u8,
    signalling: Signalling,
}

/// Bus 0, in the layout of ECAM.
#[derive(Debug)]
pub struct Pci<'a> {
    headers: &'a Headers,
    written: [Written; 32],
    /// A slot, and what the `iommu` PD has yet to hear of it. The caller clears it.
    pub news: Option<(usize, Signalling)>,
}

impl<'a> Pci<'a> {
    /// A bus as firmware would leave it.
    pub fn new(headers: &'a Headers) -> Self {
        let written = Written {
            command: MEMORY_SPACE,
            sizing: 0,
            line: 0,
            signalling: Signalling::default(),
        };
        Self {
            headers,
            written: [written; 32],
            news: None,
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
            _ if capabilities(header).any(|at| at == index) => match copy & 0xff {
                VENDOR_SPECIFIC => copy,
                MSI => copy & MSI_FACTS | u32::from(written.signalling.control) << 16,
                MSI_X => copy & MSI_X_FACTS | u32::from(written.signalling.extended_control) << 16,
                // With the identifier 0, a capability only leads to the next.
                _ => copy & 0xff00,
            },
            _ if message_data(header) == Some(index) => written.signalling.data.into(),
            _ => copy,
        };
        (word >> (offset % 4 * 8)).into()
    }

    /// Takes a store of any size.
    fn write(&mut self, offset: u64, value: u64) {
        let Some((slot, header, index)) = self.find(offset) else {
            return;
        };
        let written = &mut self.written[slot];
        let (before, signalling) = (written.signalling, &mut written.signalling);
        // Message Control is the upper half of its word, and may be written alone.
        let control = (if offset % 4 == 2 { value } else { value >> 16 }) as u16;
        match index {
            _ if offset.is_multiple_of(2) && find(header, MSI) == Some(index) => {
                signalling.control = control & 0x71
            }
            _ if offset.is_multiple_of(2) && find(header, MSI_X) == Some(index) => {
                signalling.extended_control = control & 0xc000
            }
            _ if !offset.is_multiple_of(4) => {}
            _ if message_data(header) == Some(index) => signalling.data = value as u16,
            _ if find(header, MSI).is_some_and(|at| at + 1 == index) => {
                signalling.page = (value >> 12) as u16
            }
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
        if written.signalling != before {
            self.news = Some((slot, written.signalling));
        }
    }
}

/// The words at which capabilities start.
fn capabilities(header: &Header) -> impl Iterator<Item = usize> {
    let word = |index: usize| header.words[index].load(Relaxed) as usize;
    let first =
        (word(COMMAND) & HAS_CAPABILITIES as usize != 0).then(|| word(CAPABILITIES) % 256 / 4);
    let list = core::iter::successors(first, move |&at| Some((word(at) >> 8) % 256 / 4));
    list.take(48).take_while(|&at| at > INTERRUPT)
}

fn find(header: &Header, kind: u32) -> Option<usize> {
    capabilities(header).find(|&at| header.words[at].load(Relaxed) & 0xff == kind)
}

/// The word that has the data of MSI.
fn message_data(header: &Header) -> Option<usize> {
    let at = find(header, MSI)?;
    Some(at + 2 + usize::from(header.words[at].load(Relaxed) & WIDE_ADDRESS != 0))
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    const SLOT_2: u64 = 2 << 15;

    /// A function with a BAR of 1 MiB, then power management at 0x40 and a vendor's capability at 0x50.
    fn headers() -> Headers {
        let headers = Headers::new_zeroed();
        for (index, word) in [
            (0, 0x11e8_1234),
            (COMMAND, HAS_CAPABILITIES | 0x402),
            (HEADER_TYPE, 0x80_0000),
            (FIRST_BAR, 0x1000_0000),
            (CAPABILITIES, 0x40),
            (0x10, 0x0003_5001),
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
    fn a_guests_messages_are_passed_on_with_only_the_page_of_their_address() {
        let headers = headers();
        // MSI with a wide address, two vectors and masking.
        headers[2].words[0x10].store(0x0182_5005, Relaxed);
        let mut pci = Pci::new(&headers);
        pci.write(SLOT_2 + 0x44, 0x2000_4040);
        pci.write(SLOT_2 + 0x4c, 81);
        pci.write(SLOT_2 + 0x42, 0xffff);
        let wanted = Signalling {
            control: 0x71,
            data: 81,
            page: 4,
            ..Signalling::default()
        };
        assert_eq!(pci.news, Some((2, wanted)));
        assert_eq!([0x42, 0x4c].map(|at| pci.read(SLOT_2 + at)), [0xf3, 81]);
    }

    #[test]
    fn only_the_vendors_capabilities_show() {
        let headers = headers();
        let pci = Pci::new(&headers);
        let words = [0x40, 0x50, 0x100].map(|at| pci.read(SLOT_2 + at));
        assert_eq!(words, [0x5000, 0x0110_0009, 0]);
    }
}
