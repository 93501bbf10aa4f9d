//! The survey of a hart's extensions.
//!
//! The kernel turns off what M-mode can. Then it reads, from S-mode, every CSR number that could be
//! writable there. Each that answers must be one that it knows how to deal with.

use core::arch::{asm, global_asm};

use septum_protocols::riscv::image::pmp::{NAPOT, X};
use septum_protocols::riscv::image::{feature, letters};
use septum_protocols::riscv::units::MOST_VECTOR_BYTES;

use crate::riscv::extensions::{Extensions, Lent, has};
use crate::riscv::system::{counter, status};
use crate::riscv::tables::expected;
use crate::riscv::units;

/// Learns what a guest can reach, and refuses to start if any of that is unknown. Every PMP entry
/// is off, before and after.
pub fn extensions() -> Extensions {
    turn_off_letters();
    set_features();
    turn_off_triggers();
    check_status();
    let mut found = Extensions::default();
    for_each_reachable_csr(|number| {
        require!(
            found.note(number) || expected().harmless_csrs.contains(&number.into()),
            "lets a guest reach CSR {number:#x}, which Septum can neither turn off nor clear"
        );
    });
    require!(
        csrr!(misa) & letters("v") == 0 || found.has(has::VECTORS),
        "has vectors of a kind that Septum cannot clear"
    );
    // `senvcfg` applies to PDs even where no guest can reach it.
    attempt!(0, "csrw senvcfg, {0}");
    require!(
        expected().letters & letters("v") == 0 || units::vectors_fit(),
        "has vectors of over {} bits",
        8 * MOST_VECTOR_BYTES
    );
    found.unload(&mut { Lent::AT_REST });
    units::wipe(&found);
    found
}

/// Clears the letters of `misa` that have state and that guests are not told of. Most harts ignore it.
fn turn_off_letters() {
    const ALL_LETTERS: u64 = (1 << 26) - 1;
    let has_half_an_fpu = || csrr!(misa) & letters("fd") == letters("f");
    let basic = letters("abcdfgimsu") & !(u64::from(has_half_an_fpu()) * letters("f"));
    let unwanted = csrr!(misa) & ALL_LETTERS & !(basic | expected().kept_letters);
    if unwanted != 0 {
        csr!(csrc misa, unwanted);
    }
    // A load of a double replaces all of a quad. X shows in `sstatus` or in a CSR, if anywhere.
    let left = csrr!(misa) & ALL_LETTERS & !(basic | letters("hqvx"));
    require!(
        left == 0,
        "has `{}` in misa, which Septum can neither turn off nor clear",
        char::from(b'a' + left.trailing_zeros() as u8)
    );
}

/// Sets the CSRs by which M-mode grants features, if the hart has them, and reads them back.
fn set_features() {
    /// Gives a CSR's number, the bits that it should not have, and those that it lacks.
    macro_rules! set {
        ($number:literal, $wanted:expr, $kept:expr) => {{
            let found = attempt!(
                !($wanted | $kept),
                concat!("csrc ", $number, ", {0}"),
                concat!("csrs ", $number, ", {1}"),
                concat!("csrr {0}, ", $number);
                $wanted
            );
            let found = found.unwrap_or(0);
            ($number, found & !($wanted | $kept), $wanted & !found)
        }};
    }
    let (expected, none) = (expected(), 0u64);
    // The top bit of each `mstateen` gives the lower modes their own.
    let lower = expected.states & 1 << 63;
    let all @ [(.., features), (.., security), ..] = [
        // `menvcfg`: Sstc, Zicfilp, Zicfiss, Ssdbltrp, Smcdeleg, pointer masking and the cache's operations.
        set!(0x30a, expected.features, expected.kept_features),
        // `mseccfg`: Zkr's seed, and M-mode's own landing pads and pointer masking.
        set!(0x747, expected.security, none),
        // `mstateen0` to `mstateen3`: all state that Smstateen governs, custom state and that of
        // later extensions included.
        set!(0x30c, expected.states, none),
        set!(0x30d, lower, none),
        set!(0x30e, lower, none),
        set!(0x30f, lower, none),
        // `mvien` would give a guest enables that are not in `mie`, and so stay on while a PD runs.
        set!(0x308, none, none),
        // `mctrctl`: the recording of branches.
        set!(0x34e, none, none),
    ];
    for (number, left, _) in all {
        require!(left == 0, "cannot clear {left:#x} in CSR {number:#x}");
    }
    let missing = feature::ALL.iter().find(|(_, bits)| features & bits != 0);
    if let Some(name) = missing.map(|it| it.0).or((security != 0).then_some("zkr")) {
        require!(false, "lacks `{name}`, which the board file gives it");
    }
}

