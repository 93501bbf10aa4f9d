//! The gate under seeded random guests and back ends, with `virtio-queue` to say what a chain holds.

use std::sync::atomic::Ordering::Relaxed;

use crate::rig::{
    AVAILABLE, BASE, BUFFERS, RAM_SIZE, Rig, SIZE, SLOT_COUNT, SLOT_SIZE, TABLE, USED,
};
use fastrand::Rng;
use septum_protocols::virtio::Memory;
use virtio_queue::{Queue, QueueT};
use vm_memory::{Bytes, GuestAddress, GuestMemory, GuestMemoryMmap};

const NEXT: u64 = 1;
const WRITE: u64 = 2;

/// The readable and the writable ranges of the first chain, if that is sound.
fn oracle(rig: &Rig) -> Option<[Vec<(u64, u64)>; 2]> {
    let memory =
        GuestMemoryMmap::<()>::from_ranges(&[(GuestAddress(BASE), RAM_SIZE as usize)]).unwrap();
    memory
        .write_slice(&rig.ram.get(), GuestAddress(BASE))
        .unwrap();
    let mut queue = Queue::new(SIZE).unwrap();
    queue.set_desc_table_address(Some(TABLE as u32), None);
    queue.set_avail_ring_address(Some(AVAILABLE as u32), None);
    queue.set_used_ring_address(Some(USED as u32), None);
    queue.set_ready(true);
    let chain = Vec::from_iter(queue.pop_descriptor_chain(&memory)?);
    // It cuts a loop short, and leaves the order and the addresses to its caller.
    let is_sound = !chain.last()?.has_next()
        && chain.is_sorted_by_key(|it| it.is_write_only())
        && (chain.iter()).all(|it| memory.check_range(it.addr(), it.len().max(1) as usize));
    is_sound.then(|| {
        [false, true].map(|writable| {
            let own = chain.iter().filter(|it| it.is_write_only() == writable);
            own.map(|it| (it.addr().0, it.len().into())).collect()
        })
    })
}

/// Fills the table with descriptors that mostly make sense.
fn scribble(rig: &Rig, rng: &mut Rng) {
    let first_writable = rng.u16(..SIZE);
    for index in 0..SIZE {
        let mut fields = [
            rng.u64(BUFFERS..BASE + RAM_SIZE - 150),
            rng.u64(..150),
            u64::from(rng.u8(..4) != 0) * NEXT + u64::from(index >= first_writable) * WRITE,
            u64::from(index) + rng.u64(1..3),
        ];
        match rng.u8(..60) {
            0 => fields[0] = [0, BASE + RAM_SIZE - 1, u64::MAX][rng.usize(..3)],
            1 => fields[1] = u32::MAX.into(),
            2 => fields[2] ^= WRITE,
            3..6 => fields[3] = rng.u64(..80),
            _ => {}
        }
        rig.describe(index, fields);
    }
}

#[test]
fn a_back_end_gets_what_is_offered_and_changes_nothing_else() {
    let (mut served, mut refused) = (0, 0);
    for seed in 0..1500 {
        let (rng, mut rig) = (&mut Rng::with_seed(seed), Rig::new());
        let buffers = rig.guest(BUFFERS, BASE + RAM_SIZE - BUFFERS);
        buffers.set(&Vec::from_iter(buffers.0.iter().map(|_| rng.u8(..))));
        scribble(&rig, rng);
        let head = rng.u16(..SIZE + 1);
        rig.offer(head);
        let Some([readable, writable]) = oracle(&rig) else {
            assert!(rig.needs_reset() && rig.take().is_none(), "seed {seed}");
            refused += 1;
            continue;
        };
        let offered = Vec::from_iter(
            readable
                .iter()
                .flat_map(|&(at, size)| rig.guest(at, size).get()),
        );
        let mut places = writable
            .iter()
            .flat_map(|&(at, size)| at - BUFFERS..at - BUFFERS + size);
        let (mut expected, mut seen, mut written) = (buffers.get(), Vec::new(), 0);
        loop {
            // The gate has its own copy by now.
            scribble(&rig, rng);
            let post = rig.take().expect("nothing is posted");
            seen.extend(rig.slot(post.slot, post.length).get());
            rig.reply(post.slot, post.writable.min(SLOT_SIZE) + 1, true);
            rig.reply(rng.u16(1..), 0, true);
            assert!(
                !rig.is_interrupting() && rig.index(USED) == 0,
                "seed {seed}"
            );
            let length = if post.readable == 0 {
                rng.u32(..=post.writable.min(SLOT_SIZE))
            } else {
                0
            };
            let data = Vec::from_iter((0..length).map(|_| rng.u8(..)));
            rig.slot(post.slot, length).set(&data);
            (data.iter().zip(&mut places)).for_each(|(&byte, at)| expected[at as usize] = byte);
            let is_last = post.readable == 0 && rng.u8(..4) == 0;
            rig.reply(post.slot, length, is_last);
            written += length;
            if is_last {
                rig.reply(post.slot, 1, true);
                break;
            }
        }
        assert!(seen == offered && buffers.get() == expected, "seed {seed}");
        assert_eq!(rig.guest(USED + 4, 8).load(0), Some([head.into(), written]));
        assert!(rig.index(USED) == 1 && rig.is_interrupting() && rig.take().is_none());
        served += 1;
    }
    assert!(served > 300 && refused > 300, "{served}, {refused}");
}

