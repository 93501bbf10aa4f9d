//! A guest that checks that it starts as from power-on, spoils all that it can, and dies.
//!
//! Its command line is the number of deaths, which it counts in shared memory; or `feed`, to feed
//! its watchdog for a while and then stop.

#![no_std]
#![no_main]

#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv.rs")]
mod arch;

use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use core::time::Duration;

use septum_guest::mmio::Mmio;
use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, power, println, start, timer, watchdog};
use septum_test_guests::bench::{
    NORMAL, PATIENCE, Source, meet_bystander, sleep, spare_ram, take, word,
};

const PRISTINE: u64 = 0x5eed;
const NOWHERE: usize = 0x5000_0000;
const URGENT: u8 = 0x40;

static IMAGE: AtomicU64 = AtomicU64::new(PRISTINE);
/// What the two cores tell each other: the address of the first's [`Tree`], and two signals.
static TREE: AtomicU64 = AtomicU64::new(0);
static SECOND_IS_SPOILT: AtomicU64 = AtomicU64::new(0);
static SECOND_MUST_DIE: AtomicU64 = AtomicU64::new(0);

/// Has a name for fault reports to find.
#[inline(never)]
fn stray() {
    // SAFETY: nothing is there.
    unsafe { Mmio::new(NOWHERE) }.write(0, 0);
}

/// Checks this core's own state, and that its lines work.
fn check_core(tree: Tree) -> Controller {
    let controller = arch::fresh_core(tree);
    controller.distribute(true);
    controller.enable(timer::LINE, URGENT);
    controller.enable(arch::SELF, NORMAL);
    sleep(controller, Duration::ZERO);
    assert_eq!(
        controller.acknowledge(),
        None,
        "an interrupt has outlived its guest"
    );
    controller
}

/// Leaves this core inside the timer's handler, with the line still high and an IPI pending.
fn spoil_core(controller: Controller) {
    Source::Timer.drive(true);
    take(controller, timer::LINE);
    arch::spoil(controller);
}

extern "C" fn second() {
    // SAFETY: the first core keeps its tree there until the partition dies.
    let tree = unsafe { *(TREE.load(SeqCst) as *const Tree) };
    spoil_core(check_core(tree));
    SECOND_IS_SPOILT.store(1, SeqCst);
    while timer::poll(PATIENCE, || {
        (SECOND_MUST_DIE.load(SeqCst) != 0).then_some(())
    })
    .is_none()
    {}
    stray();
}

fn live(tree: Tree, deaths: u64) {
    let shared = meet_bystander(tree).expect("no shared memory");
    let life = shared.words[word::LIVES].load(SeqCst);
    shared.words[word::LIVES].store(life + 1, SeqCst);

    assert_eq!(IMAGE.load(SeqCst), PRISTINE, "the image is not pristine");
    IMAGE.store(life, SeqCst);
    let (ram, size) = spare_ram(tree);
    for at in (0..size).step_by(8) {
        assert_eq!(ram.read64(at), 0, "RAM is not zero");
        ram.write64(at, !life);
    }
    let device = arch::fresh_device(tree);
    let controller = check_core(tree);
    arch::assert_reset(controller, device.line());
    if tree.cpus() > 1 {
        assert!(power::is_off(1), "the second core is on");
        TREE.store(&raw const tree as u64, SeqCst);
        assert_eq!(start::cpu(1, second), power::SUCCESS);
        timer::poll(PATIENCE, || {
            (SECOND_IS_SPOILT.load(SeqCst) != 0).then_some(())
        })
        .expect("the second core has not come up");
    }
    controller.enable(device.line(), NORMAL);
    device.drive(true);
    let interrupt = take(controller, device.line());
    println!("life {life} is clean");
    if life == deaths {
        return shared.words[word::FINISH].store(1, SeqCst);
    }

    // It dies two handlers deep, or with the device's line pending again.
    if life.is_multiple_of(2) {
        spoil_core(controller);
    } else {
        controller.end(interrupt);
    }
    match life % 3 {
        1 => power::reset(),
        2 if tree.cpus() > 1 => SECOND_MUST_DIE.store(1, SeqCst),
        _ => stray(),
    }
    loop {
        interrupt::wait();
    }
}

fn feed(tree: Tree) -> ! {
    let refresh = watchdog::refresh_frame(tree);
    let (refresh, controller) = (refresh.expect("no watchdog"), check_core(tree));
    for _ in 0..50 {
        refresh.write(0, 0);
        sleep(controller, Duration::from_millis(100));
    }
    println!("fed for 5 s");
    loop {
        // Only the refresh register counts.
        refresh.read(0);
        refresh.write(4, 0);
        sleep(controller, Duration::from_millis(100));
    }
}

fn main(tree: Tree) {
    match tree.arguments() {
        "feed" => feed(tree),
        deaths => live(tree, deaths.parse().expect("not a number of deaths")),
    }
}

septum_guest::entry!(main);
