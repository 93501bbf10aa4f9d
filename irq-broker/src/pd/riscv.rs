//! The broker's effects on RISC-V, where the kernel is always the embedded one.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use septum_gic::plic;
use septum_irq_broker::arch::riscv::Machine;
use septum_irq_broker::controller::aplic;
use septum_irq_broker::controller::plic::Hardware;
use septum_irq_broker::host::{Resumption, Vcpus};
use septum_irq_broker::ids::{AttachableId, ChannelId, LOCAL};
use septum_irq_broker::table::RamRange;
use septum_protocols::PAGE;
use septum_protocols::address::{GuestPhys, GuestVirt};
use septum_protocols::extension::label;
use septum_protocols::id::{Set, VcpuId};
use septum_protocols::operation::{REGISTERS, Registers};
use septum_protocols::riscv::tables::{BROKER_EXTRAS, BrokerExtras, VM_DEVICES};
use septum_protocols::riscv::{
    ATTACHED, CONTEXT, COUNTER, FENCE_VM, FILES_STRIDE, FILES_WINDOW, PLIC_WINDOW, READ_SATP,
    SIGNAL, STRAY, context, cove,
};
use septum_runtime::Event;
use septum_runtime::memory::{self, ByteRegister, PdAddress, Region, Register};

use crate::host::{Kernel, Pd, cap, end};
use crate::{attach, guest};

/// The size of a PLIC's memory map, by its specification.
const PLIC_SIZE: u64 = 0x400_0000;
const PLIC: Region = Region::new(PdAddress(PLIC_WINDOW), PLIC_SIZE).unwrap();

const FILES: Region =
    Region::new(PdAddress(FILES_WINDOW), VcpuId::COUNT as u64 * FILES_STRIDE).unwrap();

pub static EXTRAS: memory::Table<BrokerExtras> = memory::Table::at(PdAddress(BROKER_EXTRAS));

/// The embedded kernel.
#[derive(Default)]
pub struct Embedded {
    /// The devices that the guest has attached.
    attached: Set<AttachableId>,
}

impl Kernel for Pd<Embedded> {
    fn wait(&mut self) -> Event {
        self.receive(true)
    }
}

impl Vcpus for Pd<Embedded> {
    fn pc(&mut self, vcpu: VcpuId) -> GuestVirt {
        let mut pc = [0];
        cap(vcpu).thread().read_registers(&mut pc);
        GuestVirt(pc[0])
    }

    fn registers(&mut self, vcpu: VcpuId) -> Registers {
        let mut all = [0; REGISTERS];
        (cap(vcpu).thread()).read_registers(&mut all[..context::NUMBERS.len()]);
        all[septum_protocols::sel4::context::WORDS] = cap(vcpu).invoke(READ_SATP, &[])[0];
        all
    }

    fn resume(&mut self, vcpu: VcpuId, how: Resumption) {
        match how {
            Resumption::Retry => cap(vcpu).thread().resume(),
            Resumption::Complete { register, value } if self.faulted.contains(vcpu) => {
                self.next.complete(register, value);
            }
            Resumption::Complete { register, value } => {
                cap(vcpu).thread().complete(register, value)
            }
        }
    }

    fn start(&mut self, vcpu: VcpuId, entry: GuestPhys, argument: u64) {
        cap(vcpu).invoke(label::RESET, &[]);
        let mut registers = [0; context::NUMBERS.len()];
        registers[0] = entry.0;
        registers[context::A0] = self.guest.table.config.plic.harts[vcpu].id.into();
        registers[context::A0 + 1] = argument;
        cap(vcpu).thread().write_registers(&registers, true);
    }

    fn stop(&mut self, vcpu: VcpuId) {
        cap(vcpu).thread().stop();
    }

    fn attach(&mut self, id: AttachableId) -> bool {
        let is_taken = attach::take(self.guest.table.config, id);
        if is_taken {
            self.kernel.attached.insert(id);
            self.show_attached();
        }
        is_taken
    }

    fn detach(&mut self, id: AttachableId) {
        self.kernel.attached.remove(id);
        self.show_attached();
        attach::release(self.guest.table.config, id);
    }
}

