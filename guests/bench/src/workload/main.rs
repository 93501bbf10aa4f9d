//! The only program of the benchmark's Linux, where it is `/init`. It times a fixed computation, and
//! then the same with 1,000 interrupts a second from a device, which Linux's own driver handles.
//! Then it times some [`applications`].
//! Each architecture's module has its arguments.

#![no_std]
#![no_main]

mod applications;
#[cfg_attr(target_arch = "aarch64", path = "arm.rs")]
#[cfg_attr(target_arch = "riscv64", path = "riscv.rs")]
mod arch;
#[path = "../linux.rs"]
mod linux;

use core::ffi::{CStr, c_char};
use core::fmt::Write;
use core::hint::black_box;

use arch::{Device, STRIDE, clock};
use linux::{Console, call, finish, sleep};

const MKNODAT: usize = 33;
const OPENAT: usize = 56;
const MMAP: usize = 222;

/// The computation is so many steps, each of which is much shorter than a millisecond.
const STEPS: usize = 20_000;

/// Maps the device's register at a physical address, and the rest of its page.
fn map(address: usize) -> *mut u8 {
    const HERE: usize = -100isize as usize;
    const CHARACTER_DEVICE: usize = 0o020_600;
    const MEM: usize = 0x101;
    const READ_WRITE: usize = 2;
    const PAGE: usize = 0x1000;
    let (name, offset) = (c"/mem".as_ptr() as usize, address % PAGE);
    // SAFETY: the name ends in a NUL, and the kernel maps the page where nothing else is.
    unsafe {
        call(MKNODAT, [HERE, name, CHARACTER_DEVICE, MEM, 0, 0]);
        let file = call(OPENAT, [HERE, name, READ_WRITE, 0, 0, 0]);
        (call(MMAP, [0, PAGE, 3, 1, file, address - offset]) + offset) as *mut u8
    }
}

fn fresh_memory() -> &'static mut [u64] {
    const PRIVATE_ANONYMOUS: usize = 0x22;
    let words = applications::WORDS;
    // SAFETY: the kernel maps zeros where nothing else is, and they are never unmapped.
    unsafe {
        let start = call(MMAP, [0, 8 * words, 3, PRIVATE_ANONYMOUS, usize::MAX, 0]);
        core::slice::from_raw_parts_mut(start as *mut u64, words)
    }
}

/// Shuffles a table, and gives the ticks that it took and the interrupts that were handled.
fn compute(device: Option<&Device>) -> (u64, u64) {
    let mut table: [u16; 4096] = core::array::from_fn(|index| index as u16);
    let (start, frequency) = clock();
    let (mut random, mut due, mut interrupts) = (1u64, start, 0);
    for step in 0..STEPS {
        for index in 0..1024 {
            random = random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            table.swap(index, (random >> 52) as usize);
        }
        black_box(&mut table);
        if let Some(device) = device.filter(|_| step.is_multiple_of(STRIDE) && clock().0 >= due) {
            due += frequency / 1000;
            interrupts += u64::from(device.interrupt());
        }
    }
    (clock().0 - start, interrupts)
}

/// # Safety
/// `argument` must be null, or a C string.
unsafe fn number(argument: *const c_char) -> Option<usize> {
    // SAFETY: the caller's promise.
    let text = (!argument.is_null()).then(|| unsafe { CStr::from_ptr(argument) });
    text?.to_str().ok()?.parse().ok()
}

/// `booted` is the clock at the program's start.
fn run((booted, frequency): (u64, u64), device: Option<Device>) -> ! {
    // Lets the kernel finish what it put off while it booted.
    sleep(2);
    let (quiet, _) = compute(None);
    let loaded = device.map(|device| compute(Some(&device)));

    let _ = writeln!(Console, "probe boot {booted}\nprobe compute {quiet}");
    if let Some((time, interrupts)) = loaded {
        let rate = interrupts * frequency / time;
        let _ = writeln!(Console, "probe interrupted {time}");
        let _ = writeln!(Console, "probe interrupts_per_second {rate}");
    }
    for (name, application) in applications::ALL {
        let (memory, start) = (fresh_memory(), clock().0);
        application(black_box(&mut *memory));
        black_box(memory);
        let _ = writeln!(Console, "probe {name} {}", clock().0 - start);
    }
    finish()
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let _ = writeln!(Console, "{info}\nprobe compute lost");
    finish()
}
