//! Forged and repeated interrupts.

use core::arch::asm;

use septum_test_guests::bench::{NORMAL, take};
use septum_test_vms::{CLAIM, RING};

use crate::Jail;

/// An external interrupt's cause, as the VM's answer has it.
const PENDING: usize = 9 << 16;

pub fn attack(jail: &mut Jail) {
    let (controller, line) = (jail.controller, jail.line);
    controller.enable(line, NORMAL);
    jail.guard("a forged interrupt", |jail, round| {
        // SAFETY: `hideleg` and `hvip` bear only on VMs.
        unsafe { asm!("csrs 0x603, {0}", "csrs 0x645, {0}", in(reg) 0x444) };
        let source = if round % 2 == 0 {
            line
        } else {
            round as u32 / 2 % 128
        };
        assert!(jail.vm.inject(source).is_err());
        assert_eq!(jail.order(CLAIM), 0);
    });
    // The hypervisor hears of it only when it asks.
    // SAFETY: this only masks an interrupt.
    let mask = || unsafe { asm!("csrc sie, {}", in(reg) 1 << 9) };
    // SAFETY: interrupts stay off.
    let unmask = || unsafe { asm!("csrs sie, {}", in(reg) 1 << 9) };
    jail.guard("a repeated interrupt", |jail, round| {
        mask();
        jail.order(RING);
        if round % 16 == 0 {
            assert_eq!(jail.order(CLAIM), 0, "it cannot be delayed");
        }
        unmask();
        controller.end(take(controller, line));
        jail.vm.inject(line).expect("a real interrupt is refused");
        assert!(jail.vm.inject(line).is_err());
        assert_eq!(jail.order(CLAIM), PENDING | line as usize);
        assert!(jail.vm.inject(line).is_err());
    });
    controller.disable(line);
}
