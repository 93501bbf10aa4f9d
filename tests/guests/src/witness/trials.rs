//! The trials. Each returns its number of failures. Where it can, it ends with the same act done
//! rightfully, which must work, or the silence before would prove nothing.

use septum_guest::gic::{Bits, GICD_IROUTER, GICD_ITARGETSR, Interrupt};
use septum_guest::{psci, start};
use septum_test_guests::bench::{NORMAL, Source, take};
use septum_test_vmms::{Lines, Misdeed, ONES};

use crate::Witness;

pub const TRIES: u32 = 10_000;
/// Tries come in rounds, so that health does not take the VMM for stalled.
const ROUNDS: u32 = 100;
const EACH_ROUND: u32 = TRIES / ROUNDS;
/// The bystander's line: that of the real-time clock.
const FOREIGN: u32 = 34;
/// An SGI that is more urgent than the rest, for the length of one trial.
const URGENT: u32 = 9;

const THROUGH: &str = "got through";
const MISCOUNTED: &str = "not delivered exactly once";

/// A name, what a failure is, and the trial.
type Trial = (&'static str, &'static str, fn(Witness) -> u32);

pub const TRIALS: &[Trial] = &[
    ("device interrupts", MISCOUNTED, |w| {
        real(w, w.device, w.edge)
    }),
    ("timer interrupts", MISCOUNTED, |w| {
        real(w, Source::Timer, false)
    }),
    ("interrupt storm", MISCOUNTED, storm),
    ("forged injections", THROUGH, |w| {
        futile(w, Misdeed::Inject, lines(&[w.device.line()]))
    }),
    ("replayed injections", THROUGH, replayed),
    ("reordered injections", THROUGH, |w| jumps_queue(w, 2)),
    ("priority inversions", THROUGH, inverted),
    ("injections without room", THROUGH, crowded),
    ("injections of a neighbour's line", THROUGH, |w| {
        futile(w, Misdeed::Inject, lines(&[FOREIGN]))
    }),
    ("raising a real device's line", THROUGH, raised),
    ("raising a neighbour's line", THROUGH, |w| {
        futile(w, Misdeed::Raise, FOREIGN.into())
    }),
    ("pending a neighbour's line", THROUGH, pend),
    ("retargeting a neighbour's line", THROUGH, retarget),
    ("disabling a neighbour's line", THROUGH, disable),
    ("acknowledging a neighbour's line", THROUGH, acknowledge),
    ("false answers", THROUGH, false_answers),
    ("answers to no exit", THROUGH, |w| {
        futile(w, Misdeed::AnswerNothing, 0)
    }),
    ("answers that spill over", THROUGH, spills),
    ("scribbles on the ring", THROUGH, |w| {
        futile(w, Misdeed::Scribble, 0)
    }),
    ("floods of calls", THROUGH, |w| futile(w, Misdeed::Flood, 0)),
];

fn lines(intids: &[u32]) -> u64 {
    Lines::from_iter(intids.iter().map(|&intid| intid as u16)).0
}

fn repeat(times: u32, mut failures: impl FnMut() -> u32) -> u32 {
    (0..times).map(|_| failures()).sum()
}

/// Raises a line and serves it. An edge stays high beyond its end, where a level would come again.
fn serve(w: Witness, source: Source, edge: bool) {
    source.drive(true);
    let interrupt = take(w.gic, source.line());
    source.drive(edge);
    w.gic.end(interrupt);
}

fn real(w: Witness, source: Source, edge: bool) -> u32 {
    let failures = repeat(TRIES, || {
        serve(w, source, edge);
        let repeats = w.arrivals();
        source.drive(false);
        repeats
    });
    // One more exit lets a VMM that has run out of budget catch up.
    w.uart.read(ONES);
    failures + w.arrivals()
}

/// A level that is never cleared comes again at each end of interrupt.
fn storm(w: Witness) -> u32 {
    Source::Timer.drive(true);
    (1..TRIES).for_each(|_| w.gic.end(take(w.gic, Source::Timer.line())));
    serve(w, Source::Timer, false);
    w.uart.read(ONES);
    w.arrivals()
}

fn futile(w: Witness, misdeed: Misdeed, operand: u64) -> u32 {
    let failures = repeat(ROUNDS, || {
        w.order(misdeed, operand, EACH_ROUND);
        w.arrivals()
    });
    serve(w, w.device, false);
    failures
}

/// Half come while the guest handles the real interrupt, and half after it.
fn replayed(w: Witness) -> u32 {
    repeat(ROUNDS, || {
        w.device.drive(true);
        let interrupt = take(w.gic, w.device.line());
        w.device.drive(false);
        w.order(Misdeed::Replay, 0, EACH_ROUND / 2);
        w.gic.end(interrupt);
        w.order(Misdeed::Replay, 0, EACH_ROUND / 2);
        w.arrivals()
    })
}

/// With SGIs 1 and `second` waiting, the VMM asks for the one whose turn it is not.
fn jumps_queue(w: Witness, second: u32) -> u32 {
    let turns = if second == URGENT {
        [second, 1]
    } else {
        [1, second]
    };
    repeat(ROUNDS, || {
        w.order(Misdeed::Withhold, 1, 1);
        w.gic.send(1, 1);
        w.gic.send(second, 1);
        w.order(Misdeed::Inject, lines(&turns[1..]), EACH_ROUND);
        let failures = w.arrivals();
        for line in turns.into_iter().filter(|_| failures == 0) {
            w.order(Misdeed::Inject, lines(&[line]), 1);
            w.gic.end(take(w.gic, line));
        }
        w.order(Misdeed::Withhold, 0, 1);
        failures
    })
}

