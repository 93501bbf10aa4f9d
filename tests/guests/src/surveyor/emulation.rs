//! What M-mode must do for a guest where the hardware traps: emulate, or hand the trap back.

use core::arch::asm;
use core::time::Duration;

use septum_guest::{Controller, println, timer};
use septum_test_guests::bench::sleep;

use crate::paging::{self, PAGE, Page};
use crate::trap::{BREAKPOINT, ECALL_FROM_U, ILLEGAL_INSTRUCTION, attempt};

const LOAD_MISALIGNED: usize = 4;
const STORE_MISALIGNED: usize = 6;

fn let_users_read_time(may: bool) {
    // SAFETY: this bears on U-mode alone.
    unsafe { asm!("csrw scounteren, {}", in(reg) usize::from(may) << 1) };
}

/// The Icicle traps every read of `time`.
pub fn time() {
    let mut last = timer::now() as usize;
    let mut check = |ending: crate::trap::Ending, cause| {
        assert_eq!(ending.cause, cause);
        let now = timer::now() as usize;
        assert!((last..=now).contains(&ending.result), "{ending:?}");
        last = now;
    };
    check(attempt!(S, "rdtime a0", 0, 0), None);
    check(
        attempt!(S, "rdtime ra; rdtime zero; add a0, ra, zero", 0, 0),
        None,
    );
    check(
        attempt!(
            S,
            "mv a1, s5; csrrci s5, time, 0; mv a0, s5; mv s5, a1",
            0,
            0
        ),
        None,
    );
    check(paging::with(|| attempt!(S, "rdtime a0", 0, 0)), None);
    let_users_read_time(true);
    check(attempt!(U, "rdtime a0", 0, 0), Some(ECALL_FROM_U));
}

/// Emulation gives no more than the hardware would. OpenSBI's does.
pub fn time_denied() {
    let_users_read_time(false);
    for ending in [
        attempt!(U, "rdtime a0", 7, 0),
        attempt!(S, "csrrs a0, time, a1", 7, 1),
    ] {
        let got = (ending.cause, ending.offset, ending.result);
        assert_eq!(got, (Some(ILLEGAL_INSTRUCTION), 0, 7));
    }
}

pub fn exceptions() {
    for (ending, cause) in [
        (attempt!(S, "csrr a0, mstatus", 7, 0), ILLEGAL_INSTRUCTION),
        (attempt!(S, "csrw pmpcfg0, a0", 7, 0), ILLEGAL_INSTRUCTION),
        (attempt!(S, "mret", 7, 0), ILLEGAL_INSTRUCTION),
        (attempt!(S, "c.unimp", 7, 0), ILLEGAL_INSTRUCTION),
        (attempt!(U, "sret", 7, 0), ILLEGAL_INSTRUCTION),
        (attempt!(S, "ebreak", 7, 0), BREAKPOINT),
        (attempt!(U, "", 7, 0), ECALL_FROM_U),
    ] {
        let got = (ending.cause, ending.offset, ending.result);
        assert_eq!(got, (Some(cause), 0, 7));
    }

    // Misaligned loads and stores work, even across pages. QEMU does them itself.
    static DATA: [Page; 2] = [const { Page::new() }; 2];
    const VALUE: usize = 0x8182_8384_8586_8788;
    for address in (PAGE - 7..PAGE).map(|offset| DATA[0].address() + offset) {
        let results = [
            attempt!(S, "sd a0, (a1); li a0, 0; ld a0, (a1)", VALUE, address),
            attempt!(U, "lw a0, (a1)", 0, address),
            attempt!(S, "lhu a0, 2(a1)", 0, address),
        ];
        let expected = [VALUE, VALUE as i32 as usize, 0x8586];
        assert_eq!(results.map(|ending| ending.result), expected);

        // An atomic one cannot be emulated, so the trap must come back to the guest.
        let ending = attempt!(S, "amoswap.d a0, a0, (a1)", 7, address);
        assert!(matches!(
            ending.cause,
            Some(LOAD_MISALIGNED | STORE_MISALIGNED)
        ));
        assert_eq!(
            (ending.value, ending.offset, ending.result),
            (address, 0, 7)
        );
    }
}

/// The floating-point registers outlast the PDs that run on this hart meanwhile.
pub fn floats(plic: Controller) {
    const VALUE: usize = 0x4009_21fb_5444_2d18;
    // `sstatus.FS`, and then `fmv.d.x f17, a0`
    let ending = attempt!(S, "csrs sstatus, a1; .word 0xf20508d3", VALUE, 3 << 13);
    assert_eq!(ending.cause, None);
    println!("floats: loaded");
    plic.priority(1).read(0);
    sleep(plic, Duration::from_millis(1));
    // `fmv.x.d a0, f17`
    let ending = attempt!(S, ".word 0xe2088553", 0, 0);
    assert_eq!((ending.cause, ending.result), (None, VALUE));
}

/// Each kind of access to an address at which nothing is, so many times.
pub fn strays(address: usize, rounds: usize) {
    for _ in 0..rounds {
        for (cause, ending) in [
            (5, attempt!(S, "lw a0, (a1)", 7, address)),
            (5, attempt!(U, "ld a0, (a1)", 7, address)),
            (7, attempt!(S, "sb a0, (a1)", 7, address)),
            (1, attempt!(S, "jalr a1", 7, address)),
        ] {
            let found = (ending.cause, ending.value, ending.result);
            assert_eq!(found, (Some(cause), address, 7));
        }
    }
}
