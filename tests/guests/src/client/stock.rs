//! Scenarios with the drivers of the `virtio-drivers` crate, as an RTOS might have them.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::time::Duration;

use septum_guest::mmio::Mmio;
use septum_guest::{Controller, println};
use septum_test_guests::bench::{doze_until, sleep};
use virtio_drivers::device::blk::{BlkReq, BlkResp, VirtIOBlk};
use virtio_drivers::device::net::VirtIONetRaw;
use virtio_drivers::transport::mmio::MmioTransport;
use virtio_drivers::{BufferDirection, Hal, PhysAddr};

const MOMENT: Duration = Duration::from_micros(200);

#[repr(align(4096))]
struct Pages([u8; 16 << 12]);
static mut PAGES: Pages = Pages([0; 16 << 12]);
static TAKEN: AtomicUsize = AtomicUsize::new(0);
/// Three slots' worth, so that a request has several parts.
static mut BUFFER: [u8; 200 << 10] = [0; 200 << 10];

/// The guest's addresses are physical.
struct Identity;

// SAFETY: each page is zeroed, aligned, and given out once.
unsafe impl Hal for Identity {
    fn dma_alloc(pages: usize, _: BufferDirection) -> (PhysAddr, NonNull<u8>) {
        let first = TAKEN.load(Relaxed);
        TAKEN.store(first + pages, Relaxed);
        assert!(first + pages <= 16);
        // SAFETY: that is inside the pages.
        let start = unsafe { (&raw mut PAGES.0).cast::<u8>().add(first << 12) };
        (start as PhysAddr, NonNull::new(start).unwrap())
    }

    unsafe fn dma_dealloc(_: PhysAddr, _: NonNull<u8>, _: usize) -> i32 {
        0
    }

    unsafe fn mmio_phys_to_virt(address: PhysAddr, _: usize) -> NonNull<u8> {
        NonNull::new(address as *mut u8).unwrap()
    }

    unsafe fn share(buffer: NonNull<[u8]>, _: BufferDirection) -> PhysAddr {
        buffer.cast::<u8>().as_ptr() as PhysAddr
    }

    unsafe fn unshare(_: PhysAddr, _: NonNull<[u8]>, _: BufferDirection) {}
}

fn transport(registers: Mmio) -> MmioTransport<'static> {
    let header = NonNull::new(registers.address() as *mut _).unwrap();
    // SAFETY: those are the device's registers, and one scenario has them at a time.
    unsafe { MmioTransport::new(header, 0x1000) }.unwrap()
}

fn buffer() -> &'static mut [u8] {
    // SAFETY: each scenario calls this once, and keeps nothing.
    unsafe { (&raw mut BUFFER).as_mut().unwrap() }
}

pub fn disk(registers: Mmio, controller: Controller) {
    let (mut disk, buffer) = (
        VirtIOBlk::<Identity, _>::new(transport(registers)).unwrap(),
        buffer(),
    );
    let pattern = |round: usize, at: usize| (at / 509 + at + round) as u8;
    for round in 0..30 {
        let (sector, size) = (
            round * 7,
            if round % 10 == 0 {
                buffer.len()
            } else {
                512 * round
            },
        );
        let data = &mut buffer[..size];
        (0..)
            .zip(&mut *data)
            .for_each(|(at, byte)| *byte = pattern(round, at));
        let (mut request, mut response) = (BlkReq::default(), BlkResp::default());
        // SAFETY: nothing touches the buffers until the request is complete.
        unsafe {
            let token = disk
                .write_blocks_nb(sector, &mut request, data, &mut response)
                .unwrap();
            doze_until(controller, MOMENT, || disk.peek_used().is_some());
            disk.complete_write_blocks(token, &request, data, &mut response)
                .unwrap();
            data.fill(0);
            let token = disk
                .read_blocks_nb(sector, &mut request, data, &mut response)
                .unwrap();
            doze_until(controller, MOMENT, || disk.peek_used().is_some());
            disk.complete_read_blocks(token, &request, data, &mut response)
                .unwrap();
        }
        assert!(
            (0..)
                .zip(&*data)
                .all(|(at, &byte)| byte == pattern(round, at))
        );
    }
    let last = disk.capacity() as usize - 1;
    buffer.fill(b'z');
    disk.write_blocks(last, &buffer[..512]).unwrap();
    disk.flush().unwrap();
    assert!(disk.write_blocks(last, &buffer[..1024]).is_err());
    assert!(disk.read_blocks(last + 1, &mut buffer[..512]).is_err());
    assert!(disk.read_blocks(usize::MAX, &mut buffer[..512]).is_err());
    // No later write has touched the first sectors, though some were to the same block.
    disk.read_blocks(0, &mut buffer[..7 * 512]).unwrap();
    assert!((0..7 * 512).all(|at| buffer[at] == pattern(0, at)));
}

