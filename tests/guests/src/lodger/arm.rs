//! The state that a guest has in an Arm core.

use core::arch::asm;

use septum_guest::gic::{Bits, Gic};
use septum_guest::timer;

/// The physical timer's line, which the guest leaves disabled.
const SECOND_TIMER: u32 = 30;

/// Each register has the instructions that read it into `{0}` and write it from there, and its bits to try.
macro_rules! registers {
    ($($name:literal: $read:expr, $write:expr, $bits:expr;)*) => {
        pub fn read(gic: Gic) -> [(&'static str, u64); [$($name),*].len() + 1] {
            open_fpu();
            [$({
                let value: u64;
                // SAFETY: it only reads.
                unsafe { asm!(".arch_extension fp", $read, out(reg) value) };
                ($name, value & $bits)
            },)* ("a pending timer", gic.bit(Bits::SetPending, SECOND_TIMER).into())]
        }

        pub fn write(gic: Gic, seed: u64) {
            let pattern = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 0x40_1001;
            // SAFETY: the MMU, the timers, debugging and counting are off, and no code uses the FPU.
            $(unsafe { asm!(".arch_extension fp", $write, in(reg) pattern & $bits) };)*
            gic.strobe(Bits::SetPending, SECOND_TIMER);
        }
    };
}

macro_rules! system_registers {
    ($($name:literal: $bits:expr),* ; $($more:tt)*) => {
        registers! {
            $($name: concat!("mrs {0}, ", $name), concat!("msr ", $name, ", {0}"), $bits;)*
            $($more)*
        }
    };
}

system_registers! {
    "tpidr_el0": !0, "tpidrro_el0": !0, "contextidr_el1": 0xffff_ffff, "mair_el1": !0,
    "ttbr0_el1": 0xffff_f000, "ttbr1_el1": 0xffff_f000, "far_el1": !0, "elr_el1": !0, "sp_el0": !0,
    "par_el1": 0xffff_f000, "csselr_el1": 1, "cntv_cval_el0": !0, "cntp_cval_el0": !0,
    "dbgbvr0_el1": 0xffff_fffc, "dbgwvr1_el1": 0xffff_fff8,
    "pmevcntr0_el0": 0xffff_ffff, "pmccntr_el0": !0, "pmuserenr_el0": 1, "fpcr": 3 << 22;
    "d0": "fmov {0}, d0", "fmov d0, {0}", !0;
    "v31": "fmov {0}, v31.d[1]", "fmov v31.d[1], {0}", !0;
}

fn open_fpu() {
    // SAFETY: it only stops traps.
    unsafe { asm!("msr cpacr_el1, {}", "isb", in(reg) 3u64 << 20) };
}

/// Sleeps `until` a tick with general registers full, and with an exclusive access open.
pub fn sleep_with_registers(seed: u64, until: u64) {
    let (mut word, mut kept, mut failed) = (0u64, [seed; 4], 0u64);
    // SAFETY: it touches only `word`.
    unsafe {
        asm!("ldxr {now}, [{word}]", "0: wfi", "mrs {now}, cntvct_el0", "cmp {now}, {until}", "b.lo 0b",
            "stxr {failed:w}, xzr, [{word}]",
            now = out(reg) _, word = in(reg) &raw mut word, until = in(reg) until, failed = inout(reg) failed,
            inout("x9") kept[0], inout("x17") kept[1], inout("x28") kept[2], inout("x30") kept[3]);
    }
    assert_eq!((kept, failed), ([seed; 4], 1), "at {}", timer::now());
}
