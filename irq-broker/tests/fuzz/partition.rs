//! The partition that is fuzzed.

use fastrand::Rng;
use septum_protocols::config::{self, Window, source};
use septum_protocols::wiring::broker as wiring;
use zerocopy::FromZeros;

#[derive(Clone, Copy)]
pub struct Device {
    pub intid: u16,
    pub channel: u8,
    pub edge: bool,
}

const fn device(intid: u16, channel: u8, edge: bool) -> Device {
    Device {
        intid,
        channel,
        edge,
    }
}

pub const DEVICES: [Device; 5] = [
    device(34, 2, false),
    device(35, 3, true),
    device(63, 4, false),
    device(64, 5, true),
    device(1015, 61, false),
];
const UART_LINE: u16 = 33;
const DOORBELL_LINE: u16 = 208;
/// Its shared lines.
pub const OWNED: [u16; 7] = [UART_LINE, 34, 35, 63, 64, DOORBELL_LINE, 1015];
pub const DOORBELL_CHANNEL: u64 = 1 << 7;
pub const HEALTH_AND_DOORBELL: u64 = 1 << wiring::HEALTH | DOORBELL_CHANNEL;

const fn window(base: u64, size: u64) -> Window {
    Window { base, size }
}

/// Chooses the GIC, the number of vCPUs, and each line's delivery.
pub fn tables(rng: &mut Rng, extensions: bool, direct: bool) -> (config::Broker, config::Vmm) {
    let mut broker = config::Broker::new_zeroed();
    broker.vcpus = [1, 1, 2, 2, 3, 8][rng.usize(..6)];
    broker.gic_version = rng.u32(2..=3);
    broker.fast = (rng.u8(..3) == 0 && !direct).into();
    broker.aborts = rng.bool().into();
    broker.kernel.extensions = extensions.into();
    broker.direct = direct.into();
    (broker.starts_first, broker.gic_lines) = (1, 1024);
    broker.distributor = window(0x800_0000, 0x1_0000);
    broker.cpu_frames = match broker.gic_version {
        2 => window(0x801_0000, 0x2000),
        _ => window(0x80a_0000, u64::from(broker.vcpus) * 0x2_0000),
    };
    broker.emulated[0] = window(0x900_0000, 0x1000);
    broker.watchdog = window(0x2000_0000, 0x2000);
    broker.ram = window(0x4000_0000, 0x100_0000);
    (broker.entry, broker.device_tree) = (0x4020_0000, 0x4000_0000);
    let bell = &mut broker.doorbells[0];
    (bell.window, bell.intid) = (window(0x2000_2000, 0x1000), DOORBELL_LINE.into());
    (bell.rings, bell.rung_by) = (DOORBELL_CHANNEL, DOORBELL_CHANNEL);
    for (spi, intid) in broker.spis.iter_mut().zip(OWNED) {
        (spi.intid, spi.fast) = (intid.into(), broker.fast as u8);
        match DEVICES.iter().find(|device| device.intid == intid) {
            Some(device) => {
                (spi.source, spi.channel) = (source::DEVICE, device.channel);
                spi.edge = device.edge.into();
                spi.fast ^= u8::from(rng.u8(..6) == 0 && !direct);
            }
            None if intid == UART_LINE => spi.source = source::EMULATED,
            None => (spi.source, spi.edge) = (source::DOORBELL, 1),
        }
    }

    let mut vmm = config::Vmm::new_zeroed();
    (vmm.uart, vmm.uart_intid) = (broker.emulated[0], UART_LINE.into());
    vmm.vcpus = broker.vcpus.into();
    (broker, vmm)
}
