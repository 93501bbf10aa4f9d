//! The guest's own calls, in the orders of events that a booted system cannot be made to repeat.

use std::sync::atomic::Ordering::Relaxed;

use septum_gic::registers::gicd;
use septum_gic::{Entry, LIST_REGISTERS};
use septum_irq_broker::arch::arm::{Arm, Machine};
use septum_irq_broker::broker::Broker;
use septum_irq_broker::controller::gic::{Hardware, ListRegister, Taken, Vgic};
use septum_irq_broker::host::{Host, Resumption, Vcpus};
use septum_irq_broker::ids::ChannelId;
use septum_irq_broker::partition::Pages;
use septum_irq_broker::table::{RamRange, Table};
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::attestation::{Evidence, Measured, Report};
use septum_protocols::calls::{ATTACH, ATTEST, DETACH, Error, REGISTER};
use septum_protocols::config::{self, source};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::irq::PhysIrq;
use septum_protocols::label::Fault;
use septum_protocols::psci;
use septum_protocols::status::{Order, Refusal};
use septum_protocols::syndrome::class;
use septum_protocols::vmm::{Exit, FromVmm, Lines, Request, RequestKind, Signals};
use septum_protocols::wiring::broker as wiring;
use zerocopy::FromZeros;

const DISTRIBUTOR: u64 = 0x800_0000;
const UART: config::Window = config::Window {
    base: 0x900_0000,
    size: 0x1000,
};
const UART_LINE: u32 = 33;
const GATE_LINE: u32 = 208;
const GATE_CHANNEL: u64 = 5;
const SIGNER: u64 = 1 << 2;
const LINE_CHANNEL: u8 = 4;
const SIZE: u64 = size_of::<Report>() as u64;

/// A machine that does as it is told, and remembers it.
#[derive(Default)]
struct Log {
    x: [u64; 32],
    /// By vCPU: how it was last resumed.
    resumed: [Option<Resumption>; 2],
    listed: Vec<u16>,
    vmm_notified: bool,
    submitted: u64,
    signed: u64,
    /// The offsets at which reports were written.
    written: Vec<u64>,
    /// The calls that reached the firmware.
    firmware: Vec<[u64; 4]>,
}

impl Hardware for Log {
    fn list(&mut self, _: VcpuId, _: ListRegister, entry: Entry) {
        self.listed.push(entry.intid());
    }
    fn take(&mut self, _: VcpuId, listed: &[Entry; LIST_REGISTERS]) -> Taken {
        Taken {
            entries: *listed,
            ..Taken::default()
        }
    }
    fn give(&mut self, _: VcpuId, listed: &[Entry; LIST_REGISTERS], _: u64) {
        let used = listed.iter().filter(|&&entry| entry != Entry::EMPTY);
        self.listed = used.map(|entry| entry.intid()).collect();
    }
    fn acknowledge(&mut self, _: ChannelId) {}
    fn acknowledge_private(&mut self, _: VcpuId, _: PhysIrq) {}
    fn is_asserted(&mut self, _: ChannelId) -> Option<bool> {
        Some(true)
    }
}

impl Machine for Log {
    fn register(&mut self, _: VcpuId, number: u8) -> u64 {
        self.x[usize::from(number)]
    }
    fn set_register(&mut self, _: VcpuId, number: u8, value: u64) {
        self.x[usize::from(number)] = value;
    }
    fn status(&mut self, _: VcpuId) -> u64 {
        0x3c5
    }
    fn jump(&mut self, _: VcpuId, _: u64, _: u64) {}
    fn system_register(&mut self, _: VcpuId, _: u64) -> u64 {
        0
    }
    fn set_system_register(&mut self, _: VcpuId, _: u64, _: u64) {}
    fn firmware(&mut self, arguments: [u64; 4]) -> [u64; 2] {
        self.firmware.push(arguments);
        [0xa, 0xb]
    }
    fn vector(&mut self, _: VcpuId, _: u8) -> u128 {
        0
    }
    fn set_vector(&mut self, _: VcpuId, _: u8, _: u128) {}
    fn instruction(&mut self, _: VcpuId, _: GuestVirt) -> Option<u32> {
        None
    }
}

impl Vcpus for Log {
    fn attach(&mut self, _: septum_irq_broker::ids::AttachableId) -> bool {
        true
    }
    fn pc(&mut self, _: VcpuId) -> GuestVirt {
        GuestVirt(0)
    }
    fn resume(&mut self, vcpu: VcpuId, how: Resumption) {
        self.resumed[vcpu.index()] = Some(how);
    }
    fn start(&mut self, _: VcpuId, _: GuestPhys, _: u64) {}
    fn stop(&mut self, _: VcpuId) {}
}

