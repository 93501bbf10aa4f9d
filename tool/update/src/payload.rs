//! Writes payloads, and reads them back.

use anyhow::{Context, Result, anyhow, ensure};
use ed25519_dalek::{Signer, SigningKey};
use septum_attestation::Updated;
use septum_host::Size;
use septum_management::Refusal;
use septum_management::payload::{Claims, FORMAT, HEADER_SIZE, Header, MAGIC};
use septum_model::{Model, padded};
use septum_placement::Guest;
use septum_protocols::config::Segment;
use septum_protocols::operation::Boot;
use sha2::{Digest, Sha256};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::configuration::Configuration;

/// The payload that puts `guest` in partition `index`, with the version that its `<update>` has.
pub fn pack(model: &Model, index: usize, guest: &Guest, key: &SigningKey) -> Result<Vec<u8>> {
    let partition = &model.partitions[index];
    let update = partition
        .update
        .as_ref()
        .context("the partition has no <update>")?;
    let mut bytes = vec![0; HEADER_SIZE];
    let mut boot = Boot {
        entry: guest.entry,
        device_tree: guest.tree.place.base,
        ..Boot::new_zeroed()
    };
    for (place, (segment, piece)) in boot
        .segments
        .iter_mut()
        .zip(guest.segments(HEADER_SIZE as u64))
    {
        bytes.resize(segment.source as usize, 0);
        bytes.extend_from_slice(&piece);
        *place = segment;
    }
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    let length = bytes.len() as u64;
    ensure!(
        length <= update.size.value,
        "the payload is too large: it has {}, and the `size` of the <update> of `{}` is {}",
        Size(length),
        partition.name.value,
        Size(update.size.value)
    );
    let claims = Claims {
        magic: MAGIC,
        format: FORMAT,
        length,
        version: update.version,
        name: padded(&partition.name.value),
        configuration: Configuration::of(model, index, guest).digest(),
        digest: Sha256::digest(&bytes[HEADER_SIZE..]).into(),
        boot,
    };
    let signature = key.sign(claims.as_bytes()).to_bytes();
    bytes[..HEADER_SIZE].copy_from_slice(Header { claims, signature }.as_bytes());
    Ok(bytes)
}

/// What a broker measures of a payload that it has loaded. Its signature is the steward's concern.
pub fn unpack(bytes: &[u8]) -> Result<Updated> {
    ensure!(bytes.starts_with(&MAGIC), Refusal::NotAPayload);
    let (Header { claims, .. }, _) =
        Header::read_from_prefix(bytes).map_err(|_| anyhow!(Refusal::CutShort))?;
    ensure!(claims.format == FORMAT, Refusal::OtherFormat);
    let body = bytes
        .get(HEADER_SIZE..claims.length as usize)
        .context(Refusal::CutShort)?;
    ensure!(Sha256::digest(body)[..] == claims.digest, Refusal::Altered);
    let piece = |it: &Segment| bytes.get(it.source as usize..)?.get(..it.size as usize);
    let mut images = [[0; 32]; 3];
    for (digest, part) in images.iter_mut().zip(0..) {
        let mut hash = Sha256::new();
        for segment in claims.boot.segments.iter().filter(|it| it.part == part) {
            hash.update(piece(segment).context(Refusal::Altered)?);
        }
        *digest = hash.finalize().into();
    }
    Ok(Updated {
        name: claims.name,
        version: claims.version,
        images,
    })
}
