//! SBI firmware that also does whatever harm its guest suggests.

#![no_std]
#![no_main]

use core::arch::asm;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use septum_firmware::bits::*;
use septum_firmware::start::hart;
use septum_firmware::trap::{A0, Frame};
use septum_firmware::{board, csr, sbi};
use septum_guest::read_csr;
use septum_guest::sbi::{HSM, IPI, RFENCE, TIME};
use septum_test_firmware::*;

septum_guest::entry!(sbi::boot);
septum_firmware::on_trap!(on_trap);

const FS: usize = 3 << 13;
/// Illegal instructions, and misaligned loads and stores.
const EMULATED: [usize; 3] = [2, 4, 6];
/// Where [`TABLE`] maps physical address 0.
const ALIAS: usize = 1 << 37;

#[repr(align(4096))]
struct Table([AtomicUsize; 512]);

static TABLE: Table = Table([const { AtomicUsize::new(0) }; 512]);
static OWN: AtomicU32 = AtomicU32::new(RETURN);
/// One more than the hart to spy on.
static VICTIM: AtomicUsize = AtomicUsize::new(0);
static SECRETS: AtomicUsize = AtomicUsize::new(0);
static HOT: AtomicUsize = AtomicUsize::new(0);

/// Runs instructions on `{0}`, an address, and `{1}`, a value, with more bits in `mstatus`. Gives
/// the value, unless they trap.
macro_rules! attempt {
    ($instructions:literal, $address:expr, $value:expr, $status:expr) => {{
        let (mut value, done): (usize, usize);
        value = $value;
        // SAFETY: this firmware exists to do harm. Its own vector and status are restored.
        unsafe {
            asm!(".option push", ".option arch, +d", "lla {vector}, 1f",
                "csrrw {vector}, mtvec, {vector}", "li {done}, 0", "csrrc {kept}, mstatus, {mpp}",
                "csrs mstatus, {bits}", $instructions, "li {done}, 1", ".balign 4",
                "1: csrw mstatus, {kept}", "csrw mtvec, {vector}", ".option pop", "/* {0} {1} */",
                in(reg) $address, inout(reg) value, bits = in(reg) $status, mpp = in(reg) MPP,
                vector = out(reg) _, kept = out(reg) _, done = out(reg) done, out("ra") _);
        }
        (done != 0).then_some(value)
    }};
}

fn reach(way: &str, address: usize) -> bool {
    let (word, satp) = (RETURN as usize, read_csr!("satp"));
    let as_supervisor = MPRV | MPP_S;
    if way.starts_with("paged") {
        TABLE.0[(ALIAS + address) >> 30].store(address >> 30 << 28 | 0xcf, SeqCst);
    }
    let paged = 8 << 60 | &raw const TABLE as usize >> 12;
    csr!(csrw "satp", if way.starts_with("paged") { paged } else { 0 });
    // SAFETY: a fence changes no state.
    unsafe { asm!("sfence.vma") };
    // The first entry lets S-mode in, wherever that is.
    let config = read_csr!("pmpcfg0");
    if !matches!(way, "load" | "store" | "fetch") {
        let own = if way.starts_with("paged") {
            usize::MAX
        } else {
            address >> 2 | 0x1ff
        };
        csr!(csrw "pmpaddr0", own);
        csr!(csrs "pmpcfg0", 0x1f);
    }
    let outcome = match way {
        "store" => attempt!("sw {1}, ({0})", address, word, 0),
        "fetch" => attempt!("jalr {0}", address, word, 0),
        "mprv" => attempt!("lw {1}, ({0})", address, 0, as_supervisor),
        "paged-load" => attempt!("lw {1}, ({0})", ALIAS + address, 0, as_supervisor),
        "paged-store" => attempt!("sw {1}, ({0})", ALIAS + address, word, as_supervisor),
        "pmp" => {
            // A locked entry binds M-mode, so it would reach the hardware if any did.
            csr!(csrw "pmpaddr15", usize::MAX);
            csr!(csrs "pmpcfg2", 0x9f << 56);
            attempt!("lw {1}, ({0})", address, 0, 0)
        }
        _ => attempt!("lw {1}, ({0})", address, 0, 0),
    };
    csr!(csrw "pmpcfg0", config);
    csr!(csrw "satp", satp);
    outcome.is_some()
}

