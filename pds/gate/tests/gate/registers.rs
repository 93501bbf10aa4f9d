//! The registers, as section 4.2.2 of virtio 1.2 has them.

use std::sync::atomic::Ordering::Relaxed;

use crate::rig::{AVAILABLE, BASE, BUFFERS, RAM_SIZE, Rig, SIZE, TABLE, USED};

const STATUS: u64 = 0x70;
const READY: u64 = 0x44;
const FEATURES_OK: u64 = 8;

#[test]
fn a_device_says_what_it_is() {
    let mut rig = Rig::unused(|table| {
        (table.class, table.features) = (2, 1 << 5 | 1 << 34);
        table.configuration = std::array::from_fn(|at| at as u8);
    });
    let fixed = [0, 4, 8, 0xc, 0x34, 0xb0, 0x102, 0x11e].map(|it| rig.device.read(it));
    assert_eq!(
        fixed,
        [
            0x7472_6976,
            2,
            2,
            0x5450_4553,
            64,
            u64::MAX,
            0x0908_0706_0504_0302,
            0x1f1e
        ]
    );
    let halves = [0, 1, 2].map(|half| {
        rig.write(&[(0x14, half)]);
        rig.device.read(0x10)
    });
    assert_eq!(halves, [1 << 29 | 1 << 5, 0b101, 0]);
    rig.write(&[(0x30, 1)]);
    assert_eq!(rig.device.read(0x34), 0, "it has no second queue");
}

#[test]
fn features_are_accepted_only_with_version_1_and_if_all_are_offered() {
    let [low, high, third] = [0, 1, 2].map(|half| (0x24, half));
    let cases: [(&[_], _); 6] = [
        (&[high, (0x20, 1), low, (0x20, 1 << 5)], true),
        (
            &[(0x20, 1 << 6), (0x20, 0), high, (0x20, 3), (0x20, 1)],
            true,
        ),
        (&[high, (0x20, 1), third, (0x20, 2)], true),
        (&[(0x20, 1 << 5)], false),
        (&[(0x20, 1 << 6), high, (0x20, 1)], false),
        (&[], false),
    ];
    for (writes, is_accepted) in cases {
        let mut rig = Rig::unused(|table| table.features = 1 << 5);
        rig.write(&[&[(STATUS, 1)], writes, &[(STATUS, 0x102 | FEATURES_OK)]].concat());
        assert_eq!(
            rig.device.read(STATUS),
            3 | if is_accepted { FEATURES_OK } else { 0 }
        );
    }
}

#[test]
fn accepted_features_stay() {
    let mut rig = Rig::unused(|_| {});
    rig.write(&[
        (0x24, 1),
        (0x20, 1),
        (STATUS, FEATURES_OK),
        (0x24, 0),
        (0x20, 1 << 29),
    ]);
    rig.write(&[
        (0x38, 1),
        (0x80, TABLE),
        (0x90, AVAILABLE),
        (0xa0, USED),
        (READY, 1),
        (STATUS, 15),
    ]);
    rig.listen();
    rig.offer(0);
    assert_eq!(rig.index(USED + 10), 0, "it keeps an event's index");
}

#[test]
fn a_queue_is_ready_only_if_all_of_it_is_in_ram() {
    let end = BASE + RAM_SIZE;
    for (change, is_sound) in [
        (&[(0x38, 64)][..], true),
        (&[(0x38, 128)], false),
        (&[(0x38, 12)], false),
        (&[(0x80, end - 256)], true),
        (&[(0x80, end - 240)], false),
        (&[(0x90, end - 38)], true),
        (&[(0x90, end - 36)], false),
        (&[(0xa0, end - 136)], true),
        (&[(0xa0, end - 132)], false),
        (&[(0x84, 1)], false),
        (&[(0x94, 1), (0x94, 0)], true),
    ] {
        let mut rig = Rig::unused(|_| {});
        rig.write(&[
            (0x38, SIZE.into()),
            (0x80, TABLE),
            (0x90, AVAILABLE),
            (0xa0, USED),
        ]);
        rig.write(&[change, &[(READY, 1)]].concat());
        let found = (
            rig.device.read(READY),
            rig.needs_reset(),
            rig.is_interrupting(),
        );
        assert_eq!(found, (is_sound.into(), !is_sound, false), "{change:x?}");
    }
}

#[test]
fn a_queue_that_is_ready_can_only_be_given_up() {
    let mut rig = Rig::new();
    let epoch = |rig: &Rig| rig.window.posts.epoch.load(Relaxed);
    let first = epoch(&rig);
    rig.write(&[(0x38, 3), (READY, 1)]);
    assert_eq!(
        (rig.device.read(READY), rig.needs_reset(), epoch(&rig)),
        (1, false, first)
    );
    rig.write(&[(READY, 0), (READY, 0)]);
    assert_eq!((rig.device.read(READY), epoch(&rig)), (0, first + 1));
}

#[test]
fn a_driver_that_breaks_the_rules_is_told_once() {
    let mut rig = Rig::new();
    rig.describe(0, [BUFFERS + RAM_SIZE, 1, 0, 0]);
    rig.offer(0);
    assert_eq!(rig.window.causes.swap(0, Relaxed), 2);
    rig.write(&[(READY, 0), (READY, 1)]);
    assert!(rig.needs_reset() && !rig.is_interrupting());
}
