//! Virtqueues that mostly make sense, so that requests reach the gate and the back end.

use septum_guest::mmio::Mmio;

use crate::Vandal;

const STATUS: usize = 0x70;
const IS_RUNNING: u32 = 15;
const SIZE: usize = 8;
// Offsets in a queue's page.
const AVAILABLE: usize = 0x100;
const USED: usize = 0x200;
const BUFFERS: usize = 0x400;

impl Vandal {
    pub fn use_a_queue(&mut self) {
        let (device, queue) = (self.rng.usize(..3), self.rng.usize(..2));
        let Some(registers) = self.queues[device] else {
            return;
        };
        // SAFETY: no reference covers the scratch.
        let page = |queue| unsafe { Mmio::new(self.scratch + 0x1000 * (2 * device + queue)) };
        let pages = [0, 1].map(page);
        if registers.read(STATUS) != IS_RUNNING {
            set_up(registers, pages, u32::from(self.rng.bool()) << 29);
        }
        let (page, head) = (pages[queue], self.rng.usize(..SIZE / 2) * 2);
        for (index, flags) in [(head, 1), (head + 1, 2)] {
            let mut fields = [
                (page.address() + BUFFERS) as u64,
                self.rng.u64(..600),
                flags,
                index as u64 + 1,
            ];
            if let Some(field) = fields.get_mut(self.rng.usize(..60)) {
                *field = self.value();
            }
            let [address, length, flags, next] = fields;
            page.write64(16 * index, address);
            page.write64(
                16 * index + 8,
                length & 0xffff_ffff | (flags & 0xffff) << 32 | next << 48,
            );
        }
        (0..8).for_each(|at| page.write64(BUFFERS + 8 * at, self.value()));
        let count = page.read(AVAILABLE) >> 16;
        let entry = page.address() + AVAILABLE + 4 + 2 * (count as usize % SIZE);
        // SAFETY: as above.
        unsafe { (entry as *mut u16).write_volatile(head as u16) };
        page.write(AVAILABLE, (count + 1) << 16);
        registers.write(0x50, queue as u32);
    }
}

fn set_up(registers: Mmio, pages: [Mmio; 2], features: u32) {
    let write = |(register, value)| registers.write(register, value);
    [
        (STATUS, 0),
        (0x20, features),
        (0x24, 1),
        (0x20, 1),
        (STATUS, 11),
    ]
    .into_iter()
    .for_each(write);
    for (queue, page) in (0..).zip(pages) {
        page.write(AVAILABLE, 0);
        [(0x30, queue), (0x38, SIZE as u32)]
            .into_iter()
            .for_each(write);
        for (register, offset) in [(0x80, 0), (0x90, AVAILABLE), (0xa0, USED)] {
            let address = page.address() + offset;
            [
                (register, address as u32),
                (register + 4, (address >> 32) as u32),
            ]
            .into_iter()
            .for_each(write);
        }
        write((0x44, 1));
    }
    write((STATUS, IS_RUNNING));
}
