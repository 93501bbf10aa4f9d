//! A guest that checks that it starts as from power-on, spoils all that it can, and dies.
//!
//! Its command line is the number of deaths, which it counts in shared memory; or `feed`, to feed
//! its watchdog for a while and then stop.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use core::time::Duration;

use septum_guest::gic::{Bits, Gic, IPRIORITYR};
use septum_guest::mmio::Mmio;
use septum_guest::tree::Tree;
use septum_guest::{interrupt, println, psci, start, timer};
use septum_test_guests::bench::{
    GPIOIE, NORMAL, PATIENCE, Source, meet_bystander, sleep, spare_ram, take, word,
};

const PRISTINE: u64 = 0x5eed;
const NOWHERE: usize = 0x5000_0000;
const SGI: u32 = 3;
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

#[track_caller]
fn assert_reset(gic: Gic, line: u32) {
    // A GICv2's SGIs are always enabled.
    let enabled = gic.bit(Bits::SetEnable, line) && line != SGI;
    let state = [Bits::SetPending, Bits::SetActive].map(|bits| gic.bit(bits, line));
    let priority = gic.block(line).read8(IPRIORITYR + line as usize);
    assert_eq!((enabled, state, priority), (false, [false; 2], 0), "{line}");
}

/// Checks this core's own state, and that its lines work.
fn check_core(tree: Tree) -> Gic {
    let control: u64;
    // SAFETY: reading the timer's control register changes nothing.
    unsafe { core::arch::asm!("mrs {}, cntv_ctl_el0", out(reg) control) };
    assert_eq!(control & 1, 0, "the timer is on");
    let gic = Gic::for_this_cpu(tree).expect("no GIC");
    assert_eq!(gic.running_priority(), 0xff, "a handler is running");
    assert_reset(gic, timer::LINE);
    assert_reset(gic, SGI);
    gic.distribute(true);
    gic.enable(timer::LINE, URGENT);
    gic.enable(SGI, NORMAL);
    sleep(gic, Duration::ZERO);
    assert_eq!(
        gic.acknowledge(),
        None,
        "an interrupt has outlived its guest"
    );
    gic
}

/// Leaves this core inside the timer's handler, with the line still high and an SGI pending.
fn spoil_core(gic: Gic) {
    Source::Timer.drive(true);
    take(gic, timer::LINE);
    gic.send(SGI, 1 << start::this_cpu());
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
    let mask = Source::gpio_registers(tree).read(GPIOIE);
    assert_eq!(mask, 0, "the device is not at rest");
    let gic = check_core(tree);
    let (device, _) = Source::gpio(tree);
    assert_reset(gic, device.line());
    if tree.cpus() > 1 {
        assert!(psci::is_off(1), "the second core is on");
        TREE.store(&raw const tree as u64, SeqCst);
        assert_eq!(start::cpu(1, second), psci::SUCCESS);
        timer::poll(PATIENCE, || {
            (SECOND_IS_SPOILT.load(SeqCst) != 0).then_some(())
        })
        .expect("the second core has not come up");
    }
    gic.enable(device.line(), NORMAL);
    device.drive(true);
    let interrupt = take(gic, device.line());
    println!("life {life} is clean");
    if life == deaths {
        return shared.words[word::FINISH].store(1, SeqCst);
    }

    // It dies two handlers deep, or with the device's line pending again.
    if life.is_multiple_of(2) {
        spoil_core(gic);
    } else {
        gic.end(interrupt);
    }
    match life % 3 {
        1 => psci::reset(),
        2 if tree.cpus() > 1 => SECOND_MUST_DIE.store(1, SeqCst),
        _ => stray(),
    }
    loop {
        interrupt::wait();
    }
}

fn feed(tree: Tree) -> ! {
    let watchdog = tree.find("arm,sbsa-gwdt");
    let refresh = watchdog.and_then(|node| node.registers(1));
    let (refresh, gic) = (refresh.expect("no watchdog"), check_core(tree));
    for _ in 0..50 {
        refresh.write(0, 0);
        sleep(gic, Duration::from_millis(100));
    }
    println!("fed for 5 s");
    loop {
        // Only the refresh register counts.
        refresh.read(0);
        refresh.write(4, 0);
        sleep(gic, Duration::from_millis(100));
    }
}

fn main(tree: Tree) {
    match tree.arguments() {
        "feed" => feed(tree),
        deaths => live(tree, deaths.parse().expect("not a number of deaths")),
    }
}

septum_guest::entry!(main);
