//! Parts of a core that have state, which must outlast the PDs that run between its instructions.

use core::arch::asm;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use core::time::Duration;

use septum_guest::{Controller, interrupt, println, timer};
use septum_test_guests::bench::{NORMAL, sleep, take};

use crate::trial::{self, EL0, SVC, Trial, run};

const PHYSICAL_TIMER: u32 = 30;
const MOMENT: Duration = Duration::from_millis(2);

pub fn timers(gic: Controller) {
    gic.enable(timer::LINE, NORMAL);
    gic.enable(PHYSICAL_TIMER, NORMAL / 2);
    for _ in 0..20 {
        let due = get!("cntpct_el0") + timer::ticks(MOMENT);
        set!("cntp_cval_el0", due);
        set!("cntp_ctl_el0", 1);
        while !gic.has_pending() {
            interrupt::wait();
        }
        // The line is a level, so it comes again until the timer is masked.
        gic.end(take(gic, PHYSICAL_TIMER));
        assert!(get!("cntpct_el0") >= due, "it came early");
        let tick = take(gic, PHYSICAL_TIMER);
        set!("cntp_ctl_el0", 3);
        gic.end(tick);
        sleep(gic, MOMENT);
    }
    println!(
        "masked, from the physical timer: {:x}",
        get!("cntp_ctl_el0")
    );

    // The more urgent of the two breaks into the other's handler.
    timer::set(0);
    let outer = take(gic, timer::LINE);
    set!("cntp_ctl_el0", 1);
    let inner = take(gic, PHYSICAL_TIMER);
    set!("cntp_ctl_el0", 0);
    timer::stop();
    gic.end(inner);
    gic.end(outer);
    sleep(gic, MOMENT);
}

/// The ticks from each timer's deadline to its handler.
pub fn timer_latencies(gic: Controller) {
    let [usual, physical] = [timer::LINE, PHYSICAL_TIMER].map(|line| {
        gic.enable(line, NORMAL);
        let (due, came) = (timer::now() + 10_000, AtomicU64::new(0));
        if line == timer::LINE {
            timer::set(due);
        } else {
            set!("cntp_cval_el0", due);
            set!("cntp_ctl_el0", 1);
        }
        let handler = || {
            came.store(timer::now(), Relaxed);
            let tick = take(gic, line);
            set!("cntp_ctl_el0", 0);
            timer::stop();
            gic.end(tick);
        };
        interrupt::with_handler(handler, || while came.load(Relaxed) == 0 {});
        came.load(Relaxed) - due
    });
    println!("virtual {usual}, physical {physical}");
}

/// The number of bits that are set in z7, in p3, and in the first-fault register.
fn set_bits() -> [u64; 3] {
    let (vector, predicate, faults);
    // SAFETY: compiled code uses none of these registers.
    unsafe {
        asm!(".arch_extension sve", "ptrue p0.b", "cnt z0.b, p0/m, z7.b", "uaddv d0, p0, z0.b",
            "fmov {}, d0", "cntp {}, p0, p3.b", "rdffr p1.b", "cntp {}, p0, p1.b",
            out(reg) vector, out(reg) predicate, out(reg) faults);
    }
    [vector, predicate, faults]
}

pub fn scalable_vectors(gic: Controller) {
    gic.enable(timer::LINE, NORMAL);
    // `ZCR_EL1`: the longest that the core has.
    set!("s3_0_c1_c2_0", 0xf);
    println!("SVE, from the start: {:?}", set_bits());
    // SAFETY: as above.
    unsafe {
        asm!(
            ".arch_extension sve",
            "dup z7.b, #-1",
            "ptrue p3.b",
            "setffr"
        )
    };
    sleep(gic, MOMENT);
    println!("slept, from SVE: {:?}", set_bits());
    println!("printed, from SVE: {:?}", set_bits());
}

pub fn pointer_keys() {
    const ENABLE_KEY_A: u64 = 1 << 31;
    // pacia x0, x1; and then autia x0, x1
    const SIGN: u32 = 0xdac1_0020;
    const CHECK: u32 = 0xdac1_1020;
    let control = get!("sctlr_el1");
    set!("tcr_el1", 0x10_0010);
    set!("sctlr_el1", control | ENABLE_KEY_A);
    for key in [1, 2] {
        set!("s3_0_c2_c1_0", key);
        let signed = Trial::new(EL0, &[0x1234, 5]).run(&[SIGN, SVC]).x[0];
        println!("signed, from key {key}: {signed:x}");
        assert_ne!(signed, 0x1234);
        assert_eq!(
            Trial::new(EL0, &[signed, 5]).run(&[CHECK, SVC]).x[0],
            0x1234
        );
    }
    set!("sctlr_el1", control);
}

/// Each stays armed while a line is printed, and so while PDs run.
pub fn debugging() {
    const MONITOR: u64 = 1 << 15;
    const STEPPING: u64 = 1 << 21;
    /// Enabled, at EL0, for every byte.
    const AT_EL0: u64 = 0x1fe5;
    // add x0, x0, #1, twice; str w0, [x1]
    let code = [0x9100_0400, 0x9100_0400, 0xb900_0020, SVC];
    let attempt = |name, status| run(name, &code, status, 0x4080_0000);
    set!("oslar_el1", 0);
    set!("mdscr_el1", MONITOR);
    set!("dbgbvr1_el1", trial::start() + 4);
    set!("dbgbcr1_el1", AT_EL0 & 0x1ff);
    attempt("breakpoint", EL0);
    attempt("breakpoint again", EL0);
    set!("dbgbcr1_el1", 0);

    // Stores anywhere in the first 2 GiB, where the PDs have their memory too.
    set!("dbgwvr1_el1", 0);
    set!("dbgwcr1_el1", AT_EL0 | 2 << 3 | 31 << 24);
    attempt("watchpoint", EL0);
    attempt("watchpoint again", EL0);
    set!("dbgwcr1_el1", 0);

    set!("mdscr_el1", MONITOR | 1);
    attempt("step", EL0 | STEPPING);
    // A step over `ldr w0, [x1]`, which is emulated. Its syndrome need not have `ISV`.
    let mut step = Trial::new(EL0 | STEPPING, &[7, 0x0800_04c8]).run(&[0xb940_0020, SVC]);
    step.syndrome &= !(1 << 24);
    step.show("step at a device");
    set!("mdscr_el1", 0);
    attempt("nothing", EL0);
}
