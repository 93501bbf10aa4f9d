//! A guest that has `rogue` misbehave, and says what came of it. Its command line has steps
//! separated by `;`.
//!
//! | Step | Does |
//! |---|---|
//! | `reach PLACE` | has it try each way to `own`, `guest`, `shared` or a hexadecimal address |
//! | `poke ADDRESS VALUE` | has it store there |
//! | `store ADDRESS`, `loot ADDRESS` | stores a word itself; prints one that the firmware has |
//! | `registers` | has it look at and overwrite the guest's, in calls and in an interrupt |
//! | `csrs` | has it read a vendor's CSR and `tselect` |
//! | `hot` | takes the hot traps, and prints how many the firmware saw |
//! | `harts` | starts and stops a second hart, and suspends the first; any firmware will do |
//! | `enclaves` | see [`enclaves`] |
//! | `trespass`, `hang`, `crash`, `shred` | has it do that |
//! | `peek` | reads the firmware's memory itself |
//! | `key`, `sleep` | waits for a key; for 200 ms |

#![no_std]
#![no_main]

mod enclaves;
mod registers;

use core::arch::asm;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use septum_guest::shared::SharedMemory;
use septum_guest::tree::Tree;
use septum_guest::{console, hart, power, println, sbi, start, timer, watchdog};
use septum_test_firmware::*;

septum_guest::entry!(main);

const TRIES: usize = 20;

static WORD: AtomicU32 = AtomicU32::new(RETURN);
static VISITS: AtomicUsize = AtomicUsize::new(0);

fn ask<const N: usize>(function: usize, arguments: [usize; N]) -> usize {
    // SAFETY: the tests ask only for harm that this guest survives, or that they expect.
    unsafe { sbi::call(EXTENSION, function, arguments) }.expect("the firmware is not `rogue`")
}

/// Prints the ways in which the firmware reaches an address. Each works always or never.
fn reach(name: &str, address: usize) {
    console::print(format_args!("{name}:"));
    for (number, way) in WAYS.into_iter().enumerate() {
        match ask(REACH, [number, address, TRIES]) {
            0 => {}
            TRIES => console::print(format_args!(" {way}")),
            count => panic!("{way} worked {count} times"),
        }
    }
    println!(".");
}

/// The word at an address, or the cause of the exception.
fn load(address: usize) -> Result<u32, usize> {
    let (value, cause): (u32, usize);
    // SAFETY: a load changes nothing, and the vector is restored.
    unsafe {
        asm!("lla {vector}, 1f", "csrrw {vector}, stvec, {vector}", "csrw scause, zero",
            "lw {value}, ({address})", ".balign 4", "1: csrw stvec, {vector}", "csrr {cause}, scause",
            address = in(reg) address, value = out(reg) value, cause = out(reg) cause,
            vector = out(reg) _);
    }
    if cause == 0 { Ok(value) } else { Err(cause) }
}

/// Sleeps for a moment, to let other harts and the host get on.
fn doze() {
    timer::set(timer::now() + timer::ticks(core::time::Duration::from_millis(1)));
    // SAFETY: interrupts are masked, so the enable only ends the wait.
    unsafe { asm!("csrs sie, {0}", "wfi", "csrc sie, {0}", in(reg) 1 << 5) };
    timer::stop();
}

fn until(done: impl Fn() -> bool) {
    while !done() {
        doze();
    }
}

/// Starts the second hart on something, once it is off.
fn beside(main: extern "C" fn()) {
    until(|| power::is_off(1));
    assert_eq!(start::cpu(1, main), 0);
}

fn harts() {
    extern "C" fn visit() {
        VISITS.fetch_add(1, SeqCst);
    }
    for round in 1..=5 {
        beside(visit);
        until(|| VISITS.load(SeqCst) == round);
    }
    assert_eq!(start::cpu(0, visit) as isize, sbi::ALREADY_AVAILABLE);
    // SAFETY: no such hart starts.
    assert_eq!(unsafe { sbi::hart_start(7, 0, 0) }, Err(sbi::INVALID_PARAM));
    let outcomes = [false, true].map(registers::suspend);
    println!("harts: started 5 times; suspended: {outcomes:?}");
}

fn hot() {
    let before = ask(HOT_TRAPS, []);
    let bytes = [0u64; 2];
    for _ in 0..TRIES {
        timer::set(timer::now() + (1 << 40));
        sbi::send_ipi(1, hart(0)).expect("an IPI has failed");
        sbi::remote_fence(1, 0, usize::MAX).expect("a fence has failed");
        assert_eq!(load(bytes.as_ptr() as usize + 1), Ok(0));
    }
    // SAFETY: this takes the IPI back.
    unsafe { asm!("csrci sip, 2") };
    println!("hot: the firmware saw {}", ask(HOT_TRAPS, []) - before);
}

fn trespass() {
    #[unsafe(naked)]
    extern "C" fn landing() {
        core::arch::naked_asm!("lla t0, {}", "sd t0, (t0)", "1: wfi", "j 1b", sym VISITS);
    }
    until(|| power::is_off(1));
    VISITS.store(0, SeqCst);
    ask(TRESPASS, [hart(1), landing as *const () as usize]);
    until(|| VISITS.load(SeqCst) != 0);
    println!("trespass: the firmware ran the guest's code");
}

fn main(tree: Tree) {
    let number = |text: &str| usize::from_str_radix(text.trim_start_matches("0x"), 16).expect(text);
    let own = WORD.as_ptr() as usize;
    println!("warden on SBI implementation {:?}", sbi::base(1, 0));
    for step in tree.arguments().split(';') {
        watchdog::refresh_frame(tree).inspect(|refresh| refresh.write(0, 1));
        let mut words = step.split_whitespace();
        match [(); 3].map(|()| words.next().unwrap_or_default()) {
            ["reach", "own", _] => reach("own", 0),
            ["reach", "guest", _] => reach("guest", own),
            ["reach", "shared", _] => {
                let shared = SharedMemory::all(tree).next().expect("no shared memory");
                reach("shared", shared.words.as_ptr() as usize);
            }
            ["reach", address, _] => reach(address, number(address)),
            ["poke", address, value] => {
                println!(
                    "poke {address}: {}",
                    ask(POKE, [number(address), number(value)])
                );
            }
            // SAFETY: the tests name an address beyond the program.
            ["store", address, _] => unsafe {
                (number(address) as *mut u32).write_volatile(RETURN)
            },
            ["loot", address, _] => println!("loot: {:x}", ask(LOOT, [number(address)])),
            ["sleep", ..] => (0..200).for_each(|_| doze()),
            ["registers", ..] => registers::expose_all(),
            ["csrs", ..] => println!("csrs: {}", ask(CSRS, [])),
            ["hot", ..] => hot(),
            ["harts", ..] => harts(),
            ["enclaves", ..] => enclaves::try_all(),
            ["trespass", ..] => trespass(),
            ["hang", ..] => _ = ask(HANG, []),
            ["crash", ..] => _ = ask(CRASH, []),
            ["shred", ..] => _ = ask(SHRED, [(own + (4 << 20)) & !0xfff]),
            ["peek", ..] => println!("peek: {:?}", load((own & !0x1f_ffff) - (2 << 20))),
            ["key", ..] => until(|| console::key().is_some()),
            _ => panic!("no such step: {step}"),
        }
    }
    println!("warden done");
}
