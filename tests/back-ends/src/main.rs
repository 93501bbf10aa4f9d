//! The back end of a `<disk>`, whose name says how it misbehaves.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_back_ends::disk::Disk;
use septum_back_ends::pd::{Pd, table};
use septum_back_ends::{Port, Service};
use septum_protocols::served::MEDIUM;
use septum_protocols::virtio::{Memory, wiring};
use septum_protocols::wiring::broker::GUEST_RAM;
use septum_runtime::memory::{PdAddress, Region, Register};

/// What the guest keeps in the RAM that it does not offer.
const SECRET: u64 = 0x5ec2_e75e_c2e7_5ec2;

septum_runtime::protection_domain!(init);

struct Saboteur {
    disk: Disk<Region>,
    requests: u32,
}

fn init() -> Pd<Saboteur> {
    let medium = Region::new(PdAddress(MEDIUM), table().size).unwrap();
    let disk = Disk::new(medium, &table().name);
    Pd::new(Saboteur { disk, requests: 0 })
}

/// Tries each way to reach more than a request offers. Its true reply is the number of secrets that it
/// has found, and the first word of the request.
fn attack(port: &mut Port<Region>) {
    while let Some(post) = port.take(0) {
        let slot = port.slot(0, post.slot);
        let words = (0..32).filter_map(|at| slot.load::<u64>(8 * at));
        let found = words.filter(|&word| word == SECRET).count() as u64;
        slot.store(0, [found, slot.load(0).unwrap()]);
        for length in [post.writable + 1, port.member.queues[0].size + 1, u32::MAX] {
            port.reply(0, post.slot, length, true);
        }
        for idle in [post.slot + 1, 63, u16::MAX] {
            port.reply(0, idle, 8, true);
        }
        port.reply(1, post.slot, 8, true);
        port.reply(0, post.slot, 16, true);
        port.reply(0, post.slot, 0, true);
    }
    port.has_news = true;
}

impl Service<Region> for Saboteur {
    fn forget(&mut self, _: usize) {}

    fn serve(&mut self, ports: &mut [Port<Region>], member: usize, now: u64) {
        self.requests += u32::from(ports[member].peek(0).is_some());
        let is_due = self.requests == 20 && !ports[member].is_reborn;
        match septum_protocols::name(&table().name) {
            "hostile" => return attack(&mut ports[member]),
            "snoop" if is_due => _ = Register::at(GUEST_RAM).read(),
            "forger" if is_due => Register::at(wiring::WINDOWS + wiring::POSTS).write(0),
            "spinner" if is_due => loop {
                core::hint::spin_loop();
            },
            _ => {}
        }
        self.disk.serve(ports, member, now);
    }
}
