//! What a parent learns of its child, and what it can do to that child's registers.

use septum_kernel_core::{Report, State};
use septum_protocols::boot::{cap, flag};
use septum_protocols::extension::label;
use septum_protocols::label::{Error, Fault};
use septum_protocols::sel4::{BADGE_FAULT, slot};

use crate::fake::STEP;
use crate::rig::{LABELS, Rig, id, pd, received};

const PC: u64 = 10 * STEP;

fn after(fault: Fault) -> Rig {
    let mut rig = Rig::new(&[pd(0, 9), pd(0, 1).child_of(0)]);
    rig.receive(0);
    assert_eq!(rig.running(0), Some(1));
    (rig.frame(1).pc, rig.frame(1).number) = (PC, -99);
    rig.cores[0].fault(id(1), Report::new(fault, [1, 2, 3, 4]));
    rig
}

#[test]
fn each_kind_of_fault_has_its_own_words() {
    for (fault, words) in [
        (Fault::Vppi, &[1][..]),
        (Fault::UnknownSyscall, &[PC, -99_i64 as u64]),
        (Fault::UserException, &[PC, 2, 3, 4]),
    ] {
        assert_eq!(
            after(fault).message(0),
            received(BADGE_FAULT | 1, fault.number(), words)
        );
    }
}

#[test]
fn only_the_reply_to_an_exception_sets_registers_and_can_leave_the_child_stopped() {
    for (fault, label, state, pc) in [
        (Fault::UserException, 0, State::Running, 0x40),
        (Fault::UserException, 1, State::Stopped, 0x40),
        (Fault::Vm, 1, State::Running, PC),
    ] {
        let mut rig = after(fault);
        rig.reply(0, label, &[0x40]);
        assert_eq!((rig.state(1), rig.frame(1).pc), (state, pc));
    }
}

#[test]
fn written_registers_come_from_the_whole_message_and_start_the_child_only_if_asked() {
    for (flags, resume, state) in [
        (flag::HELD, 0, State::Stopped),
        (flag::VCPU, 1, State::Running),
    ] {
        let mut rig = Rig::new(&[pd(0, 9), pd(0, 1).child_of(0).flag(flags)]);
        rig.control(
            0,
            1,
            LABELS.tcb_write_registers,
            &[resume, 4, 0x40, 11, 12, 13],
        );
        let frame = *rig.frame(1);
        assert_eq!(
            (frame.pc, frame.written),
            (0x40, Some((3, 13, flags == flag::VCPU)))
        );
        assert_eq!(rig.state(1), state);
    }
}

#[test]
fn only_the_instruction_of_a_child_that_does_not_run_can_be_completed() {
    let illegal = Error::IllegalOperation.number();
    for (flags, request, outcome) in [
        (flag::HELD, label::COMPLETE, (0, Some((3, 42)))),
        (flag::HELD, label::COMPLETE + 1, (illegal, None)),
        (0, label::COMPLETE, (illegal, None)),
    ] {
        let parent = pd(0, 9).holding(slot::VM_TCB, cap::TCB, cap::EXTENDED, 1);
        let mut rig = Rig::new(&[parent, pd(0, 1).flag(flags)]);
        let reply = rig.invoke(0, slot::VM_TCB, request, &[3, 42]);
        assert_eq!((reply.label, rig.frame(1).completed), outcome);
    }
}
