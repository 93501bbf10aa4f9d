//! Shared memory and doorbells from the user space of a stock Linux.
//! Under the name `septum-vsock` it runs [`vsock`] instead.

#![no_std]
#![no_main]

mod vsock;

use core::fmt;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};

use septum_linux::doorbell::Doorbell;
use septum_linux::system::{self, Errno};
use septum_linux::tree::Memory;
use septum_telemetry::Telemetry;

septum_linux::program!(choose);

const USAGE: &str = "\
usage: septum-shm list                     the shared memories
       septum-shm read NAME OFFSET         print the 64-bit word at a byte offset
       septum-shm write NAME OFFSET VALUE  store one
       septum-shm ring NAME                interrupt the other members
       septum-shm wait NAME                sleep until another member rings
       septum-shm telemetry                print what each control loop publishes";

macro_rules! println {
    ($($argument:tt)*) => { system::print_line(system::STDOUT, format_args!($($argument)*)) };
}

enum Error<'a> {
    Usage,
    NoSuchMemory(&'a str),
    NoDoorbell(&'a str),
    NoTelemetry,
    NotANumber(&'a str),
    BadOffset(&'a str),
    ReadOnly(&'a str),
    System(&'static str, Errno),
}

impl fmt::Display for Error<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Usage => write!(f, "unknown command, or wrong arguments\n{USAGE}"),
            Self::NoSuchMemory(name) => write!(f, "no shared memory is called {name}"),
            Self::NoDoorbell(name) => write!(f, "{name} has no doorbell in /dev"),
            Self::NoTelemetry => write!(f, "no shared memory holds telemetry"),
            Self::NotANumber(text) => write!(f, "{text} is not a 64-bit number"),
            Self::BadOffset(text) => {
                write!(f, "offset {text} is past the end, or not a multiple of 8")
            }
            Self::ReadOnly(name) => write!(f, "{name} is read-only for this partition"),
            Self::System(action, errno) => write!(f, "cannot {action}: {errno}"),
        }
    }
}

fn number(text: &str) -> Result<u64, Error<'_>> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
    u64::from_str_radix(digits, radix).map_err(|_| Error::NotANumber(text))
}

fn named(name: &str) -> Result<Memory, Error<'_>> {
    Memory::find(|memory| (memory.name == name).then_some(memory)).ok_or(Error::NoSuchMemory(name))
}

fn map(memory: &Memory, writable: bool) -> Result<&'static [AtomicU64], Error<'static>> {
    (memory.map(writable)).map_err(|errno| Error::System("map /dev/mem", errno))
}

fn word<'a>(
    name: &'a str,
    offset: &'a str,
    writable: bool,
) -> Result<&'static AtomicU64, Error<'a>> {
    let (memory, bytes) = (named(name)?, number(offset)? as usize);
    // The store would stop the whole partition, not just this program.
    if writable && memory.read_only {
        return Err(Error::ReadOnly(name));
    }
    let word = map(&memory, writable)?.get(bytes / 8);
    word.filter(|_| bytes.is_multiple_of(8))
        .ok_or(Error::BadOffset(offset))
}

fn doorbell(name: &str) -> Result<Doorbell, Error<'_>> {
    named(name)?
        .doorbell
        .and_then(Doorbell::open)
        .ok_or(Error::NoDoorbell(name))
}

fn list() {
    Memory::find(
        |Memory {
             name,
             address,
             size,
             read_only,
             ..
         }| {
            let access = if read_only { "r" } else { "rw" };
            println!("{name}: {size} bytes, {access}, at {address:#x}");
            None::<()>
        },
    );
}

fn wait(name: &str) -> Result<(), Error<'_>> {
    let failed = |errno| Error::System("wait for the doorbell", errno);
    let listener = doorbell(name)?.listen().map_err(failed)?;
    println!("{name}: waiting");
    listener.wait().map_err(failed)?;
    println!("{name}: rung");
    Ok(())
}

fn telemetry() -> Result<(), Error<'static>> {
    let mut outcome = Err(Error::NoTelemetry);
    let failure = Memory::find(|memory| {
        let words = match map(&memory, false) {
            Ok(words) => words,
            Err(error) => return Some(error),
        };
        let telemetry = Telemetry::read(words.first_chunk()?)?;
        println!("{}: {telemetry}", memory.name);
        outcome = Ok(());
        None
    });
    failure.map_or(outcome, Err)
}

/// One more than any command takes, so that a surplus shows.
type Arguments<'a> = [Option<&'a str>; 5];

fn run(arguments: Arguments) -> Result<(), Error> {
    match arguments {
        [Some("list"), None, ..] => list(),
        [Some("read"), Some(name), Some(offset), None, ..] => {
            println!("{:#x}", word(name, offset, false)?.load(SeqCst));
        }
        [Some("write"), Some(name), Some(offset), Some(value), None] => {
            word(name, offset, true)?.store(number(value)?, SeqCst);
        }
        [Some("ring"), Some(name), None, ..] => {
            doorbell(name)?
                .ring()
                .map_err(|errno| Error::System("ring the doorbell", errno))?;
        }
        [Some("wait"), Some(name), None, ..] => wait(name)?,
        [Some("telemetry"), None, ..] => telemetry()?,
        _ => return Err(Error::Usage),
    }
    Ok(())
}

fn choose(arguments: system::Arguments) -> usize {
    let is_vsock = arguments.next().is_some_and(|name| name.ends_with("vsock"));
    let main = if is_vsock { vsock::main } else { main };
    main(core::array::from_fn(|_| arguments.next()))
}

/// Returns the exit status.
fn main(arguments: Arguments) -> usize {
    let Err(error) = run(arguments) else {
        return 0;
    };
    system::print_line(system::STDERR, format_args!("septum-shm: {error}"));
    if matches!(error, Error::Usage) { 2 } else { 1 }
}
