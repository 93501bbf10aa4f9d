//! What any program for a VM needs: its start, its calls, and a console that the hypervisor emulates.

use core::arch::{asm, global_asm};
use core::fmt;

use septum_protocols::riscv::cove::{ADD_MMIO_REGION, COVG};
use septum_protocols::riscv::sbi::SRST;

pub const PAGE: usize = 0x1000;
const CONSOLE: usize = 0x1000_0000;

global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start",
    "_start: lla sp, stack_top",
    "tail {main}",
    ".text",
    main = sym crate::main,
);

/// One of the two pages that the linker's script leaves spare.
pub fn spare_page(number: usize) -> *mut u64 {
    unsafe extern "C" {
        static stack_top: u8;
    }
    (&raw const stack_top as usize + number * PAGE) as *mut u64
}

/// Makes a call that writes only a [`spare_page`].
pub fn call(extension: u64, function: u64, [mut a0, mut a1]: [usize; 2]) -> Result<usize, isize> {
    // SAFETY: no Rust object is in those pages.
    unsafe {
        asm!("ecall", inout("a0") a0, inout("a1") a1, in("a2") 0, in("a6") function, in("a7") extension)
    };
    if a0 == 0 { Ok(a1) } else { Err(a0 as isize) }
}

pub struct Console;

impl Console {
    pub fn open() -> Self {
        call(COVG, ADD_MMIO_REGION, [CONSOLE, PAGE]).expect("no room for the console");
        Self
    }
}

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: nothing is mapped there.
        text.bytes()
            .for_each(|byte| unsafe { (CONSOLE as *mut u8).write_volatile(byte) });
        Ok(())
    }
}

pub fn power_off() -> ! {
    loop {
        _ = call(SRST, 0, [0, 0]);
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    _ = fmt::write(&mut Console, format_args!("vm: {info}\n"));
    power_off()
}