impl Host for Log {
    fn load(&mut self, _: u8) -> (GuestPhys, u64) {
        (GuestPhys(0), 0)
    }
    fn quiesce(&mut self) {}
    fn restart_vmm(&mut self) {}
    fn notify_soon(&mut self, channel: ChannelId) {
        self.vmm_notified |= channel == ChannelId::VMM;
    }
    fn notify(&mut self, _: Set<ChannelId>) {}
    fn measure(&mut self, _: u8) -> Measured {
        Measured::default()
    }
    fn submit(&mut self, serial: u64, _: &Evidence) {
        self.submitted = serial;
    }
    fn collect(&mut self, serial: u64, buffer: RamRange) -> bool {
        self.written
            .extend((serial == self.signed).then_some(buffer.offset()));
        serial == self.signed
    }
    fn now(&self) -> u64 {
        0
    }
}

/// A running guest with two vCPUs, attestation, and an attachable device.
struct Rig(Broker<'static, Log, Arm>, Pages<'static>);

impl Rig {
    fn new() -> Self {
        fn zeroed<T: FromZeros>() -> &'static mut T {
            Box::leak(Box::new(T::new_zeroed()))
        }
        let config: &mut config::Broker = zeroed();
        (config.vcpus, config.gic_version, config.gic_lines) = (2, 3, 288);
        (config.starts_first, config.attest, config.ram.size) = (1, SIGNER, 0x1000);
        (config.distributor.base, config.distributor.size) = (DISTRIBUTOR, 0x1_0000);
        let rule = &mut config.eemi.rules[0];
        (rule.calls, rule.seconds, rule.last, rule.forward) = (1 << 37, 1, 9, 1);
        config.eemi.preparations[0] = [13, 1, 2, 3, 4];
        config.emulated[0] = UART;
        for (spi, intid) in config.spis.iter_mut().zip([UART_LINE, GATE_LINE]) {
            (spi.intid, spi.source) = (intid, source::EMULATED);
        }
        (config.gate.channel, config.gate.lines[0]) = (GATE_CHANNEL, GATE_LINE);
        config.attachable[0].channel = 3;
        let line = &mut config.attachable[0].lines[0];
        (line.intid, line.source, line.channel) = (39, source::DEVICE, LINE_CHANNEL);
        config.kernel.extensions = 1;
        let gic = Box::leak(Box::new(Vgic::BLANK));
        let table = Table::check(config).unwrap();
        let pages = Pages {
            to_vmm: zeroed(),
            from_vmm: zeroed(),
            status: zeroed(),
            strays: zeroed(),
            operation: zeroed(),
        };
        let mut rig = Self(Broker::new(Log::default(), gic, table, pages), pages);
        rig.0.begin();
        rig.call(0, psci::CPU_ON | psci::SMC64, &[1]);
        rig.ask(RequestKind::Answer, 1, psci::SUCCESS);
        rig.0.partition.machine.vmm_notified = false;
        rig
    }

    /// What a vCPU's call has returned, if it has.
    fn result(&self, vcpu: usize) -> Option<u64> {
        match self.0.partition.machine.resumed[vcpu]? {
            Resumption::Complete { register: 0, value } => Some(value),
            other => panic!("{other:?} after a call"),
        }
    }

    fn call(&mut self, vcpu: usize, function: u32, arguments: &[u64]) -> Option<u64> {
        let machine = &mut self.0.partition.machine;
        (machine.x[0], machine.resumed[vcpu]) = (function.into(), None);
        machine.x[1..=arguments.len()].copy_from_slice(arguments);
        self.0
            .fault(vcpu, Fault::Vcpu.number(), [class::SMC << 26, 0, 0, 0]);
        self.0.settle();
        self.result(vcpu)
    }

    fn store(&mut self, offset: u64, value: u64) {
        /// A data abort for `str w0`.
        const SYNDROME: u64 = 0x9380_0040;
        self.0.partition.machine.x[0] = value;
        self.0.fault(
            0,
            Fault::Vm.number(),
            [0, DISTRIBUTOR + offset, 0, SYNDROME],
        );
        self.0.settle();
    }

    fn notify(&mut self, channels: u64) {
        self.0.notified(Set::from_bits(channels));
        self.0.settle();
    }

    fn ask(&mut self, kind: RequestKind, serial: u32, value: u64) {
        let vcpu = 0;
        self.1.from_vmm.push(Request {
            kind: kind.number(),
            vcpu,
            serial,
            value,
        });
        self.notify(1 << wiring::VMM);
    }

    fn order(&mut self, order: Order) {
        self.1.status.order.store(order.number(), Relaxed);
        self.1.status.ordered.fetch_add(1, Relaxed);
        self.notify(1 << wiring::HEALTH);
    }

    fn sign(&mut self, serial: u64) {
        self.0.partition.machine.signed = serial;
        self.notify(SIGNER);
    }

    fn refusals(&mut self) -> Vec<(Refusal, u64)> {
        self.order(Order::Count);
        let counts = self.1.status.counts.refused.iter().map(|n| n.load(Relaxed));
        let all = Refusal::ALL.iter().copied().zip(counts);
        all.filter(|&(_, count)| count != 0).collect()
    }
}

