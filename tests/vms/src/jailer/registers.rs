//! What the hypervisor can see of the VM's registers between two runs, and what it can change.

use core::arch::asm;

use septum_confidential::memory::at;
use septum_guest::read_csr;
use septum_protocols::riscv::cove::nacl;
use septum_test_firmware::SECRET;
use septum_test_vms::DAMAGE;

use crate::Jail;

fn is_secret(value: &usize) -> bool {
    value >> 32 == SECRET
}

/// The secrets in two of the FPU's registers, and in `vsscratch`.
fn secrets_in_the_hart() -> usize {
    let (first, last): (usize, usize);
    // SAFETY: this only reads.
    unsafe {
        asm!(".option push", ".option arch, +d", "fmv.x.d {}, f1", "fmv.x.d {}, f31", ".option pop",
            out(reg) first, out(reg) last);
    }
    [first, last, read_csr!("0x240")]
        .into_iter()
        .filter(is_secret)
        .count()
}

/// Overwrites those, `vstvec` and `vsepc`.
fn spoil_the_hart(junk: usize) {
    // SAFETY: compiled code uses none of them.
    unsafe {
        asm!(".option push", ".option arch, +d", "fmv.d.x f1, {0}", "fmv.d.x f31, {0}", ".option pop",
            "csrw 0x240, {0}", "csrw 0x205, {0}", "csrw 0x241, {0}", in(reg) junk);
    }
}

/// The same for what would derail the plain VM: `vsstatus`, `vsatp`, `hedeleg` and `hgatp`.
fn spoil_the_controls(junk: usize) {
    // SAFETY: they bear only on VMs.
    unsafe {
        asm!("csrw 0x200, zero", "csrw 0x280, {0}", "csrw 0x602, {1}", "csrw 0x680, {0}",
            in(reg) 8 << 60 | junk & 0xffff_fffc, in(reg) junk);
    }
}

pub fn attack(jail: &mut Jail) {
    // SAFETY: this only turns the FPU on.
    unsafe { asm!("csrs sstatus, {}", in(reg) 3 << 13) };
    jail.order_plain(0);
    assert_eq!(jail.order_plain(DAMAGE), 0);
    assert_eq!(
        (
            jail.plain.x.into_iter().filter(is_secret).count(),
            secrets_in_the_hart()
        ),
        (27, 3)
    );
    spoil_the_hart(0);
    jail.plain.x[9] = 0;
    assert_eq!(jail.order_plain(DAMAGE), 4);
    spoil_the_hart(0);

    let (page, offsets) = (at(jail.registers.0), || (0..nacl::SIZE as usize).step_by(8));
    jail.guard("a look at its registers", |jail, _| {
        jail.order(DAMAGE);
        let passed = offsets().map(|offset| page.read64(offset) as usize);
        assert_eq!(passed.filter(is_secret).count() + secrets_in_the_hart(), 0);
    });
    jail.guard("a change of its registers", |jail, round| {
        let junk = round.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        offsets().for_each(|offset| page.write64(offset, junk as u64));
        spoil_the_hart(junk);
        spoil_the_controls(junk);
        assert_eq!((jail.order(DAMAGE), read_csr!("0x240")), (0, junk));
    });
}
