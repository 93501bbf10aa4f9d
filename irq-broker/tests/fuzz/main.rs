//! The whole broker, under a random guest, devices, health and VMM, in every interleaving that the
//! seeds reach. `machine` holds the rules. `FUZZ_SEEDS=FROM..TO` runs other seeds, or one again.

mod guest;
mod machine;
mod partition;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use septum_irq_broker::arch::arm::Arm;
use septum_irq_broker::broker::Broker;
use septum_irq_broker::controller::gic::Vgic;
use septum_irq_broker::partition::Pages;
use septum_irq_broker::table::Table;
use septum_protocols::config;
use septum_protocols::id::Set;
use septum_protocols::label::Fault;
use septum_protocols::operation::Operation;
use septum_protocols::status::{Order, Refusal, Status, Strays};
use septum_protocols::vmm::{FromVmm, Lines, REQUESTS, Request, RequestKind, ToVmm};
use septum_protocols::wiring::broker as wiring;
use septum_vmm::Vmm;
use zerocopy::FromZeros;

use crate::guest::{Guest, any_intid};
use crate::machine::Model;
use crate::partition::DOORBELL_CHANNEL;

const STEPS: usize = 6_000;

struct World<'a> {
    rng: Rng,
    config: &'a config::Broker,
    pages: Pages<'a>,
    broker: Broker<'a, Model, Arm>,
    vmm: Vmm<'a>,
    vmm_config: &'a config::Vmm,
    /// The VMM takes one turn in so many. Behind a slow one, lines queue up.
    sloth: u8,
}

