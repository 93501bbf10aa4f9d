//! What `septum pack` writes: a [`Header`], and then a guest's images. `docs/updates.md` has the layout.

use septum_protocols::config::NAME_SIZE;
use septum_protocols::operation::Boot;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// How a payload starts.
pub const MAGIC: [u8; 8] = *b"SEPTUMUP";
/// The version of the format.
pub const FORMAT: u64 = 1;
/// The size of a [`Header`].
pub const HEADER_SIZE: usize = size_of::<Header>();

/// The start of a payload.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    /// What is signed.
    pub claims: Claims,
    /// Its Ed25519 signature.
    pub signature: [u8; 64],
}

/// What the signer says of a payload.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Claims {
    /// [`MAGIC`].
    pub magic: [u8; 8],
    /// [`FORMAT`].
    pub format: u64,
    /// The length of the whole: a multiple of 8.
    pub length: u64,
    /// The guest's version.
    pub version: u64,
    /// The partition that it is for, padded with zeros.
    pub name: [u8; NAME_SIZE],
    /// The SHA-256 of what that partition owns, as its guest sees it.
    pub configuration: [u8; 32],
    /// The SHA-256 of all that follows the header.
    pub digest: [u8; 32],
    /// How it is loaded. Sources count from the start of the payload.
    pub boot: Boot,
}
