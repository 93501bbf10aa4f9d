//! When the guest is interrupted and the back end is notified, and when the guest need not notify.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;

use septum_protocols::virtio::Memory;

use crate::rig::{AVAILABLE, BUFFERS, Rig, SIZE, USED};

const EVENT_INDEX: u64 = 1 << 29;
const USED_EVENT: u64 = AVAILABLE + 4 + 2 * SIZE as u64;
const AVAILABLE_EVENT: u64 = USED + 4 + 8 * SIZE as u64;

fn started(features: u64, is_lazy: bool) -> Rig {
    let mut rig = Rig::unused(|table| table.queues[0].is_lazy = is_lazy.into());
    rig.start(features);
    (0..SIZE).for_each(|index| rig.describe(index, [BUFFERS, 1, 0, 0]));
    rig
}

/// Whether each of three requests interrupts the guest at its end.
fn interrupts(rig: &mut Rig) -> [bool; 3] {
    [0, 1, 2].map(|head| {
        rig.offer(head);
        rig.reply(0, 0, true);
        rig.window.causes.swap(0, Relaxed) != 0
    })
}

#[test]
fn a_guest_is_interrupted_at_its_event_or_else_unless_it_has_asked_not_to_be() {
    for (features, flags, expected) in [
        (EVENT_INDEX, 1u16, [false, true, false]),
        (0, 0, [true; 3]),
        (0, 1, [false; 3]),
    ] {
        let mut rig = started(features, false);
        rig.guest(AVAILABLE, 2).store(0, flags);
        rig.guest(USED_EVENT, 2).store(0, 1u16);
        assert_eq!(interrupts(&mut rig), expected);
    }
}

#[test]
fn the_guest_is_asked_to_notify_of_its_next_request_unless_a_lazy_queue_has_some() {
    for (features, is_lazy, event) in [
        (EVENT_INDEX, false, 2),
        (EVENT_INDEX, true, 0),
        (0, false, 9),
    ] {
        let mut rig = started(features, is_lazy);
        rig.guest(AVAILABLE_EVENT, 2).store(0, 9u16);
        (0..2).for_each(|head| rig.offer(head));
        assert_eq!(rig.guest(AVAILABLE_EVENT, 2).load::<u16>(0), Some(event));
    }
}

#[test]
fn a_guest_can_offer_as_many_requests_as_its_queue_holds_and_no_more() {
    for (count, is_refused) in [(SIZE, false), (SIZE + 1, true), (SIZE + 2, true)] {
        let mut rig = started(0, false);
        let ring = rig.guest(AVAILABLE, 0x100);
        (0..SIZE).for_each(|head| _ = ring.store(4 + 2 * u64::from(head), head));
        ring.store(2, count);
        rig.device.serve();
        assert_eq!(rig.needs_reset(), is_refused);
    }
}

#[test]
fn the_line_changes_with_its_first_cause_and_at_a_reset_that_clears_one() {
    let mut rig = started(0, false);
    let changes = [0, 1].map(|head| {
        rig.offer(head);
        rig.reply(0, 0, true);
        take(&mut rig.device.has_changed_line)
    });
    let resets = [(); 2].map(|()| {
        rig.write(&[(0x70, 0)]);
        take(&mut rig.device.has_changed_line)
    });
    assert_eq!([changes, resets], [[true, false]; 2]);
}

#[test]
fn the_back_end_is_notified_of_a_new_epoch_and_of_a_post_and_of_nothing_else() {
    let mut rig = started(0, false);
    assert_eq!([(); 2].map(|()| rig.device.serve()), [true, false]);
    rig.guest(AVAILABLE, 4).store(2, 1u16);
    assert_eq!([(); 2].map(|()| rig.device.serve()), [true, false]);
}