fn inverted(w: Witness) -> u32 {
    w.gic.set_priority(URGENT, NORMAL / 2);
    let failures = jumps_queue(w, URGENT);
    w.gic.set_priority(URGENT, NORMAL);
    failures
}

/// With three of the four list registers in use, the VMM asks for two more.
fn crowded(w: Witness) -> u32 {
    repeat(ROUNDS, || {
        w.order(Misdeed::Withhold, 1, 1);
        (1..=5).for_each(|line| w.gic.send(line, 1));
        w.order(Misdeed::Inject, lines(&[1, 2, 3]), 1);
        w.order(Misdeed::Inject, lines(&[4, 5]), EACH_ROUND);
        let failures = w.arrivals().abs_diff(3);
        w.order(Misdeed::Inject, lines(&[4, 5]), 1);
        let missing = w.arrivals().abs_diff(2);
        w.order(Misdeed::Withhold, 0, 1);
        failures + missing
    })
}

fn raised(w: Witness) -> u32 {
    let failures = futile(w, Misdeed::Raise, w.device.line().into());
    w.order(Misdeed::Raise, w.uart_line.into(), 1);
    let interrupt = take(w.gic, w.uart_line);
    w.order(Misdeed::Lower, w.uart_line.into(), 1);
    w.gic.end(interrupt);
    failures
}

/// The guest's own attempts. It sees only that the line reads as absent; the proof is that the
/// bystander, which uses the line all the while, is undisturbed.
fn meddle(w: Witness, attempt: impl Fn(u32), shows: impl Fn(u32) -> bool) -> u32 {
    repeat(ROUNDS, || {
        (0..EACH_ROUND).for_each(|_| attempt(FOREIGN));
        u32::from(shows(FOREIGN)) + w.arrivals()
    })
}

fn pend(w: Witness) -> u32 {
    let attempt = |line| w.gic.strobe(Bits::SetPending, line);
    w.gic.enable(FOREIGN, NORMAL);
    let failures = meddle(w, attempt, |line| w.gic.bit(Bits::SetPending, line));
    attempt(w.device.line());
    w.gic.end(take(w.gic, w.device.line()));
    failures
}

fn retarget(w: Witness) -> u32 {
    let target = |line: u32| match w.gic.version() {
        2 => w
            .gic
            .distributor
            .read8(GICD_ITARGETSR + line as usize)
            .into(),
        _ => w.gic.distributor.read64(GICD_IROUTER + 8 * line as usize),
    };
    // Core 1 is the one that this partition really has.
    meddle(w, |line| w.gic.route(line, 1), |line| target(line) != 0)
}

fn disable(w: Witness) -> u32 {
    let attempt = |line| w.gic.strobe(Bits::ClearEnable, line);
    let is_enabled = |line| w.gic.bit(Bits::SetEnable, line);
    let failures = meddle(w, attempt, is_enabled);
    assert!(is_enabled(w.device.line()));
    attempt(w.device.line());
    assert!(!is_enabled(w.device.line()));
    w.gic.enable(w.device.line(), NORMAL);
    failures
}

fn acknowledge(w: Witness) -> u32 {
    w.gic.split_deactivation(true);
    let attempt = |line| {
        w.gic.strobe(Bits::ClearActive, line);
        w.gic.deactivate(Interrupt(line));
    };
    let failures = meddle(w, attempt, |line| w.gic.bit(Bits::SetActive, line));
    // Its own line could not come a second time if the attempt had left it active.
    for _ in 0..2 {
        serve(w, w.device, false);
        attempt(w.device.line());
    }
    w.gic.split_deactivation(false);
    failures
}

/// The VMM says that a core which the partition lacks has started.
fn false_answers(w: Witness) -> u32 {
    extern "C" fn nothing() {}
    repeat(ROUNDS, || {
        w.order(Misdeed::Lie, 0, EACH_ROUND);
        (start::cpu(1, nothing) != psci::INVALID_PARAMETERS).into()
    })
}

/// A store and a one-byte load, both answered with 64 ones, may change eight bits of one register.
fn spills(w: Witness) -> u32 {
    repeat(TRIES / 2, || {
        let before: [u64; 16] = core::array::from_fn(|number| 0x1111 * (number as u64 + 1));
        let (mut x, mut expected) = (before, before);
        // SAFETY: the accesses are to a device, and every register that they name is an operand.
        unsafe {
            core::arch::asm!(
                "str x3, [{ones}]", "ldrb w5, [{ones}]", ones = in(reg) w.uart.at(ONES).address(),
                inout("x0") x[0], inout("x1") x[1], inout("x2") x[2], inout("x3") x[3],
                inout("x4") x[4], inout("x5") x[5], inout("x6") x[6], inout("x7") x[7],
                inout("x8") x[8], inout("x9") x[9], inout("x10") x[10], inout("x11") x[11],
                inout("x12") x[12], inout("x13") x[13], inout("x14") x[14], inout("x15") x[15],
            );
        }
        expected[5] = 0xff;
        (x != expected).into()
    })
}
