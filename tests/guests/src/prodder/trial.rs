//! Running instructions that may trap, with every register chosen.

use core::arch::{asm, global_asm};
use core::mem::offset_of;

// Values of `SPSR_EL1`, with every exception masked.
pub const EL0: u64 = 0x3c0;
pub const EL1T: u64 = 0x3c4;
pub const EL1H: u64 = 0x3c5;
pub const ARM: u64 = 0x1d0;
pub const THUMB: u64 = ARM | 1 << 5;
/// The flag `Z`.
pub const ZERO: u64 = 1 << 30;

// `svc #0` in each instruction set.
pub const SVC: u32 = 0xd400_0001;
pub const SVC_ARM: u32 = 0xef00_0000;
pub const SVC_THUMB: u16 = 0xdf00;

/// The registers, before some instructions and at their first exception.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Trial {
    pub v: [u128; 32],
    pub x: [u64; 31],
    /// The offset of the exception's vector.
    pub vector: u64,
    pub pc: u64,
    pub status: u64,
    pub syndrome: u64,
    pub address: u64,
    /// `DAIF` in the handler.
    pub masks: u64,
}

global_asm!(
    ".arch_extension fp",
    ".macro each operation, kind, size, at, last",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    r".if \n <= \last && (\n > 0 || \size == 16)",
    r"\operation \kind\n, [x0, #\at + \n * \size]",
    ".endif",
    ".endr",
    ".endm",
    ".balign 0x800",
    "trial_vectors:",
    ".irp vector, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    ".balign 0x80",
    "stp x0, x1, [sp, #-16]!",
    r"mov x1, #\vector * 0x80",
    "b 1f",
    ".endr",
    "1: ldr x0, [sp, #16]",
    "str x1, [x0, #{vector}]",
    "ldr x1, [sp], #8", "str x1, [x0, #{x}]", "ldr x1, [sp], #8",
    "each str, x, 8, {x}, 30",
    "mrs x1, elr_el1", "mrs x2, spsr_el1", "mrs x3, esr_el1", "mrs x4, far_el1", "mrs x5, daif",
    "add x6, x0, #{pc}", "stp x1, x2, [x6]", "stp x3, x4, [x6, #16]", "str x5, [x6, #32]",
    "ldr x1, [sp, #8]", "msr vbar_el1, x1",
    "ldp x19, x29, [sp, #16]", "ldr x30, [sp, #32]", "add sp, sp, #48",
    "trial_look:",
    "each str, q, 16, 0, 31",
    "ret",
    "trial_enter:",
    "mrs x1, vbar_el1", "stp x0, x1, [sp, #-48]!", "stp x19, x29, [sp, #16]", "str x30, [sp, #32]",
    "adr x1, trial_vectors", "msr vbar_el1, x1",
    "add x6, x0, #{pc}", "ldp x1, x2, [x6]", "msr elr_el1, x1", "msr spsr_el1, x2",
    "each ldr, q, 16, 0, 31",
    "each ldr, x, 8, {x}, 30",
    "ldr x0, [x0, #{x}]",
    "eret",
    x = const offset_of!(Trial, x),
    vector = const offset_of!(Trial, vector),
    pc = const offset_of!(Trial, pc),
);

/// In a page of its own, since QEMU translates a page's code again after each store to it.
#[repr(C, align(4096))]
struct Page([u32; 1024]);
static mut CODE: Page = Page([0; 1024]);

/// Where the instructions of a trial are.
pub fn start() -> u64 {
    &raw const CODE as u64
}

/// Lets EL1 and EL0 past their own controls of floating point, SVE and SME.
pub fn allow_vectors() {
    set!("cpacr_el1", 0x333_0000);
}

impl Trial {
    /// One that starts in a mode, with some values from x0 on.
    pub fn new(status: u64, first: &[u64]) -> Self {
        let mut x = [0; 31];
        x[..first.len()].copy_from_slice(first);
        Self {
            x,
            status,
            ..Self::default()
        }
    }

    /// The vector registers as they are now.
    pub fn vectors() -> [u128; 32] {
        let mut v = [0; 32];
        // SAFETY: this writes the array, and nothing else.
        unsafe { asm!("bl trial_look", in("x0") &raw mut v, out("x30") _) };
        v
    }

    /// Runs instructions up to their first exception. They may write only memory that no reference
    /// covers, and must leave EL1's stack alone. `pc` is then counted from the first.
    pub fn run<T: Copy>(mut self, code: &[T]) -> Self {
        assert!(size_of_val(code) <= 64);
        self.pc = start();
        // SAFETY: only this function touches the page, on one core. The vectors put back the
        // registers that are not said to be lost.
        unsafe {
            (&raw mut CODE)
                .cast::<T>()
                .copy_from(code.as_ptr(), code.len());
            asm!("dsb sy", "ic iallu", "dsb sy", "bl trial_enter", inout("x0") &raw mut self => _,
                out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _, out("x25") _,
                out("x26") _, out("x27") _, out("x28") _, clobber_abi("C"));
        }
        self.pc = self.pc.wrapping_sub(start());
        self
    }

    /// Whether it has come to an `SVC`.
    pub fn is_complete(&self) -> bool {
        matches!(self.syndrome >> 26, 0x11 | 0x15)
    }

    /// Prints how it has ended, and the lower halves of x0 and x2.
    pub fn show(&self, name: &str) {
        let Self {
            syndrome,
            pc,
            status,
            vector,
            masks,
            ..
        } = self;
        let [x0, x2] = [0, 2].map(|number| self.x[number] as u32);
        septum_guest::println!(
            "{name}: {syndrome:x} at {pc}, from {status:x} to {vector:x} {masks:x}; {x0:x} {x2:x}"
        );
    }
}

/// Runs code in a mode, with a pattern in x0 and x2, and shows how it ends.
pub fn run<T: Copy>(name: &str, code: &[T], status: u64, x1: usize) -> Trial {
    let trial = Trial::new(status, &[0x77, x1 as u64, 0x77]).run(code);
    trial.show(name);
    trial
}