impl World<'_> {
    fn step(&mut self, hostile: bool) {
        let vcpu = self.rng.usize(..self.broker.partition.machine.cores.len());
        let machine = &mut self.broker.partition.machine;
        match self.rng.u16(..1000) {
            0..350 if machine.runs(vcpu) => {
                let (rng, config) = (&mut self.rng, self.config);
                Guest {
                    rng,
                    machine,
                    config,
                    vcpu,
                }
                .step();
            }
            0..550 => self.deliver_fault(vcpu),
            550..700 => self.deliver_notifications(),
            700..840 if self.rng.u8(..self.sloth) == 0 => self.run_vmm(),
            840..900 => machine.toggle_a_wire(),
            900..910 => machine.notifications |= DOORBELL_CHANNEL,
            910..930 => self.run_health(),
            930..999 if hostile => self.misbehave(),
            999 if hostile && self.rng.u8(..4) == 0 => {
                let words = [(); 4].map(|()| self.rng.u64(..));
                self.wake(|broker| broker.fault(wiring::VMM_CHILD, Fault::Vm.number(), words));
            }
            _ => {}
        }
        self.broker.partition.machine.advance();
    }

    fn wake(&mut self, event: impl FnOnce(&mut Broker<Model, Arm>)) {
        self.broker.partition.machine.effects = 0;
        event(&mut self.broker);
        self.broker.settle();
        let machine = &mut self.broker.partition.machine;
        assert!(
            machine.cores.iter().all(|core| !core.held),
            "a vCPU is left held"
        );
        if std::mem::take(&mut machine.vmm_restarted) {
            self.vmm = Vmm::new(
                self.vmm_config,
                self.pages.to_vmm,
                self.pages.from_vmm,
                None,
            );
        }
    }

    fn deliver_fault(&mut self, vcpu: usize) {
        if let Some((label, words)) = self.broker.partition.machine.take_fault(vcpu) {
            self.wake(|broker| broker.fault(vcpu, label, words));
        }
    }

    fn deliver_notifications(&mut self) {
        if let channels @ 1.. = self.broker.partition.machine.take_notifications() {
            self.wake(|broker| broker.notified(Set::from_bits(channels)));
        }
    }

    /// The stock VMM. Its requests stay in the ring for a while, and so cross with new offers.
    fn run_vmm(&mut self) {
        let written = self.pages.from_vmm.written.load(Relaxed);
        // It would spin at a full ring, so it goes only when it cannot fill that.
        if written.wrapping_sub(self.pages.to_vmm.taken.load(Relaxed)) > 4 {
            self.deliver_notifications();
        }
        let machine = &mut self.broker.partition.machine;
        if std::mem::take(&mut machine.vmm_notified) && self.vmm.inject() {
            self.vmm.serve_exits();
        }
        machine.notifications |=
            u64::from(std::mem::take(&mut self.vmm.has_requests)) << wiring::VMM;
    }

    fn run_health(&mut self) {
        let stopped = self
            .broker
            .partition
            .machine
            .cores
            .iter()
            .all(|core| !core.on);
        match self.rng.u8(..100) {
            0 => self.order(Order::Stop.number()),
            1 => self.order(Order::Start.number()),
            2 => self.order(u32::MAX),
            _ => self.order(if stopped {
                Order::Start.number()
            } else {
                Order::Count.number()
            }),
        }
    }

    fn order(&mut self, order: u32) {
        self.pages.status.order.store(order, Relaxed);
        self.pages.status.ordered.fetch_add(1, Relaxed);
        self.broker.partition.machine.notifications |= 1 << wiring::HEALTH;
    }

    fn misbehave(&mut self) {
        let (rng, ring) = (&mut self.rng, self.pages.from_vmm);
        let vcpu = rng.u8(..=self.config.vcpus as u8);
        let mailbox = &self.pages.to_vmm.vcpus[usize::from(vcpu) % 8];
        let mut lines: Vec<_> = Lines(mailbox.offer.load(Relaxed)).collect();
        lines.extend((0..rng.u8(..3)).map(|_| any_intid(rng)));
        rng.shuffle(&mut lines);
        lines.truncate(rng.usize(1..=4));
        let (offer, exit) = (&mailbox.offer_serial, &mailbox.exit_serial);
        let (kind, serial, value) = match rng.u8(..10) {
            0..4 => (
                RequestKind::Inject.number(),
                offer,
                Lines::from_iter(lines).0,
            ),
            4 => (RequestKind::Answer.number(), exit, 0),
            5 => (RequestKind::Answer.number(), exit, rng.u64(..)),
            6 => (RequestKind::Raise.number(), offer, any_intid(rng).into()),
            7 => (RequestKind::Lower.number(), offer, any_intid(rng).into()),
            _ => (rng.u8(..6), exit, rng.u64(..)),
        };
        let serial = serial.load(Relaxed).wrapping_sub(rng.u32(..4) / 3);
        ring.push(Request {
            kind,
            vcpu,
            serial,
            value,
        });
        match rng.u8(..40) {
            0 => ring.written.store(rng.u32(..), Relaxed),
            1 => _ = ring.written.fetch_add(rng.u32(..=REQUESTS as u32), Relaxed),
            2 => ring
                .requests
                .iter()
                .flatten()
                .for_each(|it| it.store(rng.u64(..), Relaxed)),
            _ => {}
        }
        self.broker.partition.machine.notifications |= 1 << wiring::VMM;
    }

    /// With the guest idle and the devices still, an honest VMM must come to owe nothing, or health
    /// would take it for stalled.
    fn assert_drains(&mut self) {
        // One instruction can ask the VMM for each of 64 bytes.
        for _ in 0..80 {
            (0..self.broker.partition.machine.cores.len())
                .for_each(|vcpu| self.deliver_fault(vcpu));
            self.run_vmm();
            self.deliver_notifications();
        }
        for mailbox in &self.pages.to_vmm.vcpus {
            assert_eq!(
                (mailbox.offer.load(Relaxed), mailbox.exit()),
                (0, None),
                "left unanswered"
            );
        }
        let stuck = self
            .broker
            .partition
            .machine
            .cores
            .iter()
            .position(|core| core.stop.is_some());
        assert_eq!(stuck, None, "a vCPU is never resumed");
        self.broker.partition.machine.assert_mask_can_lift();
    }

    /// Health takes `served` for progress, so a request for no line must not move it. Gives its value.
    fn ask_for_nothing(&mut self) -> u32 {
        let served = &self.pages.to_vmm.vcpus[0].served;
        let before = served.swap(u32::MAX, Relaxed);
        self.pages.from_vmm.push(Request {
            kind: RequestKind::Inject.number(),
            vcpu: 0,
            serial: 0,
            value: 0,
        });
        self.wake(|broker| broker.notified(Set::from_bits(1 << wiring::VMM)));
        assert_eq!(served.swap(before, Relaxed), u32::MAX);
        before
    }
}

