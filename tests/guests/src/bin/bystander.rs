//! A periodic loop that proves itself undisturbed. It takes interrupts of the timer and of a
//! device; a lost, repeated or foreign one panics, as does changed memory.
//! It ends at a key, or when its neighbour says so. A number on its command line is for the `burglar`.
//! With `for N` it ends after N periods, trusts no shared memory, and can do without a device.

#![no_std]
#![no_main]

use core::sync::atomic::Ordering::SeqCst;
use core::time::Duration;

use septum_guest::mmio::Mmio;
use septum_guest::rtc::Rtc;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::{Controller, console, power, println, timer};
use septum_test_guests::bench::{NORMAL, Source, sleep, spare_ram, take, word};

const PERIOD: Duration = Duration::from_millis(2);
/// The burglar waits as long for each restart.
const LONG_PERIOD: Duration = Duration::from_millis(250);
const URGENT: u8 = 0x40;
const PERIODS_PER_KEY: u64 = 16;

fn pattern(offset: usize) -> u64 {
    (offset as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A digest of what lies below the variables: the tree, the code and the constants.
fn digest_of_image(tree: Tree) -> u64 {
    unsafe extern "C" {
        static __bss_start: u8;
    }
    let ram = tree.node("memory").and_then(|node| node.range(0));
    let base = ram.expect("no memory node").0;
    // SAFETY: it is only read, and nothing there changes once the console is set up.
    let image = unsafe { Mmio::new(base) };
    (0..&raw const __bss_start as usize - base)
        .step_by(8)
        .fold(0, |digest, at| digest.rotate_left(7) ^ image.read64(at))
}

fn main(tree: Tree) {
    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    let length: Option<u64> =
        (tree.arguments().strip_prefix("for ")).and_then(|it| it.parse().ok());
    let has_device = cfg!(target_arch = "riscv64") || Rtc::find(tree).is_some();
    let device = (has_device || length.is_none()).then(|| Source::device(tree));
    let shared = SharedMemory::all(tree).next().filter(|_| length.is_none());
    let orders = tree.arguments().parse().ok();
    let period = orders.map_or(PERIOD, |_| LONG_PERIOD);
    timer::stop();
    controller.distribute(true);
    #[cfg(target_arch = "riscv64")]
    controller.enable(septum_guest::plic::SOFTWARE, NORMAL);
    controller.enable(timer::LINE, URGENT);
    device.inspect(|it| controller.enable(it.line(), NORMAL));
    let (ram, size) = spare_ram(tree);
    let offsets = || (0..size).step_by(8);
    offsets().for_each(|at| ram.write64(at, pattern(at)));
    println!("counting");
    let digest = digest_of_image(tree);
    if let Some(shared) = shared {
        shared.words[word::ORDERS].store(orders.unwrap_or(0), SeqCst);
        shared.words[word::READY].store(1, SeqCst);
    }

    let mut periods = 0u64;
    loop {
        // The line is active in one period and idle in the next, so meddling meets both states.
        let interrupt = device.map(|device| {
            device.drive(true);
            take(controller, device.line())
        });
        sleep(controller, period);
        device.inspect(|it| it.drive(false));
        interrupt.inspect(|&it| controller.end(it));
        sleep(controller, period);
        periods += 2;
        if shared.is_some_and(|shared| shared.words[word::FINISH].load(SeqCst) != 0)
            || length.is_some_and(|it| periods >= it)
            || (periods.is_multiple_of(PERIODS_PER_KEY) && console::key().is_some())
        {
            break;
        }
    }
    assert_eq!(controller.acknowledge(), None, "an interrupt is left over");
    assert!(
        offsets().all(|at| ram.read64(at) == pattern(at)) && digest == digest_of_image(tree),
        "memory has changed"
    );
    assert!(
        tree.cpus() == 1 || power::is_off(1),
        "a core has been started"
    );
    if let Some(shared) = shared.filter(|_| orders.is_some()) {
        let [allowed, breaches] =
            [word::ALLOWED, word::BREACHES].map(|at| shared.words[at].load(SeqCst));
        println!("allowed {allowed}, breaches {breaches}");
    }
    if let Some(shared) = shared {
        shared.words[word::VERDICT].store(1, SeqCst);
    }
    let interrupts = periods + device.map_or(0, |_| periods / 2);
    let name = controller.name();
    println!(
        "undisturbed: {interrupts} interrupts through the {name}, each once; memory unchanged"
    );
}

septum_guest::entry!(main);
