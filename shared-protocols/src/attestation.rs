//! Attestation reports, and the pages through which a broker has them signed.
//! `docs/attestation.md` gives the format for those who read it without this crate.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::atomics::atomics;
use crate::config::{MAX_SPIS, NAME_SIZE};

/// How a report starts.
pub const MAGIC: [u8; 8] = *b"SEPTUMAR";
/// The version of the format.
pub const VERSION: u64 = 1;
/// A guest's buffer starts at a multiple of this. The report then fills whole cache lines, so
/// writing it back cannot undo what a guest with its caches off has stored beside it.
pub const ALIGNMENT: u64 = 64;

/// A SHA-256 digest.
pub type Digest = [u8; 32];

/// A signed report.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Report {
    /// What is signed.
    pub body: Body,
    /// Its Ed25519 signature.
    pub signature: [u8; 64],
}

/// What a report says.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Body {
    /// [`MAGIC`].
    pub magic: [u8; 8],
    /// [`VERSION`].
    pub version: u64,
    /// From the build.
    pub declared: Declared,
    /// From the broker.
    pub evidence: Evidence,
}

/// What the tool says of a partition as it builds the image.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Declared {
    /// The partition's name, padded with zeros.
    pub name: [u8; NAME_SIZE],
    /// The whole system: its expansion, and health's table.
    pub system: Digest,
    /// The partition's VMM.
    pub vmm: Digest,
    /// The programs of all PDs but VMMs.
    pub programs: Digest,
}

/// What a broker measures as it loads its guest.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Measured {
    /// What is in the guest's RAM, by [`crate::config::part`].
    pub images: [Digest; 3],
    /// The broker's own table.
    pub table: Digest,
}

/// What a broker says of its guest at the time of a request.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Evidence {
    /// As the guest gave it.
    pub nonce: [u8; 32],
    /// As of the guest's latest start.
    pub measured: Measured,
    /// The number of times that the guest has started.
    pub starts: u64,
    /// The attachable devices that it holds, as bits.
    pub attached: u64,
    /// Its shared interrupts: first the fixed ones, then those that it has registered, then zeros.
    pub lines: [Registration; MAX_SPIS],
}

/// One of a guest's shared interrupts.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Registration {
    /// The number by which the guest knows it.
    pub intid: u16,
    /// Its number on the board.
    pub physical: u16,
    /// See [`crate::config::source`].
    pub source: u8,
    /// Its priority now, as `GICD_IPRIORITYR` reads.
    pub priority: u8,
    /// For an attached device's line: the device's number.
    pub device: u8,
    /// For such a line: its position among the device's.
    pub function: u8,
}

/// An attestation PD's table.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Table {
    /// The secret Ed25519 key, or zeros if that is to be derived from the board's secret.
    pub key: [u8; 32],
    /// What it puts in each report.
    pub declared: Declared,
}

/// A `T` of `WORDS` words that one trusted PD leaves for another, with a serial number.
#[derive(Debug, FromBytes, KnownLayout)]
#[repr(C)]
pub struct Tray<T, const WORDS: usize> {
    /// These come first, so that they can be copied from the start of the page.
    words: [AtomicU64; WORDS],
    serial: AtomicU64,
    contents: PhantomData<T>,
}

/// From a broker to its attestation PD.
pub type ToAttest = Tray<Evidence, { size_of::<Evidence>() / 8 }>;
/// The answer, under the serial number of the question.
pub type FromAttest = Tray<Report, { size_of::<Report>() / 8 }>;

impl<T: FromBytes + IntoBytes + Immutable, const WORDS: usize> Tray<T, WORDS> {
    /// Replaces the contents.
    pub fn post(&self, serial: u64, value: &T) {
        for (word, bytes) in self.words.iter().zip(value.as_bytes().as_chunks().0) {
            word.store(u64::from_le_bytes(*bytes), Relaxed);
        }
        self.serial.store(serial, Release);
    }

    /// The serial number of what was posted last, or 0.
    pub fn serial(&self) -> u64 {
        self.serial.load(Acquire)
    }

    /// A copy of the contents.
    pub fn read(&self) -> T {
        let mut value = T::new_zeroed();
        let chunks = value.as_mut_bytes().as_chunks_mut().0;
        for (word, bytes) in self.words.iter().zip(chunks) {
            *bytes = word.load(Relaxed).to_le_bytes();
        }
        value
    }
}

const _: () = assert!((size_of::<Report>() as u64).is_multiple_of(ALIGNMENT));

atomics!(impl[T, const WORDS: usize] for Tray<T, WORDS>: words, serial, contents);
