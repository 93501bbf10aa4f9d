//! The start of each core, and the end of a guest that panics.

use core::panic::PanicInfo;

use crate::tree::Tree;
use crate::{arch, console, power, println};

/// The most cores that a guest can start.
pub const MAX_CPUS: usize = 8;
pub(crate) const STACK_SHIFT: usize = 16;

unsafe extern "Rust" {
    /// Defined by `entry!`, which checks its type.
    safe fn guest_main(tree: Tree);
}

/// Names the guest's main function, a `fn(Tree)`. The machine powers off when it returns.
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        #[unsafe(no_mangle)]
        fn guest_main(tree: $crate::tree::Tree) {
            $main(tree)
        }
    };
}

/// # Safety
/// Only the first core may come here, once, with the address of a tree that nothing writes.
pub(crate) unsafe fn primary(tree: usize) -> ! {
    // SAFETY: the caller's promise.
    if let Some(tree) = unsafe { Tree::at(tree) } {
        arch::init(tree);
        // SAFETY: likewise.
        unsafe { console::init(tree) };
        guest_main(tree);
    }
    power::power_off()
}

pub(crate) extern "C" fn secondary(main: extern "C" fn()) -> ! {
    main();
    power::cpu_off()
}

/// The number of this core, from 0.
pub fn this_cpu() -> usize {
    arch::start::this_cpu()
}

/// Runs `main` on core `cpu`, which turns off when it returns. The result is PSCI's or SBI's.
pub fn cpu(cpu: usize, main: extern "C" fn()) -> i32 {
    assert!(cpu < MAX_CPUS, "core {cpu} has no stack");
    arch::start::cpu(cpu, main)
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    println!("core {} {info}", this_cpu());
    power::power_off()
}
