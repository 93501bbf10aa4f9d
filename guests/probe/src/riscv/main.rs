//! An S-mode guest that times the traps into whatever runs under it, and knows nothing of it.
//!
//! Under `-icount shift=0` a nanosecond is an instruction. Each figure is the mean of 1,000 rounds,
//! with the two instructions of the loop. The rounds are in assembly, so that no compiler moves them.

#![no_std]
#![no_main]

mod board;
#[path = "../report.rs"]
mod report;

use core::arch::{asm, global_asm};

use board::{IER, NANOSECONDS_PER_TICK, UART, UART_SOURCE};

const ROUNDS: u64 = 1000;
/// How often to look for an interrupt before it counts as lost.
const PATIENCE: usize = 1 << 21;

const BASE: usize = 0x10;
const TIME: usize = 0x5449_4d45;
const IPI: usize = 0x73_5049;
const RFENCE: usize = 0x5246_4e43;
const SRST: usize = 0x5352_5354;

const SSIP: usize = 1 << 1;
const STIP: usize = 1 << 5;
const SEIP: usize = 1 << 9;

global_asm!(
    include_str!("entry.s"),
    main = sym main,
    ier = const IER,
    source = const UART_SOURCE,
);

/// The mean cost of some instructions, which may change a0, a1, a6, t0 and t1.
macro_rules! mean {
    ($($instruction:literal),+; $($operand:tt)*) => {{
        let (start, end): (u64, u64);
        // SAFETY: the instructions write no memory of ours, and only the registers named here.
        unsafe {
            asm!(
                "rdtime {start}", "1:", $($instruction,)+
                "addi {left}, {left}, -1", "bnez {left}, 1b", "rdtime {end}",
                start = out(reg) start, end = out(reg) end, left = inout(reg) ROUNDS => _,
                $($operand)*
                out("a0") _, out("a1") _, out("a6") _, out("t0") _, out("t1") _,
            );
        }
        (end - start) * NANOSECONDS_PER_TICK / ROUNDS
    }};
}

/// Calls an extension's first function, and says whether that succeeded.
fn sbi(extension: usize, first: usize, second: usize) -> bool {
    let error: usize;
    // SAFETY: none of the calls made here touches our memory.
    unsafe {
        asm!("ecall", inout("a0") first => error, inout("a1") second => _, in("a6") 0, in("a7") extension);
    }
    error == 0
}

/// Says whether an interrupt is pending, and clears it if software can.
fn take_pending(bit: usize) -> bool {
    let pending: usize;
    // SAFETY: interrupts are masked.
    unsafe { asm!("csrrc {}, sip, {}", out(reg) pending, in(reg) bit) };
    pending & bit != 0
}

/// A call that is refused, or does nothing, would look fast.
fn failed_calls(hart: usize) -> u64 {
    let worked = [
        sbi(BASE, 0, 0),
        sbi(RFENCE, 1, hart),
        sbi(IPI, 1, hart) && take_pending(SSIP),
        sbi(TIME, 0, 0) && take_pending(STIP),
    ];
    worked.into_iter().map(|worked| u64::from(!worked)).sum()
}

/// Raises the UART's interrupt and waits for the handler. One that is lost ends the rounds.
fn round_trip(hart: usize) -> Option<u64> {
    board::write(board::PRIORITY, 1);
    board::write(board::enables(hart), 1 << UART_SOURCE);
    board::write(board::threshold(hart), 0);
    // SAFETY: no interrupt is pending, and the handler changes only registers that are named below.
    unsafe { asm!("csrs sie, {}", "csrsi sstatus, 2", in(reg) SEIP) };
    let came: usize;
    let cost = mean!(
        "li a5, 0", "li t1, {patience}", "sb {raise}, {ier}(a4)",
        "2: addi t1, t1, -1", "bnez a5, 3f", "bnez t1, 2b", "li {left}, 1", "3: nop";
        patience = const PATIENCE, ier = const IER, raise = in(reg) board::IER_ETBEI,
        in("a3") board::threshold(hart) + 4, in("a4") UART, out("a5") came,
    );
    // SAFETY: this masks interrupts again.
    unsafe { asm!("csrci sstatus, 2") };
    (came != 0).then_some(cost)
}

extern "C" fn main(hart: usize, entry_time: u64) -> ! {
    let figure = |name, value| report::figure(name, "", &[value]);
    figure("entry", entry_time * NANOSECONDS_PER_TICK);
    figure("failed_calls", failed_calls(hart));
    figure("time_read", mean!("rdtime t0";));
    figure(
        "sbi_version",
        mean!("li a0, 0", "li a1, 0", "li a6, 0", "li a7, {base}", "ecall";
            base = const BASE, out("a7") _,),
    );
    figure(
        "set_timer",
        mean!("mv a0, {never}", "li a1, 0", "li a6, 0", "ecall";
            never = in(reg) i64::MAX, in("a7") TIME,),
    );
    figure(
        "ipi_self",
        mean!("li a0, 1", "mv a1, {hart}", "li a6, 0", "ecall", "csrci sip, 2";
            hart = in(reg) hart, in("a7") IPI,),
    );
    figure(
        "remote_fence",
        mean!("li a0, 1", "mv a1, {hart}", "li a6, 0", "ecall";
            hart = in(reg) hart, in("a7") RFENCE,),
    );
    figure(
        "plic_enable_read",
        mean!("lw a0, ({word})"; word = in(reg) board::enables(hart),),
    );
    match round_trip(hart) {
        Some(cost) => figure("device_round_trip", cost),
        None => report::lost("device_round_trip", ""),
    }
    report::text("probe done\r\n");
    power_off()
}

fn power_off() -> ! {
    loop {
        sbi(SRST, 0, 0);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    report::text("probe panic\r\n");
    power_off()
}
