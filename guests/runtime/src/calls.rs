//! Septum's own calls: attaching devices, and attestation.

pub use septum_protocols::calls::Error;
use septum_protocols::{attestation, calls};

use crate::tree::{Node, Tree};

/// Makes any of the calls, and returns its value.
///
/// # Safety
/// Whatever memory the call writes must be the caller's to write.
pub unsafe fn raw(function: u32, arguments: [usize; 6]) -> Result<u64, Error> {
    // SAFETY: the caller's promise.
    Error::check(unsafe { crate::arch::call(function, arguments) })
}

fn call(function: u32, arguments: [usize; 6]) -> Result<(), Error> {
    // SAFETY: of these calls only `ATTEST` writes memory, and `attest` lends it its buffer.
    unsafe { raw(function, arguments) }.map(drop)
}

/// A device that this guest may attach, by its number.
#[derive(Clone, Copy, Debug)]
pub struct Attachable(pub usize);

impl Attachable {
    /// The first such device that is compatible with `model`, and its node.
    pub fn find(tree: Tree, model: &str) -> Option<(Self, Node)> {
        let number = |node: Node| Some((Self(node.cell("septum,attachable", 0)? as usize), node));
        let mut nodes = tree.nodes().filter(|node| node.is_compatible(model));
        nodes.find_map(number)
    }

    /// Takes the device. Until then, touching its registers is a fault.
    pub fn attach(self) -> Result<(), Error> {
        call(calls::ATTACH, [self.0, 0, 0, 0, 0, 0])
    }

    /// Makes the device's interrupt at position `function` the SPI `line`, which is disabled.
    pub fn register(self, function: usize, line: u32, priority: u8) -> Result<(), Error> {
        let arguments = [self.0, function, line as usize, priority.into(), 0, 0];
        call(calls::REGISTER, arguments)
    }

    /// Gives the device up, with its lines.
    pub fn detach(self) -> Result<(), Error> {
        call(calls::DETACH, [self.0, 0, 0, 0, 0, 0])
    }
}

/// A signed attestation report.
#[repr(C, align(64))]
pub struct Report(pub [u8; size_of::<attestation::Report>()]);

/// Gets a report that is bound to `nonce`.
pub fn attest(nonce: &[u8; 32]) -> Result<Report, Error> {
    let mut report = Report([0; size_of::<Report>()]);
    // With the MMU off, an address is a guest-physical one.
    let buffer = (&raw mut report).expose_provenance();
    let mut arguments = [buffer, size_of::<Report>(), 0, 0, 0, 0];
    for (word, bytes) in arguments[2..].iter_mut().zip(nonce.as_chunks().0) {
        *word = usize::from_le_bytes(*bytes);
    }
    call(calls::ATTEST, arguments).map(|()| report)
}
