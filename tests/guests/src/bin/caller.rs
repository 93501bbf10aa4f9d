//! A guest that makes Septum's own calls, as lines of hexadecimal numbers on its UART tell it to.
//! It answers each line with `= RESULT`. The device is the PL061, whose line software can raise.
//!
//! | Line | Does |
//! |---|---|
//! | `attach`, `register LINE PRIORITY`, `detach` | makes that call for the PL061 |
//! | `call FUNCTION X1 …` | makes any call |
//! | `attest BYTE` | prints a report whose nonce counts up from that byte |
//! | `load ADDRESS`, `store ADDRESS VALUE` | makes that access |
//! | `enable LINE`, `state LINE` | enables a line; prints what the distributor says of it |
//! | `raise`, `lower` | drives the PL061's line |
//! | `take`, `quiet`, `end` | acknowledges an interrupt; the same, impatiently; ends it |
//! | `poll` | has core 1 read the PL061 for ever |
//! | `contend ROUNDS` | attaches, uses and detaches it that often, whenever it is free |
//! | `reset`, `off` | ends this life |

#![no_std]
#![no_main]

use core::fmt::Debug;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use core::time::Duration;

use septum_guest::calls::{self, Attachable, Error};
use septum_guest::gic::{Bits, Gic, IPRIORITYR, Interrupt};
use septum_guest::mmio::Mmio;
use septum_guest::tree::Tree;
use septum_guest::{console, interrupt, println, psci, start, timer};

const GPIOIS: usize = 0x404;
const GPIOIEV: usize = 0x40c;
const GPIOIE: usize = 0x410;
const GPIOIC: usize = 0x41c;
const GPIODIR: usize = 0x400;
const PATIENCE: Duration = Duration::from_secs(60);

static REGISTERS: AtomicUsize = AtomicUsize::new(0);
static POLLING: AtomicBool = AtomicBool::new(false);

septum_guest::entry!(main);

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

fn answer(result: impl Debug) {
    println!("= {result:x?}");
}

fn done(action: impl FnOnce()) {
    action();
    answer(());
}

/// Sleeps until a whole line has come. The priority mask keeps other interrupts waiting.
fn read_line(gic: Gic, buffer: &mut [u8]) -> &str {
    let uart = console::interrupt_on_keys().expect("no UART");
    gic.enable(uart, 0);
    gic.mask_from(0x20);
    let mut length = 0;
    loop {
        let woken_by = gic.acknowledge();
        let key = console::key();
        woken_by.inspect(|&interrupt| gic.end(interrupt));
        match key {
            Some(b'\n') => break,
            Some(key) => (buffer[length], length) = (key, length + 1),
            None => interrupt::wait(),
        }
    }
    gic.strobe(Bits::ClearEnable, uart);
    gic.mask_from(0xff);
    core::str::from_utf8(&buffer[..length]).expect("not text")
}

fn main(tree: Tree) {
    let gic = Gic::for_this_cpu(tree).expect("no GIC");
    gic.distribute(true);
    let (mut buffer, mut taken) = ([0; 128], None);
    println!("ready");
    loop {
        let mut words = read_line(gic, &mut buffer).split_whitespace();
        let command = words.next().unwrap_or_default();
        let number = |word| usize::from_str_radix(word, 16).expect("not a hexadecimal number");
        let [a, rest @ ..] = [(); 7].map(|()| words.next().map_or(0, number));
        let (line, b) = (a as u32, rest[0]);
        // SAFETY: tests give addresses outside the image, here and in `call`.
        let word = unsafe { Mmio::new(a) };
        match command {
            "attach" => answer(pl061(tree).0.attach()),
            "register" => answer(pl061(tree).0.register(0, line, b as u8)),
            "detach" => answer(pl061(tree).0.detach()),
            // SAFETY: as above.
            "call" => answer(Error::check(unsafe { psci::smccc(a as u32, rest) })),
            "attest" => match calls::attest(&core::array::from_fn(|at| (a + at) as u8)) {
                Ok(report) => {
                    // Short lines, which the console does not break.
                    for bytes in report.0.chunks(32) {
                        bytes
                            .iter()
                            .for_each(|byte| console::print(format_args!("{byte:02x}")));
                        println!("");
                    }
                    answer(());
                }
                Err(error) => answer(error),
            },
            "load" => answer(word.read(0)),
            "store" => done(|| word.write(0, b as u32)),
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
                taken = next.or(taken);
                answer(next.map(Interrupt::line));
            }
            "end" => done(|| gic.end(taken.take().expect("nothing is active"))),
            "poll" => {
                REGISTERS.store(pl061(tree).1.address(), SeqCst);
                start::cpu(1, poll);
                answer(timer::poll(PATIENCE, || POLLING.load(SeqCst).then_some(())));
            }
            "contend" => done(|| contend(tree, gic, a)),
            "reset" => psci::reset(),
            "off" => return,
            _ => panic!("unknown command: {command}"),
        }
    }
}
