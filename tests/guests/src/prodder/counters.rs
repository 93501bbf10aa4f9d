//! The performance counters. Only a run that counts instructions has their event.

use septum_guest::tree::Tree;
use septum_guest::{Controller, println, timer};
use septum_test_guests::bench::{NORMAL, take};

use crate::trial::{EL0, SVC, Trial};

const INSTRUCTIONS: u64 = 8;
/// `NSH`, which asks for the hypervisor's too.
const AT_EL2: u64 = 1 << 27;
const NOT_AT_EL1: u64 = 1 << 31;

/// How far the first counter moves while EL0 goes round a loop that loads from `address`.
fn counted(address: u64) -> u64 {
    const ROUNDS: u64 = 1000;
    // 1: ldr w2, [x1]; subs x0, x0, #1; b.ne 1b
    let code = [0xb940_0022, 0xf100_0400, 0x54ff_ffc1, SVC];
    set!("pmevcntr0_el0", 0);
    Trial::new(EL0, &[ROUNDS, address]).run(&code);
    get!("pmevcntr0_el0") / ROUNDS
}

pub fn count(tree: Tree, gic: Controller) {
    let line = tree.node("pmu").and_then(|node| node.line());
    let line = line.expect("no counters");
    println!("counters: {}", get!("pmcr_el0") >> 11 & 0x1f);
    set!("pmevtyper0_el0", INSTRUCTIONS | AT_EL2 | NOT_AT_EL1);
    set!("pmcntenset_el0", 1);
    set!("pmcr_el0", 1);
    println!("a round in RAM: {}", counted(0x4080_0000));
    println!("a round at a device: {}", counted(0x0800_0400));

    gic.enable(line, NORMAL);
    set!("pmevtyper0_el0", INSTRUCTIONS);
    // QEMU notices an overflow only when a later one is due, so a second counter follows the first.
    set!("pmevtyper1_el0", INSTRUCTIONS);
    set!("pmcntenset_el0", 2);
    set!("pmintenset_el1", 1);
    for _ in 0..3 {
        set!("pmevcntr0_el0", 0xffff_f000);
        set!("pmevcntr1_el0", 0xffff_e000);
        // The line is a level, so it comes again until the overflow is cleared.
        gic.end(take(gic, line));
        let overflow = take(gic, line);
        assert_eq!(get!("pmovsclr_el0") & 1, 1);
        set!("pmovsclr_el0", 1);
        gic.end(overflow);
        println!("overflowed");
        assert_eq!(gic.acknowledge(), None);
    }
}

/// Tries to stop, reset and silence every counter, and prints how long a million instructions take.
pub fn meddle() {
    let start = timer::now();
    for _ in 0..100 {
        set!("pmcntenclr_el0", u64::MAX);
        set!("pmintenclr_el1", u64::MAX);
        set!("pmovsclr_el0", u64::MAX);
        set!("pmcr_el0", 6);
        for counter in 0..32 {
            set!("pmselr_el0", counter);
            set!("pmxevtyper_el0", 0);
            set!("pmxevcntr_el0", 0);
        }
        // 1: subs x0, x0, #1; b.ne 1b
        Trial::new(EL0, &[5000]).run(&[0xf100_0400, 0x54ff_ffe1, SVC]);
    }
    println!(
        "milliseconds: {}",
        timer::nanoseconds(timer::now() - start) / 1_000_000
    );
}
