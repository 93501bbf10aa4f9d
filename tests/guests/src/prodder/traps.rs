//! Chosen instructions that trap to the hypervisor.

use septum_guest::println;
use septum_guest::tree::Tree;

use crate::trial::{ARM, EL0, EL1H, EL1T, SVC, SVC_ARM, SVC_THUMB, THUMB, Trial, ZERO, run};

/// `mov.w r2, #1`
const MARK: [u16; 2] = [0xf04f, 0x0201];
/// `ldr w0, [x1]`
const LOAD: u32 = 0xb940_0020;

/// `UARTPCellID0`, which is the VMM's.
fn uart_register(tree: Tree) -> usize {
    let range = tree.stdout().and_then(|it| it.range(0));
    range.expect("no UART").0 + 0xff0
}

/// Accesses to a register of the VMM's, and to one of the broker's.
pub fn devices(tree: Tree) {
    // The second is a line's priority. The stores leave both as they find them.
    for address in [uart_register(tree), 0x0800_0400 + 200] {
        // ldr r0, [r1]
        run("arm", &[0xe591_0000, SVC_ARM], ARM, address);
        run("thumb", &[0x6808, SVC_THUMB], THUMB, address);
        // ldr r0, [r1]; str r0, [r1]
        run("store", &[0x6808, 0x6008, SVC_THUMB], THUMB, address);
        for (name, code) in [
            // ite eq; ldreq r0, [r1]; movne.w r2, #1
            (
                "short in a block",
                &[0xbf0c, 0x6808, MARK[0], MARK[1], SVC_THUMB][..],
            ),
            // The same with ldreq.w, and then with itt, whose block must end after the move.
            (
                "long in a block",
                &[0xbf0c, 0xf8d1, 0, MARK[0], MARK[1], SVC_THUMB],
            ),
            (
                "to a block's end",
                &[0xbf04, 0xf8d1, 0, MARK[0], MARK[1], SVC_THUMB],
            ),
            // ite eq; ldmeq r1!, {r0, r2}; movne.w r2, #1
            (
                "several in a block",
                &[0xbf0c, 0xc905, MARK[0], MARK[1], SVC_THUMB],
            ),
        ] {
            run(name, code, THUMB | ZERO, address);
        }
        // ldp w0, w2, [x1]
        run("pair", &[0x2940_0820, SVC], EL0, address);
    }
}

/// A 32-bit program's other instructions that may trap.
pub fn coprocessors() {
    // mrc p15, 0, r0, c9, c14, 0, which reads PMUSERENR; and the same with `ne`
    run("counters", &[0xee19_0f1e, SVC_ARM], ARM, 0);
    run("failed", &[0x1e19_0f1e, SVC_ARM], ARM | ZERO, 0);
    let block = [0xbf0c, 0xee19, 0x0f1e, MARK[0], MARK[1], SVC_THUMB];
    run("in a block", &block, THUMB | ZERO, 0);
    // sev; wfe
    run("wait", &[0xbf40, 0xbf20, SVC_THUMB], THUMB, 0);
}

/// SME, which a guest does not get even if the core has it. A core without it gives these results.
pub fn absent() {
    for (name, mode) in [("el1h", EL1H), ("el1t", EL1T), ("el0", EL0)] {
        // mrs x0, svcr
        run(name, &[0xd53b_4240, SVC], mode | ZERO, 0);
    }
}

/// Each kind of access to an address at which nothing is.
pub fn strays(address: usize) {
    for (name, instruction, mode) in [
        ("load", LOAD, EL1H),
        ("user's load", LOAD, EL0),
        ("store", 0xb900_0020, EL1T),
        ("32-bit store", 0xe581_0000, ARM),
        ("pair", 0xa940_0820, EL1H),
        ("jump", 0xd61f_0020, EL1H),
        ("user's jump", 0xd61f_0020, EL0),
    ] {
        let mut trial = Trial::new(mode, &[0x77, address as u64]).run(&[instruction, SVC]);
        // The fields that describe the instruction, and `EA`, are each core's own affair.
        trial.syndrome &= !0x1ff_f200;
        trial.show(name);
        println!("{name}, from {:x}", trial.address);
    }
}

/// So many loads from it.
pub fn flood(address: usize, count: usize) {
    for _ in 0..count {
        let trial = Trial::new(EL1H, &[0, address as u64]).run(&[LOAD, SVC]);
        assert!(!trial.is_complete());
    }
}

/// Accesses that no emulated device takes.
pub fn refused(tree: Tree) {
    // ldxr w0, [x1]; and ld2 {v0.8b, v1.8b}, [x1]
    for (name, instruction) in [("exclusive", 0x885f_7c20), ("interleaved", 0x0c40_8020)] {
        run(name, &[instruction, SVC], EL0, uart_register(tree));
    }
    // vld2.8 {d0, d1}, [r1], in each instruction set
    run("arm", &[0xf421_080f, SVC_ARM], ARM, uart_register(tree));
    run(
        "thumb",
        &[0xf921, 0x080f, SVC_THUMB],
        THUMB,
        uart_register(tree),
    );
    // ldp x0, x2, [x1], which runs off the page
    run("too far", &[0xa940_0820, SVC], EL0, uart_register(tree) + 8);
}
