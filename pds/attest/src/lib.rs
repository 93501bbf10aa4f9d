//! Turns a broker's evidence into a signed report.

#![no_std]
#![forbid(unsafe_code)]

use ed25519_dalek::{Signer, SigningKey};
use septum_protocols::attestation::{Body, Declared, Evidence, MAGIC, Report, VERSION};
use zerocopy::IntoBytes;

/// The report of the partition that `declared` describes.
pub fn sign(key: &SigningKey, declared: Declared, evidence: Evidence) -> Report {
    let body = Body {
        magic: MAGIC,
        version: VERSION,
        declared,
        evidence,
    };
    Report {
        signature: key.sign(body.as_bytes()).to_bytes(),
        body,
    }
}
