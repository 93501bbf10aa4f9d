//! The timer's latency while three device lines never rest: each one's handler lowers its own line,
//! and raises the other two.
//!
//! The timer is the more urgent. The vector only disables the devices' interrupt, which masks the
//! timer for four instructions, and the loop that it returns to is their handler.

use core::arch::{asm, global_asm};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use septum_guest::plic::{CLAIM, Plic};
use septum_guest::tree::Tree;
use septum_guest::{println, read_csr, sbi};

use super::{Alarm, SEIE, SIE, Source, clock, stamp};
use crate::{ROUTINE, report};

const SAMPLES: usize = 1001;
/// The storm starts from `LEAD` to `LEAD + SPREAD` instructions before the timer's deadline, which
/// then meets it in every phase.
const LEAD: u64 = 8000;
const SPREAD: u64 = 8191;
/// Beyond the instructions that setting the timer takes.
const MARGIN: u64 = 1000;
/// The turns of the loop after which the timer is lost.
const TURNS: u32 = 1 << 20;

/// When the timer's handler was entered, and when its interrupt had ended.
static TIMES: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

// The stamp is not needed meanwhile, so `gp` is free.
global_asm!(
    ".option push",
    ".option norvc",
    ".option norelax",
    ".balign 256",
    ".global storm_vectors",
    "storm_vectors:",
    "   j guest_vector",
    ".org storm_vectors + 4 * 5", // The timer.
    "   rdcycle gp",
    "   j 1f",
    ".org storm_vectors + 4 * 9", // The PLIC.
    "   li gp, {SEIE}",
    "   csrc sie, gp",
    "   sret",
    "1: addi sp, sp, -32",
    "   sd a0, 0(sp)",
    "   sd a1, 8(sp)",
    "   sd a6, 16(sp)",
    "   sd a7, 24(sp)",
    "   li a0, -1",
    "   li a6, 0",
    "   li a7, {TIME}",
    "   ecall",
    "   rdcycle a0",
    "   lla a1, {TIMES}",
    "   sd gp, 0(a1)",
    "   sd a0, 8(a1)",
    "   ld a0, 0(sp)",
    "   ld a1, 8(sp)",
    "   ld a6, 16(sp)",
    "   ld a7, 24(sp)",
    "   addi sp, sp, 32",
    "   sret",
    ".option pop",
    SEIE = const SEIE,
    TIME = const sbi::TIME,
    TIMES = sym TIMES,
);

pub fn storm(tree: Tree, plic: Plic) {
    let (sources, alarm) = (Source::several::<3>(tree), Alarm::new(plic));
    for source in sources {
        plic.enable(source.line, ROUTINE);
    }
    // SAFETY: those vectors keep every register but `gp`. The low bit has interrupts use them.
    unsafe { asm!("lla {0}, storm_vectors + 1", "csrw stvec, {0}", out(reg) _) };
    let raging: fn(u64) -> u64 = |n| LEAD + n * n * 31 % SPREAD;
    let runs = [
        ("quiet", &[][..], raging),
        ("storm", &sources, raging),
        // Its first interrupt comes in every phase of the last instructions before the deadline.
        ("onset", &sources, |n| n),
    ];
    for (name, sources, lead) in runs {
        let (mut latencies, mut round_trips, mut taken) = ([0; SAMPLES], [0; SAMPLES], 0);
        for ((latency, round_trip), n) in latencies.iter_mut().zip(&mut round_trips).zip(0..) {
            let due = alarm.set(MARGIN + LEAD + SPREAD);
            taken += rage(plic, sources, due - lead(n));
            let [Some(entered), Some(ended)] =
                [0, 1].map(|time| TIMES[time].swap(0, Relaxed).checked_sub(due))
            else {
                stamp::install();
                return println!("probe {name}_latency lost");
            };
            (*latency, *round_trip) = (entered, ended);
        }
        report(format_args!("{name}_latency"), &mut latencies);
        report(format_args!("{name}_round_trip"), &mut round_trips);
        if name == "storm" {
            println!("probe storm_interrupts {taken}");
        }
    }
    stamp::install();
}

/// Runs a storm from the time `start` until the timer's interrupt, and counts its interrupts.
fn rage(plic: Plic, sources: &[Source], start: u64) -> u32 {
    let (context, mut taken) = (plic.page(), 0);
    // SAFETY: the storm's vectors are installed.
    unsafe { asm!("csrsi sstatus, {}", const SIE) };
    clock::wait_until(start);
    sources.iter().for_each(|source| source.drive(true));
    for _ in (0..TURNS).take_while(|_| TIMES[0].load(Relaxed) == 0) {
        if read_csr!("sie") & SEIE == 0 {
            let line = context.read(CLAIM);
            sources.iter().for_each(|s| s.drive(s.line != line));
            context.write(CLAIM, line);
            taken += u32::from(line != 0);
            // SAFETY: likewise.
            unsafe { asm!("csrs sie, {}", in(reg) SEIE) };
        }
    }
    // SAFETY: this restores the masks.
    unsafe { asm!("csrci sstatus, {}", "csrs sie, {}", const SIE, in(reg) SEIE) };
    // A PLIC remembers a line that has fallen.
    sources.iter().for_each(|source| source.drive(false));
    while let Some(interrupt) = plic.acknowledge() {
        plic.end(interrupt);
    }
    taken
}
