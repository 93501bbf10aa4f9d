//! `builtin:rtos`: a small real-time system that owns M-mode, as Zephyr and FreeRTOS do.
//!
//! It has a tick from the CLINT, preemptive tasks, a task in U-mode behind the PMP, and interrupts
//! from the PLIC's context for M-mode. Each is reported once it has worked. Then it serves:
//!
//! | Event | What it does |
//! |---|---|
//! | a key | `s` prints its counts, `r` resets, `q` powers off |
//! | the doorbell of its first shared memory | writes the first word, plus one, to the second, and rings |
//! | the alarm of its real-time clock | says so, once |

#![no_std]
#![no_main]

mod scheduler;

use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use core::time::Duration;

use scheduler::{Fate, STACK_SIZE};
use septum_firmware::bits::*;
use septum_firmware::start::hart;
use septum_firmware::trap::Frame;
use septum_firmware::{board, csr};
use septum_guest::plic::{CLAIM, Plic, THRESHOLD};
use septum_guest::rtc::Rtc;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::{console, interrupt, println, read_csr, timer, watchdog};

septum_guest::entry!(main);
septum_firmware::on_trap!(on_trap);

const TICK: Duration = Duration::from_millis(10);

/// Events.
const KEY: usize = 1 << 0;
const RUNG: usize = 1 << 1;
const ALARM: usize = 1 << 2;
const NEVER: usize = 1 << 3;

#[derive(Clone, Copy)]
struct Devices {
    plic: Plic,
    keys: Option<u32>,
    shared: Option<SharedMemory>,
    rtc: Option<Rtc>,
    watchdog: Option<septum_guest::mmio::Mmio>,
}

static mut DEVICES: Option<Devices> = None;
static TICKS: AtomicU64 = AtomicU64::new(0);
static INTERRUPTS: AtomicU64 = AtomicU64::new(0);
static LAST_KEY: AtomicUsize = AtomicUsize::new(0);
static TURN: AtomicUsize = AtomicUsize::new(0);

fn devices() -> Devices {
    // SAFETY: only `main` writes it, before any task or handler runs.
    unsafe { DEVICES }.expect("`main` has found them")
}

/// Prints a line that no other task cuts into.
macro_rules! say {
    ($($argument:tt)*) => {{
        let enabled = read_csr!("mstatus") & MIE;
        csr!(csrc "mstatus", MIE);
        println!($($argument)*);
        csr!(csrs "mstatus", enabled);
    }};
}

/// This hart's context for M-mode.
fn machine_context(tree: Tree) -> Option<Plic> {
    let node = tree.find("sifive,plic-1.0.0")?;
    let core = (tree.cores()).find(|core| core.cell("reg", 0) == Some(hart() as u32))?;
    let parent = core.child("interrupt-controller")?.cell("phandle", 0)?;
    let cell = |index| node.cell("interrupts-extended", index);
    let mut targets = (0..).map_while(|context| cell(2 * context).zip(cell(2 * context + 1)));
    let context = targets.position(|target| target == (parent, MEI.trailing_zeros()))?;
    let registers = node.registers(0)?;
    Some(Plic { registers, context })
}

fn main(tree: Tree) {
    board::init(tree);
    let devices = Devices {
        plic: machine_context(tree).expect("the PLIC has no context for M-mode"),
        keys: console::interrupt_on_keys(),
        shared: SharedMemory::all(tree).next(),
        rtc: Rtc::find(tree),
        watchdog: watchdog::refresh_frame(tree),
    };
    // SAFETY: nothing else runs yet.
    unsafe { DEVICES = Some(devices) };
    println!("rtos: in M-mode on hart {}", hart());

    let bell = devices.shared.and_then(|shared| shared.doorbell);
    let lines = [
        devices.keys,
        bell.map(|it| it.line),
        devices.rtc.map(|it| it.line),
    ];
    (lines.into_iter().flatten()).for_each(|line| devices.plic.enable(line, 0));
    devices.plic.page().write(THRESHOLD, 0);
    for task in [keyboard, doorbell, alarm, rival::<0>, rival::<1>] {
        scheduler::spawn(task, true);
    }
    confine(scheduler::spawn(unprivileged, false));

    board::set_timer(0);
    csr!(csrw "mie", MTI | MEI);
    csr!(csrs "mstatus", MIE);
    loop {
        interrupt::wait();
    }
}

