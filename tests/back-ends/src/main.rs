//! The back end of a `<disk>`, whose name says how it misbehaves.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_back_ends::disk::Disk;
use septum_back_ends::link::{Blocks, Request};
use septum_back_ends::pd::{self, Pd, table};
use septum_back_ends::{Port, Service};
use septum_protocols::driver::{CAPACITY, DATA_SIZE};
use septum_protocols::served::link::CHANNELS;
use septum_protocols::virtio::{Memory, wiring};
use septum_protocols::wiring::broker::GUEST_RAM;
use septum_runtime::Channel;
use septum_runtime::memory::{Region, Register};

/// What the guest keeps in the RAM that it does not offer.
const SECRET: u64 = 0x5ec2_e75e_c2e7_5ec2;

septum_runtime::protection_domain!(init);

struct Saboteur {
    disk: Disk<Region>,
    requests: u32,
}

fn init() -> Pd<Saboteur> {
    let disk = Disk::new(pd::medium(), table().size, &table().name);
    Pd::new(Saboteur { disk, requests: 0 })
}

/// Tries each way to reach more than a request offers. Its true reply is the number of secrets that it
/// has found, and the first word of the request.
fn attack(port: &mut Port<Region>) {
    while let Some(post) = port.take(0) {
        let slot = port.slot(0, post.slot);
        // A secret would stay in its slot, so all of the window is searched now and then.
        let round = slot.load::<u64>(0).unwrap();
        let size = port.member.queues[0].size;
        let count = if round.is_multiple_of(1000) {
            size / 8
        } else {
            32
        };
        let slots = (0..port.member.queues[0].count as u16).map(|it| port.slot(0, it));
        let words = slots
            .flat_map(|it| (0..count.into()).filter_map(move |at: u64| it.load::<u64>(8 * at)));
        let found = words.filter(|&word| word == SECRET).count() as u64;
        slot.store(0, [found, round]);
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

/// Each request's first word is its seed.
fn reply_at_random(port: &mut Port<Region>) {
    while let Some(post) = port.take(0) {
        let mut rng = fastrand::Rng::with_seed(port.slot(0, post.slot).load(0).unwrap());
        for _ in 0..rng.u8(..4) {
            let slots = [post.slot, post.slot, rng.u16(..10), rng.u16(..)];
            let lengths = [0, post.writable, rng.u32(..1000), rng.u32(..)];
            port.reply(
                rng.usize(..5) / 4,
                slots[rng.usize(..4)],
                lengths[rng.usize(..4)],
                rng.bool(),
            );
        }
        assert_ne!(rng.u8(..), 0);
        port.reply(0, post.slot, 0, true);
    }
    port.has_news = true;
}

/// Asks its driver itself for what is past its range of 256 blocks, or would wrap round to before it. Only
/// the last request is sound.
fn trespass() {
    let mut link = Blocks::from(pd::link(0, CAPACITY, DATA_SIZE));
    (0..0x2000).for_each(|at| _ = link.data.store(at, b'!'));
    let beyond = [
        (256, 1),
        (255, 2),
        (u64::MAX, 1),
        (u64::MAX - 255, 1),
        (0, 33),
    ];
    for (block, count) in beyond.into_iter().chain([(255, 1)]) {
        link.requests
            .push(Request::new(Request::WRITE, block, count));
        Channel::new(CHANNELS).notify();
        while link.responses.pop().is_none() {
            pd::beat();
        }
    }
}

impl Service<Region> for Saboteur {
    fn forget(&mut self, _: usize) {}

    fn serve(&mut self, ports: &mut [Port<Region>], member: usize) {
        self.requests += u32::from(ports[member].peek(0).is_some());
        let is_due = self.requests == 20 && !ports[member].is_reborn;
        match septum_protocols::name(&table().name) {
            "hostile" => return attack(&mut ports[member]),
            "wild" => return reply_at_random(&mut ports[member]),
            "snoop" if is_due => _ = Register::at(GUEST_RAM).read(),
            "forger" if is_due => Register::at(wiring::WINDOWS + wiring::POSTS).write(0),
            "trespasser" if ports[member].peek(0).is_some() => {
                trespass();
                let post = ports[member].take(0).unwrap();
                return ports[member].reply(0, post.slot, 0, true);
            }
            "spinner" if is_due => loop {
                core::hint::spin_loop();
            },
            _ => {}
        }
        self.disk.serve(ports, member);
    }
}
