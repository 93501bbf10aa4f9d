//! A virtio function's registers. All its structures must be in the first BAR of the board file's.

use septum_protocols::driver::HEADERS;
use septum_protocols::virtio::Memory;
use septum_runtime::memory::Register;

use super::queue::Queue;
use crate::hardware::{Dma, Registers, poll, settle, table};

// Offsets in the common configuration.
const DEVICE_FEATURE_SELECT: u64 = 0x00;
const DEVICE_FEATURE: u64 = 0x04;
const DRIVER_FEATURE_SELECT: u64 = 0x08;
const DRIVER_FEATURE: u64 = 0x0c;
const DEVICE_STATUS: u64 = 0x14;
const QUEUE_SELECT: u64 = 0x16;
const QUEUE_SIZE: u64 = 0x18;
const QUEUE_ENABLE: u64 = 0x1c;
const QUEUE_NOTIFY_OFF: u64 = 0x1e;
const QUEUE_ADDRESSES: u64 = 0x20;

// Bits of the status.
const FOUND: u8 = 3;
const DRIVER_OK: u8 = 4;
const FEATURES_OK: u8 = 8;

/// `VERSION_1`, `ACCESS_PLATFORM` and `IN_ORDER`, in the second word of features.
const GENERAL: u32 = 0b1011;

pub struct Transport {
    common: Registers,
    /// The registers for notifications, and the distance between them.
    doorbells: (Registers, u32),
    interrupts: Registers,
    pub configuration: Registers,
}

/// The registers that a capability of this type points at, and the word that follows it.
fn structure(kind: u32) -> Option<(Registers, u32)> {
    const VENDOR: u32 = 9;
    let word = |at: u32| Register::at(HEADERS + u64::from(table().header + (at & 0xfc))).read();
    let next = |&at: &u32| Some(word(at) >> 8 & 0xff);
    let all = core::iter::successors(Some(word(0x34) & 0xff), next);
    let mut all = all.take(48).take_while(|&at| at != 0);
    let at = all.find(|&at| word(at) & 0xff00_00ff == kind << 24 | VENDOR)?;
    Some((Registers::at(word(at + 8).into()), word(at + 16)))
}

impl Transport {
    /// Resets the device. Gives those of the `wanted` features of its class that it has.
    pub fn open(wanted: u32) -> Option<(Self, u32)> {
        let transport = Self {
            common: structure(1)?.0,
            doorbells: structure(2)?,
            interrupts: structure(3)?.0,
            configuration: structure(4)?.0,
        };
        let common = transport.common;
        transport.set_status(0);
        poll(100_000, || (transport.status() == 0).then_some(()))?;
        transport.set_status(FOUND);
        let [features, _] = [(0, wanted), (1, GENERAL)].map(|(half, wanted)| {
            common.write(DEVICE_FEATURE_SELECT, half);
            let accepted = common.read(DEVICE_FEATURE) & wanted;
            common.write(DRIVER_FEATURE_SELECT, half);
            common.write(DRIVER_FEATURE, accepted);
            accepted
        });
        transport.set_status(FOUND | FEATURES_OK);
        (transport.status() == FOUND | FEATURES_OK).then_some((transport, features))
    }

    fn status(&self) -> u8 {
        self.common.0.load(DEVICE_STATUS).unwrap_or(u8::MAX)
    }

    fn set_status(&self, status: u8) {
        settle();
        self.common.0.store(DEVICE_STATUS, status);
    }

    /// Sets a queue up, in its share of the driver's `rings`.
    pub fn queue(&self, number: u16, rings: Dma, size: u16) -> Option<Queue> {
        let (common, (doorbells, stride)) = (self.common.0, self.doorbells);
        let memory = rings.part(u64::from(number) * Queue::SIZE, Queue::SIZE)?;
        common.store(QUEUE_SELECT, number)?;
        common.load::<u16>(QUEUE_SIZE).filter(|&it| it >= size)?;
        common.store(QUEUE_SIZE, size)?;
        for (register, offset) in (QUEUE_ADDRESSES..).step_by(8).zip(Queue::PARTS) {
            let address = memory.address + offset;
            self.common.write(register, address as u32);
            self.common.write(register + 4, (address >> 32) as u32);
        }
        common.store(QUEUE_ENABLE, 1u16)?;
        let doorbell = u64::from(common.load::<u16>(QUEUE_NOTIFY_OFF)?) * u64::from(stride);
        Some(Queue::new(
            memory,
            size,
            (doorbells.0.part(doorbell, 2)?, number),
        ))
    }

    pub fn start(&self) {
        self.set_status(FOUND | FEATURES_OK | DRIVER_OK);
    }

    pub fn is_sound(&self) -> bool {
        self.status() == FOUND | FEATURES_OK | DRIVER_OK
    }

    /// Lowers its line.
    pub fn acknowledge(&self) {
        self.interrupts.0.load::<u8>(0);
        settle();
    }
}
