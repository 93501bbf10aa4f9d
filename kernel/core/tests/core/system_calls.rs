//! The system calls that do not block, and the rare ones.

use septum_kernel_core::{NEVER, State};
use septum_protocols::boot::cap;
use septum_protocols::extension::{self, reply};
use septum_protocols::label::Fault;
use septum_protocols::sel4::{MessageInfo, slot, syscall};

use crate::fake::Note;
use crate::rig::{LABELS, Rig, id, pd, received};

#[test]
fn a_poll_finds_what_waits_or_else_nothing() {
    for number in [syscall::NB_RECV, syscall::NB_WAIT] {
        let mut rig = Rig::new(&[pd(0, 9)]);
        rig.cores[0].notify(id(0), 1 << 5);
        for badge in [1 << 5, 0] {
            rig.syscall(0, number, slot::INPUT, 7, &[1]);
            assert_eq!(rig.message(0), received(badge, 0, &[]));
        }
        assert_eq!(rig.notes(), []);
        rig.syscall(0, number, slot::REPLY, 0, &[]);
        assert_eq!(rig.notes(), [Note::Unhandled(Fault::Cap)]);
    }
}

#[test]
fn the_calls_for_debugging_need_a_debug_build() {
    let unknown = vec![Note::Unhandled(Fault::UnknownSyscall)];
    for (debug, number, notes) in [
        (1, syscall::DEBUG_PUT_CHAR, vec![Note::Printed(b'x')]),
        (1, syscall::DEBUG_NAME_THREAD, vec![]),
        (0, syscall::DEBUG_PUT_CHAR, unknown.clone()),
        (0, syscall::DEBUG_NAME_THREAD, unknown),
    ] {
        let mut rig = Rig::with_info(&[pd(0, 9)], |info| info.debug = debug);
        rig.syscall(0, number, b'x'.into(), 0, &[]);
        assert_eq!(rig.notes(), notes);
    }
}

#[test]
fn an_alarm_notifies_its_channel_at_its_time() {
    let mut rig = Rig::new(&[pd(0, 9).holding(extension::SLOT, cap::ALARM, 5, 0)]);
    rig.syscall(0, extension::ALARM, 100, 0, &[]);
    rig.receive(0);
    assert_eq!((rig.running(0), rig.cores[0].arch.alarm), (None, 100));
    rig.board.now.set(100);
    assert_eq!((rig.running(0), rig.cores[0].arch.alarm), (Some(0), NEVER));
    assert_eq!(rig.message(0).badge, 1 << 5);
}

#[test]
fn a_notification_can_be_withdrawn_without_the_others() {
    let mut rig = Rig::new(&[pd(0, 9)]);
    rig.cores[0].notify(id(0), 0b011);
    rig.cores[0].withdraw(id(0), 0b110);
    rig.receive(0);
    assert_eq!(rig.message(0).badge, 0b001);
}

#[test]
fn an_endpoint_takes_no_send_and_the_monitor_takes_anything() {
    let mut rig = Rig::new(&[
        pd(0, 9).holding(slot::MONITOR, cap::MONITOR, 0, 0),
        pd(1, 9),
    ]);
    rig.syscall(0, syscall::CALL, slot::MONITOR, 7, &[]);
    assert_eq!((rig.message(0).label, rig.notes()), (7, vec![]));
    rig.syscall(0, syscall::SEND, slot::CALL + 1, 0, &[]);
    assert_eq!(rig.notes(), [Note::Unhandled(Fault::Cap)]);
}

#[test]
fn a_line_is_acknowledged_only_by_that_label() {
    let acknowledgement = u64::from(LABELS.irq_ack);
    for number in [syscall::CALL, syscall::NB_SEND] {
        let mut rig = Rig::new(&[pd(0, 9).holding(slot::IRQ, cap::IRQ, 0, 33)]);
        rig.syscall(0, number, slot::IRQ, acknowledgement + 1, &[]);
        assert_eq!(rig.notes(), []);
        rig.syscall(0, number, slot::IRQ, acknowledgement, &[]);
        assert_eq!(rig.notes(), [Note::Acknowledged(33)]);
    }
}

#[test]
fn a_send_replies_only_through_the_slot_for_that() {
    for number in [syscall::SEND, syscall::NB_SEND] {
        let mut rig = Rig::new(&[pd(0, 9), pd(0, 1)]);
        rig.receive(0);
        rig.call(1, 0, 0, &[]);
        rig.syscall(0, number, slot::VCPU, 7, &[]);
        assert_eq!(rig.state(1), State::AwaitingReply);
        rig.syscall(0, number, slot::REPLY, 8, &[]);
        assert_eq!((rig.state(1), rig.message(1).label), (State::Running, 8));
    }
}

/// Thread 2 notifies one PD and receives, while both have a notification deferred or just wait.
fn after_a_send(receiver: usize, is_dozing: bool, has_more: bool) -> Rig {
    let mut rig = Rig::new(&[pd(0, 9), pd(0, 8), pd(0, 5).child_of(0)]);
    for waiting in [0, 1] {
        rig.receive(waiting);
        for _ in 0..2 * u8::from(is_dozing) {
            rig.cores[0].defer(id(waiting), 0x100);
        }
    }
    if has_more {
        rig.cores[0].notify(id(2), 1);
    }
    rig.frame(2).second_slot = (slot::NOTIFY + receiver) as u64;
    rig.syscall(2, syscall::NB_SEND_RECV, slot::INPUT, 0, &[]);
    assert_eq!(rig.state(2) == State::Running, has_more);
    rig
}

#[test]
fn only_a_child_with_more_to_do_leaves_its_dozing_parent_asleep() {
    for case in 0..8 {
        let (receiver, is_dozing, has_more) = (case & 1, case & 2 != 0, case & 4 != 0);
        let mut rig = after_a_send(receiver, is_dozing, has_more);
        if receiver == 0 && is_dozing && has_more {
            assert_eq!(rig.state(0), State::Dozing);
            rig.receive(2);
        }
        assert_eq!(rig.state(receiver), State::Running);
        assert_eq!(
            rig.message(receiver).badge,
            1 << 2 | u64::from(is_dozing) << 8
        );
    }
}

#[test]
fn a_wait_notifies_on_the_channel_of_its_slot() {
    let mut rig = Rig::new(&[pd(0, 5), pd(0, 9).holding(extension::SLOT, cap::WAIT, 0, 0)]);
    assert_eq!(rig.running(0), Some(1));
    rig.trap(
        1,
        extension::WAIT,
        slot::NOTIFY,
        MessageInfo(reply::NONE),
        &[0; 4],
    );
    rig.receive(0);
    assert_eq!(rig.message(0).badge, 1 << 1);
}
