//! The stock VMM, which also misbehaves at random. Its guest's exits are its seed.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, Release};

use fastrand::Rng;
use septum_protocols::config;
use septum_protocols::console::Terminal;
use septum_protocols::vmm::{Exit, FromVmm, Lines, Request, ToVmm};
use septum_protocols::wiring::vmm as wiring;
use septum_runtime::memory::{PdAddress, Table};
use septum_runtime::{
    Channel, ChannelSet, Child, Handler, Message, Vcpu, memory, protection_domain,
};
use septum_vmm::Vmm;

const BROKER: Channel = Channel::new(wiring::BROKER);
const CONSOLE: Channel = Channel::new(wiring::CONSOLE);

protection_domain!(init);

struct Wild {
    honest: Vmm<'static>,
    to_vmm: &'static ToVmm,
    from_vmm: &'static FromVmm,
    rng: Rng,
}

fn init() -> Wild {
    static TABLE: Table<config::Vmm> = Table::config();
    let (config, to_vmm) = (TABLE.get(), memory::atomics(PdAddress(wiring::TO_VMM)));
    let from_vmm = memory::atomics(PdAddress(wiring::FROM_VMM));
    let terminal = Some(memory::atomics(PdAddress(wiring::TERMINAL)));
    Wild {
        honest: Vmm::new(config, to_vmm, from_vmm, terminal),
        to_vmm,
        from_vmm,
        rng: Rng::with_seed(0),
    }
}

impl Wild {
    fn number(&mut self) -> u64 {
        self.rng.u64(..) >> self.rng.u32(..64)
    }

    /// One that is nearly right, more often than not.
    fn request(&mut self) {
        let vcpu = self.rng.u8(..5).saturating_sub(2);
        let mailbox = &self.to_vmm.vcpus[usize::from(vcpu)];
        let offer = mailbox.offer.load(Relaxed);
        let any = Lines::from_iter([self.rng.u16(..64), self.rng.u16(..256)]).0;
        let values = [
            offer,
            offer >> 16,
            offer << 16 | any & 0xffff,
            any,
            self.number(),
        ];
        let serials = [&mailbox.offer_serial, &mailbox.exit_serial].map(|it| it.load(Relaxed));
        self.from_vmm.push(Request {
            kind: self.rng.u8(..6),
            vcpu,
            serial: serials[self.rng.usize(..2)].wrapping_sub(self.rng.u32(..4) / 3),
            value: values[self.rng.usize(..5)],
        });
    }

    fn misbehave(&mut self) {
        let (slot, words) = (
            self.rng.usize(..64) >> self.rng.u32(..6),
            [(); 4].map(|()| self.number()),
        );
        let label = self.rng.u64(..64) + [0, 0x100][self.rng.usize(..2)];
        match self.rng.u16(..2000) {
            0..300 => self.request(),
            300..320 => self.from_vmm.written.store(words[0] as u32, Release),
            320..340 => (self.from_vmm.requests.iter().flatten())
                .for_each(|it| it.store(self.number(), Relaxed)),
            340..350 => {
                const WORDS: usize = size_of::<Terminal>() / size_of::<u32>();
                let terminal = memory::atomics::<[AtomicU32; WORDS]>(PdAddress(wiring::TERMINAL));
                terminal[self.rng.usize(..WORDS) >> self.rng.u32(..12)]
                    .store(words[0] as u32, Relaxed);
            }
            350..400 => Channel::new(slot).notify(),
            400..420 => Channel::new(slot).irq_ack(),
            420..450 => _ = Channel::new(slot).pp_call(Message::new(label, &words)),
            450..480 => _ = Vcpu::new(slot).invoke(label, &words),
            480..500 => Child::new(slot).write_registers(&words, true),
            500 => memory::atomics::<AtomicU32>(PdAddress(0x1000_0000 + words[0] % 0x400 * 0x1000))
                .store(1, Relaxed),
            _ => {}
        }
    }
}

impl Handler for Wild {
    fn notified(&mut self, _: ChannelSet) {
        if let Some(Exit::Write { address, value }) = self.to_vmm.vcpus[0].exit() {
            self.rng = Rng::with_seed(self.rng.u64(..) ^ address ^ value);
        }
        self.misbehave();
        self.honest.inject();
        if self.honest.serve_exits() {
            CONSOLE.notify();
        }
    }

    fn take_deferred_notify(&mut self) -> Option<Channel> {
        Some(BROKER)
    }
}
