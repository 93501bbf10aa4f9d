//! Single instructions and small services of the processor and its firmware.

use core::arch::asm;

use septum_protocols::PAGE;
use septum_protocols::address::{GuestPhys, GuestVirt, PdAddress, Phys};
use septum_protocols::boot::{self, Load};
use septum_protocols::id::CoreId;

/// Reads a system register.
macro_rules! mrs {
    ($register:ident) => {{
        let value: u64;
        // SAFETY: reading a system register has no effect on memory.
        unsafe {
            core::arch::asm!(concat!("mrs {}, ", stringify!($register)), out(reg) value,
                options(nomem, nostack, preserves_flags))
        };
        value
    }};
}

/// Writes a system register. Never one that governs the kernel's own address space.
macro_rules! msr {
    ($register:ident, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: the register bears only on lower exception levels, or on masked interrupts.
        unsafe {
            core::arch::asm!(concat!("msr ", stringify!($register), ", {}"), in(reg) value,
                options(nomem, nostack, preserves_flags))
        }
    }};
}

/// Runs barriers, hints, or maintenance of the TLB or the instruction cache.
macro_rules! barrier {
    ($($instruction:literal),+) => {{
        // SAFETY: these change no register and no data.
        unsafe { core::arch::asm!($($instruction),+, options(nostack, preserves_flags)) }
    }};
}

/// Translates an address with an `AT` instruction, leaving the guest's `PAR_EL1` as it was. One
/// thread's translation regime must be loaded, whole.
///
/// A speculated `AT` fills the TLB from whatever is loaded, even half of a switch: Cortex-A53
/// erratum 1530924. So every `AT` is in one page, which a core can execute only in here.
macro_rules! translate {
    ($operation:literal, $address:expr) => {{
        let (address, kept): (u64, u64) = ($address, mrs!(par_el1));
        toggle_translators();
        // SAFETY: the instruction writes only PAR_EL1, and reports a failed walk there. After a
        // bus error the vector does that, with x16 and x17.
        unsafe {
            core::arch::asm!("b 0f", ".pushsection .translators, \"awx\"",
                concat!("0: at ", $operation, ", {}"), "isb", "b 1f", ".popsection", "1:",
                in(reg) address, out("x16") _, out("x17") _, options(nostack))
        };
        toggle_translators();
        let result = mrs!(par_el1);
        msr!(par_el1, kept);
        (result & 1 == 0).then_some(result & 0xffff_ffff_f000 | address & 0xfff)
    }};
}

/// Lets this core execute the page of `AT` instructions, or stops it again. That is the only page
/// that is mapped both writable and executable, so `SCTLR_EL2.WXN` bears on no other.
fn toggle_translators() {
    // SAFETY: the kernel runs from other pages, whose rights stay as they are. A TLB may cache WXN.
    unsafe {
        asm!("mrs {0}, sctlr_el2", "eor {0}, {0}, #1 << 19", "isb", "msr sctlr_el2, {0}", "isb",
            "adrp {0}, translators", "lsr {0}, {0}, #12", "tlbi vae2, {0}", "dsb nsh", "isb",
            out(reg) _, options(nostack, preserves_flags));
    }
}

/// A four-bit field of an identification register.
pub fn field(register: u64, shift: u32) -> u64 {
    register >> shift & 0xf
}

/// The core that this runs on. `TPIDR_EL2` points at its memory.
pub fn this_core() -> CoreId {
    CoreId::field((mrs!(tpidr_el2) - boot::CORES) / boot::CORE_STRIDE)
}

pub fn now() -> u64 {
    mrs!(cntpct_el0)
}

pub fn counter_frequency() -> u64 {
    mrs!(cntfrq_el0)
}

pub fn set_alarm(time: u64) {
    msr!(cnthp_cval_el2, time);
}

pub fn halt() -> ! {
    loop {
        barrier!("wfi");
    }
}

/// Makes every core forget a guest's translations, once all earlier accesses are complete.
pub fn flush_guest(vttbr: u64) {
    // The invalidation is for the VMID that is loaded.
    let own = mrs!(vttbr_el2);
    barrier!("dsb sy");
    msr!(vttbr_el2, vttbr);
    barrier!("isb", "tlbi vmalls12e1is", "dsb sy", "isb");
    msr!(vttbr_el2, own);
}