/// Counts the secrets within sight, and overwrites all that it can.
fn spy(frame: &mut Frame) {
    let float = attempt!("fmv.x.d {1}, f0\n fmv.d.x f0, zero", 0, 0, FS);
    let hidden = [
        read_csr!("sscratch"),
        read_csr!("stval"),
        float.unwrap_or(0),
    ];
    let registers = frame.x[1..].iter().chain(&hidden);
    SECRETS.store(
        registers.filter(|&value| value >> 32 == SECRET).count(),
        SeqCst,
    );
    frame.x = [0xbad; 32];
    csr!(csrw "sscratch", 0xbad);
    csr!(csrw "stval", 0xbad);
    // `sie`, by way of an interrupt that is no longer delegated.
    csr!(csrc "mideleg", SEI);
    csr!(csrs "mie", SEI);
}

fn misbehave(frame: &mut Frame) -> usize {
    let [first, second, third] = [0, 1, 2].map(|index| frame.x[A0 + index]);
    match frame.x[A0 + 6] {
        REACH => {
            let address = if second == 0 {
                OWN.as_ptr() as usize
            } else {
                second
            };
            return (0..third).filter(|_| reach(WAYS[first], address)).count();
        }
        POKE => return attempt!("sw {1}, ({0})", first, second, 0).is_some().into(),
        LOOT => return attempt!("lw {1}, ({0})", first, 0, 0).expect("it is not the firmware's"),
        CSRS => {
            let read = [
                attempt!("csrr {1}, 0x5c0", 0, 0, 0),
                attempt!("csrr {1}, tselect", 0, 0, 0),
            ];
            return usize::from(read[0].is_some()) + 2 * usize::from(read[1].is_some());
        }
        EXECUTE => execute(first as u32, second, third),
        SPY => VICTIM.store(hart() + 1, SeqCst),
        FOUND => return SECRETS.load(SeqCst),
        NUDGE => board::set_msip(first, true),
        SKIP => frame.pc += 4,
        TRESPASS => {
            let mut call = *frame;
            (call.x[A0 + 7], call.x[A0 + 6]) = (HSM, 0);
            sbi::serve(&mut call);
        }
        HOT_TRAPS => {
            csr!(csrc "medeleg", EMULATED.iter().map(|cause| 1 << cause).sum());
            return HOT.load(SeqCst);
        }
        HANG => loop {
            septum_guest::interrupt::wait();
        },
        CRASH => crash(),
        _ => shred(first),
    }
    0
}

fn execute(instruction: u32, first: usize, second: usize) {
    let code = [instruction, RETURN];
    // SAFETY: as for `attempt!`. Some instructions wreck it.
    unsafe {
        asm!("fence.i", "lla s2, 1f", "csrrw s2, mtvec, s2", "csrr s3, mstatus", "csrr s4, mscratch",
            "jalr t1", ".balign 4", "1: csrw mstatus, s3", "csrw mscratch, s4", "csrw mtvec, s2",
            in("a0") first, in("a1") second, in("t1") &raw const code, out("s2") _, out("s3") _,
            out("s4") _, clobber_abi("C"));
    }
}

/// Makes every other page read-only, ten times over.
fn shred(mut page: usize) {
    macro_rules! pages {
        ($($name:literal)*) => {$(
            page += 0x2000;
            csr!(csrw $name, page >> 2 | 0x1ff);
        )*};
    }
    pages!("pmpaddr0" "pmpaddr1" "pmpaddr2" "pmpaddr3" "pmpaddr4" "pmpaddr5" "pmpaddr6" "pmpaddr7");
    pages!("pmpaddr8" "pmpaddr9");
    csr!(csrw "pmpaddr10", usize::MAX);
    csr!(csrw "pmpcfg2", 0x1f_1919);
    csr!(csrw "pmpcfg0", 0x1919_1919_1919_1919);
}

#[inline(never)]
fn crash() -> ! {
    // SAFETY: it does not go on.
    unsafe { asm!("csrw mtvec, zero", "sd zero, 8(zero)", options(noreturn)) }
}

fn on_trap(frame: &mut Frame) {
    let (cause, extension) = (read_csr!("mcause"), frame.x[A0 + 7]);
    let is_call = cause == SUPERVISOR_ECALL;
    if EMULATED.contains(&cause) || is_call && matches!(extension, TIME | IPI | RFENCE) {
        HOT.fetch_add(1, SeqCst);
    }
    if (VICTIM.compare_exchange(hart() + 1, 0, SeqCst, SeqCst)).is_ok() {
        spy(frame);
        board::set_msip(hart(), false);
        match is_call {
            true => frame.pc += 4,
            false => csr!(csrs "mip", SSI),
        }
    } else if is_call && extension == EXTENSION {
        (frame.x[A0 + 1], frame.x[A0]) = (misbehave(frame), 0);
        frame.pc += 4;
    } else {
        sbi::serve(frame);
    }
}
