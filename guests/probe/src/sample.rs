//! The timed sequences. They are assembly so that no compiler can change a figure, and IRQs are
//! unmasked nowhere else, which leaves the handler free to overwrite x18.

use core::arch::asm;
use core::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use crate::board::{self, GICD, GICD_ISENABLER, GICD_SGIR, GICV3, RTC, RTCIMSC};

/// How many times to look for an interrupt before calling it lost.
const PATIENCE: u64 = 2_000_000;
/// How far ahead the timer is set, in ticks: beyond any trap that setting it may take.
const TIMER_LEAD: u64 = 20_000;

/// What the handler has taken. `entry.s` knows the layout.
#[repr(C)]
pub struct Log {
    count: AtomicU64,
    lines: [AtomicU8; 16],
}

pub static LOG: Log = Log {
    count: AtomicU64::new(0),
    lines: [const { AtomicU8::new(0) }; 16],
};

/// Ticks from raising an interrupt to its handler, and to being back in the interrupted code.
pub struct Sample {
    pub latency: u64,
    pub round_trip: u64,
}

/// Runs instructions that set `{start}` and raise interrupts, then waits for `count` of them.
macro_rules! timed {
    ($count:literal, [$($instruction:literal),*], $($operands:tt)*) => {{
        let (start, entered, end, taken): (u64, u64, u64, u64);
        // SAFETY: the handler changes only `LOG` and x18, and the sequences only device registers.
        unsafe {
            asm!(
                "msr daifclr, #2",
                $($instruction,)*
                "1: ldr {taken}, [{log}]",
                "cmp {taken}, #{count}",
                "b.hs 2f",
                "subs {left}, {left}, #1",
                "b.ne 1b",
                "2: mrs {end}, cntvct_el0",
                "msr daifset, #2",
                count = const $count,
                log = in(reg) &raw const LOG,
                left = inout(reg) PATIENCE => _,
                start = out(reg) start,
                end = out(reg) end,
                taken = out(reg) taken,
                $($operands)*
                out("x18") entered,
            );
        }
        LOG.count.store(0, Relaxed);
        (taken >= $count).then(|| Sample {
            latency: entered.wrapping_sub(start),
            round_trip: end.wrapping_sub(start),
        })
    }};
}

/// Runs `take` between marks for `tool/cache-model`, which have no effect.
pub fn marked<const PATH: u16>(take: impl Fn() -> Option<Sample>) -> impl Fn() -> Option<Sample> {
    move || {
        // SAFETY: it writes the zero register.
        unsafe { asm!("movz xzr, #0x5e00 + {}", const PATH) };
        let sample = take();
        // SAFETY: likewise.
        unsafe { asm!("movz xzr, #0x5eff") };
        sample
    }
}

/// The clock's alarm has gone off already, so its line follows its mask.
pub fn device() -> Option<Sample> {
    timed!(
        1,
        ["mrs {start}, cntvct_el0", "mov {one:w}, #1", "str {one:w}, [{mask}]"],
        one = out(reg) _,
        mask = in(reg) RTC + RTCIMSC,
    )
}

pub fn timer() -> Option<Sample> {
    timed!(
        1,
        ["mrs {start}, cntvct_el0", "add {start}, {start}, {lead}", "msr cntv_cval_el0, {start}", "msr cntv_ctl_el0, {one}"],
        lead = in(reg) TIMER_LEAD,
        one = in(reg) 1u64,
    )
}

/// A device interrupt after a timer interrupt, which defeats any cache of the last line.
pub fn alternating() -> Option<Sample> {
    timed!(
        1,
        ["mov {start}, #0", "msr cntv_cval_el0, {start}", "msr cntv_ctl_el0, {one}"],
        one = in(reg) 1u64,
    )?;
    device()
}

/// The value that sends SGI `line` to core 0.
fn sgi_request(line: u64) -> u64 {
    if GICV3 {
        line << 24 | 1
    } else {
        1 << 16 | line
    }
}

pub fn sgi() -> Option<Sample> {
    if GICV3 {
        timed!(
            1,
            ["mrs {start}, cntvct_el0", "msr icc_sgi1r_el1, {request}"],
            request = in(reg) sgi_request(1),
        )
    } else {
        timed!(
            1,
            ["mrs {start}, cntvct_el0", "mov {copy}, {request}", "str {copy:w}, [{sgir}]"],
            copy = out(reg) _,
            request = in(reg) sgi_request(1),
            sgir = in(reg) GICD + GICD_SGIR,
        )
    }
}

pub fn distributor_read() -> u64 {
    let (start, end): (u64, u64);
    // SAFETY: reading the enable bits has no effect.
    unsafe {
        asm!(
            "mrs {start}, cntvct_el0",
            "ldr {end:w}, [{register}]",
            "mrs {end}, cntvct_el0",
            start = out(reg) start,
            end = out(reg) end,
            register = in(reg) GICD + GICD_ISENABLER + 4,
        );
    }
    end - start
}

/// Pends SGIs 0 to 15 with IRQs masked, and returns the order in which they then arrive.
pub fn sgi_order() -> Option<[u64; 16]> {
    for request in (0..16).map(sgi_request) {
        if GICV3 {
            // SAFETY: the SGI only becomes pending.
            unsafe { asm!("msr icc_sgi1r_el1, {}", in(reg) request) };
        } else {
            board::write(GICD + GICD_SGIR, request as u32);
        }
    }
    timed!(16, ["mov {start}, #0"],)?;
    Some(LOG.lines.each_ref().map(|line| line.load(Relaxed).into()))
}
