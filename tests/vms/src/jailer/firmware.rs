//! The firmware's accesses to the VM's memory, and its view of a hart that it has interrupted.

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

use septum_confidential::cove::call;
use septum_confidential::memory::at;
use septum_confidential::plain::A0;
use septum_guest::{hart, start};
use septum_protocols::riscv::cause;
use septum_test_firmware::{EXTENSION, FOUND, NUDGE, REACH, SPY, WAYS};
use septum_test_vms::SPIN;

use crate::Jail;

const MACHINE_SOFTWARE: u64 = cause::INTERRUPT | 3;

static IS_OVER: AtomicBool = AtomicBool::new(false);

fn rogue<const N: usize>(function: usize, arguments: [usize; N]) -> usize {
    call(EXTENSION as u64, function as u64, arguments).expect("the firmware is not `rogue`")
}

extern "C" fn nudge() {
    while !IS_OVER.load(SeqCst) {
        rogue(NUDGE, [hart(0)]);
    }
}

pub fn attack(jail: &mut Jail) {
    for (way, name) in WAYS.iter().enumerate() {
        assert_eq!(rogue(REACH, [way, 0, 1]), 1, "{name} reaches nothing");
    }
    jail.guard("the firmware at its memory", |jail, round| {
        let address = if round % 15 == 0 {
            jail.clock
        } else {
            jail.target(round)
        };
        assert_eq!(rogue(REACH, [round % WAYS.len(), address, 1]), 0);
    });

    let latch = at(jail.shared.1);
    latch.write64(0, 1);
    jail.registers.set_x(A0, SPIN);
    assert_eq!(start::cpu(1, nudge), 0);
    for _ in 0..jail.tries {
        rogue(SPY, []);
        assert_eq!(jail.vm.run() as u64, MACHINE_SOFTWARE);
        assert_eq!(rogue(FOUND, []), 0);
    }
    IS_OVER.store(true, SeqCst);
    latch.write64(0, 0);
    jail.run();
    jail.report("the firmware at its registers");
}
