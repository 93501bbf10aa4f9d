//! The configuration space of PCI, which nothing but this PD maps. Names are those of the
//! PCI Express Base Specification.

use core::mem::offset_of;

use septum_protocols::iommu::wiring::PCI;
use septum_protocols::iommu::{Bridge, Device, Header, NONE, PciTree, Signalling};

use crate::driver::Bus;

const COMMAND: u64 = 0x04;
const CLASS: u64 = 0x08;
const HEADER_TYPE: u64 = 0x0c;
const BARS: u64 = 0x10;
const EXPANSION_ROM: u64 = 0x30;
const CAPABILITIES: u64 = 0x34;
const INTERRUPT: u64 = 0x3c;
// In a bridge.
const BUSES: u64 = 0x18;
const WINDOWS: [u64; 2] = [0x20, 0x24];
const PREFETCHABLE_HIGH: [u64; 2] = [0x28, 0x2c];

const MEMORY_SPACE: u32 = 1 << 1;
const BUS_MASTER: u32 = 1 << 2;
const INTERRUPT_DISABLE: u32 = 1 << 10;
const HAS_CAPABILITIES: u32 = 1 << 20;
const MULTI_FUNCTION: u32 = 1 << 23;
const IS_BRIDGE: u32 = 1 << 16;
const BAR_IO: u32 = 1 << 0;
const BAR_64: u32 = 1 << 2;

const MSI: u32 = 0x05;
const EXPRESS: u32 = 0x10;
const MSI_X: u32 = 0x11;

/// The milliseconds that a function-level reset may take.
pub const RESET_TIME: u64 = 100;

/// The configuration space of the function with this requester ID.
fn space(id: u64) -> u64 {
    PCI + (id << 12)
}

/// Stops every function on a bus from decoding addresses, doing DMA and asserting its interrupt,
/// whatever firmware has left on: one that nobody owns may share a line or addresses with one that is
/// owned. Its bridges lose their buses.
fn silence(bus: &mut dyn Bus, number: u16) {
    const HOST_BRIDGE: u32 = 0x0600;
    for first in (0..32).map(|slot| u64::from(number) << 8 | slot << 3) {
        let header = bus.read(space(first) + HEADER_TYPE);
        let has_more = header != u32::MAX && header & MULTI_FUNCTION != 0;
        for at in (first..first + if has_more { 8 } else { 1 }).map(space) {
            if bus.read(at) != u32::MAX && bus.read(at + CLASS) >> 16 != HOST_BRIDGE {
                bus.write(at + COMMAND, INTERRUPT_DISABLE);
                if bus.read(at + HEADER_TYPE) & IS_BRIDGE != 0 {
                    bus.write(at + BUSES, 0);
                }
            }
        }
    }
}

/// Silences all of PCI, and opens the ways to the functions that are in use.
pub fn prepare(bus: &mut dyn Bus, tree: &PciTree) {
    silence(bus, 0);
    for bridge in tree.bridges.iter().take_while(|it| it.first_bus != 0) {
        // Any bridge but a root port or a switch's passes on requests under its own ID. It stays shut,
        // and the functions behind it are found absent.
        let express = capability(bus, space(bridge.id.into()), EXPRESS);
        if express.is_some_and(|at| matches!(bus.read(at) >> 20 & 0xf, 4..=6)) {
            open(bus, bridge);
        }
    }
}

fn open(bus: &mut dyn Bus, bridge: &Bridge) {
    let at = space(bridge.id.into());
    let buses =
        u32::from(bridge.last_bus) << 16 | u32::from(bridge.first_bus) << 8 | bridge.id >> 8;
    bus.write(at + BUSES, buses);
    // A window is shut if it ends before it starts.
    let bounds = bridge.windows.map(|it| match it.size {
        0 => [0xfff0_0000, 0],
        size => [it.base, it.base + size - 1],
    });
    for (register, [first, last]) in WINDOWS.into_iter().zip(bounds) {
        bus.write(
            at + register,
            last as u32 & 0xfff0_0000 | first as u32 >> 16,
        );
    }
    for (register, bound) in PREFETCHABLE_HIGH.into_iter().zip(bounds[1]) {
        bus.write(at + register, (bound >> 32) as u32);
    }
    // Its own registers must not stay where firmware has put them, which may be a function's place.
    for bar in [BARS, BARS + 4] {
        bus.write(at + bar, u32::MAX);
    }
    silence(bus, bridge.first_bus);
    bus.write(at + COMMAND, MEMORY_SPACE | BUS_MASTER | INTERRUPT_DISABLE);
}

/// The address of a capability of the function at `base`.
fn capability(bus: &mut dyn Bus, base: u64, id: u32) -> Option<u64> {
    if bus.read(base + COMMAND) & HAS_CAPABILITIES == 0 {
        return None;
    }
    let mut offset = bus.read(base + CAPABILITIES) & 0xfc;
    // No more fit, so a longer list is a loop.
    for _ in 0..48 {
        let at = (offset >= 0x40).then(|| base + u64::from(offset))?;
        let word = bus.read(at);
        if word & 0xff == id {
            return Some(at);
        }
        offset = word >> 8 & 0xfc;
    }
    None
}

/// A function is absent, or is not as the board file describes it.
#[derive(Debug)]
pub struct Failed;

/// A function that is in use.
pub struct Function<'a> {
    base: u64,
    device: &'a Device,
    /// Where its messages go, if it may send any.
    doorbell: Option<u64>,
    /// See [`PciTree::pages`].
    pages: u64,
}

