//! A PLIC that completes any source from any context, as QEMU's does, and one partition on it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::LazyLock;

use septum_gic::plic::Register;
use septum_irq_broker::arch::riscv::Machine;
use septum_irq_broker::controller::plic::Hardware;
use septum_irq_broker::host::{Host, Resumption, Vcpus};
use septum_irq_broker::ids::ChannelId;
use septum_irq_broker::table::RamRange;
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::attestation::{Evidence, Measured};
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::riscv::cove;
use septum_protocols::riscv::tables::BrokerExtras;
use zerocopy::FromZeros;

pub const SOURCES: u32 = 96;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plic {
    /// Priorities, enables and thresholds that are not 0, by offset.
    pub settings: BTreeMap<u64, u32>,
    pub pending: BTreeSet<u32>,
    pub claimed: BTreeSet<u32>,
}

impl Plic {
    pub fn read(&mut self, register: Register) -> u32 {
        let setting = |register: Register| *self.settings.get(&register.offset()).unwrap_or(&0);
        match register {
            Register::Pending { word } => {
                let sources = self.pending.iter().filter(|&source| source / 32 == word);
                sources.map(|source| 1 << (source % 32)).sum()
            }
            Register::Claim { context } => {
                let priority = |source| setting(Register::Priority { source });
                let waits = |&source: &u32| {
                    let word = source / 32;
                    setting(Register::Enable { context, word }) >> (source % 32) & 1 != 0
                        && priority(source) > setting(Register::Threshold { context })
                };
                let waiting = self
                    .pending
                    .difference(&self.claimed)
                    .copied()
                    .filter(waits);
                let best = waiting.max_by_key(|&source| (priority(source), !source));
                self.pending.retain(|&source| Some(source) != best);
                self.claimed.extend(best);
                best.unwrap_or(0)
            }
            _ => setting(register),
        }
    }

    pub fn write(&mut self, register: Register, value: u32) {
        let value = match register {
            Register::Claim { .. } => return self.claimed.retain(|&source| source != value),
            Register::Pending { .. } => panic!("pending bits cannot be written"),
            Register::Enable { word, .. } => {
                assert!(word < SOURCES / 32, "there is no such register");
                value
            }
            _ => value & 7,
        };
        self.settings.insert(register.offset(), value);
        self.settings.retain(|_, value| *value != 0);
    }
}

/// Harts that do as they are told, and remember it.
#[derive(Default)]
pub struct Partition {
    pub plic: Rc<RefCell<Plic>>,
    pub ram: Vec<u8>,
    pub operand: u64,
    /// The pc and the address of the last fault that went to the guest.
    pub left_to_guest: Option<(u64, u64)>,
    /// By vCPU: whether its context is open, and the priority of its virtual source.
    pub signals: [(bool, u32); 2],
    pub resumed: Option<Resumption>,
    /// Each start: the vCPU, its entry and its argument.
    pub started: Vec<(usize, u64, u64)>,
    pub notified: u64,
}

impl Hardware for Partition {
    fn read(&self, register: Register) -> u32 {
        self.plic.borrow_mut().read(register)
    }
    fn write(&mut self, register: Register, value: u32) {
        self.plic.borrow_mut().write(register, value);
    }
    fn signal(&mut self, vcpu: VcpuId, open: bool, priority: u32) {
        let vcpu = vcpu.index();
        self.signals[vcpu] = (open, priority);
    }
}

impl Machine for Partition {
    fn operand(&self) -> u64 {
        self.operand
    }
    fn arguments(&mut self, _: VcpuId) -> [u64; 6] {
        [0; 6]
    }
    fn leave_to_guest(&mut self, _: VcpuId, pc: u64, address: u64) {
        self.left_to_guest = Some((pc, address));
    }
    fn extras(&self) -> &'static BrokerExtras {
        static NONE: LazyLock<BrokerExtras> = LazyLock::new(BrokerExtras::new_zeroed);
        &NONE
    }
    fn fence_vm(&mut self, _: VcpuId, _: u64) {}
    fn set_counter(&mut self, _: VcpuId, _: [u64; 4]) {
        unreachable!("the guest has no counters")
    }
    fn vm_devices(&self) -> &'static cove::Devices {
        unreachable!("no device is confidential")
    }
    fn reset_device(&mut self, _: &cove::Device) {
        unreachable!("no device is confidential")
    }
    fn acknowledge(&mut self, _: ChannelId) {
        unreachable!("no device is confidential")
    }
    fn word(&self, at: RamRange) -> Option<u64> {
        assert_eq!((at.offset() % 8, at.size()), (0, 8));
        Some(u64::from_le_bytes(
            *self.ram[at.offset() as usize..].first_chunk().unwrap(),
        ))
    }
    fn byte(&self, at: RamRange) -> Option<u8> {
        Some(self.ram[at.offset() as usize])
    }
    fn set_byte(&mut self, at: RamRange, byte: u8) {
        self.ram[at.offset() as usize] = byte;
    }
}

impl Vcpus for Partition {
    fn pc(&mut self, _: VcpuId) -> GuestVirt {
        GuestVirt(0)
    }
    fn resume(&mut self, _: VcpuId, how: Resumption) {
        self.resumed = Some(how);
    }
    fn start(&mut self, vcpu: VcpuId, GuestPhys(entry): GuestPhys, argument: u64) {
        let vcpu = vcpu.index();
        self.started.push((vcpu, entry, argument));
    }
    fn stop(&mut self, _: VcpuId) {}
}

impl Host for Partition {
    fn load(&mut self, _: u8) -> (GuestPhys, u64) {
        (GuestPhys(0), 0)
    }
    fn quiesce(&mut self) {}
    fn restart_vmm(&mut self) {}
    fn notify_soon(&mut self, channel: ChannelId) {
        self.notify(Set::of(channel));
    }
    fn notify(&mut self, channels: Set<ChannelId>) {
        self.notified |= channels.bits();
    }
    fn measure(&mut self, _: u8) -> Measured {
        Measured::default()
    }
    fn submit(&mut self, _: u64, _: &Evidence) {}
    fn collect(&mut self, _: u64, _: RamRange) -> bool {
        false
    }
    fn now(&self) -> u64 {
        0
    }
}
