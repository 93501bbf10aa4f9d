//! Notifications, calls and faults.

use septum_kernel_core::State;
use septum_protocols::label::Fault;
use septum_protocols::sel4::{BADGE_CALL, BADGE_FAULT, MESSAGE_WORDS, slot, syscall};

use crate::fake::{Note, STEP};
use crate::rig::{LABELS, Rig, id, pd, received};

const CORES: [u32; 2] = [0, 1];

#[test]
fn a_call_and_its_reply_carry_every_word() {
    for (core, count) in CORES
        .into_iter()
        .flat_map(|core| [0, 4, 5, MESSAGE_WORDS].map(|it| (core, it)))
    {
        let mut rig = Rig::new(&[pd(core, 9), pd(0, 1)]);
        let [request, reply] = [100, 500].map(|first| Vec::from_iter((first..).take(count)));
        rig.receive(0);
        rig.call(1, 0, 7, &request);
        rig.running(0);
        assert_eq!(rig.message(0), received(BADGE_CALL | 1, 7, &request));
        rig.reply(0, 8, &reply);
        assert_eq!(rig.running(0), Some(1));
        assert_eq!(rig.message(1), received(0, 8, &reply));
    }
}

#[test]
fn registers_past_a_messages_end_stay_with_the_sender() {
    let mut rig = Rig::new(&[pd(0, 9), pd(0, 1)]);
    rig.receive(0);
    rig.frame(1).words = [0x5ec; 4];
    rig.call(1, 0, 0, &[1]);
    assert_eq!(rig.frame(0).words, [1, 0, 0, 0]);
}

#[test]
fn notifications_of_a_busy_pd_merge_and_come_before_calls() {
    let mut rig = Rig::new(&[pd(0, 9), pd(1, 5), pd(2, 5)]);
    for sender in [1, 2, 1] {
        rig.notify(sender, 0);
    }
    rig.call(1, 0, 7, &[]);
    rig.receive(0);
    assert_eq!(rig.message(0), received(0b110, 0, &[]));
    rig.receive(0);
    assert_eq!(rig.message(0), received(BADGE_CALL | 1, 7, &[]));
    rig.reply(0, 0, &[]);
    assert_eq!(rig.state(0), State::Receiving);
}

#[test]
fn a_deferred_notification_comes_with_the_next_and_before_a_call() {
    for (core, calls) in [(0, false), (0, true), (1, false), (1, true)] {
        let mut rig = Rig::new(&[pd(0, 9), pd(core, 5)]);
        assert!(!rig.cores[0].defer(id(0), 0x100), "it is busy");
        rig.receive(0);
        assert!(rig.cores[0].defer(id(0), 0x100) && rig.cores[0].defer(id(0), 0x200));
        assert_ne!(rig.running(0), Some(0));
        match calls {
            true => rig.call(1, 0, 7, &[]),
            false => rig.notify(1, 0),
        }
        assert_eq!(rig.running(0), Some(0));
        if (core, calls) == (0, false) {
            assert_eq!(rig.message(0), received(0x302, 0, &[]));
            continue;
        }
        assert_eq!(rig.message(0), received(0x300, 0, &[]));
        rig.receive(0);
        assert_eq!(
            rig.message(0),
            if calls {
                received(BADGE_CALL | 1, 7, &[])
            } else {
                received(2, 0, &[])
            }
        );
    }
}

#[test]
fn callers_are_served_by_priority_and_then_in_order() {
    let mut rig = Rig::new(&[pd(0, 9), pd(1, 3), pd(2, 5), pd(2, 3)]);
    for caller in [1, 2, 3] {
        rig.call(caller, 0, 0, &[]);
    }
    for caller in [2, 1, 3] {
        rig.reply(0, 0, &[]);
        assert_eq!(rig.message(0).badge, BADGE_CALL | caller);
    }
}

#[test]
fn a_fault_goes_to_the_parent_whose_reply_resumes_the_child() {
    for core in CORES {
        let mut rig = Rig::new(&[pd(core, 9), pd(0, 1).child_of(0)]);
        rig.receive(0);
        rig.fault(1);
        rig.running(0);
        assert_eq!(
            rig.message(0),
            received(BADGE_FAULT | 1, Fault::Vm.number(), &[1, 2, 3, 4])
        );
        assert_eq!(rig.frame(0).operand, 0);
        rig.reply(0, 0, &[]);
        assert_eq!(rig.running(0), Some(1));
    }
}

#[test]
fn a_fault_that_is_not_answered_leaves_the_child_stopped_until_it_is_resumed() {
    for core in CORES {
        let mut rig = Rig::new(&[pd(core, 9), pd(0, 1).child_of(0), pd(2, 1)]);
        rig.receive(0);
        rig.fault(1);
        rig.receive(0);
        assert_eq!((rig.running(0), rig.state(1)), (None, State::Stopped));
        rig.notify(2, 0);
        rig.control(0, 1, LABELS.tcb_resume, &[]);
        rig.receive(0);
        assert_eq!((rig.running(0), rig.frame(1).pc), (Some(1), 0));
    }
}

#[test]
fn a_fault_with_no_parent_is_reported_and_stops_only_its_thread() {
    let mut rig = Rig::new(&[pd(0, 9), pd(0, 1)]);
    rig.fault(0);
    assert_eq!(rig.notes(), [Note::Unhandled(Fault::Vm)]);
    assert_eq!(rig.running(0), Some(1));
}

#[test]
fn an_unknown_call_or_a_slot_out_of_range_is_a_fault_at_that_instruction() {
    for (number, slot, fault) in [
        (-99, 0, Fault::UnknownSyscall),
        (syscall::CALL, slot::COUNT, Fault::Cap),
        (syscall::CALL, usize::MAX, Fault::Cap),
        (syscall::RECV, slot::REPLY, Fault::Cap),
    ] {
        let mut rig = Rig::new(&[pd(0, 9), pd(0, 1).child_of(0)]);
        rig.receive(0);
        rig.frame(1).pc = 10 * STEP;
        rig.syscall(1, number, slot, 0, &[]);
        let message = rig.message(0);
        assert_eq!(
            (message.label, message.words[0]),
            (fault.number(), 10 * STEP)
        );
    }
}
