//! Who pays for a core's time.

use septum_kernel_core::NEVER;
use septum_protocols::boot::flag;

use crate::rig::{Rig, id, pd};

/// The microseconds for which each of two threads runs, out of `total`.
fn shares(rig: &mut Rig, total: u64) -> [u64; 2] {
    let mut shares = [0; 2];
    for _ in 0..total {
        if let Some(thread) = rig.running(0) {
            shares[thread] += 1;
        }
        rig.pass(1);
    }
    shares
}

#[test]
fn a_pd_that_spins_gets_its_budget_in_each_period_and_no_more() {
    let mut rig = Rig::new(&[pd(0, 9).budget(30, 100), pd(0, 1)]);
    assert_eq!(shares(&mut rig, 1000), [300, 700]);
    let mut rig = Rig::new(&[pd(0, 9), pd(0, 1)]);
    assert_eq!(shares(&mut rig, 1000), [1000, 0]);
}

#[test]
fn the_alarm_is_set_for_the_end_of_a_budget_and_then_for_its_refill() {
    let mut rig = Rig::new(&[pd(0, 9).budget(30, 100)]);
    let start = rig.board.now.get();
    assert_eq!(
        (rig.running(0), rig.cores[0].arch.alarm),
        (Some(0), start + 30)
    );
    rig.pass(30);
    assert_eq!(
        (rig.running(0), rig.cores[0].arch.alarm),
        (None, start + 100)
    );
    rig.pass(70);
    rig.receive(0);
    assert_eq!((rig.running(0), rig.cores[0].arch.alarm), (None, NEVER));
}

#[test]
fn time_spent_waiting_is_not_charged() {
    let mut rig = Rig::new(&[pd(0, 9).budget(30, 1000), pd(0, 1)]);
    assert_eq!(shares(&mut rig, 10), [10, 0]);
    rig.receive(0);
    assert_eq!(shares(&mut rig, 100), [0, 100]);
    rig.notify(1, 0);
    assert_eq!(shares(&mut rig, 100), [20, 80]);
}

#[test]
fn a_passive_server_spends_its_callers_budget() {
    for (flags, spent) in [
        (flag::PASSIVE | flag::BORROWS, 300),
        (flag::BORROWS, 1000),
        (0, 1000),
    ] {
        let mut rig = Rig::new(&[pd(0, 9).flag(flags), pd(0, 1).budget(30, 100)]);
        rig.receive(0);
        rig.call(1, 0, 0, &[]);
        assert_eq!(shares(&mut rig, 1000), [spent, 0]);
    }
}

#[test]
fn a_throttled_thread_waits_for_the_later_of_two_times() {
    let mut rig = Rig::new(&[pd(0, 9), pd(0, 1)]);
    let now = rig.board.now.get();
    rig.cores[0].throttle(id(0), now + 50);
    rig.cores[0].throttle(id(0), now + 20);
    assert_eq!(shares(&mut rig, 80), [30, 50]);
}

#[test]
fn a_thread_with_no_budget_and_no_peer_sets_no_alarm() {
    let mut rig = Rig::new(&[pd(0, 9).flag(flag::FPU)]);
    assert_eq!((rig.running(0), rig.cores[0].arch.alarm), (Some(0), NEVER));
}

#[test]
fn a_thread_gives_way_only_to_its_peers() {
    let mut rig = Rig::new(&[pd(0, 5), pd(0, 5), pd(1, 5)]);
    assert_eq!(rig.running(0), Some(0));
    assert!(rig.cores[0].give_way(id(0)) && !rig.cores[1].give_way(id(2)));
    assert_eq!([0, 1].map(|core| rig.running(core)), [Some(1), Some(2)]);
}
