//! Time windows. Core 0 has two domains: thread 0 from 0 to 100 of every 300, and thread 1 until 200.

use septum_protocols::boot::{Owner, cap, flag};
use septum_protocols::schedule::{MARGIN, Table};
use septum_protocols::sel4::{slot, syscall};
use zerocopy::FromZeros;

use crate::fake::Note;
use crate::rig::{Plan, Rig, id, pd};

fn table(change: impl FnOnce(&mut Table)) -> &'static Table {
    let mut table = Table::new_zeroed();
    table.period = 300;
    (table.slots.iter_mut()).for_each(|slot| slot.end = 300);
    for thread in 0..2 {
        (table.slots[thread].end, table.slots[thread].domain) =
            (100 * (thread as u32 + 1), thread as u16 + 1);
        let domain = &mut table.domains[thread + 1];
        (domain.outside, domain.closed[0]) = (2 >> thread, 2 >> thread);
        domain.tag = thread as u8 + 1;
    }
    (table.domains[0].outside, table.domains[0].closed[0]) = (3, 3);
    change(&mut table);
    Box::leak(Box::new(table))
}

/// Thread 2 is on core 1.
fn rig(first: Plan, change: impl FnOnce(&mut Table)) -> Rig {
    let windowed = [first, pd(0, 1)].map(|it| it.flag(flag::WINDOWED));
    let mut rig = Rig::new(&[windowed[0], windowed[1], pd(1, 1).flag(flag::VCPU)]);
    rig.cores[0].follow(table(change));
    rig.notes();
    rig
}

fn at(rig: &mut Rig, time: u64) -> Option<usize> {
    rig.board.now.set(time);
    rig.running(0)
}

#[test]
fn a_window_follows_from_the_time_whatever_the_priorities() {
    let mut rig = rig(pd(0, 9), |_| {});
    let times = [99, 100, 199, 200, 300, 3_000_150];
    let running = times.map(|time| at(&mut rig, time));
    assert_eq!(running, [Some(0), Some(1), Some(1), None, Some(0), Some(1)]);
    assert_eq!(rig.notes(), [2, 0, 1, 2].map(Note::Tenant));
    assert_eq!(rig.cores[0].arch.alarm, 3_000_200);
}

#[test]
fn a_listener_hears_of_each_start_once() {
    let mut rig = rig(pd(0, 9), |it| it.slots[1].listener = Owner::new(id(1), 4));
    at(&mut rig, 100);
    rig.receive(1);
    assert_eq!(rig.message(1).badge, 1 << 4);
    rig.receive(1);
    assert_eq!(
        [150, 399, 400].map(|it| at(&mut rig, it)),
        [None, Some(0), Some(1)]
    );
}

#[test]
fn a_notification_interrupts_the_core_only_in_its_receivers_window() {
    for (receiver, kicks) in [(0, 1), (1, 0)] {
        let windowed = [pd(0, 9), pd(0, 1)].map(|it| it.flag(flag::WINDOWED));
        let mut rig = Rig::new(&[windowed[0], windowed[1], pd(1, 1)]);
        rig.cores[0].follow(table(|_| {}));
        for (time, thread) in [(1, 0), (100, 1)] {
            at(&mut rig, time);
            rig.receive(thread);
        }
        at(&mut rig, 300);
        rig.notify(2, receiver);
        assert_eq!(rig.board.kicks.get(), kicks);
        at(&mut rig, 300 + 100 * receiver as u64);
        assert_eq!(rig.running(0), Some(receiver));
    }
}

#[test]
fn an_invocation_waits_for_the_next_window_if_this_one_is_ending() {
    let mut rig = rig(pd(0, 9).holding(slot::VCPU, cap::VCPU, 0, 2), |_| {});
    for (time, next) in [(99 - MARGIN, 100 - MARGIN - 1), (100 - MARGIN, 300)] {
        at(&mut rig, time);
        rig.syscall(0, syscall::CALL, slot::VCPU, 7, &[0]);
        if next != time {
            assert_eq!([time, 100].map(|it| at(&mut rig, it)), [None, Some(1)]);
            assert!(!rig.notes().contains(&Note::Invoked(1, 7)));
        }
        at(&mut rig, next);
        assert_eq!(rig.running(0), Some(0));
        assert!(rig.notes().contains(&Note::Invoked(1, 7)));
    }
}

#[test]
fn unused_time_is_lent_only_to_a_background_and_comes_back_at_once() {
    let mut alone = rig(pd(0, 9), |_| {});
    alone.receive(0);
    assert!(!alone.cores[0].lend(u64::MAX));

    let mut rig = rig(pd(0, 9), |it| (it.background, it.domains[1].lends) = (2, 1));
    rig.receive(0);
    assert!(rig.cores[0].lend(u64::MAX));
    rig.notify(1, 0);
    assert_eq!(rig.running(0), Some(0));
    // It stays ready, as a guest that sleeps does, and wants the core at 50.
    assert!(rig.cores[0].lend(50));
    let times = [49 - MARGIN, 50 - MARGIN];
    assert_eq!(times.map(|it| at(&mut rig, it)), [Some(1), Some(0)]);
    at(&mut rig, 100 - MARGIN);
    assert!(!rig.cores[0].lend(u64::MAX));
}

#[test]
fn a_switch_flushes_only_if_the_schedule_says_so() {
    for (flushes, notes) in [
        (0, &[Note::Tenant(2)][..]),
        (1, &[Note::Flushed, Note::Tenant(2)]),
    ] {
        let mut rig = rig(pd(0, 9), |it| it.flushes = flushes);
        at(&mut rig, 100);
        assert_eq!(rig.notes(), notes);
    }
}

#[test]
fn a_tenant_that_forfeits_its_window_leaves_the_core_idle_until_the_next() {
    let mut rig = rig(pd(0, 9), |_| {});
    assert_eq!(
        [0, 1].map(|it| rig.cores[0].is_tenant(id(it))),
        [true, false]
    );
    rig.cores[0].forfeit();
    assert_eq!([99, 100].map(|it| at(&mut rig, it)), [None, Some(1)]);
    assert_eq!(
        [0, 1].map(|it| rig.cores[0].is_tenant(id(it))),
        [false, true]
    );
}

#[test]
fn a_loan_lasts_to_the_windows_end_and_opens_the_inbox_to_both() {
    let mut rig = rig(pd(0, 9), |it| (it.background, it.domains[1].lends) = (2, 1));
    rig.receive(0);
    assert!(!rig.cores[0].is_on_loan());
    assert!(rig.cores[0].lend(100) && rig.cores[0].is_on_loan());
    assert_eq!(rig.cores[0].arch.alarm, 100);
    assert!(
        [0, 1]
            .iter()
            .all(|&it| !rig.board.inboxes[0].is_closed(id(it)))
    );
}
