//! The few Linux system calls that the programs need. Doing without a C library lets them build for
//! the same Rust target as the bare-metal code.

use core::arch::{asm, naked_asm};
use core::ffi::{CStr, c_char};
use core::fmt::{self, Write};
use core::sync::atomic::AtomicU64;

const IOCTL: usize = 29;
const FLOCK: usize = 32;
const OPENAT: usize = 56;
const CLOSE: usize = 57;
const GETDENTS64: usize = 61;
const READ: usize = 63;
const WRITE: usize = 64;
const PPOLL: usize = 73;
const EXIT_GROUP: usize = 94;
const NANOSLEEP: usize = 101;
const SOCKET: usize = 198;
const BIND: usize = 200;
const LISTEN: usize = 201;
const ACCEPT: usize = 202;
const CONNECT: usize = 203;
const SENDTO: usize = 206;
const SHUTDOWN: usize = 210;
const MMAP: usize = 222;

const AT_FDCWD: isize = -100;
const O_RDWR: usize = 2;
const PROT_READ: usize = 1;
const PROT_WRITE: usize = 2;
const MAP_SHARED: usize = 1;
const ENAMETOOLONG: Errno = Errno(36);

/// The family of vsock's addresses.
pub const AF_VSOCK: usize = 40;
/// The descriptor of standard output.
pub const STDOUT: usize = 1;
/// That of standard error.
pub const STDERR: usize = 2;

/// Why a system call failed.
#[derive(Clone, Copy)]
pub struct Errno(pub usize);

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.0 {
            1 | 13 => "permission denied",
            2 => "no such file",
            5 => "input or output has failed",
            16 => "it is busy",
            21 => "it is a folder",
            28 => "no space is left",
            30 => "the file system is read-only",
            other => return write!(f, "errno {other}"),
        })
    }
}

/// # Safety
/// The arguments must be valid for the call, and it may write only memory that the caller may.
unsafe fn call<const N: usize>(number: usize, given: [usize; N]) -> Result<usize, Errno> {
    let mut x = [0; 6];
    x[..N].copy_from_slice(&given);
    #[cfg(target_arch = "riscv64")]
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "ecall", in("a7") number, inout("a0") x[0],
            in("a1") x[1], in("a2") x[2], in("a3") x[3], in("a4") x[4], in("a5") x[5],
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "svc #0", in("x8") number, inout("x0") x[0],
            in("x1") x[1], in("x2") x[2], in("x3") x[3], in("x4") x[4], in("x5") x[5],
        );
    }
    match x[0].wrapping_neg() {
        errno @ 1..4096 => Err(Errno(errno)),
        _ => Ok(x[0]),
    }
}

/// An open file.
pub struct File(pub usize);

impl File {
    /// Opens one that exists.
    pub fn open(path: fmt::Arguments, writable: bool) -> Result<Self, Errno> {
        Self::open_with(path, if writable { O_RDWR } else { 0 })
    }

    /// Makes one that only its owner can read, or empties one that exists.
    pub fn create(path: fmt::Arguments) -> Result<Self, Errno> {
        const WRITE_CREATE_TRUNCATE: usize = 0o1101;
        Self::open_with(path, WRITE_CREATE_TRUNCATE)
    }

    fn open_with(path: fmt::Arguments, flags: usize) -> Result<Self, Errno> {
        let mut text = heapless::String::<512>::new();
        write!(text, "{path}\0").map_err(|_| ENAMETOOLONG)?;
        // SAFETY: the path ends in a NUL.
        unsafe {
            call(
                OPENAT,
                [AT_FDCWD as usize, text.as_ptr() as usize, flags, 0o600],
            )
        }
        .map(Self)
    }

    /// Waits until no other process has locked it. The lock goes when this is closed.
    pub fn lock(self) -> Result<Self, Errno> {
        const LOCK_EX: usize = 2;
        // SAFETY: this touches no memory.
        unsafe { call(FLOCK, [self.0, LOCK_EX]) }.map(|_| self)
    }

