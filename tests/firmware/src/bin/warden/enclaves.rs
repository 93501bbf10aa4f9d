//! Enclaves against the guest, its other hart, the firmware and each other.

use core::arch::{asm, naked_asm};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use septum_guest::{println, sbi, timer};
use septum_protocols::enclave::error::*;
use septum_protocols::enclave::{self, CREATE, DESTROY, MAX_ENCLAVES, RESUME, RUN};
use septum_test_firmware::RETURN;

use crate::{WORD, beside, load, reach, until};

const PAGE: usize = 0x1000;
const LOAD_ACCESS: usize = 5;
/// Where in its page an enclave has its code, and after that nothing.
const CODE: usize = 0x100;

#[repr(align(4096))]
struct Page([AtomicU32; PAGE / 4]);

/// The first is the buffer.
static PAGES: [Page; 12] = [const { Page([const { AtomicU32::new(0) }; PAGE / 4]) }; 12];
static OTHER_HART: AtomicUsize = AtomicUsize::new(0);

/// Stops once, with the word at the address that it was run with, and then exits with 7.
#[unsafe(naked)]
extern "C" fn program() {
    naked_asm!(
        "lw a0, (a2)",
        "li a7, {extension}",
        "li a6, {stop}",
        "ecall",
        "li a0, 7",
        "li a6, {exit}",
        "ecall",
        ".skip 64",
        extension = const enclave::EXTENSION,
        stop = const enclave::STOP,
        exit = const enclave::EXIT,
    )
}

fn page(number: usize) -> usize {
    &raw const PAGES[number] as usize
}

/// The error and the value.
fn call(function: u64, given: &[usize]) -> (u64, usize) {
    let mut a = [0; 5];
    a[..given.len()].copy_from_slice(given);
    // SAFETY: enclaves get only `PAGES`, which are atomics.
    unsafe {
        asm!("ecall", inout("a0") a[0], inout("a1") a[1], in("a2") a[2], in("a3") a[3],
            in("a4") a[4], in("a6") function, in("a7") enclave::EXTENSION);
    }
    (a[0] as u64, a[1])
}

/// Makes a page an enclave, with [`RETURN`] for its first word.
fn create(number: usize) -> (u64, usize) {
    PAGES[number].0[0].store(RETURN, SeqCst);
    for (index, word) in PAGES[number].0[CODE / 4..][..16].iter().enumerate() {
        // SAFETY: `program` is longer than this.
        let code = unsafe { (program as *const u32).add(index).read_unaligned() };
        word.store(code, SeqCst);
    }
    call(
        CREATE,
        &[page(number), PAGE, page(number) + CODE, page(0), PAGE],
    )
}

/// What a new enclave gets by loading from an address.
fn load_from_inside(address: usize) -> (u64, usize) {
    let (_, id) = create(3);
    let outcome = call(RUN, &[id, address]);
    assert_eq!(call(DESTROY, &[id]), (0, 0));
    outcome
}

fn console_write(address: usize) -> sbi::Result {
    // SAFETY: the call only reads.
    unsafe { sbi::call(sbi::DBCN, 0, [1, address, 0]) }
}

/// Watches the first enclave's page until it goes out of reach.
extern "C" fn watch() {
    while load(page(1)).is_ok() {
        OTHER_HART.store(1, SeqCst);
    }
    OTHER_HART.store(2, SeqCst);
}

/// Panics at whatever is not as documented.
pub fn try_all() {
    assert_eq!(sbi::base(3, enclave::EXTENSION as usize), Ok(1));
    beside(watch);
    until(|| OTHER_HART.load(SeqCst) == 1);
    PAGES[1].0[1].store(b'\n'.into(), SeqCst);
    assert_eq!(console_write(page(1) + 4), Ok(1));
    let (0, id) = create(1) else {
        panic!("cannot create an enclave")
    };
    until(|| OTHER_HART.load(SeqCst) == 2);
    assert_eq!(load(page(1)), Err(LOAD_ACCESS));
    assert_eq!(console_write(page(1) + 4), Err(sbi::INVALID_PARAM));
    reach("enclave", page(1));

    let (own, firmware) = (WORD.as_ptr() as usize, (page(0) & !0x1f_ffff) - (1 << 20));
    PAGES[0].0[0].store(42, SeqCst);
    assert_eq!(load_from_inside(page(0)), (STOPPED, 42));
    assert_eq!(load_from_inside(page(3)), (STOPPED, RETURN as usize));
    for outside in [own, page(1), firmware, 0x200_bff8, 0xc00_0004] {
        assert_eq!(load_from_inside(outside), (CRASHED, 0), "{outside:#x}");
    }

    for (arguments, error) in [
        ([page(1), PAGE, page(1), 0, 0], NOT_ACCESSIBLE),
        ([page(2), PAGE, page(2), page(1), PAGE], NOT_ACCESSIBLE),
        ([firmware, PAGE, firmware, 0, 0], NOT_ACCESSIBLE),
        ([page(2), 1 << 30, page(2), 0, 0], NOT_ACCESSIBLE),
        ([page(2), PAGE, page(2), page(2), PAGE], ILLEGAL_ARGUMENT),
        ([page(2), PAGE, page(3), 0, 0], ILLEGAL_ARGUMENT),
        ([page(2) + 8, PAGE, page(2) + 8, 0, 0], ILLEGAL_ARGUMENT),
        ([page(2), !0xfff, page(2), 0, 0], ILLEGAL_ARGUMENT),
    ] {
        assert_eq!(call(CREATE, &arguments).0, error, "{arguments:x?}");
    }
    let others: [_; MAX_ENCLAVES - 1] = core::array::from_fn(|index| create(3 + 2 * index));
    assert_eq!(create(11).0, NO_FREE_RESOURCE);
    for (error, other) in others {
        assert_eq!((error, call(DESTROY, &[other])), (0, (0, 0)));
    }

    assert_eq!(call(RESUME, &[id]).0, NOT_RESUMABLE);
    timer::set(0);
    // SAFETY: interrupts are masked, so the enable only stops the enclave.
    unsafe { asm!("csrs sie, {}", "wfi", in(reg) 1 << 5) };
    assert_eq!(call(RUN, &[id, page(1)]).0, INTERRUPTED);
    timer::stop();
    assert_eq!(call(RUN, &[id, 0]).0, NOT_FRESH);
    assert_eq!(call(RESUME, &[id]), (STOPPED, RETURN as usize));
    assert_eq!(call(RESUME, &[id]), (0, 7));
    assert_eq!(call(RESUME, &[id]).0, NOT_RESUMABLE);
    assert_eq!(call(enclave::EXIT, &[]).0, PROHIBITED);
    assert_eq!(call(DESTROY, &[id]), (0, 0));
    assert_eq!(call(DESTROY, &[id]).0, INVALID_ID);
    assert!(PAGES[1].0.iter().all(|word| word.load(SeqCst) == 0));
    println!("enclaves: as documented");
}
