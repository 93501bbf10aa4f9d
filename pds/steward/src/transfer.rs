//! Takes a payload into a spare slot, and checks it there.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ed25519_dalek::{Signature, VerifyingKey};
use septum_management::payload::{Claims, FORMAT, HEADER_SIZE, Header, MAGIC};
use septum_management::steward::Table;
use septum_management::{Data, Question, Refusal};
use sha2::{Digest, Sha256};
use zerocopy::{FromZeros, IntoBytes};

/// A payload that is on its way. Holding one proves that its claims are signed, that they are for this
/// partition as it is, and that all which they would load fits.
pub struct Transfer<'a> {
    /// Who sends it.
    pub manager: usize,
    pub claims: Claims,
    slot: &'a [AtomicU64],
    /// The number of bytes so far, with the header's.
    received: u64,
    /// Of those after the header, as they are in the slot.
    hash: Sha256,
}

fn require(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(otherwise)
}

/// What a payload must match.
pub struct Target<'a> {
    pub table: &'a Table,
    pub name: &'a [u8],
    /// That of the last good guest.
    pub version: u64,
}

impl<'a> Transfer<'a> {
    /// Checks a header of `length` bytes. Nothing in it is believed until its signature is.
    pub fn begin(
        target: Target,
        manager: usize,
        (data, length): (Data, u64),
        slot: &'a [AtomicU64],
    ) -> Result<Self, Refusal> {
        let mut header = Header::new_zeroed();
        data.read(0, header.as_mut_bytes());
        let Header { claims, signature } = header;
        require(length >= 8 && claims.magic == MAGIC, Refusal::NotAPayload)?;
        require(length >= HEADER_SIZE as u64, Refusal::CutShort)?;
        require(claims.format == FORMAT, Refusal::OtherFormat)?;
        let table = target.table;
        VerifyingKey::from_bytes(&table.key)
            .and_then(|key| {
                key.verify_strict(claims.as_bytes(), &Signature::from_bytes(&signature))
            })
            .map_err(|_| Refusal::BadSignature)?;

        require(claims.name == target.name, Refusal::OtherPartition)?;
        require(
            claims.configuration == table.configuration,
            Refusal::OtherConfiguration,
        )?;
        require(claims.version > target.version, Refusal::NotNewer)?;
        require(claims.length <= table.slot_size, Refusal::TooLarge)?;
        // `septum pack` signs no other, but the broker would crash at one.
        let fits = |start: u64, size, room| start.checked_add(size).is_some_and(|end| end <= room);
        let is_sound = claims.boot.segments.iter().all(|it| {
            (it.size == 0 || it.source >= HEADER_SIZE as u64)
                && fits(it.source, it.size, claims.length)
                && fits(it.destination, it.size, table.machine.ram_size())
        });
        require(
            is_sound && claims.length >= HEADER_SIZE as u64,
            Refusal::Malformed,
        )?;
        Ok(Self {
            manager,
            claims,
            slot,
            received: HEADER_SIZE as u64,
            hash: Sha256::new(),
        })
    }

    /// Takes the next words. Each is read from the mailbox once.
    pub fn write(&mut self, asked: Question, data: Data) -> Result<(), Refusal> {
        let Question {
            argument, length, ..
        } = asked;
        require(
            argument == self.received && length % 8 == 0,
            Refusal::Malformed,
        )?;
        require(
            length <= self.claims.length - self.received,
            Refusal::TooLarge,
        )?;
        let words = data
            .0
            .get(..length as usize / 8)
            .ok_or(Refusal::Malformed)?;
        let mut places = self.slot.iter().skip(self.received as usize / 8);
        for words in words.chunks(64) {
            let mut block = [0; 64];
            for ((word, copy), place) in words.iter().zip(&mut block).zip(&mut places) {
                *copy = word.load(Relaxed);
                place.store(*copy, Relaxed);
            }
            self.hash.update(block[..words.len()].as_bytes());
        }
        self.received += length;
        Ok(())
    }

    /// Checks that the slot has the whole, and readies it for the broker.
    pub fn finish(self) -> Result<(), Refusal> {
        require(self.received == self.claims.length, Refusal::CutShort)?;
        require(
            self.hash.finalize()[..] == self.claims.digest,
            Refusal::Altered,
        )?;
        Data(self.slot).write(0, self.claims.boot.as_bytes());
        Ok(())
    }
}