    fn fill<'a>(&self, number: usize, buffer: &'a mut [u8]) -> Result<&'a [u8], Errno> {
        // SAFETY: both calls that come here write no more than the length given.
        let length = unsafe { call(number, [self.0, buffer.as_mut_ptr() as usize, buffer.len()]) }?;
        Ok(&buffer[..length])
    }

    /// Reads its next bytes, or none at its end.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8], Errno> {
        self.fill(READ, buffer)
    }

    /// Writes all the bytes.
    pub fn write_all(&self, mut bytes: &[u8]) -> Result<(), Errno> {
        while !bytes.is_empty() {
            // SAFETY: the kernel reads only the bytes.
            let done = unsafe { call(WRITE, [self.0, bytes.as_ptr() as usize, bytes.len()]) }?;
            bytes = &bytes[done..];
        }
        Ok(())
    }

    /// Whether the other end of a socket still receives.
    pub fn is_heard(&self) -> bool {
        const MSG_NOSIGNAL: usize = 0x4000;
        // SAFETY: this sends no bytes.
        unsafe { call(SENDTO, [self.0, 0, 0, MSG_NOSIGNAL]) }.is_ok()
    }

    /// Whether it is a terminal.
    pub fn is_terminal(&self) -> bool {
        const TCGETS: usize = 0x5401;
        let mut settings = [0u8; 64];
        // SAFETY: `struct termios` is smaller than that.
        unsafe { call(IOCTL, [self.0, TCGETS, settings.as_mut_ptr() as usize]) }.is_ok()
    }

    /// A stream socket, on which `BIND` or `CONNECT` has been called.
    fn socket(number: usize, address: [u32; 4]) -> Result<Self, Errno> {
        // SAFETY: the kernel reads only the address.
        unsafe {
            let socket = Self(call(SOCKET, [AF_VSOCK, 1])?);
            call(
                number,
                [socket.0, address.as_ptr() as usize, size_of_val(&address)],
            )?;
            Ok(socket)
        }
    }

    /// Connects to a `struct sockaddr_vm`.
    pub fn connect(address: [u32; 4]) -> Result<Self, Errno> {
        Self::socket(CONNECT, address)
    }

    /// Waits for one connection to such an address.
    pub fn accept(address: [u32; 4]) -> Result<Self, Errno> {
        let listener = Self::socket(BIND, address)?;
        // SAFETY: these touch no memory.
        unsafe { call(LISTEN, [listener.0, 1]).and_then(|_| call(ACCEPT, [listener.0])) }.map(Self)
    }

    /// Tells the other end of a socket that no more will come.
    pub fn finish_sending(&self) -> Result<(), Errno> {
        // SAFETY: this touches no memory.
        unsafe { call(SHUTDOWN, [self.0, 1]) }.map(drop)
    }

    /// Offers each name in this folder to `visit`, until it has a result.
    pub fn find_entry<T>(&self, mut visit: impl FnMut(&str) -> Option<T>) -> Option<T> {
        let mut buffer = [0; 1024];
        loop {
            let mut entries = self
                .fill(GETDENTS64, &mut buffer)
                .ok()
                .filter(|e| !e.is_empty())?;
            // In `struct linux_dirent64` the length is at 16 and the name at 19.
            while let Some(&[low, high]) = entries.get(16..18) {
                let name = CStr::from_bytes_until_nul(&entries[19..]).ok()?;
                if let Some(result) = name.to_str().ok().and_then(&mut visit) {
                    return Some(result);
                }
                entries = &entries[u16::from_le_bytes([low, high]).into()..];
            }
        }
    }

    /// Makes the ioctl `number` of the driver `kind`, which reads (1) or writes (2) `argument`, or
    /// both, as `direction` says.
    ///
    /// # Safety
    /// `T` must be the structure that this ioctl takes.
    pub unsafe fn ioctl<T>(
        &self,
        direction: usize,
        kind: usize,
        number: usize,
        argument: &mut T,
    ) -> Result<(), Errno> {
        let request = direction << 30 | size_of::<T>() << 16 | kind << 8 | number;
        // SAFETY: the caller's promise.
        unsafe { call(IOCTL, [self.0, request, &raw mut *argument as usize]) }.map(drop)
    }

    /// Maps `size` bytes from `offset`, for the rest of the program's life.
    pub fn map(
        &self,
        offset: usize,
        size: usize,
        writable: bool,
    ) -> Result<&'static [AtomicU64], Errno> {
        let protection = if writable {
            PROT_READ | PROT_WRITE
        } else {
            PROT_READ
        };
        // SAFETY: the kernel picks unused, aligned addresses, and they are never unmapped.
        // Atomics allow for other writers.
        unsafe {
            let address = call(MMAP, [0, size, protection, MAP_SHARED, self.0, offset])?;
            Ok(core::slice::from_raw_parts(
                address as *const AtomicU64,
                size / 8,
            ))
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: closing touches no memory.
        let _ = unsafe { call(CLOSE, [self.0]) };
    }
}

