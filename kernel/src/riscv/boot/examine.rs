//! What each hart checks before any thread runs: that it and the board are as the board file says,
//! and as the kernel assumes. Each check refuses to start, or returns.

use septum_protocols::id::CoreId;
use septum_protocols::riscv::image::{instructions, letters};

use super::{controller, protection, survey};
use crate::image;
use crate::riscv::hart::Features;
use crate::riscv::system::pending;
use crate::riscv::tables::{expected, platform, spec};
use crate::riscv::timer::now;
use crate::riscv::{counters, devices, vendor};

/// `satp.MODE` for the page tables of PDs.
const SV39: u64 = 8;

pub fn examine(hart: CoreId) -> Features {
    // Until `mnstatus.NMIE` is set, a hart with Smrnmi takes no interrupt, and traps elsewhere.
    attempt!(1 << 3, "csrs 0x744, {0}");
    instruction_set();
    translation();
    delegation();
    let mut features = Features {
        pmp_grain: protection::examine(hart),
        extensions: survey::extensions(),
        vendor_csrs: vendor_csrs(),
    };
    clint(hart);
    controller::examine(hart);
    if has_counters(hart) {
        features.extensions.note_counters();
    }
    if let Some(end) = devices::missing_ram() {
        require!(false, "finds no RAM just below {end:#x}");
    }
    features
}

fn instruction_set() {
    let expected = expected();
    let missing = (expected.letters | letters("su")) & !csrr!(misa);
    require!(
        missing == 0,
        "lacks `{}` in misa, which the board file gives it",
        char::from(b'a' + missing.trailing_zeros() as u8)
    );
    // `sh1add`, `andn` and `bset`.
    for (name, bit, outcome) in [
        (
            "zba",
            instructions::ZBA,
            attempt!(0, ".insn r 0x33, 2, 0x10, {0}, x0, x0"),
        ),
        (
            "zbb",
            instructions::ZBB,
            attempt!(0, ".insn r 0x33, 7, 0x20, {0}, x0, x0"),
        ),
        (
            "zbs",
            instructions::ZBS,
            attempt!(0, ".insn r 0x33, 1, 0x14, {0}, x0, x0"),
        ),
    ] {
        require!(
            expected.instructions & bit == 0 || outcome.is_some(),
            "lacks `{name}`, which the board file gives it"
        );
    }
}

/// A write of a mode that the hart lacks has no effect, so a PD would run with no page tables.
fn translation() {
    for mode in [SV39, expected().satp_mode, 0] {
        require!(
            attempt!(mode << 60, "csrw satp, {0}", "csrr {0}, satp") == Some(mode << 60),
            "cannot translate addresses as {}",
            ["Sv39", "Sv48", "Sv57"]
                .get(mode.wrapping_sub(SV39) as usize)
                .unwrap_or(&"Bare")
        );
    }
}

/// No exception of a PD may reach a guest's handler, and no guest may mask the kernel's interrupts.
fn delegation() {
    let all = pending::MACHINE | pending::SUPERVISOR;
    // With Sstc on in `menvcfg`, the timer's bit could not be raised.
    attempt!(0, "csrw 0x30a, {0}");
    csr!(csrw medeleg, 0);
    csr!(csrw mideleg, pending::SUPERVISOR);
    csr!(csrw mie, all);
    csr!(csrs mip, pending::SUPERVISOR);
    let raised = csrr!(mip) & pending::SUPERVISOR;
    csr!(csrc mip, pending::SUPERVISOR);
    require!(
        csrr!(medeleg) == 0
            && csrr!(mideleg) & all == pending::SUPERVISOR
            && csrr!(mie) & all == all
            && raised == pending::SUPERVISOR,
        "does not let the kernel choose which traps go to S-mode"
    );
    csr!(csrw mie, 0);
}

/// Whether something comes true within a million looks, which is ample for a tick or a wire.
pub fn soon(condition: impl Fn() -> bool) -> bool {
    (0..1 << 20).any(|_| condition())
}

/// The CLINT counts, and its registers with this hart's number interrupt this hart.
fn clint(hart: CoreId) {
    let address = platform().clint;
    let start = devices::mtime().try_read();
    require!(start.is_some(), "finds no CLINT at {address:#x}");
    require!(
        soon(|| Some(now() as u32) != start),
        "finds that the CLINT at {address:#x} does not count"
    );
    let follows = |line: u64, is_high: bool| soon(|| (csrr!(mip) & line != 0) == is_high);
    // QEMU, when it counts instructions, would hang at a later time if every hart then halted.
    let later = now().saturating_add(60 * platform().timebase);
    for is_high in [true, false] {
        devices::msip(hart).write(u32::from(is_high));
        devices::mtimecmp(hart).write(if is_high { 0 } else { later });
        require!(
            follows(pending::MSIP, is_high) && follows(pending::MTIP, is_high),
            "is not interrupted by its registers in the CLINT at {address:#x}"
        );
    }
}

/// Whether a guest here has performance counters. The hart must be able to give them, and stop them.
fn has_counters(hart: CoreId) -> bool {
    let wanted = image::threads_of(hart).fold(0, |all, thread| all | spec(thread).counters);
    let stops = || attempt!(wanted, "csrw 0x320, {0}", "csrr {0}, 0x320") == Some(wanted);
    require!(
        wanted == 0 || stops(),
        "lacks some of the counters that the board file gives it"
    );
    counters::reset(wanted);
    wanted != 0
}

/// The values with which the vendor's CSRs for firmware start.
fn vendor_csrs() -> vendor::Values {
    expected().firmware_csrs.map(|csr| {
        let value = vendor::access(csr, 0, 0);
        require!(
            value.is_some() || csr.number == 0,
            "lacks CSR {:#x}, which the board file gives it",
            csr.number
        );
        value.unwrap_or(0)
    })
}
