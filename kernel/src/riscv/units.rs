//! Moves the state of a hart's extensions to memory and back. No vCPU is loaded meanwhile.
//!
//! That state stays in the hart while PDs run, since none of them reads or obeys it.

use core::arch::asm;
use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::riscv::image::feature;
use septum_protocols::riscv::units::csr::{HVIEN, HVIP};
use septum_protocols::riscv::units::{CSRS, MOST_VECTOR_BYTES, Units, at_rest, position};

use super::extensions::{Extensions, has};
use super::system::status;

/// Runs `$body` for each of [`CSRS`] that a guest can reach, with a constant for its position.
macro_rules! each_csr {
    ($extensions:expr, $at:ident => $body:expr) => {
        each_csr!($extensions, $at, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22
            23 24 25 26 27 28 29 30 31 32 33 34 35 36 37)
    };
    ($extensions:expr, $at:ident, $body:expr, $($position:literal)*) => {
        const _: () = assert!([$($position),*].len() == CSRS.len());
        if $extensions.reachable != 0 {
            $(if $extensions.reachable >> $position & 1 != 0 {
                const $at: usize = $position;
                $body;
            })*
        }
    };
}

fn read<const NUMBER: u16>() -> u64 {
    let value;
    // SAFETY: callers have checked that the hart has this CSR, and reading it has no effect.
    unsafe { asm!("csrr {}, {}", out(reg) value, const NUMBER, options(nomem, nostack)) };
    value
}

fn write<const NUMBER: u16>(value: u64) {
    // SAFETY: callers have checked that the hart has this CSR, which bears only on lower modes.
    unsafe { asm!("csrw {}, {}", const NUMBER, in(reg) value, options(nomem, nostack)) };
}

/// Whether the vector registers, which the hart must have, fit in [`Units`].
pub fn vectors_fit() -> bool {
    const VLENB: u16 = 0xc22;
    // The next thread's own status replaces this.
    csr!(csrs mstatus, status::VS_DIRTY);
    read::<VLENB>() <= MOST_VECTOR_BYTES as u64
}

/// Runs an instruction on each group of eight vector registers and its place in some units.
macro_rules! each_group {
    ($units:expr, $instruction:literal) => {
        // SAFETY: they fit, and the kernel is built without vectors.
        unsafe {
            asm!(".option push", ".option arch, +zve32x", "csrw vstart, zero", "csrr {size}, vlenb",
                "slli {size}, {size}, 3", ".irp n, 0, 8, 16, 24", concat!($instruction, " v\\n, ({at})"),
                "add {at}, {at}, {size}", ".endr", ".option pop",
                at = inout(reg) $units.vectors.as_ptr() => _, size = out(reg) _, options(nostack))
        }
    };
}

fn set_shape(length: u64, kind: u64) {
    // SAFETY: the kernel is built without vectors.
    unsafe {
        asm!(".option push", ".option arch, +zve32x", "vsetvl zero, {}, {}", ".option pop",
            in(reg) length, in(reg) kind, options(nomem, nostack));
    }
}

/// Leaves the hart's state undefined, for [`restore`] or [`wipe`] to replace.
pub fn save(extensions: &Extensions, to: &Units) {
    const VL: u16 = 0xc20;
    const VTYPE: u16 = 0xc21;
    let has_vectors = extensions.has(has::VECTORS) && vectors_fit();
    each_csr!(extensions, AT => to.csrs[AT].store(read::<{ CSRS[AT] }>(), Relaxed));
    if extensions.has(has::HYPERVISOR) {
        to.hideleg.store(csrr!(hideleg), Relaxed);
        fence_vm();
    }
    if has_vectors {
        to.shape[0].store(read::<VL>(), Relaxed);
        to.shape[1].store(read::<VTYPE>(), Relaxed);
        each_group!(to, "vs8r.v");
    }
}

pub fn restore(extensions: &Extensions, from: &Units) {
    if extensions.has(has::VECTORS) && vectors_fit() {
        each_group!(from, "vl8re8.v");
        set_shape(from.shape[0].load(Relaxed), from.shape[1].load(Relaxed));
    } else if extensions.has(has::VECTORS) {
        wipe_vectors();
    }
    set_csrs(extensions, from.hideleg.load(Relaxed), |at| {
        from.csrs[at].load(Relaxed)
    });
}

/// Leaves nothing of what a vCPU has put in any extension, beside what it has been lent.
#[cold]
pub fn wipe(extensions: &Extensions) {
    if extensions.has(has::VECTORS) {
        wipe_vectors();
    }
    wipe_priorities(extensions);
    set_csrs(extensions, 0, |at| at_rest(CSRS[at]));
}

/// AIA's priorities of S-mode's interrupts, if the hart has those, through `sireg`.
pub fn wipe_priorities(extensions: &Extensions) {
    if extensions.has(has::SELECTOR) {
        for selector in (0x30..0x40).step_by(2) {
            attempt!(selector, "csrw 0x150, {0}", "csrw 0x151, zero");
        }
    }
}

#[inline(always)]
fn set_csrs(extensions: &Extensions, hideleg: u64, value: impl Fn(usize) -> u64) {
    let has_vms = extensions.has(has::HYPERVISOR);
    if has_vms {
        // Then `vsie` and `vsip` are no views of `mie` and `mip`, and show all that is their own.
        csr!(csrw hideleg, 0);
        if extensions.reachable >> const { position(HVIEN) } & 1 != 0 {
            write::<HVIEN>(u64::MAX);
        }
        // With Sstc on, QEMU keeps M-mode from changing `hvip.VSTIP`.
        if extensions.has(has::SSTC) {
            csr!(csrc menvcfg, feature::SSTC);
            write::<HVIP>(value(const { position(HVIP) }));
            csr!(csrs menvcfg, feature::SSTC);
        }
    }
    each_csr!(extensions, AT => write::<{ CSRS[AT] }>(value(AT)));
    if has_vms {
        csr!(csrw hideleg, hideleg);
        fence_vm();
    }
}

/// Forgets the translations of the VM that `hgatp` names, and every VM's second stage.
pub fn fence_vm() {
    // `hfence.vvma` and `hfence.gvma`.
    barrier!(
        ".insn r 0x73, 0, 0x11, x0, x0, x0",
        ".insn r 0x73, 0, 0x31, x0, x0, x0"
    );
}

/// Zeroes the vector registers, and leaves `vtype` invalid and `vl` 0, as a reset should.
fn wipe_vectors() {
    csr!(csrs mstatus, status::VS_DIRTY);
    // SAFETY: the kernel is built without vectors.
    unsafe {
        asm!(".option push", ".option arch, +zve32x", "vsetvli {}, zero, e8, m8, ta, ma",
            ".irp n, 0, 8, 16, 24", "vmv.v.i v\\n, 0", ".endr", ".option pop",
            out(reg) _, options(nomem, nostack));
    }
    set_shape(0, 1 << 63);
}