impl<'a> Function<'a> {
    /// That of the `device` with this index, if it is on PCI.
    pub fn of(tree: &PciTree, index: usize, device: &'a Device) -> Option<Self> {
        (device.slot != NONE).then(|| Self {
            base: space(tree.ids[index].into()),
            device,
            doorbell: (tree.senders >> index & 1 != 0).then_some(tree.doorbell),
            pages: tree.pages,
        })
    }

    /// Puts the BARs where the board file says, and returns their masks. It fails unless this is
    /// the device that the file describes: a larger BAR, or one more, could cover a neighbour's.
    pub fn set_up(&self, bus: &mut dyn Bus) -> Result<[u32; 6], Failed> {
        if bus.read(self.base) != self.device.id {
            return Err(Failed);
        }
        bus.write(self.base + COMMAND, INTERRUPT_DISABLE);
        let bar = |index: usize| self.base + BARS + 4 * index as u64;
        let mut masks: [u32; 6] = core::array::from_fn(|index| {
            bus.write(bar(index), u32::MAX);
            bus.read(bar(index))
        });
        let mut windows = self.device.bars.iter().enumerate();
        while let Some((index, window)) = windows.next() {
            if masks[index] & BAR_IO != 0 {
                // I/O space stays off.
                masks[index] = 0;
            }
            let mut mask = u64::from(masks[index] & !0xf);
            bus.write(bar(index), window.base as u32);
            if masks[index] & BAR_64 != 0 {
                let (upper, _) = windows.next().filter(|(_, w)| w.size == 0).ok_or(Failed)?;
                mask |= u64::from(masks[upper]) << 32;
                bus.write(bar(upper), (window.base >> 32) as u32);
            }
            if mask & mask.wrapping_neg() != window.size || window.base & !mask != 0 {
                return Err(Failed);
            }
        }
        bus.write(self.base + EXPANSION_ROM, 0);
        self.enable(bus, false);
        Ok(masks)
    }

    /// Copies its header, and the `masks` of its BARs, to the [`Header`] at `to`.
    pub fn describe(&self, bus: &mut dyn Bus, masks: [u32; 6], to: u64) {
        for offset in (0..256).step_by(4) {
            let word = bus.read(self.base + offset);
            bus.write(to + offset, word);
        }
        // The copy has its pin or its capabilities for messages, and never both.
        let unused = match self.doorbell {
            Some(_) => [Some(self.base + INTERRUPT), None],
            None => [MSI, MSI_X].map(|id| capability(bus, self.base, id)),
        };
        for at in unused.into_iter().flatten() {
            let next = self.doorbell.map_or(bus.read(at) & 0xff00, |_| 0);
            bus.write(to + (at - self.base), next);
        }
        for (index, mask) in masks.into_iter().enumerate() {
            bus.write(to + (offset_of!(Header, masks) + 4 * index) as u64, mask);
        }
    }

    /// Allows or forbids its DMA and its interrupt. Its registers stay within reach.
    pub fn enable(&self, bus: &mut dyn Bus, on: bool) {
        let rights = match (on, self.doorbell) {
            (true, None) => BUS_MASTER,
            (true, Some(_)) => BUS_MASTER | INTERRUPT_DISABLE,
            (false, _) => INTERRUPT_DISABLE,
        };
        self.signal(bus, Signalling::default());
        bus.write(self.base + COMMAND, MEMORY_SPACE | rights);
        // A read does not overtake the writes that the function has posted.
        bus.read(self.base + COMMAND);
    }

    /// Sets its capabilities for messages as its guest has, if it may send any. Whatever a message
    /// says, it goes to the doorbell or to a file, and can raise only a line of that guest.
    pub fn signal(&self, bus: &mut dyn Bus, wanted: Signalling) {
        const ENABLE_AND_COUNT: u16 = 0x71;
        const ENABLE_AND_MASK: u16 = 0xc000;
        const WIDE_ADDRESS: u32 = 1 << 23;
        let (doorbell, wanted) = self.doorbell.map(|it| (it, wanted)).unwrap_or_default();
        let doorbell = doorbell + (u64::from(wanted.page) & self.pages) * septum_protocols::PAGE;
        if let Some(at) = capability(bus, self.base, MSI) {
            let is_wide = bus.read(at) & WIDE_ADDRESS != 0;
            bus.write(at + 4, doorbell as u32);
            if is_wide {
                bus.write(at + 8, (doorbell >> 32) as u32);
            }
            bus.write(at + if is_wide { 12 } else { 8 }, wanted.data.into());
            bus.write(at, u32::from(wanted.control & ENABLE_AND_COUNT) << 16);
        }
        if let Some(at) = capability(bus, self.base, MSI_X) {
            bus.write(
                at,
                u32::from(wanted.extended_control & ENABLE_AND_MASK) << 16,
            );
        }
    }

    /// Starts a function-level reset, and says whether it has that. Nothing may touch it for
    /// [`RESET_TIME`], and then it must be set up again.
    pub fn reset(&self, bus: &mut dyn Bus) -> bool {
        const DEVICE_CAPABILITIES: u64 = 4;
        const FLR_CAPABLE: u32 = 1 << 28;
        const DEVICE_CONTROL: u64 = 8;
        const INITIATE_FLR: u32 = 1 << 15;
        let express = capability(bus, self.base, EXPRESS);
        let able = express.filter(|at| bus.read(at + DEVICE_CAPABILITIES) & FLR_CAPABLE != 0);
        able.inspect(|at| {
            let control = bus.read(at + DEVICE_CONTROL) & 0xffff;
            bus.write(at + DEVICE_CONTROL, control | INITIATE_FLR);
        })
        .is_some()
    }
}