#[test]
fn the_vmm_and_the_gate_raise_only_their_own_lines() {
    for (is_gate, line) in [false, true]
        .into_iter()
        .flat_map(|it| [(it, UART_LINE), (it, GATE_LINE)])
    {
        let mut rig = Rig::new();
        let from_gate: &FromVmm = Box::leak(Box::new(FromZeros::new_zeroed()));
        let signals: &Signals = Box::leak(Box::new(FromZeros::new_zeroed()));
        let to_gate = Box::leak(Box::new(FromZeros::new_zeroed()));
        rig.0.connect_gate(to_gate, from_gate, signals);
        let (ring, channel) = match is_gate {
            true => (from_gate, GATE_CHANNEL),
            false => (rig.1.from_vmm, wiring::VMM as u64),
        };
        ring.push(Request {
            kind: RequestKind::Raise.number(),
            vcpu: 0,
            serial: 0,
            value: line.into(),
        });
        // A gate names a device, and never a line.
        signals.causes[0].store(1, Relaxed);
        signals.changed.store((line == GATE_LINE).into(), Relaxed);
        rig.notify(1 << channel);
        let is_granted = !is_gate && line == UART_LINE;
        assert_eq!(
            rig.refusals(),
            [(Refusal::NotEmulated, 1)][..usize::from(!is_granted)]
        );
        let is_own = is_gate == (line == GATE_LINE);
        assert_eq!(rig.1.status.counts.recorded.load(Relaxed), is_own.into());
    }
}

#[test]
fn a_vmm_neither_sees_nor_answers_a_call() {
    let mut rig = Rig::new();
    assert_eq!(rig.call(0, ATTACH, &[0]), Some(0));
    assert_eq!(rig.call(0, ATTEST, &[0, SIZE]), None);
    assert!(!rig.0.partition.machine.vmm_notified && rig.1.to_vmm.vcpus[0].exit().is_none());
    (0..3).for_each(|serial| rig.ask(RequestKind::Answer, serial, 0));
    assert_eq!(rig.result(0), None);
    assert_eq!(rig.refusals(), [(Refusal::NoSuchExit, 3)]);
    rig.sign(rig.0.partition.machine.submitted);
    assert_eq!(rig.result(0), Some(SIZE));
}

#[test]
fn vcpus_get_their_reports_one_at_a_time() {
    let mut rig = Rig::new();
    assert_eq!(rig.call(1, ATTEST, &[0x40, SIZE]), None);
    assert_eq!(rig.call(0, ATTEST, &[0x80, SIZE]), Some(Error::Busy as u64));
    rig.sign(rig.0.partition.machine.submitted);
    assert_eq!(rig.result(1), Some(SIZE));
    assert_eq!(rig.call(0, ATTEST, &[0x80, SIZE]), None);
    rig.sign(rig.0.partition.machine.submitted);
    assert_eq!(rig.0.partition.machine.written, [0x40, 0x80]);
}

#[test]
fn a_report_never_reaches_the_next_life() {
    let mut rig = Rig::new();
    rig.call(0, ATTEST, &[0x40, SIZE]);
    let old = rig.0.partition.machine.submitted;
    rig.order(Order::Stop);
    rig.order(Order::Start);
    rig.sign(old);
    assert_eq!(rig.call(0, ATTEST, &[0x80, SIZE]), None);
    rig.sign(old);
    assert_eq!(rig.result(0), None);
    rig.sign(rig.0.partition.machine.submitted);
    assert_eq!(rig.0.partition.machine.written, [0x80]);
}

