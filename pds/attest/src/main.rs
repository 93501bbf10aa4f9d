//! The attestation PD. Each partition has its own, on its own core, so that none waits for another.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ed25519_dalek::SigningKey;
use septum_protocols::attestation::{Declared, FromAttest, Table, ToAttest};
use septum_protocols::wiring::attest as wiring;
use septum_runtime::memory::PdAddress;
use septum_runtime::{Channel, ChannelSet, Handler, memory, protection_domain};

static TABLE: memory::Table<Table> = memory::Table::config();

protection_domain!(init);

struct Attest {
    /// The image's, unless the board has a secret.
    key: Option<SigningKey>,
    declared: Declared,
}

fn init() -> Attest {
    let table = TABLE.get();
    Attest {
        key: (table.key != [0; 32]).then(|| SigningKey::from_bytes(&table.key)),
        declared: table.declared,
    }
}

fn secret() -> [u8; 32] {
    let words: &[AtomicU64; 4] = memory::atomics(PdAddress(wiring::SECRET));
    zerocopy::transmute!(words.each_ref().map(|word| word.load(Relaxed)))
}

impl Handler for Attest {
    fn notified(&mut self, _: ChannelSet) {
        // If the broker replaces the evidence meanwhile, it also changes the serial number. It
        // then discards this report, and has notified again.
        let request = memory::atomics::<ToAttest>(PdAddress(wiring::TO_ATTEST));
        let serial = request.serial();
        let evidence = request.read();
        let derive = || septum_attest::derive(&secret(), &self.declared, &evidence.measured);
        let key = self.key.clone().unwrap_or_else(derive);
        let report = septum_attest::sign(&key, self.declared, evidence);
        memory::atomics::<FromAttest>(PdAddress(wiring::FROM_ATTEST)).post(serial, &report);
        Channel::new(wiring::BROKER).notify();
    }
}
