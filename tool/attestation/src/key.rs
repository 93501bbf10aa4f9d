//! The files of the Ed25519 key: PEM, as OpenSSL reads and writes it.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{SigningKey, VerifyingKey};
use septum_host::{cleanup, files, outlet};

/// Where a system's key is.
pub enum KeyFile {
    /// In the file that `--key` names.
    Named(PathBuf),
    /// Beside this system file, as `.key` and `.pub`.
    Beside(PathBuf),
}

impl KeyFile {
    /// Keeps outputs off its files. A public half without its key is stale, and may be replaced.
    pub fn protect(&self) {
        match self {
            Self::Named(path) => files::note_input(path),
            Self::Beside(system) if system.with_extension("key").exists() => {
                files::note_input(&system.with_extension("key"));
                files::note_input(&system.with_extension("pub"));
            }
            Self::Beside(_) => {}
        }
    }

    /// The key to sign with. The one beside the system file is made if it is missing.
    pub fn signing(&self) -> Result<SigningKey> {
        let path = match self {
            Self::Named(path) => path.clone(),
            Self::Beside(system) => {
                let path = system.with_extension("key");
                if !path.exists() {
                    let is_made = make_key(&path).with_context(|| {
                        format!("cannot make {}; name a key with --key", path.display())
                    })?;
                    if is_made {
                        outlet::say(format_args!(
                            "septum: made the signing key {}, and {} for verifiers. Keep the key secret, and the image, which holds it.",
                            path.display(),
                            path.with_extension("pub").display()
                        ));
                    }
                    self.protect();
                }
                path
            }
        };
        SigningKey::from_pkcs8_pem(&text(&path)?)
            .map_err(|_| anyhow!("{} is not a private Ed25519 key in PEM", path.display()))
    }

    /// The key to verify with, from either half of the pair.
    pub fn verifying(&self) -> Result<VerifyingKey> {
        let path = match self {
            Self::Named(path) => path.clone(),
            Self::Beside(system) => ["pub", "key"]
                .map(|extension| system.with_extension(extension))
                .into_iter()
                .find(|path| path.exists())
                .context("there is no key beside the system file; name one with --key")?,
        };
        let text = text(&path)?;
        VerifyingKey::from_public_key_pem(&text)
            .or_else(|_| SigningKey::from_pkcs8_pem(&text).map(|key| key.verifying_key()))
            .map_err(|_| anyhow!("{} is not an Ed25519 key in PEM", path.display()))
    }
}

fn text(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&files::read(path, 1 << 16)?).into())
}

/// A device's secret: 32 bytes, or their hexadecimal digits.
pub fn read_secret(path: &Path) -> Result<[u8; 32]> {
    let bytes = files::read(path, 1 << 16)?;
    if let Ok(secret) = bytes[..].try_into() {
        return Ok(secret);
    }
    let digits = files::read_text(path, 1 << 16).ok();
    let secret = digits.and_then(|it| hex::FromHex::from_hex(it.text().trim()).ok());
    secret.with_context(|| {
        format!(
            "{} has neither 32 bytes nor 64 hexadecimal digits",
            path.display()
        )
    })
}

/// Writes a new key to `path` and its public half beside it, unless there is a file. Says whether it has.
pub fn make_key(path: &Path) -> Result<bool> {
    let mut secret_key = [0; 32];
    getrandom::fill(&mut secret_key)?;
    // OpenSSL does not read the newer form, which holds the public half as well.
    let pair = KeypairBytes {
        secret_key,
        public_key: None,
    };
    let public = SigningKey::from_bytes(&secret_key).verifying_key();
    let public_path = path.with_extension("pub");
    files::spare_inputs(&public_path)?;
    cleanup::uninterrupted(|| -> Result<bool> {
        // A temporary file is for its owner's eyes only, and stays so.
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("")))?;
        file.write_all(pair.to_pkcs8_pem(LineEnding::LF)?.as_bytes())?;
        match file.persist_noclobber(path) {
            // Another build came first, and both are to use its key.
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            outcome => outcome.map_err(|failure| failure.error)?,
        };
        files::replace(&public_path, &public.to_public_key_pem(LineEnding::LF)?)?;
        Ok(true)
    })
}
