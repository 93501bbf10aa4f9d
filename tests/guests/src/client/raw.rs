//! Scenarios that work a virtqueue by hand.

use septum_guest::mmio::Mmio;
use septum_guest::{Controller, interrupt};
use septum_test_guests::bench::{NORMAL, PATIENCE, take};

const SECRET: u64 = 0x5ec2_e75e_c2e7_5ec2;

const NOTIFY: usize = 0x50;
const INTERRUPTS: usize = 0x60;
const ACKNOWLEDGE: usize = 0x64;
const STATUS: usize = 0x70;
const NEEDS_RESET: u32 = 64;
const NEXT: u64 = 1;
const WRITE: u64 = 2;

// Offsets in the page of a queue with four descriptors.
const AVAILABLE: usize = 0x100;
const USED: usize = 0x200;
const BUFFERS: usize = 0x400;

#[repr(align(4096))]
struct Page(#[expect(dead_code, reason = "it is reached by its address")] [u8; 4096]);
static mut PAGE: Page = Page([0; 4096]);

struct Queue {
    registers: Mmio,
    page: Mmio,
    count: u32,
}

impl Queue {
    fn new(registers: Mmio) -> Self {
        // SAFETY: no reference covers the page.
        let page = unsafe { Mmio::new(&raw mut PAGE as usize) };
        let start = page.address() as u32;
        (0..BUFFERS).step_by(8).for_each(|at| page.write64(at, 0));
        for (register, value) in [
            (STATUS, 0),
            (0x24, 1),
            (0x20, 1),
            (STATUS, 11),
            (0x38, 4),
            (0x80, start),
            (0x90, start + AVAILABLE as u32),
            (0xa0, start + USED as u32),
            (0x44, 1),
            (STATUS, 15),
        ] {
            registers.write(register, value);
        }
        Self {
            registers,
            page,
            count: 0,
        }
    }

    /// Offers a chain from descriptor 0. Each has an address, a length, flags and the next.
    fn offer(&mut self, chain: &[[u64; 4]]) {
        for (at, &[address, length, flags, next]) in chain.iter().enumerate() {
            self.page.write64(16 * at, address);
            self.page
                .write64(16 * at + 8, length | flags << 32 | next << 48);
        }
        self.count += 1;
        self.page.write(AVAILABLE, self.count << 16);
        self.registers.write(NOTIFY, 0);
    }

    fn completed(&self) -> u32 {
        self.page.read(USED) >> 16
    }

    fn buffer(&self, offset: usize) -> u64 {
        (self.page.address() + BUFFERS + offset) as u64
    }
}

/// Makes requests of the `saboteur`, with secrets all round their buffers.
pub fn wary(registers: Mmio, controller: Controller, line: u32) {
    let mut queue = Queue::new(registers);
    let buffers = queue.page.at(BUFFERS);
    controller.enable(line, NORMAL);
    for round in 1..=10_000 {
        (0..128)
            .step_by(8)
            .for_each(|at| buffers.write64(at, SECRET));
        buffers.write64(16, round);
        queue.offer(&[
            [queue.buffer(16), 8, NEXT, 1],
            [queue.buffer(64), 16, WRITE, 0],
        ]);
        while !controller.has_pending() {
            interrupt::wait();
        }
        let interrupt = take(controller, line);
        assert_eq!(
            (registers.read(INTERRUPTS), queue.completed()),
            (1, queue.count)
        );
        registers.write(ACKNOWLEDGE, 1);
        controller.end(interrupt);
        // A reply that came late may have ended this request with no data, which is its own affair.
        let written = queue.page.read(USED + 8 + 8 * ((round as usize - 1) % 4));
        for at in (0..128).step_by(8) {
            let expected = match (at, written) {
                (16, _) | (72, 16) => round,
                (64, 16) => 0,
                _ => SECRET,
            };
            assert_eq!(buffers.read64(at), expected, "{at} in round {round}");
        }
        assert_eq!(
            (registers.read(INTERRUPTS), queue.completed()),
            (0, queue.count)
        );
        assert_eq!(controller.acknowledge(), None);
    }
    controller.disable(line);
}

/// Makes one request, and waits for it.
pub fn knock(registers: Mmio) {
    let mut queue = Queue::new(registers);
    queue.offer(&[[queue.buffer(0), 16, 0, 0]]);
    let is_served = || (queue.completed() == 1).then_some(());
    septum_guest::timer::poll(PATIENCE, is_served).expect("it is not served");
}

/// Each broken chain ends the device's work until a reset, after which a sound one is served.
pub fn unruly(registers: Mmio) {
    let own = Queue::new(registers).buffer(0);
    let (header, status) = ([own, 16, NEXT, 1], [own + 16, 1, WRITE, 0]);
    let broken: [&[_]; 7] = [
        &[header, [own, 1, NEXT, 0]],
        &[[own, 16, NEXT, 64]],
        &[[own, 16, 4, 0]],
        &[header, [0x800_0000, 1, WRITE, 0]],
        &[header, [own, 1 << 30, WRITE, 0]],
        &[header, [u64::MAX, 2, WRITE, 0]],
        &[[own, 1, WRITE | NEXT, 1], [own, 16, 0, 0]],
    ];
    let until =
        |is_so: &dyn Fn() -> bool| septum_guest::timer::poll(PATIENCE, || is_so().then_some(()));
    for chain in broken {
        let mut queue = Queue::new(registers);
        queue.offer(&[header, status]);
        until(&|| queue.completed() == 1).expect("a sound chain is not served");
        queue.offer(chain);
        until(&|| registers.read(STATUS) & NEEDS_RESET != 0).expect("a broken one is taken");
        assert_eq!((queue.completed(), registers.read(INTERRUPTS) & 2), (1, 2));
    }
}