impl Pd<Embedded> {
    /// The vCPU through whose hart a register must be reached, because the window there may have
    /// ended an instant before this one. Only the wide broker has time to ask.
    fn in_turns(&self, register: plic::Register) -> Option<VcpuId> {
        use plic::Register::{Claim, Enable, Threshold};
        let (Enable { context, .. } | Threshold { context } | Claim { context }) = register else {
            return None;
        };
        if !cfg!(feature = "wide") || EXTRAS.get().shares_harts == 0 {
            return None;
        }
        let (table, others) = (self.guest.table, Set::ALL - Set::of(LOCAL));
        (table.vcpus() & others).find(|&vcpu| table.config.plic.harts[vcpu].context == context)
    }

    /// Each hart changes its PMP entries before this returns.
    fn show_attached(&mut self) {
        for vcpu in self.guest.table.vcpus() {
            cap(vcpu).invoke(ATTACHED, &[self.kernel.attached.bits()]);
        }
    }
}

impl Machine for Pd<Embedded> {
    fn operand(&self) -> u64 {
        self.operand
    }

    fn arguments(&mut self, vcpu: VcpuId) -> [u64; 6] {
        let mut registers = [0; context::A0 + 6];
        cap(vcpu).thread().read_registers(&mut registers);
        let [.., a0, a1, a2, a3, a4, a5] = registers;
        [a0, a1, a2, a3, a4, a5]
    }

    fn leave_to_guest(&mut self, vcpu: VcpuId, pc: u64, address: u64) {
        cap(vcpu).invoke(STRAY, &[pc, address]);
    }

    fn extras(&self) -> &'static BrokerExtras {
        EXTRAS.get()
    }

    fn fence_vm(&mut self, vcpu: VcpuId, hgatp: u64) {
        cap(vcpu).invoke(FENCE_VM, &[hgatp]);
    }

    fn set_counter(&mut self, vcpu: VcpuId, words: [u64; 4]) {
        cap(vcpu).invoke(COUNTER, &words);
    }

    fn vm_devices(&self) -> &'static cove::Devices {
        memory::atomics(PdAddress(VM_DEVICES))
    }

    fn reset_device(&mut self, device: &cove::Device) {
        guest::write_all(&device.reset);
    }

    fn acknowledge(&mut self, channel: ChannelId) {
        end(channel).irq_ack();
    }

    fn word(&self, at: RamRange) -> Option<u64> {
        Some(self.guest.bytes(at)?.atomics::<AtomicU64>(0)?.load(Relaxed))
    }

    fn byte(&self, at: RamRange) -> Option<u8> {
        ByteRegister::within(self.guest.ram, at.offset()).map(ByteRegister::read)
    }

    fn set_byte(&mut self, at: RamRange, byte: u8) {
        if let Some(place) = ByteRegister::within(self.guest.ram, at.offset()) {
            place.write(byte);
        }
    }
}

impl Hardware for Pd<Embedded> {
    fn read(&self, register: plic::Register) -> u32 {
        match self.in_turns(register) {
            Some(vcpu) => cap(vcpu).invoke(CONTEXT, &[register.offset(), 0, 0])[0] as u32,
            None => Register::within(PLIC, register.offset()).map_or(0, Register::read),
        }
    }

    fn write(&mut self, register: plic::Register, value: u32) {
        if let Some(vcpu) = self.in_turns(register) {
            cap(vcpu).invoke(CONTEXT, &[register.offset(), value.into(), 1]);
        } else if let Some(register) = Register::within(PLIC, register.offset()) {
            register.write(value);
        }
    }

    fn signal(&mut self, vcpu: VcpuId, is_open: bool, priority: u32) {
        let words = [is_open.into(), priority.into()];
        if vcpu == LOCAL {
            (self.next.list, self.next.more) = (SIGNAL, words);
        } else {
            cap(vcpu).invoke(SIGNAL, &words);
        }
    }
}

impl aplic::Hardware for Pd<Embedded> {
    fn read_domain(&self, offset: u64) -> u32 {
        Register::within(PLIC, offset).map_or(0, Register::read)
    }

    fn write_domain(&mut self, offset: u64, value: u32) {
        if let Some(register) = Register::within(PLIC, offset) {
            register.write(value);
        }
    }

    fn files(&self) -> u32 {
        EXTRAS.get().files as u32
    }

    fn send(&mut self, vcpu: VcpuId, file: u32, identity: u32) {
        let offset = vcpu.index() as u64 * FILES_STRIDE + u64::from(file) * PAGE;
        if let Some(register) = Register::within(FILES, offset) {
            register.write(identity);
        }
    }
}
