//! A monitor that asks the kernel for all of the address space, and not only for its partition's.
//! Where there is no guest, it asks for fences that no honest monitor passes on. Under the sandbox it is
//! honest instead, but crashes in its first life.

#![no_std]
#![no_main]

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use septum_protocols::config::Window;
use septum_protocols::firmware::{self, Context, Grant, Monitor, action, flag, policy};
use septum_protocols::riscv::sbi::{RFENCE, SRST};
use septum_protocols::sel4::IPC_BUFFER;
use septum_runtime::memory::Table;

septum_runtime::protection_domain!(main = main);

/// Has the kernel fence no hart, the vCPU's own and all, and then powers the partition off. With
/// nothing in reach, the vCPU exits as soon as it goes on.
fn fence(hart: u64) -> ! {
    let context = (IPC_BUFFER + firmware::CONTEXT) as *mut Context;
    let fences = [(0, hart), (1, hart), (0, u64::MAX)].map(|harts| (RFENCE, harts));
    let mut calls = fences.into_iter();
    loop {
        let (extension, (first, second)) = calls.next().unwrap_or((SRST, (0, 0)));
        // SAFETY: the context is this PD's alone, and the kernel changes it only during the call.
        let context = unsafe {
            core::arch::asm!("ecall", in("a7") firmware::RUN, options(nostack));
            &mut *context
        };
        let x = &mut context.registers.x;
        (x[10], x[11], x[16], x[17]) = (first, second, 0, extension);
        (context.action, context.deadline) = (action::CALL, u64::MAX);
        context.flags = flag::FIRMWARE | flag::NEW_VIEWS;
    }
}

fn main() -> ! {
    static TABLE: Table<Monitor> = Table::config();
    let mut table = *TABLE.get();
    if table.has_guest == 0 {
        fence(table.harts[0].id);
    }
    if table.policy == policy::SANDBOX {
        static HAS_LIVED: AtomicBool = AtomicBool::new(false);
        if !HAS_LIVED.swap(true, Relaxed) && table.vcpu + 1 == table.vcpus {
            // SAFETY: the kernel changes only the context, to which there is no reference.
            unsafe { core::arch::asm!("ecall", in("a7") firmware::RUN, options(nostack)) };
            septum_runtime::crash()
        }
        septum_firmware_monitor::pd::serve(&table)
    }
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