/// What a run has reached, so that a fuzzer that has lost its grip fails.
#[derive(Debug, Default)]
struct Reach {
    interrupts: u64,
    held_back: u64,
    lives: u64,
    served: u64,
    refused: [u64; Refusal::ALL.len()],
}

fn run(seed: u64, extensions: bool, hostile: bool, reach: &mut Reach) {
    let mut rng = Rng::with_seed(seed);
    let (config, vmm_config) =
        &partition::tables(&mut rng, extensions, extensions && seed % 8 == 7);
    let (to_vmm, from_vmm) = (&ToVmm::new_zeroed(), &FromVmm::new_zeroed());
    let status = &Status::new_zeroed();
    let pages = Pages {
        to_vmm,
        from_vmm,
        status,
        strays: &Strays::new_zeroed(),
        operation: &Operation::new_zeroed(),
    };
    let mut machine = Model::new(rng.fork(), config.vcpus as usize, extensions);
    machine.direct = config.direct != 0;
    machine
        .starts
        .insert(0, vec![(config.entry, config.device_tree)]);
    let gic = &mut { Vgic::BLANK };
    let (broker, vmm) = (
        Broker::new(machine, gic, Table::check(config).unwrap(), pages),
        Vmm::new(vmm_config, to_vmm, from_vmm, None),
    );
    let mut world = World {
        sloth: rng.u8(1..=6),
        rng,
        config,
        pages,
        broker,
        vmm,
        vmm_config,
    };
    world.wake(|broker| broker.begin());
    for step in 1..=STEPS {
        world.step(hostile);
        if !hostile && step % 100 == 0 {
            world.assert_drains();
        }
    }
    if !hostile {
        reach.served += u64::from(world.ask_for_nothing());
    }
    world.order(Order::Count.number());
    world.deliver_notifications();

    reach.interrupts += world.broker.partition.machine.taken;
    reach.held_back += world.broker.partition.machine.held_back;
    reach.lives += u64::from(status.starts.load(Relaxed));
    for (at, count) in status.counts.refused.iter().enumerate() {
        let count = count.load(Relaxed);
        assert!(
            hostile || count == 0,
            "honest, yet refused: {:?}",
            Refusal::ALL[at]
        );
        reach.refused[at] += count;
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("FUZZ_SEEDS") else {
        return 0..200;
    };
    let range = text.split_once("..");
    let range = range.and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    range.expect("FUZZ_SEEDS must be FROM..TO")
}

fn fuzz(extensions: bool, hostile: bool) {
    let mut reach = Reach::default();
    let fails = |&seed: &u64| {
        catch_unwind(AssertUnwindSafe(|| {
            run(seed, extensions, hostile, &mut reach)
        }))
        .is_err()
    };
    let failures: Vec<_> = seeds().filter(fails).take(10).collect();
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
    println!("{reach:?}");
    if let runs @ 200.. = seeds().count() as u64 {
        assert!(reach.interrupts > 20 * runs && reach.lives > 2 * runs);
        assert_eq!(reach.held_back > runs, extensions);
        assert!(hostile || reach.served > runs);
        assert!(!hostile || !reach.refused.contains(&0));
    }
}

#[test]
fn an_honest_vmm_is_never_refused_on_the_embedded_kernel() {
    fuzz(true, false);
}

#[test]
fn an_honest_vmm_is_never_refused_on_sel4() {
    fuzz(false, false);
}

#[test]
fn a_hostile_vmm_breaks_no_rule_on_the_embedded_kernel() {
    fuzz(true, true);
}

#[test]
fn a_hostile_vmm_breaks_no_rule_on_sel4() {
    fuzz(false, true);
}
