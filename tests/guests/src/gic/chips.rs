//! What depends on the chip under a hypervisor: its views of priority, its traps and its registers.

use core::arch::asm;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use septum_guest::{power, println};
use septum_test_guests::EDGES;

use crate::devices::Source;
use crate::order::MIXED;
use crate::rig::{Rig, priority};
use crate::transcript::{record, see};

macro_rules! get {
    ($register:literal) => {{
        let value: u64;
        // SAFETY: reading a system register changes nothing.
        unsafe { asm!(concat!("mrs {}, ", $register), out(reg) value) };
        value
    }};
}

macro_rules! set {
    ($register:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: each use leaves this guest's memory at its own addresses.
        unsafe { asm!(concat!("msr ", $register, ", {}"), "isb", in(reg) value) }
    }};
}

/// Each of the 16 priorities that two security states leave works, for the mask and for preemption.
pub fn coarse_priorities(rig: Rig) {
    let (timer, line) = (Source::Timer, EDGES[0]);
    for level in (0x20..=0xe0).step_by(0x10) {
        rig.enable(timer.line(), level);
        rig.enable(line, level - 0x10);
        rig.mask_from(level);
        timer.drive(true);
        rig.expect_none();
        rig.mask_from(level + 0x10);
        let outer = rig.take(timer.line());
        see(rig.running_priority(), level);
        rig.pend(line);
        rig.serve(line);
        timer.drive(false);
        rig.end(outer);
    }
    // The least urgent that is signalled with 32 priorities. FreeRTOS gives it to its tick.
    rig.mask_from(0xff);
    rig.enable(timer.line(), 0xf0);
    timer.drive(true);
    timer.serve(rig);
}

/// With more lines active than list registers, a hypervisor traps `ICC_DIR_EL1`, and so the
/// registers that both groups share.
pub fn crowded_interface(rig: Rig) {
    rig.enable_rising(&MIXED);
    let taken: [_; 8] = core::array::from_fn(|rank| {
        rig.pend(MIXED[rank]);
        let interrupt = rig.take(MIXED[rank]);
        see(rig.running_priority(), priority(rank));
        interrupt
    });
    rig.mask_from(priority(8));
    rig.pend(MIXED[8]);
    rig.expect_none();
    rig.mask_from(priority(7));
    rig.serve(MIXED[8]);
    if rig.version() == 3 {
        see(get!("icc_pmr_el1"), priority(7).into());
        set!("icc_pmr_el1", 0xff);
        record(get!("icc_pmr_el1"));
        for modes in [1, 2, 3, 0] {
            set!("icc_ctlr_el1", modes);
            see(get!("icc_ctlr_el1") & 3, modes);
        }
        see(get!("icc_ctlr_el1") >> 8 & 7, 4);
    }
    rig.mask_from(0xff);
    taken
        .into_iter()
        .rev()
        .for_each(|interrupt| rig.end(interrupt));
}

/// Prints the registers that a hypervisor most easily forgets, changes them, and resets. It needs
/// a core with the RAS extension and with limited ordering regions.
pub fn litterer(_: Rig) {
    let (selector, deferred) = (get!("csselr_el1"), get!("s3_0_c12_c1_1"));
    println!("found CSSELR {selector:#x}, DISR {deferred:#x}");
    set!("csselr_el1", 2);
    set!("s3_0_c12_c1_1", 1 << 31);
    let (selector, deferred) = (get!("csselr_el1"), get!("s3_0_c12_c1_1"));
    println!("left CSSELR {selector:#x}, DISR {deferred:#x}");
    // These reach beyond the guest, and must show that there is nothing to use.
    set!("s3_0_c10_c4_3", 1);
    let (regions, records) = (get!("s3_0_c10_c4_7"), get!("s3_0_c5_c3_0"));
    println!("LORID {regions:#x}, ERRIDR {records:#x}");
    power::reset()
}

/// Makes an access that a hypervisor must decode, twice. The second time its code is mapped only
/// in the TLB, and a walk leads to the `spare` device, where the bus answers with an error.
pub fn aborting_walk(rig: Rig) {
    const SPARE: u64 = 0x0c00_0000;
    const TABLE: u64 = 0b11;
    const BLOCK: u64 = 0x401;
    const NORMAL: u64 = 1 << 2;
    const RAM: u64 = 0x4000_0000 | BLOCK | NORMAL;
    const GICD: u64 = 0x800_0000;
    #[repr(align(4096))]
    struct Root([AtomicU64; 4]);
    static ROOT: Root = Root([const { AtomicU64::new(0) }; 4]);

    rig.expect_idle();
    ROOT.0[0].store(BLOCK, Relaxed);
    ROOT.0[1].store(RAM, Relaxed);
    set!("mair_el1", 0x44 << 8);
    // 32 bits, and no upper half.
    set!("tcr_el1", 1 << 23 | 32);
    set!("ttbr0_el1", &raw const ROOT as u64);
    set!("sctlr_el1", get!("sctlr_el1") | 1);
    for descriptor in [RAM, SPARE | TABLE] {
        // SAFETY: the second time, the guest is meant to end here. `GICD_TYPER` ignores the write.
        unsafe {
            asm!(".balign 8", "str {}, [{}]", "str wzr, [{}], #4", in(reg) descriptor,
                in(reg) ROOT.0[1].as_ptr(), inout(reg) GICD + 4 => _)
        };
        println!("decoded");
    }
}
