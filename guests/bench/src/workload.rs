//! The only program of the benchmark's Linux, where it is `/init`. It times a fixed computation, and
//! then the same with 1,000 interrupts a second from the PL031 whose address is its argument.

#![no_std]
#![no_main]

use core::arch::{asm, naked_asm};
use core::ffi::{CStr, c_char};
use core::fmt::{self, Write};
use core::hint::black_box;

const MKNODAT: usize = 33;
const OPENAT: usize = 56;
const WRITE: usize = 64;
const NANOSLEEP: usize = 101;
const MMAP: usize = 222;

/// The computation is so many steps, each of which is much shorter than a millisecond.
const STEPS: usize = 20_000;

/// # Safety
/// The arguments must be valid for the call, and it may write no memory.
unsafe fn call(number: usize, x: [usize; 6]) -> usize {
    let result: isize;
    #[cfg(target_arch = "riscv64")]
    // SAFETY: the caller's promise.
    unsafe {
        asm!("ecall", in("a7") number, inout("a0") x[0] => result,
            in("a1") x[1], in("a2") x[2], in("a3") x[3], in("a4") x[4], in("a5") x[5]);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller's promise.
    unsafe {
        asm!("svc #0", in("x8") number, inout("x0") x[0] => result,
            in("x1") x[1], in("x2") x[2], in("x3") x[3], in("x4") x[4], in("x5") x[5]);
    }
    assert!(!(-4095..0).contains(&result), "call {number}: {result}");
    result as usize
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the kernel reads only the text.
        unsafe { call(WRITE, [1, text.as_ptr() as usize, text.len(), 0, 0, 0]) };
        Ok(())
    }
}

fn sleep(seconds: u64) {
    let time = [seconds, 0];
    // SAFETY: the kernel reads only the time.
    unsafe { call(NANOSLEEP, [time.as_ptr() as usize, 0, 0, 0, 0, 0]) };
}

/// Nanoseconds, from the 10 MHz counter of QEMU's `virt`, and their frequency.
#[cfg(target_arch = "riscv64")]
fn clock() -> (u64, u64) {
    let now: u64;
    // SAFETY: Linux lets programs read it.
    unsafe { asm!("rdtime {}", out(reg) now) };
    (now * 100, 1_000_000_000)
}

/// The counter, and its frequency.
#[cfg(target_arch = "aarch64")]
fn clock() -> (u64, u64) {
    let (now, frequency);
    // SAFETY: Linux lets programs read both.
    unsafe { asm!("mrs {}, cntvct_el0", "mrs {}, cntfrq_el0", out(reg) now, out(reg) frequency) };
    (now, frequency)
}

/// A PL031, whose interrupts Linux's own driver takes.
struct Rtc(*mut u32);

impl Rtc {
    fn map(address: usize) -> Self {
        const HERE: usize = -100isize as usize;
        const CHARACTER_DEVICE: usize = 0o020_600;
        const MEM: usize = 0x101;
        const READ_WRITE: usize = 2;
        let name = c"/mem".as_ptr() as usize;
        // SAFETY: the name ends in a NUL, and the kernel maps the page where nothing else is.
        unsafe {
            call(MKNODAT, [HERE, name, CHARACTER_DEVICE, MEM, 0, 0]);
            let file = call(OPENAT, [HERE, name, READ_WRITE, 0, 0, 0]);
            Self(call(MMAP, [0, 0x1000, 3, 1, file, address]) as *mut u32)
        }
    }

    /// Sets the alarm off, and says whether the driver has cleared it by the next instruction.
    fn interrupt(&self) -> bool {
        const RTCMR: usize = 0x04;
        const RTCIMSC: usize = 0x10;
        const RTCRIS: usize = 0x14;
        // SAFETY: these are registers in the mapped page.
        unsafe {
            self.0.byte_add(RTCIMSC).write_volatile(1);
            self.0
                .byte_add(RTCMR)
                .write_volatile(self.0.read_volatile());
            self.0.byte_add(RTCRIS).read_volatile() == 0
        }
    }
}

/// Shuffles a table, and gives the ticks that it took and the interrupts that were handled.
fn compute(rtc: Option<&Rtc>) -> (u64, u64) {
    let mut table: [u16; 4096] = core::array::from_fn(|index| index as u16);
    let (start, frequency) = clock();
    let (mut random, mut due, mut interrupts) = (1u64, start, 0);
    for _ in 0..STEPS {
        for index in 0..1024 {
            random = random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            table.swap(index, (random >> 52) as usize);
        }
        black_box(&mut table);
        if let Some(rtc) = rtc.filter(|_| clock().0 >= due) {
            due += frequency / 1000;
            interrupts += u64::from(rtc.interrupt());
        }
    }
    (clock().0 - start, interrupts)
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    #[cfg(target_arch = "aarch64")]
    naked_asm!("ldr x0, [sp, #16]", "b {}", sym start);
    #[cfg(target_arch = "riscv64")]
    naked_asm!("ld a0, 16(sp)", "tail {}", sym start);
}

extern "C" fn start(argument: *const c_char) -> ! {
    let (booted, frequency) = clock();
    // SAFETY: the kernel leaves pointers to C strings on the stack, and then a null one.
    let argument = (!argument.is_null()).then(|| unsafe { CStr::from_ptr(argument) });
    let rtc = argument.and_then(|text| text.to_str().ok()?.parse().ok());
    let rtc = rtc.map(Rtc::map);
    // Lets the kernel finish what it put off while it booted.
    sleep(2);
    let (quiet, _) = compute(None);
    let loaded = rtc.map(|rtc| compute(Some(&rtc)));

    let _ = writeln!(Console, "probe boot {booted}\nprobe compute {quiet}");
    if let Some((time, interrupts)) = loaded {
        let rate = interrupts * frequency / time;
        let _ = writeln!(Console, "probe interrupted {time}");
        let _ = writeln!(Console, "probe interrupts_per_second {rate}");
    }
    finish()
}

fn finish() -> ! {
    let _ = writeln!(Console, "probe done");
    loop {
        sleep(3600);
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let _ = writeln!(Console, "{info}\nprobe compute lost");
    finish()
}
