//! A guest that gives a PIN to an enclave, which then answers only whether a guess is right, and
//! only three times. Neither the guest nor its firmware can read the PIN, or reset the count.

#![no_std]
#![no_main]

use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicU8, AtomicU64, Ordering::SeqCst};

use septum_guest::println;
use septum_guest::tree::Tree;
use septum_protocols::enclave::{self, error};

septum_guest::entry!(main);

const PAGE: usize = 0x1000;

#[repr(align(4096))]
struct Pages<T>(T);

/// The enclave's memory, and the buffer that it shares with the guest.
static MEMORY: Pages<[AtomicU8; PAGE]> = Pages([const { AtomicU8::new(0) }; PAGE]);
static GUESS: Pages<AtomicU64> = Pages(AtomicU64::new(0));

// The enclave. It starts with its buffer in a0, and the PIN in a2.
global_asm!(
    ".section .rodata.vault",
    ".balign 8",
    "vault:",
    "   mv s0, a0",
    "   lla s1, 3f",
    "   sd a2, (s1)",
    "   li s2, 3",
    "   li a7, {extension}",
    "   li a0, 0",
    "1: li a6, {stop}",
    "   ecall",
    "   ld t0, (s0)",
    "   ld t1, (s1)",
    "   xor t0, t0, t1",
    "   seqz a0, t0",
    "   addi s2, s2, -1",
    "   bnez s2, 1b",
    "   li a6, {exit}",
    "   ecall",
    ".balign 8",
    "3: .dword 0",
    ".org vault + {size}",
    ".text",
    extension = const enclave::EXTENSION,
    stop = const enclave::STOP,
    exit = const enclave::EXIT,
    size = const IMAGE_SIZE,
);

const IMAGE_SIZE: usize = 128;

unsafe extern "C" {
    safe static vault: [u8; IMAGE_SIZE];
}

/// Makes a call of the extension, and returns its error and its value.
fn call(function: u64, [a0, a1, a2, a3, a4]: [usize; 5]) -> (u64, usize) {
    let (error, value);
    // SAFETY: the enclave gets only `MEMORY` and `GUESS`, which are atomics.
    unsafe {
        asm!("ecall", inout("a0") a0 as u64 => error, inout("a1") a1 => value, in("a2") a2,
            in("a3") a3, in("a4") a4, in("a6") function, in("a7") enclave::EXTENSION);
    }
    (error, value)
}

/// Whether the guest can read an address.
fn can_read(address: usize) -> bool {
    let done: usize;
    // SAFETY: a load changes nothing, and the trap vector is restored.
    unsafe {
        asm!("lla {vector}, 1f", "csrrw {vector}, stvec, {vector}", "li {done}, 0",
            "lb zero, ({address})", "li {done}, 1", ".balign 4", "1: csrw stvec, {vector}",
            address = in(reg) address, vector = out(reg) _, done = out(reg) done);
    }
    done != 0
}

fn main(_: Tree) {
    let (memory, buffer) = (&raw const MEMORY as usize, &raw const GUESS as usize);
    (MEMORY.0.iter().zip(&vault)).for_each(|(to, &byte)| to.store(byte, SeqCst));
    let (0, id) = call(enclave::CREATE, [memory, PAGE, memory, buffer, PAGE]) else {
        return println!("cannot create an enclave: is the policy `enclave`?");
    };
    println!(
        "created enclave {id}; the guest can read it: {}",
        can_read(memory)
    );

    assert_eq!(call(enclave::RUN, [id, 2468, 0, 0, 0]).0, error::STOPPED);
    for guess in [1234, 2468, 1111, 2468] {
        GUESS.0.store(guess, SeqCst);
        match call(enclave::RESUME, [id, 0, 0, 0, 0]) {
            (0 | error::STOPPED, 0) => println!("{guess} is wrong"),
            (0 | error::STOPPED, _) => println!("{guess} is right"),
            _ => println!("{guess} is one guess too many"),
        }
    }

    assert_eq!(call(enclave::DESTROY, [id, 0, 0, 0, 0]).0, 0);
    let left = MEMORY
        .0
        .iter()
        .filter(|byte| byte.load(SeqCst) != 0)
        .count();
    println!(
        "destroyed; the guest can read it: {}, and finds {left} bytes",
        can_read(memory)
    );
}
