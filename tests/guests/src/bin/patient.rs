//! A guest to be managed. It prints its version, and acts out its command line: steps separated by `;`.
//!
//! | Step | Does |
//! |---|---|
//! | `confirm` | ends its trial |
//! | `crash` | makes a stray write, three calls deep, with [`MARK`] in a register and in its RAM |
//! | `second` | has its second core spin in `keep_busy` |
//! | `reset`, `off` | ends this life |
//! | `gap` | prints the nanoseconds since its last life last ran, and then keeps that time itself |
//! | `attest` | prints a report whose nonce is all ones |
//! | `key` | waits for a key |
//!
//! It then idles.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;
use core::time::Duration;

use septum_guest::management::Update;
use septum_guest::mmio::Mmio;
use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::{Controller, calls, console, power, println, start, timer};
use septum_test_guests::bench::{NORMAL, sleep};

const MARK: u32 = 0x5eed_1e55;

#[unsafe(no_mangle)]
static LAST_WORDS: AtomicU64 = AtomicU64::new(0);
static IS_BUSY: AtomicU64 = AtomicU64::new(0);

#[inline(never)]
fn innermost(value: u32) {
    LAST_WORDS.store(value.into(), SeqCst);
    // SAFETY: no Rust object is there.
    unsafe { Mmio::new(0x5000_0000) }.write(0, value);
}

#[inline(never)]
fn middle() {
    innermost(black_box(MARK));
    println!("survived");
}

#[inline(never)]
extern "C" fn keep_busy() {
    loop {
        IS_BUSY.store(1, SeqCst);
        core::hint::spin_loop();
    }
}

fn main(tree: Tree) {
    let (began, update) = (timer::now(), Update::find(tree));
    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    timer::stop();
    controller.distribute(true);
    controller.enable(timer::LINE, NORMAL);
    let doze = || sleep(controller, Duration::from_millis(20));
    println!("version {} is up", update.map_or(0, |it| it.version));
    for step in tree.arguments().split(';') {
        match step.trim() {
            "" => {}
            "confirm" => update.expect("no <update>").confirm(),
            "crash" => middle(),
            "second" => {
                start::cpu(1, keep_busy);
                while IS_BUSY.load(SeqCst) == 0 {
                    doze();
                }
            }
            "reset" => power::reset(),
            "off" => return,
            "gap" => {
                let last = &SharedMemory::all(tree)
                    .next()
                    .expect("no shared memory")
                    .words[0];
                println!("gap {}", timer::nanoseconds(began - last.load(SeqCst)));
                loop {
                    last.store(timer::now(), SeqCst);
                    sleep(controller, Duration::from_micros(20));
                }
            }
            "attest" => {
                let report = calls::attest(&[0x11; 32]).expect("no report");
                for bytes in report.0.chunks(32) {
                    (bytes.iter()).for_each(|byte| console::print(format_args!("{byte:02x}")));
                    println!("");
                }
                println!("attested");
            }
            "key" => {
                while console::key().is_none() {
                    doze();
                }
            }
            other => panic!("unknown step: {other}"),
        }
    }
    loop {
        doze();
    }
}

septum_guest::entry!(main);
