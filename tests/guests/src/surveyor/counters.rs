//! The SBI's PMU extension.

use septum_guest::{println, read_csr};
use septum_protocols::riscv::sbi::PMU;

use crate::sbi::call;
use crate::trap::attempt;

const CONFIG_MATCHING: usize = 2;
const START: usize = 3;
const STOP: usize = 4;
const INSTRUCTIONS: usize = 2;
const CLEAR_VALUE: usize = 1 << 1;
/// `sip.LCOFIP`.
const OVERFLOW: usize = 1 << 13;

fn work() {
    attempt!(S, "1: addi a0, a0, -1; bnez a0, 1b", 50_000, 0);
}

/// Counts a loop's instructions with counter 3, and has that overflow. It leaves the counter running.
pub fn count() {
    let pmu = |function, arguments: [usize; 5]| call(PMU as usize, function, arguments);
    let read = || Some(attempt!(S, "csrr a0, hpmcounter3", 0, 0)).filter(|it| it.cause.is_none());
    let Ok(counters) = pmu(0, [0; 5]) else {
        return println!("no counters; readable: {}", read().is_some());
    };
    let read = || read().expect("it cannot be read").result;
    assert_eq!(read(), 0, "a count is left from the last life");
    assert_eq!(
        pmu(CONFIG_MATCHING, [3, 1, CLEAR_VALUE, INSTRUCTIONS, 0]),
        Ok(3)
    );
    assert!(pmu(CONFIG_MATCHING, [3, 1, 0, INSTRUCTIONS, 0]).is_err());
    assert!(pmu(START, [counters, 1, 0, 0, 0]).is_err());
    pmu(START, [3, 1, 1, 0, 0]).expect("cannot start");
    work();
    let counted = read();
    pmu(STOP, [3, 1, 0, 0, 0]).expect("cannot stop");
    assert!(pmu(STOP, [3, 1, 0, 0, 0]).is_err());
    let stopped = read();
    work();
    assert_eq!(read(), stopped);
    pmu(START, [3, 1, 1, 1000usize.wrapping_neg(), 0]).expect("cannot start");
    work();
    let overflows = read_csr!("sip") & OVERFLOW != 0;
    println!("{counters} counters; counted {counted} ; overflows: {overflows}");
}
