//! A Linux program that times `/dev/vda`, and UDP to 10.0.0.2. With an argument, it is that other end.
//! Its figures are in ticks, and each is the median of many rounds.

#![no_std]
#![no_main]

mod linux;

use core::arch::naked_asm;
use core::fmt::Write;

use linux::{Console, call, finish, sleep, ticks};

const OPENAT: usize = 56;
const PREAD: usize = 67;
const PWRITE: usize = 68;
const SOCKET: usize = 198;
const BIND: usize = 200;
const CONNECT: usize = 203;
const SENDTO: usize = 206;
const RECVFROM: usize = 207;

const ROUNDS: usize = 101;
const PACKET: usize = 1400;
/// The packets that are sent in a row, of which only the last is answered.
const BURST: u8 = 32;
/// `struct sockaddr_in`, for port 7 of 10.0.0.2.
const OTHER_END: [u8; 16] = [2, 0, 0, 7, 10, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0];

#[repr(align(4096))]
struct Pages([u8; 1 << 20]);

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    #[cfg(target_arch = "aarch64")]
    naked_asm!("ldr x0, [sp]", "b {}", sym start);
    #[cfg(target_arch = "riscv64")]
    naked_asm!("ld a0, (sp)", "tail {}", sym start);
}

extern "C" fn start(arguments: usize) -> ! {
    if arguments > 1 {
        answer()
    }
    // Lets the kernel finish what it put off, and the other end start.
    sleep(3);
    disk();
    network();
    finish()
}

/// Prints what one of the `count` things in a round takes.
fn time(name: &str, count: u64, mut round: impl FnMut(usize)) {
    let mut times: [u64; ROUNDS] = core::array::from_fn(|number| {
        let start = ticks();
        round(number);
        ticks() - start
    });
    times.sort_unstable();
    // If the guest goes idle while the host works on one of QEMU's devices, the clock skips ahead.
    let sound = times.partition_point(|&time| time <= 2 * times[0]);
    let _ = writeln!(Console, "probe {name} {}", times[sound / 2] / count);
}

fn disk() {
    const HERE: usize = -100isize as usize;
    const READ_WRITE: usize = 2;
    const DIRECT: usize = if cfg!(target_arch = "aarch64") {
        0o200_000
    } else {
        0o40_000
    };
    let (name, mut pages) = (c"/dev/vda".as_ptr() as usize, Pages([1; 1 << 20]));
    // SAFETY: the name ends in a NUL.
    let file = unsafe { call(OPENAT, [HERE, name, READ_WRITE | DIRECT, 0, 0, 0]) };
    for (name, number, size) in [
        ("read_4kib", PREAD, 4 << 10),
        ("read_64kib", PREAD, 64 << 10),
        ("write_64kib", PWRITE, 64 << 10),
        ("read_1mib", PREAD, 1 << 20),
    ] {
        time(name, 1, |round| {
            let (buffer, offset) = (pages.0.as_mut_ptr() as usize, round % 8 * size);
            // SAFETY: the pages have that size, at least.
            let done = unsafe { call(number, [file, buffer, size, offset, 0, 0]) };
            assert_eq!(done, size);
        });
    }
}

/// A UDP socket, on which `BIND` or `CONNECT` has been called.
fn socket(number: usize) -> usize {
    // SAFETY: the kernel reads only the address.
    unsafe {
        let socket = call(SOCKET, [2, 2, 0, 0, 0, 0]);
        call(number, [socket, OTHER_END.as_ptr() as usize, 16, 0, 0, 0]);
        socket
    }
}

/// The first byte of a packet is the number that follow it.
fn network() {
    let (socket, mut packet) = (socket(CONNECT), [0; PACKET]);
    let mut exchange = |count: u8| {
        for left in (0..count).rev() {
            packet[0] = left;
            // SAFETY: the kernel reads only the packet.
            unsafe { call(SENDTO, [socket, packet.as_ptr() as usize, PACKET, 0, 0, 0]) };
        }
        let buffer = packet.as_mut_ptr() as usize;
        // SAFETY: it writes only the packet.
        let size = unsafe { call(RECVFROM, [socket, buffer, PACKET, 0, 0, 0]) };
        assert_eq!(size, PACKET);
    };
    time("udp", 2, |_| exchange(1));
    time("udp_in_a_burst", u64::from(BURST) + 1, |_| exchange(BURST));
}

fn answer() -> ! {
    let (socket, mut packet, mut address) = (socket(BIND), [0u8; PACKET], [0u8; 16]);
    loop {
        let (buffer, from) = (packet.as_mut_ptr() as usize, address.as_mut_ptr() as usize);
        let mut size = 16u32;
        let size = &raw mut size as usize;
        // SAFETY: the kernel reads and writes only the packet, the address and its size.
        unsafe {
            call(RECVFROM, [socket, buffer, PACKET, 0, from, size]);
            if packet[0] == 0 {
                call(SENDTO, [socket, buffer, PACKET, 0, from, 16]);
            }
        }
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let _ = writeln!(Console, "{info}");
    finish()
}
