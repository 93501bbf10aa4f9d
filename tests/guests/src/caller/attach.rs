//! The commands for attaching the PL061, which only Arm has.

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use core::time::Duration;

use septum_guest::calls::Attachable;
use septum_guest::gic::{Bits, Gic, IPRIORITYR, Interrupt};
use septum_guest::mmio::Mmio;
use septum_guest::tree::Tree;
use septum_guest::{start, timer};

use crate::{answer, done};

const GPIOIS: usize = 0x404;
const GPIOIEV: usize = 0x40c;
const GPIOIE: usize = 0x410;
const GPIOIC: usize = 0x41c;
const GPIODIR: usize = 0x400;
const PATIENCE: Duration = Duration::from_secs(60);

static REGISTERS: AtomicUsize = AtomicUsize::new(0);
static POLLING: AtomicBool = AtomicBool::new(false);

fn pl061(tree: Tree) -> (Attachable, Mmio) {
    let (device, node) = Attachable::find(tree, "arm,pl061").expect("no attachable PL061");
    (device, node.registers(0).expect("no registers"))
}

/// Makes pin 0, which is low, interrupt for as long as it is low, or as it is high.
fn drive(gpio: Mmio, high: bool) {
    gpio.write(GPIOIS, 1);
    gpio.write(GPIOIEV, (!high).into());
    gpio.write(GPIOIC, 1);
    gpio.write(GPIOIE, 1);
}

extern "C" fn poll() {
    // SAFETY: the address is that of the PL061's registers.
    let gpio = unsafe { Mmio::new(REGISTERS.load(SeqCst)) };
    loop {
        gpio.read(GPIODIR);
        POLLING.store(true, SeqCst);
    }
}

/// Each round finds the device reset, has it to itself, and leaves its line active and high.
fn contend(tree: Tree, gic: Gic, rounds: usize) {
    let (device, gpio) = pl061(tree);
    for round in 0..rounds as u32 {
        let line = 100 + round % 7;
        timer::poll(PATIENCE, || device.attach().ok()).expect("never free");
        assert_eq!([gpio.read(GPIODIR), gpio.read(GPIOIE)], [0, 0]);
        gpio.write(GPIODIR, 0x80);
        device.register(0, line, 0x80).expect("cannot register");
        gic.enable(line, 0x80);
        assert_eq!(gic.acknowledge(), None);
        drive(gpio, true);
        let taken = timer::poll(PATIENCE, || gic.acknowledge());
        assert_eq!((taken, gpio.read(GPIODIR)), (Some(Interrupt(line)), 0x80));
        device.detach().expect("cannot detach");
        gic.end(Interrupt(line));
    }
}

/// Carries a command out, if it is one of these. `taken` is the interrupt that is active.
pub fn obey(
    tree: Tree,
    gic: Gic,
    taken: &mut Option<Interrupt>,
    command: &str,
    [a, b]: [usize; 2],
) -> bool {
    let line = a as u32;
    match command {
        "attach" => answer(pl061(tree).0.attach()),
        "register" => answer(pl061(tree).0.register(0, line, b as u8)),
        "detach" => answer(pl061(tree).0.detach()),
        "enable" => done(|| gic.enable(line, gic.block(line).read8(IPRIORITYR + a))),
        "state" => {
            let bits = [Bits::SetEnable, Bits::SetPending, Bits::SetActive];
            let priority = gic.block(line).read8(IPRIORITYR + a);
            answer((bits.map(|bits| u8::from(gic.bit(bits, line))), priority));
        }
        "raise" | "lower" => done(|| drive(pl061(tree).1, command == "raise")),
        "take" | "quiet" => {
            let patience = if command == "take" { 60_000 } else { 100 };
            let next = timer::poll(Duration::from_millis(patience), || gic.acknowledge());
            *taken = next.or(*taken);
            answer(next.map(Interrupt::line));
        }
        "end" => done(|| gic.end(taken.take().expect("nothing is active"))),
        "poll" => {
            REGISTERS.store(pl061(tree).1.address(), SeqCst);
            start::cpu(1, poll);
            answer(timer::poll(PATIENCE, || POLLING.load(SeqCst).then_some(())));
        }
        "contend" => done(|| contend(tree, gic, a)),
        _ => return false,
    }
    true
}
