//! Turns a broker's evidence into a signed report.

#![no_std]
#![forbid(unsafe_code)]

use ed25519_dalek::{Signer, SigningKey};
use hkdf::Hkdf;
use septum_protocols::attestation::{Body, Declared, Evidence, MAGIC, Measured, Report, VERSION};
use sha2::Sha512;
use zerocopy::IntoBytes;

/// The key of one guest, in one system, on the device that has this secret.
pub fn derive(secret: &[u8; 32], declared: &Declared, measured: &Measured) -> SigningKey {
    let (mut key, context) = ([0; 32], [declared.as_bytes(), measured.as_bytes()]);
    // That fails only for keys of thousands of bytes.
    let _ = Hkdf::<Sha512>::new(Some(&MAGIC), secret).expand_multi_info(&context, &mut key);
    SigningKey::from_bytes(&key)
}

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
