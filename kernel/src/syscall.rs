//! A PD's system calls.

use septum_protocols::boot::{cap, flag};
use septum_protocols::extension::{self, reply};
use septum_protocols::sel4::{BADGE_CALL, MessageInfo, error, fault, slot, syscall};

use crate::cpu::Cpu;
use crate::thread::{State, Thread};
use crate::{arch, boot, invoke, ipc, report, travel};

/// Carries out the running PD's system call. The three that lie on hot paths come first.
#[inline(always)]
pub fn handle(cpu: &'static Cpu, thread: &'static Thread) -> ! {
    let frame = &thread.frame;
    match frame.syscall() {
        extension::WAIT if thread.has(flag::EXTENSIONS) => wait(cpu, thread),
        syscall::NB_SEND_RECV => send_and_receive(cpu, thread),
        syscall::CALL => call(cpu, thread),
        syscall::REPLY_RECV => reply_and_receive(cpu, thread),
        number => other(cpu, thread, number),
    }
}

#[inline(never)]
fn call(cpu: &'static Cpu, thread: &'static Thread) -> ! {
    let slot = thread.frame.slot();
    let cap = thread.cap(slot);
    if cap.kind != cap::ENDPOINT {
        send(cpu, thread, slot);
        cpu.run_again();
    }
    let server = Thread::get(cap.target.into());
    ipc::send(cpu, thread, server, BADGE_CALL | u64::from(cap.channel));
    cpu.run()
}

#[inline(never)]
fn reply_and_receive(cpu: &'static Cpu, thread: &'static Thread) -> ! {
    ipc::reply(cpu, thread);
    receive(cpu, thread);
    cpu.run()
}

#[inline(never)]
fn send_and_receive(cpu: &'static Cpu, thread: &'static Thread) -> ! {
    let slot = thread.frame.second_slot();
    let cap = thread.cap(slot);
    match cap.kind {
        cap::NOTIFICATION => ipc::notify(cpu, Thread::get(cap.target.into()), cap.channel),
        _ => send_without_blocking(cpu, thread, slot),
    }
    receive(cpu, thread);
    cpu.run()
}

/// See [`extension::WAIT`].
#[inline(never)]
fn wait(cpu: &'static Cpu, thread: &'static Thread) -> ! {
    let [value, listed, ..] = thread.frame.words();
    if listed.get() != 0 {
        arch::list_for_parent(cpu, thread, listed.get());
    }
    let slot = thread.frame.slot();
    if slot != 0 {
        let cap = thread.cap(slot);
        if cap.kind == cap::NOTIFICATION {
            ipc::notify(cpu, Thread::get(cap.target.into()), cap.channel);
        }
    }
    let how = thread.frame.message_info().0;
    if how != reply::NONE
        && let Some(vcpu) = thread.caller.take()
    {
        if how >= reply::COMPLETE {
            vcpu.frame
                .complete((how - reply::COMPLETE) as usize, value.get());
        }
        vcpu.fault.label.set(0);
        travel::wake(cpu, vcpu);
    }
    ipc::receive(cpu, thread);
    cpu.run()
}

#[inline(never)]
fn other(cpu: &'static Cpu, thread: &'static Thread, number: i64) -> ! {
    let (frame, debug) = (&thread.frame, boot::info().debug != 0);
    match number {
        syscall::RECV => receive(cpu, thread),
        syscall::SEND => send(cpu, thread, frame.slot()),
        syscall::NB_SEND => send_without_blocking(cpu, thread, frame.slot()),
        syscall::NB_RECV => {
            if frame.slot() != slot::INPUT as u64 {
                bad_cap(cpu, thread, frame.slot(), true);
            } else if !ipc::poll(cpu, thread) {
                frame.set_received(0, MessageInfo(0));
            }
        }
        syscall::YIELD => {
            cpu.unload();
            thread.meter.give_up();
            cpu.send_to_back(thread);
        }
        syscall::DEBUG_PUT_CHAR if debug => report::put_char(frame.slot() as u8),
        syscall::DEBUG_NAME_THREAD if debug => {}
        _ => arch::unknown_syscall(cpu, thread),
    }
    cpu.run()
}

#[inline(always)]
fn receive(cpu: &'static Cpu, thread: &'static Thread) {
    if thread.frame.slot() == slot::INPUT as u64 {
        ipc::receive(cpu, thread);
    } else {
        bad_cap(cpu, thread, thread.frame.slot(), true);
    }
}

/// `Send`, or `Call` on anything but an endpoint.
fn send(cpu: &'static Cpu, thread: &'static Thread, slot: u64) {
    match thread.cap(slot).kind {
        cap::TCB | cap::VCPU | cap::IRQ | cap::DEVICE | cap::SMC | cap::VSPACE => {
            // An invocation does not cost a thread its place among its equals.
            let ticket = thread.ticket.get();
            cpu.block(thread, State::Invoking);
            invoke::carry_out(cpu, thread);
            thread.ticket.set(ticket);
        }
        cap::NOTIFICATION | cap::MONITOR => send_without_blocking(cpu, thread, slot),
        _ if slot == slot::REPLY as u64 => ipc::reply(cpu, thread),
        cap::NONE if slot < slot::COUNT as u64 => {
            if thread.frame.syscall() == syscall::CALL {
                let refusal = MessageInfo::new(error::INVALID_CAPABILITY, 0);
                thread.frame.set_received(0, refusal);
            }
        }
        // Microkit only ever calls an endpoint.
        _ => bad_cap(cpu, thread, slot, false),
    }
}

/// What Microkit sends without blocking: notifications, and acknowledgements of interrupts.
#[inline(never)]
fn send_without_blocking(cpu: &'static Cpu, thread: &'static Thread, slot: u64) {
    let cap = thread.cap(slot);
    let acknowledges = thread.frame.message_info().label() == boot::info().labels.irq_ack.into();
    match cap.kind {
        cap::NOTIFICATION => ipc::notify(cpu, Thread::get(cap.target.into()), cap.channel),
        cap::IRQ if acknowledges => arch::acknowledge(cpu, cap.target),
        _ if slot == slot::REPLY as u64 => ipc::reply(cpu, thread),
        // A passive PD tells the monitor that it has started, which changes nothing here.
        _ => {}
    }
}

#[cold]
fn bad_cap(cpu: &Cpu, thread: &'static Thread, slot: u64, receiving: bool) {
    const MISSING_CAPABILITY: u64 = 2;
    thread.frame.repeat_call();
    let words = [
        thread.frame.pc(),
        slot,
        receiving.into(),
        MISSING_CAPABILITY,
    ];
    ipc::fault(cpu, thread, fault::CAP, words);
}