#[test]
fn a_descriptor_is_in_one_open_chain_at_a_time() {
    for is_complete in [true, false] {
        let mut rig = Rig::new();
        rig.describe(0, [BUFFERS, 8, NEXT, 2]);
        rig.describe(1, [BUFFERS, 8, NEXT, 2]);
        rig.describe(2, [BUFFERS, 8, WRITE, 0]);
        rig.offer(0);
        if is_complete {
            rig.reply(0, 8, true);
        }
        rig.offer(1);
        assert_eq!(rig.needs_reset(), !is_complete);
    }
}

#[test]
fn an_indirect_table_is_refused() {
    for (flags, is_refused) in [(0, false), (4, true)] {
        let mut rig = Rig::new();
        rig.describe(0, [TABLE, 16, flags, 0]);
        rig.offer(0);
        assert_eq!(
            (rig.needs_reset(), rig.take().is_none()),
            (is_refused, is_refused)
        );
    }
}

#[test]
fn requests_wait_for_slots_and_for_a_back_end_that_restarts() {
    let mut rig = Rig::new();
    for head in 0..SIZE {
        rig.describe(head, [BUFFERS, 1 + u64::from(head), 0, 0]);
        rig.offer(head);
    }
    let lengths =
        |rig: &mut Rig| Vec::from_iter(std::iter::from_fn(|| rig.take()).map(|it| it.length));
    assert_eq!(lengths(&mut rig), [1, 2, 3, 4]);
    rig.reply(1, 0, true);
    assert_eq!(lengths(&mut rig), [5]);
    rig.window.replies.life.fetch_add(1, Relaxed);
    (0..SLOT_COUNT).for_each(|slot| rig.reply(slot, 0, true));
    assert_eq!(rig.index(USED), 1, "a reply of the last life has counted");
    rig.listen();
    rig.device.serve();
    assert_eq!(lengths(&mut rig), [1, 5, 3, 4]);
}

#[test]
fn after_a_reset_no_reply_reaches_the_guest() {
    let mut rig = Rig::new();
    rig.describe(0, [BUFFERS, 8, WRITE, 0]);
    rig.offer(0);
    rig.device.write(0x70, 0);
    let before = rig.ram.get();
    rig.listen();
    rig.slot(0, 8).set(&[7; 8]);
    rig.reply(0, 8, true);
    assert!(rig.ram.get() == before && !rig.is_interrupting());
}

/// The PD's link rules panics out. This shows that no sum overflows either, and that each call ends.
#[test]
fn any_access_and_any_reply_is_survived() {
    for seed in 0..200 {
        let (rng, mut rig) = (&mut Rng::with_seed(seed), Rig::new());
        for _ in 0..200 {
            let value = [0, 1, 15, BASE as u32, rng.u32(..)][rng.usize(..5)];
            match rng.u8(..6) {
                0 => _ = rig.device.write(4 * rng.u64(..0x30), value),
                1 => _ = rig.device.read(rng.u64(..0x1000)),
                2 => scribble(&rig, rng),
                3 => rig.offer(rng.u16(..SIZE)),
                4 => rig.window.replies.rings[0].written.store(value, Relaxed),
                _ => rig.reply(rng.u16(..SLOT_COUNT), value, rng.bool()),
            }
        }
        rig.device.write(0x70, 0);
        assert_eq!([0x44, 0x70].map(|it| rig.device.read(it)), [0; 2]);
        assert!(!rig.is_interrupting());
    }
}
