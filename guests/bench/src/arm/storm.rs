//! The timer's latency while three less urgent device lines never rest: each one's handler lowers
//! its own line, and raises the other two.
//!
//! The handler is assembly, so that it masks interrupts for only seven instructions. It need save
//! nothing, because it never returns: it goes on to a loop that does nothing.

use core::arch::global_asm;

use septum_guest::gic::{Gic, Interrupt};
use septum_guest::tree::Tree;
use septum_guest::{println, timer};

use super::source::Source;
use super::stamp;
use crate::{PATIENCE, ROUTINE, report};

const SAMPLES: usize = 1001;
/// The timer is set from `LEAD` to `LEAD + SPREAD` ticks ahead, to meet the storm in every phase.
const LEAD: u64 = 8000;
const SPREAD: u64 = 8191;
const IDLE_PRIORITY: u8 = 0xff;

/// How a storm ended.
#[repr(C)]
struct Ending {
    /// From the timer's deadline to the entry of its handler, and to the end of its interrupt.
    latency: u32,
    round_trip: u32,
    /// The device's interrupt that was acknowledged last, and how many there were.
    last: u32,
    count: u32,
}

global_asm!(
    ".macro storm name, version",
    ".global \\name",
    "\\name:",
    "   ldp x3, x4, [x0]",
    "   ldp x5, x6, [x0, #16]",
    "   ldp x7, x8, [x0, #32]",
    "   lsr x9, x4, #32",
    "   lsr x10, x6, #32",
    "   lsr x11, x8, #32",
    "   mov x13, #0",
    "   mov x14, #0",
    "   adr x0, 1f",
    "   msr vbar_el1, x0",
    "   isb",
    "   str w4, [x3]",
    "   mrs x0, cntvct_el0",
    "   add x2, x0, x2",
    "   msr cntv_cval_el0, x2",
    "   mov x0, #1",
    "   msr cntv_ctl_el0, x0",
    "   msr daifclr, #2",
    "   b .",

    ".balign 0x800",
    "1: .skip 0x280",
    "   mrs x0, cntvct_el0",
    ".if \\version == 3",
    "   mrs x12, icc_iar1_el1",
    ".else",
    "   ldr w12, [x1, #0x0c]",
    ".endif",
    "   cmp w12, #{timer}",
    "   b.eq 3f",
    "   tbnz w12, #9, 2f", // Spurious.
    "   mov w13, w12",
    "   msr daifclr, #2",
    "   cmp w13, w9",
    "   csel w15, wzr, w4, eq",
    "   str w15, [x3]",
    "   cmp w13, w10",
    "   csel w15, wzr, w6, eq",
    "   str w15, [x5]",
    "   cmp w13, w11",
    "   csel w15, wzr, w8, eq",
    "   str w15, [x7]",
    "   add x14, x14, #1",
    ".if \\version == 3",
    "   msr icc_eoir1_el1, x13",
    ".else",
    "   str w13, [x1, #0x10]",
    ".endif",
    "   b .",
    "2: eret",
    "3: msr cntv_ctl_el0, xzr",
    ".if \\version == 3",
    "   msr icc_eoir1_el1, x12",
    ".else",
    "   str w12, [x1, #0x10]",
    ".endif",
    "   mrs x15, cntvct_el0",
    "   sub x15, x15, x2",
    // An entry for a device may find that the timer has come since.
    "   subs x0, x0, x2",
    "   csel x0, x0, xzr, hs",
    "   orr x0, x0, x15, lsl #32",
    "   orr x1, x13, x14, lsl #32",
    "   ret",
    ".endm",
    "storm storm_gicv2, 2",
    "storm storm_gicv3, 3",
    timer = const timer::LINE,
);

// Each runs a storm until the timer's interrupt, `lead` ticks later.
// It leaves IRQs masked, and its own vectors installed.
unsafe extern "C" {
    fn storm_gicv2(sources: &[Source; 3], cpu_interface: usize, lead: u64) -> Ending;
    fn storm_gicv3(sources: &[Source; 3], cpu_interface: usize, lead: u64) -> Ending;
}

pub fn storm(tree: Tree, gic: Gic) {
    let sources = Source::three(tree);
    for source in sources {
        gic.enable(source.line, ROUTINE);
    }
    let controller = tree
        .nodes()
        .find(|node| node.property("interrupt-controller").is_some() && node.range(1).is_some());
    let (frame, _) = controller.and_then(|gic| gic.range(1)).expect("no GIC");
    let quiet = sources.map(|source| Source { high: 0, ..source });
    for (name, sources) in [("quiet", quiet), ("storm", sources)] {
        let (mut latencies, mut round_trips, mut taken) = ([0; SAMPLES], [0; SAMPLES], 0);
        for ((latency, round_trip), n) in latencies.iter_mut().zip(&mut round_trips).zip(0..) {
            let lead = LEAD + n * n * 31 % SPREAD;
            // SAFETY: both follow the C convention, and write only the devices' registers.
            let ending = unsafe {
                match gic.version() {
                    2 => storm_gicv2(&sources, frame, lead),
                    _ => storm_gicv3(&sources, frame, lead),
                }
            };
            calm(gic, &sources, Interrupt(ending.last));
            (*latency, *round_trip) = (ending.latency.into(), ending.round_trip.into());
            taken += ending.count;
        }
        report(format_args!("{name}_latency"), &mut latencies);
        report(format_args!("{name}_round_trip"), &mut round_trips);
        if name == "storm" {
            println!("probe storm_interrupts {taken}");
        }
    }
    stamp::install();
    let [quiet, loud] = [quiet, sources].map(|sources| urgent_handler(gic, &sources));
    println!("probe stolen_from_handler {}", loud - quiet);
}

/// The time that the timer's handler takes to raise the three lines, which must wait for its end.
#[inline(never)]
fn urgent_handler(gic: Gic, sources: &[Source; 3]) -> u64 {
    timer::set(0);
    let tick = timer::poll(PATIENCE, || gic.acknowledge()).expect("the timer never fired");
    timer::stop();
    let start = timer::now();
    sources.iter().for_each(|source| source.drive(true));
    let time = timer::now() - start;
    calm(gic, sources, tick);
    time
}

/// Ends the interrupts that a storm has left active or pending.
fn calm(gic: Gic, sources: &[Source; 3], last: Interrupt) {
    sources.iter().for_each(|source| source.drive(false));
    if gic.running_priority() != IDLE_PRIORITY {
        gic.end(last);
    }
    while let Some(interrupt) = gic.acknowledge() {
        gic.end(interrupt);
    }
}
