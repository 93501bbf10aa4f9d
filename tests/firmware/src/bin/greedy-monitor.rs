//! A monitor that asks the kernel for all of the address space, and not only for its partition's.

#![no_std]
#![no_main]

use septum_protocols::config::Window;
use septum_protocols::firmware::{Grant, Monitor};

septum_runtime::protection_domain!(main = main);

fn main() -> ! {
    let mut table: Monitor = *septum_runtime::memory::config();
    // The real one is at the address of the virtual one.
    table.finisher = 0;
    let Window { base, size } = table.ram;
    let free = table.grants.iter_mut().filter(|it| it.window.size == 0);
    // The kernel's devices, and all the RAM below and above. Each takes an entry or two.
    let wanted = [
        (0x10_0000, 0x10_1000),
        (0x200_0000, 0x201_0000),
        (1 << 31, base),
        (base + size, 1 << 36),
    ];
    for (grant, (base, end)) in free.zip(wanted.into_iter().filter(|(base, end)| base < end)) {
        *grant = Grant {
            window: Window {
                base,
                size: end - base,
            },
            rights: 7,
            ..Grant::default()
        };
    }
    septum_firmware_monitor::pd::serve(&table)
}
