//! How late a time window starts, and the neighbours that try to make it so.

use septum_guest::schedule::Windows;
use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, power, println, timer};

use crate::{ROUTINE, report};

const SAMPLES: usize = 1000;
#[cfg(target_arch = "aarch64")]
const SELF: u32 = 3;
#[cfg(target_arch = "riscv64")]
const SELF: u32 = septum_guest::plic::SOFTWARE;

/// Sleeps, and gives the time in nanoseconds of the first instruction after that.
#[cfg(target_arch = "aarch64")]
fn wake() -> u64 {
    interrupt::wait();
    timer::nanoseconds(timer::now())
}

/// `time` is coarse, and `cycle` stands still outside the windows. Together they give the instruction.
#[cfg(target_arch = "riscv64")]
fn wake() -> u64 {
    use septum_guest::read_csr;
    interrupt::wait();
    let (woken, tick) = (read_csr!("cycle"), timer::now());
    while timer::now() == tick {}
    let since = read_csr!("cycle") - woken;
    timer::nanoseconds(tick + 1) - since as u64
}

/// Reports the nanoseconds from the planned start of its one window to its first instruction there.
/// The end of each window breaks its sleep.
pub fn watch(tree: Tree) {
    let windows = Windows::find(tree).expect("no schedule");
    let start = windows.times().next().expect("no window").start;
    let mut samples = [0; SAMPLES];
    wake();
    for sample in &mut samples {
        *sample = (wake() - start * 1000) % (windows.period * 1000);
    }
    report(format_args!("lateness"), &mut samples);
}

/// Computes for ever, with interrupts masked.
pub fn busy() -> ! {
    loop {
        core::hint::black_box(());
    }
}

/// Makes the short exits, which the kernel serves up to the very end of a window.
pub fn exit(controller: Controller) -> ! {
    loop {
        #[cfg(target_arch = "aarch64")]
        controller.bit(septum_guest::gic::Bits::SetEnable, SELF);
        #[cfg(target_arch = "riscv64")]
        controller.priority(1).read(0);
    }
}

/// Takes every path into the kernel, its broker and its VMM that it can, for ever.
pub fn pester(tree: Tree, controller: Controller) -> ! {
    let device = septum_guest::rtc::Rtc::find(tree);
    controller.enable(SELF, ROUTINE);
    for round in 0u32.. {
        timer::set(0);
        controller.send(SELF, 1);
        if let Some(device) = device {
            device.set_alarm(0);
            device.let_through(true);
            controller.enable(device.line, ROUTINE - 8 * (round % 8) as u8);
        }
        for _ in 0..3 {
            let interrupt = controller.acknowledge();
            timer::stop();
            interrupt.into_iter().for_each(|it| controller.end(it));
        }
        device.inspect(|it| controller.disable(it.line));
        power::is_off(0);
        println!("{}", round % 10);
    }
    busy()
}