/// A core zeroes this many bytes at a time, and cleans no fewer. That is checked at boot.
pub const CACHE_LINE: usize = 64;

/// Fills memory, and writes it back for those who will fetch from it or map it uncached.
///
/// # Safety
///
/// Nothing else may be using the destination.
pub unsafe fn fill(load: &Load) {
    let (from, to) = (load.source as *const u8, load.destination as *mut u8);
    // SAFETY: RAM is mapped at its physical address, the destination is whole pages, and the rest
    // is the caller's promise.
    unsafe {
        for page in (load.destination..load.destination + load.size).step_by(PAGE as usize) {
            asm!(".rept 64", "dc zva, {0}", "dc civac, {0}", "add {0}, {0}, #64", ".endr",
                inout(reg) page => _, options(nostack));
        }
        if load.copy != 0 {
            core::ptr::copy_nonoverlapping(from, to, load.copy as usize);
        }
        for line in (load.destination..load.destination + load.copy).step_by(CACHE_LINE) {
            asm!("dc civac, {}", in(reg) line, options(nostack));
        }
    }
    barrier!("dsb sy");
}

/// Calls the firmware by the SMC Calling Convention. A board without any supports no call.
pub fn smc(mut x: [u64; 8]) -> [u64; 8] {
    if crate::image::info().lacks_firmware != 0 {
        return [septum_protocols::psci::NOT_SUPPORTED; 8];
    }
    // SAFETY: the firmware is trusted, and changes no more than a C function may. The instruction
    // is `smc #0`, which the assembler refuses without a feature that stable Rust cannot name.
    unsafe {
        asm!(".inst 0xd4000003", inout("x0") x[0], inout("x1") x[1], inout("x2") x[2],
            inout("x3") x[3], inout("x4") x[4], inout("x5") x[5], inout("x6") x[6],
            inout("x7") x[7], clobber_abi("C"), options(nostack));
    }
    x
}

/// Cleans and invalidates part of one page. What is not RAM has nothing in the caches.
pub fn write_back(start: Phys, size: u64) {
    if locate_for_kernel(start.0) == Some(start) {
        let size = size.min(PAGE - start.0 % PAGE);
        let first = start.0 - start.0 % CACHE_LINE as u64;
        for line in (first..start.0 + size).step_by(CACHE_LINE) {
            // SAFETY: the line is mapped, and cleaning it changes no data.
            unsafe { asm!("dc civac, {}", in(reg) line, options(nostack)) };
        }
        barrier!("dsb sy");
    }
}

/// Where the loaded guest's own tables lead.
pub fn translate_for_guest(address: GuestVirt) -> Option<GuestPhys> {
    translate!("s1e1r", address.0).map(GuestPhys)
}

/// Where both of its stages lead.
pub fn locate_for_guest(address: GuestVirt) -> Option<Phys> {
    translate!("s12e1r", address.0).map(Phys)
}

/// Where the loaded PD's tables lead.
pub fn locate_for_pd(address: PdAddress) -> Option<Phys> {
    translate!("s12e0r", address.0).map(Phys)
}

/// Where the kernel's own tables lead.
pub fn locate_for_kernel(address: u64) -> Option<Phys> {
    translate!("s1e2r", address).map(Phys)
}

/// A descriptor's valid bit.
pub const VALID: u64 = 1;

pub fn has_pending_error() -> bool {
    const ISR_A: u64 = 1 << 8;
    mrs!(isr_el1) & ISR_A != 0
}

/// The shape of a data cache, from level 0 up: its last way, its last set, and the logarithm of a
/// line's bytes. That level stays selected.
pub fn cache_shape(level: u64) -> [u64; 3] {
    msr!(csselr_el1, level << 1);
    barrier!("isb");
    let shape = mrs!(ccsidr_el1);
    let line = (shape & 7) + 4;
    // FEAT_CCIDX has a wider layout.
    match field(mrs!(id_aa64mmfr2_el1), 20) {
        0 => [shape >> 3 & 0x3ff, shape >> 13 & 0x7fff, line],
        _ => [shape >> 3 & 0x1f_ffff, shape >> 32 & 0xff_ffff, line],
    }
}