/// Waits until some of the files can be read, and says which.
pub fn poll<const N: usize>(files: [Option<&File>; N]) -> Result<[bool; N], Errno> {
    // `struct pollfd`: a descriptor, `POLLIN`, and the events that have come.
    let mut entries = files.map(|file| file.map_or(u32::MAX.into(), |it| it.0 as u64) | 1 << 32);
    // SAFETY: the kernel writes only the entries.
    unsafe { call(PPOLL, [entries.as_mut_ptr() as usize, N]) }?;
    Ok(entries.map(|entry| entry >> 48 != 0))
}

/// Prints a line in one write, so that other output cannot split it. A very long one is cut short.
pub fn print_line(descriptor: usize, line: fmt::Arguments) {
    let mut text = heapless::String::<1024>::new();
    let _ = writeln!(text, "{line}");
    // SAFETY: the kernel reads only the text.
    let _ = unsafe { call(WRITE, [descriptor, text.as_ptr() as usize, text.len()]) };
}

/// Sleeps for less than a second.
pub fn sleep(microseconds: u64) {
    let time = [0, 1_000 * microseconds];
    // SAFETY: the kernel reads only the time.
    let _ = unsafe { call(NANOSLEEP, [time.as_ptr() as usize]) };
}

/// Ends the program.
pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: exiting touches no memory.
        let _ = unsafe { call(EXIT_GROUP, [status]) };
    }
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    #[cfg(target_arch = "aarch64")]
    naked_asm!("ldr x0, [sp]", "add x1, sp, #8", "b {}", sym start);
    #[cfg(target_arch = "riscv64")]
    naked_asm!("ld a0, (sp)", "addi a1, sp, 8", "tail {}", sym start);
}

/// A program's name, and then its arguments.
pub type Arguments<'a> = &'a mut dyn Iterator<Item = &'static str>;

unsafe extern "Rust" {
    /// Defined by `program!`, which checks its type.
    safe fn linux_main(arguments: Arguments) -> usize;
}

/// Names a program's main function, which takes its [`Arguments`] and returns its exit status.
#[macro_export]
macro_rules! program {
    ($main:path) => {
        #[unsafe(no_mangle)]
        fn linux_main(arguments: $crate::system::Arguments) -> usize {
            $main(arguments)
        }
    };
}

extern "C" fn start(count: usize, arguments: *const *const c_char) -> ! {
    exit(linux_main(&mut (0..count).map(|index| {
        // SAFETY: the kernel leaves `count` pointers to C strings on the stack.
        unsafe { CStr::from_ptr(*arguments.add(index)) }
            .to_str()
            .unwrap_or("\u{fffd}")
    })))
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    print_line(STDERR, format_args!("{info}"));
    exit(101)
}
