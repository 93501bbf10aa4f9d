//! Preemptive tasks in round robin, on one hart. A task waits for events, which are bits.

use core::arch::asm;
use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use septum_firmware::bits::{MPIE, MPP};
use septum_firmware::trap::{A0, Frame};

const MAX_TASKS: usize = 8;
/// The size of a task's stack, which is aligned to it.
pub const STACK_SIZE: usize = 0x4000;

#[repr(align(0x4000))]
struct Stack(#[expect(dead_code, reason = "only tasks use it")] [u8; STACK_SIZE]);

#[derive(Clone, Copy)]
struct Task {
    frame: Frame,
    /// The events that it waits for, if any.
    awaited: usize,
}

struct Tasks {
    stacks: [Stack; MAX_TASKS],
    /// The first is what ran before there were any, and runs when no other can.
    tasks: [Option<Task>; MAX_TASKS],
    current: usize,
}

struct Shared(UnsafeCell<Tasks>);

// SAFETY: only one hart uses it, and only with interrupts off.
unsafe impl Sync for Shared {}

static TASKS: Shared = Shared(UnsafeCell::new(Tasks {
    stacks: [const { Stack([0; STACK_SIZE]) }; MAX_TASKS],
    tasks: [None; MAX_TASKS],
    current: 0,
}));
static EVENTS: AtomicUsize = AtomicUsize::new(0);

fn tasks() -> (&'static mut [Option<Task>; MAX_TASKS], &'static mut usize) {
    // SAFETY: see `Shared`. No caller keeps the references, and they leave the stacks out.
    unsafe { (&mut (*TASKS.0.get()).tasks, &mut (*TASKS.0.get()).current) }
}

/// Adds a task, in M-mode or else in U-mode, before interrupts are on. Returns its stack.
pub fn spawn(main: extern "C" fn() -> !, privileged: bool) -> usize {
    let (tasks, _) = tasks();
    let free = (1..MAX_TASKS).find(|&index| tasks[index].is_none());
    let index = free.expect("there are too many tasks");
    // SAFETY: this only takes an address.
    let stack = unsafe { &raw const (*TASKS.0.get()).stacks[index] } as usize;
    let mut frame = Frame {
        pc: main as usize,
        status: MPIE | if privileged { MPP } else { 0 },
        ..Frame::default()
    };
    frame.x[2] = stack + STACK_SIZE;
    tasks[index] = Some(Task { frame, awaited: 0 });
    stack
}

/// Makes events happen.
pub fn post(events: usize) {
    EVENTS.fetch_or(events, SeqCst);
}

/// Sleeps until one of some events has happened, and takes it. A task's only system call.
pub fn wait(events: usize) {
    // SAFETY: the trap handler changes no register.
    unsafe { asm!("ecall", in("a0") events, options(nostack)) }
}

/// What becomes of the task that a trap has interrupted.
pub enum Fate {
    Preempted,
    Waits,
    Ends,
}

/// From the trap handler: replaces the frame with that of the next task.
pub fn switch(frame: &mut Frame, fate: Fate) {
    let (tasks, current) = tasks();
    let awaited = match fate {
        Fate::Waits => {
            frame.pc += 4;
            frame.x[A0]
        }
        _ => 0,
    };
    let frame_now = *frame;
    tasks[*current] = (!matches!(fate, Fate::Ends)).then_some(Task {
        frame: frame_now,
        awaited,
    });
    let can_run = |task: Task| {
        task.awaited == 0 || EVENTS.fetch_and(!task.awaited, SeqCst) & task.awaited != 0
    };
    let mut order = (*current + 1..MAX_TASKS).chain(1..=*current);
    *current = (order.find(|&index| tasks[index].is_some_and(can_run))).unwrap_or(0);
    *frame = tasks[*current].expect("the idle task never ends").frame;
}