#[test]
fn a_detach_cancels_an_offer_without_blaming_the_vmm() {
    for detaches in [false, true] {
        let mut rig = Rig::new();
        rig.call(0, ATTACH, &[0]);
        assert_eq!(rig.call(0, REGISTER, &[0, 0, 64, 0x80]), Some(0));
        rig.store(gicd::CTLR, 3);
        rig.store(gicd::ISENABLER + 8, 1);
        rig.notify(1 << LINE_CHANNEL);
        let mailbox = &rig.1.to_vmm.vcpus[0];
        let (serial, offer) = (
            mailbox.offer_serial.load(Relaxed),
            mailbox.offer.load(Relaxed),
        );
        assert!(Lines(offer).eq([64]));
        if detaches {
            assert_eq!(rig.call(1, DETACH, &[0]), Some(0));
            rig.notify(1 << LINE_CHANNEL);
        }
        rig.ask(RequestKind::Inject, serial, offer);
        assert_eq!(rig.0.partition.machine.listed.contains(&64), !detaches);
        assert_eq!(rig.refusals(), []);
        // Replayed it is refused, and the board's number was never the guest's.
        rig.ask(RequestKind::Inject, serial, offer);
        if detaches {
            assert_eq!(rig.refusals(), [(Refusal::NeverRaised, 1)]);
        }
        rig.ask(RequestKind::Inject, serial, Lines::from_iter([39]).0);
        assert!(rig.refusals().contains(&(Refusal::NotOwned, 1)));
    }
}

#[test]
fn the_firmware_gets_allowed_calls_and_readies_devices_round_each_life() {
    const PREPARATION: [u64; 4] = [0xc200_000d, 2 << 32 | 1, 4 << 32 | 3, 0];
    let mut rig = Rig::new();
    assert_eq!(rig.call(0, 0xc200_0025, &[10]), Some(2002));
    assert_eq!(rig.call(0, 0xc200_0025, &[9, 8, 7]), Some(0xa));
    assert_eq!(rig.0.partition.machine.x[1], 0xb);
    rig.order(Order::Stop);
    let made = [PREPARATION, [0xc200_0025, 9, 8, 7], PREPARATION];
    assert_eq!(rig.0.partition.machine.firmware, made);
    assert!(!rig.0.partition.machine.vmm_notified);
}

/// QEMU has no caches, and so never faults on their maintenance.
#[test]
fn cache_maintenance_by_address_is_no_access() {
    /// A data abort that describes no access, with `WnR`; then `CM` and `S1PTW`.
    const WRITE: u64 = 0x9200_0040;
    const MAINTENANCE: u64 = 1 << 8;
    const WALK: u64 = 1 << 7;
    const UNMAPPED: u64 = 0b00_0110;
    const READ_ONLY: u64 = 0b00_1111;
    for (address, status) in [
        (DISTRIBUTOR + gicd::ISENABLER, UNMAPPED),
        (0x1234_0000, UNMAPPED),
        (0x2000_0000, READ_ONLY),
    ] {
        // Tables in the wrong place are the guest's fault, whatever the instruction. At a device it
        // goes on in its handler for aborts, and elsewhere it is stopped.
        let refused = (address < 0x1000_0000).then_some(Resumption::Retry);
        for (bits, resumed) in [
            (MAINTENANCE, Some(Resumption::SKIP)),
            (MAINTENANCE | WALK, refused),
            (0, refused),
        ] {
            let mut rig = Rig::new();
            rig.0.partition.machine.resumed[0] = None;
            rig.0.fault(
                0,
                Fault::Vm.number(),
                [0, address, 0, WRITE | bits | status],
            );
            rig.0.settle();
            assert_eq!(
                rig.0.partition.machine.resumed[0], resumed,
                "{address:#x}, {bits:#x}"
            );
        }
    }
}

#[test]
fn the_vmm_is_told_the_size_of_each_access() {
    /// A data abort for `strb w0`. Bits 22 and 23 hold the size.
    const STORE: u64 = 0x9300_0040;
    let mut rig = Rig::new();
    for (order, value) in (0..4).zip([0x11, 0x2211, 0x4433_2211, 0x8877_6655_4433_2211]) {
        rig.0.partition.machine.x[0] = 0x8877_6655_4433_2211;
        let (address, mailbox) = (UART.base, &rig.1.to_vmm.vcpus[0]);
        rig.0
            .fault(0, Fault::Vm.number(), [0, address, 0, STORE | order << 22]);
        assert_eq!(mailbox.exit(), Some(Exit::Write { address, value }));
        assert_eq!(mailbox.access_size(), Some(1 << order));
    }
    rig.call(0, psci::VERSION, &[]);
    assert_eq!(rig.1.to_vmm.vcpus[0].access_size(), None);
}

#[test]
fn a_line_that_only_wraps_round_to_an_attached_one_is_not_owned() {
    let mut rig = Rig::new();
    rig.call(0, ATTACH, &[0]);
    assert_eq!(rig.call(0, REGISTER, &[0, 0, 64, 0x80]), Some(0));
    for intid in [64, 64 + 1024] {
        rig.ask(RequestKind::Inject, 0, Lines::from_iter([intid]).0);
    }
    assert_eq!(
        rig.refusals(),
        [(Refusal::NotOwned, 1), (Refusal::NeverRaised, 1)]
    );
}