/// Lets U-mode use one stack, and execute anywhere.
fn confine(stack: usize) {
    const NAPOT_RW: usize = 0x1b;
    const NAPOT_X: usize = 0x1c;
    csr!(csrw "pmpaddr0", (stack | (STACK_SIZE / 2 - 1)) >> 2);
    csr!(csrw "pmpaddr1", usize::MAX);
    csr!(csrw "pmpcfg0", NAPOT_X << 8 | NAPOT_RW);
}

fn on_trap(frame: &mut Frame) {
    let fate = match read_csr!("mcause") {
        TIMER => {
            TICKS.fetch_add(1, SeqCst);
            board::set_timer(board::now() + timer::ticks(TICK));
            devices().watchdog.inspect(|refresh| refresh.write(0, 1));
            Fate::Preempted
        }
        EXTERNAL => {
            serve_device(devices());
            Fate::Preempted
        }
        // A panic asks the firmware to power off, and there is none.
        MACHINE_ECALL if frame.x[17] == septum_guest::sbi::SRST => board::finish(false),
        USER_ECALL | MACHINE_ECALL => Fate::Waits,
        cause if frame.status & MPP == 0 => {
            let own = read_csr!("mtval") == TICKS.as_ptr() as usize;
            let place = if own {
                "the kernel's data"
            } else {
                "elsewhere"
            };
            println!("rtos: stopped a U-mode task: cause {cause}, at {place}");
            Fate::Ends
        }
        cause => panic!("trap {cause:#x} at {:#x}", frame.pc),
    };
    scheduler::switch(frame, fate);
}

fn serve_device(devices: Devices) {
    let line = Some(devices.plic.page().read(CLAIM)).filter(|&line| line != 0);
    let Some(claimed) = line else { return };
    INTERRUPTS.fetch_add(1, SeqCst);
    if line == devices.keys {
        // One key at a time: the task turns the line on again.
        devices.plic.page().write(CLAIM, claimed);
        devices.plic.disable(claimed);
        LAST_KEY.store(console::key().map_or(0, usize::from), SeqCst);
        return scheduler::post(KEY);
    }
    match devices.rtc.filter(|rtc| rtc.line == claimed) {
        Some(rtc) => {
            rtc.let_through(false);
            scheduler::post(ALARM);
        }
        None => scheduler::post(RUNG),
    }
    devices.plic.page().write(CLAIM, claimed);
}

fn rest() -> ! {
    loop {
        scheduler::wait(NEVER);
    }
}

extern "C" fn keyboard() -> ! {
    loop {
        scheduler::wait(KEY);
        let [ticks, interrupts] = [&TICKS, &INTERRUPTS].map(|count| count.load(SeqCst));
        match LAST_KEY.load(SeqCst) as u8 {
            b's' => say!("rtos: {ticks} ticks, {interrupts} external interrupts"),
            key @ (b'r' | b'q') => board::finish(key == b'r'),
            _ => {}
        }
        devices()
            .keys
            .inspect(|&line| devices().plic.enable(line, 0));
    }
}

extern "C" fn doorbell() -> ! {
    let Some(shared) = devices().shared.filter(|shared| !shared.read_only) else {
        rest()
    };
    loop {
        scheduler::wait(RUNG);
        let answer = shared.words[0].load(SeqCst).wrapping_add(1);
        shared.words[1].store(answer, SeqCst);
        shared.doorbell.inspect(|doorbell| doorbell.ring());
    }
}

extern "C" fn alarm() -> ! {
    if let Some(rtc) = devices().rtc {
        rtc.let_through(true);
        rtc.set_alarm(0);
        scheduler::wait(ALARM);
        say!("rtos: the clock's alarm has interrupted");
    }
    rest()
}

/// Two tasks that take turns without ever waiting, which only the tick can bring about.
extern "C" fn rival<const OWN: usize>() -> ! {
    for turn in [OWN, OWN + 2] {
        while TURN
            .compare_exchange(turn, turn + 1, SeqCst, SeqCst)
            .is_err()
        {}
    }
    if OWN == 1 {
        say!("rtos: the tick has preempted two tasks");
    }
    rest()
}

/// Uses its stack, and then what is not its own.
extern "C" fn unprivileged() -> ! {
    TICKS.store(core::hint::black_box(0), SeqCst);
    rest()
}