/// Only M-mode can set a trigger, but a boot loader may have. One that a debugger owns stays.
fn turn_off_triggers() {
    const MOST_TRIGGERS: u64 = 64;
    /// All of `tdata1` but its type and `dmode`.
    const CONDITIONS: u64 = (1 << 59) - 1;
    let selects = |&n: &u64| attempt!(n, "csrw tselect, {0}", "csrr {0}, tselect") == Some(n);
    for _ in (0..MOST_TRIGGERS).take_while(selects) {
        attempt!(CONDITIONS, "csrc tdata1, {0}");
    }
}

/// A field of `sstatus` that the kernel does not know, `XS` among them, is a switch for more state.
fn check_status() {
    /// `SIE`, `SPIE`, `UBE`, `SPP`, `VS`, `FS`, `SUM`, `MXR`, `SPELP`, `UXL` and `SD`.
    const KNOWN: u64 = 0x8000_0003_008c_6762;
    let found = attempt!(!KNOWN, "csrs sstatus, {0}", "csrr {0}, sstatus");
    let unknown = found.unwrap_or(0) & !KNOWN;
    require!(
        unknown == 0,
        "has state that Septum cannot clear, behind {unknown:#x} in sstatus"
    );
}

/// CSR numbers come in four groups, of which the last is read-only. In each, so many come before M-mode's.
const BELOW_MACHINE: u64 = 0x300;
const GROUP: u64 = 0x400;
const READS: u64 = 3 * BELOW_MACHINE;

// A `csrr zero, N` for each of those numbers, and then an illegal instruction.
global_asm!(
    ".section .text.csr_reads, \"ax\"",
    ".balign 4",
    ".global csr_reads",
    "csr_reads:",
    ".set index, 0",
    ".rept {reads}",
    ".word (index / {below} * {group} + index % {below}) << 20 | 0x2073",
    ".set index, index + 1",
    ".endr",
    ".word 0",
    reads = const READS,
    below = const BELOW_MACHINE,
    group = const GROUP,
);

unsafe extern "C" {
    safe static csr_reads: [u32; READS as usize];
}

/// Finds the CSRs that S-mode can reach, once it has switched on all the units that it can.
fn for_each_reachable_csr(mut found: impl FnMut(u16)) {
    csr!(csrw medeleg, 0);
    // Sstc's CSRs go with `time`.
    csr!(csrw mcounteren, counter::TIME);
    csr!(csrw pmpaddr0, u64::MAX);
    csr!(csrw pmpcfg0, (NAPOT | X).into());
    barrier!("sfence.vma");
    // What `sireg` reaches depends on `siselect`, and 0 selects nothing.
    attempt!(0, "csrw 0x150, {0}", "csrw 0x250, {0}");
    let first = csr_reads.as_ptr() as u64;
    let mut next = 0;
    while next < READS {
        let trapped = (run_in_supervisor_mode(first + 4 * next) - first) / 4;
        for index in next..trapped {
            found((index / BELOW_MACHINE * GROUP + index % BELOW_MACHINE) as u16);
        }
        next = trapped + 1;
    }
    csr!(csrw pmpcfg0, 0);
}

/// Runs some of [`csr_reads`], and gives the address of the first that traps.
fn run_in_supervisor_mode(mut pc: u64) -> u64 {
    const STATUS: u64 = status::RV64 | status::MPP_S | status::FS_DIRTY | status::VS_DIRTY;
    // SAFETY: those instructions change no register and no memory, no interrupt is enabled, and the
    // trap that ends them comes to the label.
    unsafe {
        asm!("lla {vector}, 1f", "csrrw {vector}, mtvec, {vector}", "csrrw {kept}, mstatus, {status}",
            "csrw mepc, {pc}", "mret", ".balign 4", "1: csrw mstatus, {kept}", "csrw mtvec, {vector}",
            "csrr {pc}, mepc", vector = out(reg) _, kept = out(reg) _, status = in(reg) STATUS,
            pc = inout(reg) pc, options(nomem, nostack));
    }
    pc
}
