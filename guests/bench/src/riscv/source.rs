//! Real devices whose lines follow a store. Software cannot make a PLIC's source pending.

use septum_guest::mmio::Mmio;
use septum_guest::rtc::Rtc;
use septum_guest::tree::{Node, Tree};
use septum_guest::uart::ns16550::{IER, IER_ETBEI};

/// A line.
#[derive(Clone, Copy)]
pub struct Source {
    pub line: u32,
    /// The register and value that lower it, and those that raise it.
    stores: [(Mmio, u32); 2],
    takes_bytes: bool,
}

impl Source {
    /// Lines of 16550s, of a Goldfish RTC and of QEMU's `edu`, all low and by rising number.
    pub fn several<const N: usize>(tree: Tree) -> [Self; N] {
        let uarts = tree.nodes().filter_map(uart);
        let mut all = uarts.chain(rtc(tree)).chain(edus(tree));
        let mut sources = [(); N].map(|()| all.next().expect("too few devices to interrupt"));
        sources.iter().for_each(|source| source.drive(false));
        sources.sort_unstable_by_key(|source| source.line);
        sources
    }

    pub fn first(tree: Tree) -> Self {
        Self::several::<1>(tree)[0]
    }

    pub fn drive(self, high: bool) {
        let (register, value) = self.stores[usize::from(high)];
        match self.takes_bytes {
            true => register.write8(0, value as u8),
            false => register.write(0, value),
        }
    }
}

/// Its transmitter is idle.
fn uart(node: Node) -> Option<Source> {
    let shift = node.cell("reg-shift", 0).unwrap_or(0);
    let enables = node.registers(0)?.at(IER << shift);
    node.is("ns16550a").then_some(Source {
        line: node.line()?,
        stores: [(enables, 0), (enables, IER_ETBEI)],
        takes_bytes: shift == 0,
    })
}

/// Its alarm has gone off, and is never cleared.
fn rtc(tree: Tree) -> Option<Source> {
    const IRQ_ENABLED: usize = 0x10;
    let rtc = Rtc::find(tree)?;
    rtc.set_alarm(0);
    let enable = tree.find("google,goldfish-rtc")?.registers(0)?;
    Some(Source {
        line: rtc.line,
        stores: [0, 1].map(|value| (enable.at(IRQ_ENABLED), value)),
        takes_bytes: false,
    })
}

/// On the bare board nothing has given them their addresses. The tree lists them by slot.
fn edus(tree: Tree) -> impl Iterator<Item = Source> {
    const ID: u32 = 0x11e8_1234;
    const COMMAND: usize = 0x04;
    const MEMORY_SPACE: u32 = 1 << 1;
    const BAR0: usize = 0x10;
    const RAISE: usize = 0x60;
    const ACKNOWLEDGE: usize = 0x64;
    let bridge = tree.find("pci-host-ecam-generic");
    let bus = bridge.and_then(|node| node.registers(0)).into_iter();
    let slots = bus.flat_map(|bus| (0..32).map(move |slot| bus.at(slot << 15)));
    let nodes = tree.nodes().filter(|node| node.is("qemu,edu"));
    let pairs = nodes.zip(slots.filter(|function| function.read(0) == ID));
    pairs.filter_map(|(node, function)| {
        let registers = node.registers(0)?;
        function.write(BAR0, registers.address() as u32);
        function.write(COMMAND, MEMORY_SPACE);
        Some(Source {
            line: node.line()?,
            stores: [ACKNOWLEDGE, RAISE].map(|offset| (registers.at(offset), 1)),
            takes_bytes: false,
        })
    })
}
