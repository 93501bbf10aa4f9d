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
//! | `hear LINE` | on RISC-V: enables a line for a moment, and takes what comes |
//! | `reset`, `off` | ends this life |

#![no_std]
#![no_main]

#[cfg(target_arch = "aarch64")]
mod attach;

use core::fmt::Debug;

use septum_guest::mmio::Mmio;
use septum_guest::tree::Tree;
use septum_guest::{Controller, calls, console, interrupt, power, println};

septum_guest::entry!(main);

fn answer(result: impl Debug) {
    println!("= {result:x?}");
}

fn done(action: impl FnOnce()) {
    action();
    answer(());
}

/// Sleeps until a whole line has come. The priority mask keeps other interrupts waiting.
fn read_line(gic: Controller, buffer: &mut [u8]) -> &str {
    let uart = console::interrupt_on_keys().expect("no UART");
    gic.enable(uart, 0);
    #[cfg(target_arch = "aarch64")]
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
    gic.disable(uart);
    #[cfg(target_arch = "aarch64")]
    gic.mask_from(0xff);
    core::str::from_utf8(&buffer[..length]).expect("not text")
}

fn main(tree: Tree) {
    let gic = Controller::for_this_cpu(tree).expect("no interrupt controller");
    gic.distribute(true);
    let mut buffer = [0; 128];
    #[cfg(target_arch = "aarch64")]
    let mut taken = None;
    println!("ready");
    loop {
        let mut words = read_line(gic, &mut buffer).split_whitespace();
        let command = words.next().unwrap_or_default();
        let number = |word| usize::from_str_radix(word, 16).expect("not a hexadecimal number");
        let [a, rest @ ..] = [(); 7].map(|()| words.next().map_or(0, number));
        let b = rest[0];
        // SAFETY: tests give addresses outside the image, here and in `call`.
        let word = unsafe { Mmio::new(a) };
        match command {
            // SAFETY: as above.
            "call" => answer(unsafe { calls::raw(a as u32, rest) }),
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
            #[cfg(target_arch = "riscv64")]
            "hear" => {
                gic.enable(a as u32, 0x80);
                let patience = core::time::Duration::from_millis(100);
                let taken = septum_guest::timer::poll(patience, || gic.acknowledge());
                gic.disable(a as u32);
                answer(taken.map(|it| it.line()));
            }
            "reset" => power::reset(),
            "off" => return,
            #[cfg(target_arch = "aarch64")]
            _ if attach::obey(tree, gic, &mut taken, command, [a, b]) => {}
            _ => panic!("unknown command: {command}"),
        }
    }
}
