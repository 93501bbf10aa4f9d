//! A virtio-mmio device: virtio 1.2, section 4.2.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::queue::{self, Queue};
use crate::mmio::Mmio;
use crate::tree::Tree;

const DEVICE_ID: usize = 0x08;
const DRIVER_FEATURES: usize = 0x20;
const DRIVER_FEATURES_SEL: usize = 0x24;
const QUEUE_SEL: usize = 0x30;
const QUEUE_NUM: usize = 0x38;
const QUEUE_READY: usize = 0x44;
const QUEUE_NOTIFY: usize = 0x50;
const INTERRUPT_STATUS: usize = 0x60;
const INTERRUPT_ACK: usize = 0x64;
const STATUS: usize = 0x70;
const QUEUE_ADDRESSES: usize = 0x80;
const CONFIG: usize = 0x100;

// Bits of `STATUS`.
const FOUND: u32 = 3;
const DRIVER_OK: u32 = 4;
const FEATURES_OK: u32 = 8;

const EVENT_IDX: u32 = 1 << 29;

/// The memory for a device's queues. Keep it in a `static`.
#[repr(C, align(64))]
pub struct Memory<const N: usize> {
    queues: UnsafeCell<[[u8; queue::SIZE]; N]>,
    is_taken: AtomicBool,
}

// SAFETY: the queues are reached only by their address, and never through a reference.
unsafe impl<const N: usize> Sync for Memory<N> {}

impl<const N: usize> Memory<N> {
    pub const fn new() -> Self {
        Self {
            queues: UnsafeCell::new([[0; queue::SIZE]; N]),
            is_taken: AtomicBool::new(false),
        }
    }
}

pub struct Device<const N: usize> {
    registers: Mmio,
    pub line: u32,
    pub queues: [Queue; N],
}

impl<const N: usize> Device<N> {
    /// Starts the first device of a class, with these of its features, unless `memory` is in use.
    pub fn open(tree: Tree, class: u32, features: u32, memory: &'static Memory<N>) -> Option<Self> {
        let nodes = tree.nodes().filter(|node| node.is("virtio,mmio"));
        let mut all = nodes.filter_map(|node| node.registers(0).zip(node.line()));
        let (registers, line) = all.find(|(it, _)| it.read(DEVICE_ID) == class)?;
        (!memory.is_taken.load(Relaxed)).then(|| memory.is_taken.store(true, Relaxed))?;
        for (register, value) in [
            (STATUS, 0),
            (STATUS, FOUND),
            (DRIVER_FEATURES_SEL, 0),
            (DRIVER_FEATURES, features | EVENT_IDX),
            // VERSION_1
            (DRIVER_FEATURES_SEL, 1),
            (DRIVER_FEATURES, 1),
            (STATUS, FOUND | FEATURES_OK),
        ] {
            registers.write(register, value);
        }
        (registers.read(STATUS) & FEATURES_OK != 0).then_some(())?;
        let queues = core::array::from_fn(|number| {
            // SAFETY: the queues are in an `UnsafeCell`, and only this `Mmio` reaches them.
            let memory =
                unsafe { Mmio::new(memory.queues.get() as usize) }.at(number * queue::SIZE);
            let queue = Queue::new(memory, (registers.at(QUEUE_NOTIFY), number as u32));
            registers.write(QUEUE_SEL, number as u32);
            registers.write(QUEUE_NUM, queue::COUNT.into());
            let parts = [queue::DESCRIPTORS, queue::AVAILABLE, queue::USED];
            for (register, offset) in (QUEUE_ADDRESSES..).step_by(16).zip(parts) {
                let address = memory.address() + offset;
                registers.write(register, address as u32);
                registers.write(register + 4, (address >> 32) as u32);
            }
            registers.write(QUEUE_READY, 1);
            queue
        });
        registers.write(STATUS, FOUND | FEATURES_OK | DRIVER_OK);
        Some(Self {
            registers,
            line,
            queues,
        })
    }

    /// The first eight bytes of its configuration.
    pub fn address(&self) -> u64 {
        let [low, high] = [0, 4].map(|at| u64::from(self.registers.read(CONFIG + at)));
        high << 32 | low
    }

    /// Lowers its line, and asks for an interrupt when it next finishes with any buffer.
    pub fn acknowledge(&self) {
        (self.registers).write(INTERRUPT_ACK, self.registers.read(INTERRUPT_STATUS));
        self.queues.iter().for_each(Queue::listen);
    }
}
