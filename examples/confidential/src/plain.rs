//! An ordinary VM, which the hypervisor runs itself.

use core::arch::{asm, global_asm};

use septum_guest::read_csr;

use crate::memory::{Tables, VM_BASE};

/// The number of a0.
pub const A0: usize = 10;

/// A VM that is not running.
#[repr(C)]
pub struct Plain {
    /// x0 to x31.
    pub x: [usize; 32],
    /// The hypervisor's, while it runs.
    own: [usize; 32],
    /// Its program counter.
    pub pc: usize,
    /// Its memory.
    pub tables: Tables,
}

global_asm!(
    ".macro own instruction",
    ".irp n, 1, 2, 3, 4, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27",
    "\\instruction x\\n, 256 + 8 * \\n(a0)",
    ".endr",
    ".endm",
    ".macro all_but_a0 instruction",
    ".irp n, 1,2,3,4,5,6,7,8,9,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "\\instruction x\\n, 8 * \\n(a0)",
    ".endr",
    ".endm",
    ".global enter_plain_vm",
    "enter_plain_vm:",
    "own sd",
    "lla t0, 1f",
    "csrrw t0, stvec, t0",
    "sd t0, 256(a0)",
    "csrw sscratch, a0",
    "all_but_a0 ld",
    "ld a0, 80(a0)",
    "sret",
    ".balign 4",
    "1: csrrw a0, sscratch, a0",
    "all_but_a0 sd",
    "csrr t0, sscratch",
    "sd t0, 80(a0)",
    "ld t0, 256(a0)",
    "csrw stvec, t0",
    "own ld",
    "ret",
);

unsafe extern "C" {
    fn enter_plain_vm(vm: &mut Plain);
}

impl Plain {
    /// One that is about to start, with an argument in a0.
    pub fn new(tables: Tables, argument: usize) -> Self {
        let mut x = [0; 32];
        x[A0] = argument;
        Self {
            x,
            own: [0; 32],
            pc: VM_BASE,
            tables,
        }
    }

    /// Makes its tables the hart's.
    pub fn load(&self) {
        // SAFETY: `hgatp` and `hfence.gvma` bear only on VMs.
        unsafe {
            asm!("csrw hgatp, {}", ".insn r 0x73, 0, 0x31, x0, x0, x0", in(reg) self.tables.hgatp())
        };
    }

    /// Runs the VM that is loaded until its next trap, and gives the cause.
    pub fn run(&mut self) -> usize {
        const SPV: usize = 1 << 7;
        const SPP: usize = 1 << 8;
        const SPIE: usize = 1 << 5;
        // SAFETY: the VM reaches only its own frames, and the routine keeps the calling convention.
        unsafe {
            asm!("csrs hstatus, {}", "csrs sstatus, {}", "csrc sstatus, {}", "csrw sepc, {}",
                in(reg) SPV, in(reg) SPP, in(reg) SPIE, in(reg) self.pc);
            enter_plain_vm(self);
        }
        self.pc = read_csr!("sepc");
        read_csr!("scause")
    }
}
