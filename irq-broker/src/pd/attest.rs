//! Measuring the guest, and the pages that are shared with the attestation PD.

use septum_irq_broker::table::RamRange;
use septum_protocols::attestation::{Evidence, FromAttest, Measured, ToAttest};
use septum_protocols::wiring::attest::{FROM_ATTEST, TO_ATTEST};
use septum_runtime::memory::{self, PdAddress, Region};
use sha2::{Digest, Sha256};
use zerocopy::IntoBytes;

use crate::guest::Guest;

pub fn measure(guest: Guest, slot: u8) -> Option<Measured> {
    let (config, boot) = (guest.table.config, guest.boot(slot)?);
    let mut measured = Measured {
        table: Sha256::digest(config.as_bytes()).into(),
        ..Measured::default()
    };
    for (digest, part) in measured.images.iter_mut().zip(0..) {
        let mut hash = Sha256::new();
        for segment in boot.segments.iter().filter(|it| it.part == part) {
            absorb(
                &mut hash,
                guest.ram.part(segment.destination, segment.size)?,
            );
        }
        *digest = hash.finalize().into();
    }
    Some(measured)
}

/// Hashes a region from private copies: of blocks, and then of the bytes that are left.
fn absorb(hash: &mut Sha256, region: Region) {
    let mut offset = 0;
    while let Some(block) = region.read::<[u8; 1024]>(offset) {
        hash.update(block.as_slice());
        offset += block.len() as u64;
    }
    while let Some(byte) = region.read::<[u8; 1]>(offset) {
        hash.update(byte);
        offset += 1;
    }
}

pub fn submit(serial: u64, evidence: &Evidence) {
    memory::atomics::<ToAttest>(PdAddress(TO_ATTEST)).post(serial, evidence);
}

/// Fills the guest's buffer, which has the size of a report, if the one for `serial` is ready.
pub fn collect(guest: Guest, serial: u64, buffer: RamRange) -> Option<()> {
    if memory::atomics::<FromAttest>(PdAddress(FROM_ATTEST)).serial() != serial {
        return None;
    }
    let report = Region::new(PdAddress(FROM_ATTEST), buffer.size())?;
    let buffer = guest.bytes(buffer)?;
    // A stale line would be written back whole, over what an uncached guest has stored.
    buffer.write_back();
    report.copy_to(buffer, 0)
}