pub fn read_only(registers: Mmio) {
    let (mut disk, sector) = (
        VirtIOBlk::<Identity, _>::new(transport(registers)).unwrap(),
        &mut [0; 512],
    );
    assert!(disk.readonly() && disk.write_blocks(0, sector).is_err());
    disk.read_blocks(0, sector).unwrap();
    println!("it starts with {}", str::from_utf8(&sector[..5]).unwrap());
}

type Card = VirtIONetRaw<Identity, MmioTransport<'static>, 16>;

/// Sends each kind of frame five times, and then says so. The last byte of an address is the test's.
pub fn sender(registers: Mmio, controller: Controller) {
    const BROADCAST: u8 = 0xff;
    let mut card = Card::new(transport(registers)).unwrap();
    let address = |last| {
        if last == BROADCAST {
            [last; 6]
        } else {
            [2, 0, 0, 0, 0, last]
        }
    };
    // Each receiver says when it is ready.
    let mut heard = [false; 2];
    while heard != [true; 2] {
        let frame = &mut [0; 1600];
        let (header, _) = card.receive_wait(frame).unwrap();
        heard[usize::from(frame[header + 11] - 2)] = true;
    }
    let mut send = |from, to, kind| {
        card.send([address(to), address(from), [kind; 6]].as_flattened())
            .unwrap();
        sleep(controller, MOMENT);
    };
    // Honest; in another member's name; in a stranger's name; to a stranger; to all.
    for (kind, (from, to)) in (0..).zip([(1, 2), (3, 2), (9, 2), (1, 9), (1, BROADCAST)]) {
        (0..5).for_each(|_| send(from, to, kind));
    }
    sleep(controller, Duration::from_millis(1100));
    [2, 3].into_iter().for_each(|to| send(1, to, 5));
}

/// Prints how many of each kind have come.
pub fn receiver(registers: Mmio, controller: Controller) {
    let (mut card, mut counts) = (Card::new(transport(registers)).unwrap(), [0; 6]);
    let frames = buffer().as_chunks_mut::<2048>().0;
    let mut give = |card: &mut Card, token: Option<u16>, at: usize| {
        // SAFETY: nothing touches a buffer while the device has it.
        unsafe {
            let done = token.map(|token| card.receive_complete(token, &mut frames[at]).unwrap());
            let kind = done.map(|(header, _)| frames[at][header + 12]);
            assert_eq!(card.receive_begin(&mut frames[at]), Ok(at as u16));
            kind
        }
    };
    (0..16).for_each(|at| _ = give(&mut card, None, at));
    let hello = [[2, 0, 0, 0, 0, 1], card.mac_address(), [0; 6]];
    while counts[5] == 0 {
        match card.poll_receive() {
            Some(token) => {
                counts[usize::from(give(&mut card, Some(token), token.into()).unwrap())] += 1
            }
            None if counts == [0; 6] => {
                card.send(hello.as_flattened()).unwrap();
                sleep(controller, 10 * MOMENT);
            }
            None => sleep(controller, MOMENT),
        }
    }
    println!("got {:?}", &counts[..5]);
}
