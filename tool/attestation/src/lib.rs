//! What attestation reports say of a system: put into its image by [`seal`], and worked out again
//! by [`verify`].

#![forbid(unsafe_code)]

mod key;
mod seal;
mod subject;
mod verify;

pub use key::{KeyFile, make_key, read_secret};
pub use seal::seal;
pub use subject::Subject;
pub use verify::{Signer, Updated, read_report, verify};
