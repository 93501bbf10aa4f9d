//! The state that a guest has in a hart.

use core::arch::asm;

use septum_guest::plic::{Plic, THRESHOLD};
use septum_guest::{read_csr, timer};

/// Each register has the instructions that read it into `{0}` and write it from there, and its bits to try.
macro_rules! registers {
    ($($name:literal: $read:literal, $write:literal, $bits:expr;)*) => {
        pub fn read(plic: Plic) -> [(&'static str, u64); [$($name),*].len() + 1] {
            [$({
                let value: u64;
                // SAFETY: it only reads.
                unsafe { asm!(".option push", ".option arch, +d", $read, ".option pop", out(reg) value) };
                ($name, value & $bits)
            },)* ("the threshold", plic.page().read(THRESHOLD).into())]
        }

        pub fn write(plic: Plic, seed: u64) {
            let pattern = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 0x1005;
            // SAFETY: no trap is taken, and no code uses the FPU.
            $(unsafe { asm!(".option push", ".option arch, +d", $write, ".option pop", in(reg) pattern & $bits) };)*
            plic.page().write(THRESHOLD, seed as u32);
        }
    };
}

registers! {
    "sscratch": "csrr {0}, sscratch", "csrw sscratch, {0}", !0;
    "sepc": "csrr {0}, sepc", "csrw sepc, {0}", 0xffff_fffc;
    "stval": "csrr {0}, stval", "csrw stval, {0}", 0xffff_ffff;
    "scause": "csrr {0}, scause", "csrw scause, {0}", 0xf;
    "fcsr": "frcsr {0}", "fscsr {0}", 0x1f;
    "f0": "fmv.x.d {0}, f0", "fmv.d.x f0, {0}", !0;
    "f31": "fmv.x.d {0}, f31", "fmv.d.x f31, {0}", !0;
}

/// Sleeps `until` a tick with general registers full, and with a reservation open.
pub fn sleep_with_registers(seed: u64, until: u64) {
    let (mut word, mut kept, mut failed) = (0u64, [seed; 4], 0u64);
    let (retired, before) = (read_csr!("instret"), timer::now());
    // SAFETY: it touches only `word`.
    unsafe {
        asm!(".option push", ".option arch, +a", "lr.d {now}, ({word})", "0: wfi", "rdtime {now}",
            "bltu {now}, {until}, 0b", "sc.d {failed}, zero, ({word})", ".option pop",
            now = out(reg) _, word = in(reg) &raw mut word, until = in(reg) until, failed = inout(reg) failed,
            inout("t0") kept[0], inout("a7") kept[1], inout("s11") kept[2], inout("t6") kept[3]);
    }
    assert_eq!((kept, failed != 0), ([seed; 4], true));
    // QEMU counts each nanosecond as an instruction, and most of those were the neighbours'.
    let passed = timer::nanoseconds(timer::now() - before);
    assert!(
        ((read_csr!("instret") - retired) as u64) < passed / 2,
        "it counts others"
    );
}
