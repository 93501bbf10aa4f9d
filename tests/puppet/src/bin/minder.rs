//! A plain PD that manages a partition: it starts the guest again after its first fault, and no other.
//! The steward's notifications drive it.

#![no_std]
#![no_main]

use septum_management::answers::Status;
use septum_management::{Client, Link, Mailbox};
use septum_runtime::memory::{PdAddress, Region};
use septum_runtime::{Channel, ChannelSet, Handler, protection_domain};

protection_domain!(init);

struct Steward;

impl Link for Steward {
    fn ring(&mut self) {
        Channel::new(0).notify();
    }
}

struct Minder {
    client: Client<'static, Steward>,
    seen: u64,
    faults: u64,
}

fn init() -> Minder {
    let words = Region::new(PdAddress(0x2000_0000), Mailbox::SIZE).and_then(Region::as_slice);
    let mailbox = words.and_then(Mailbox::new).expect("no mailbox");
    Minder {
        client: Client {
            mailbox,
            link: Steward,
        },
        seen: 0,
        faults: 0,
    }
}

impl Handler for Minder {
    fn notified(&mut self, _: ChannelSet) {
        if self.client.mailbox.changes() == self.seen {
            return;
        }
        let Status {
            changes, faults, ..
        } = self.client.status(|_| {}).expect("no status");
        self.seen = changes;
        if core::mem::replace(&mut self.faults, faults) == 0 && faults == 1 {
            self.client.start().expect("cannot start it");
        }
    }
}
