//! The broker's effects on RISC-V, where the kernel is always the embedded one.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use septum_gic::plic;
use septum_irq_broker::broker::riscv::Harts;
use septum_irq_broker::machine::{Host, Resumption};
use septum_irq_broker::vplic::Hardware;
use septum_protocols::config;
use septum_protocols::extension::{label, reply};
use septum_protocols::riscv::{PLIC_WINDOW, SIGNAL, context};
use septum_protocols::wiring::{MAX_VCPUS, broker as wiring};
use septum_runtime::memory::{self, ByteRegister, Register};
use septum_runtime::{Channel, ChannelSet, Child, Event, Vcpu, Wait, time};

use crate::guest;

const NOBODY: usize = usize::MAX;

/// The kernel.
#[derive(Debug)]
pub struct Kernel<const EXTENSIONS: bool = true> {
    /// What the next wait does on its way.
    wait: Wait,
    /// The child whose fault is in hand.
    faulted: usize,
    operand: u64,
    /// Whether the wait may still have a doorbell to ring. It keeps that past a notification, but
    /// never past a fault.
    is_ringing: bool,
    config: &'static config::Broker,
}

impl Kernel {
    pub fn new(config: &'static config::Broker) -> Self {
        Self {
            wait: Wait::default(),
            faulted: NOBODY,
            operand: 0,
            is_ringing: false,
            config,
        }
    }

    /// Does what has been put off, and waits for the next event.
    #[inline(always)]
    pub fn wait(&mut self) -> Event {
        let (event, operand) = self.wait.finish(true);
        (self.faulted, self.operand, self.is_ringing) = match event {
            Event::Fault(child, _) => (child, operand, false),
            _ => (NOBODY, 0, self.is_ringing),
        };
        event
    }
}

impl Hardware for Kernel {
    #[inline(always)]
    fn read(&self, register: plic::Register) -> u32 {
        Register::at(PLIC_WINDOW + register.offset()).read()
    }

    fn write(&mut self, register: plic::Register, value: u32) {
        Register::at(PLIC_WINDOW + register.offset()).write(value);
    }

    fn signal(&mut self, vcpu: usize, open: bool, priority: u32) {
        let words = [open.into(), priority.into()];
        if vcpu == 0 {
            // It is on this hart, and cannot run before the wait.
            (self.wait.list, self.wait.more) = (SIGNAL, words);
        } else {
            Vcpu::new(vcpu).invoke(SIGNAL, &words);
        }
    }
}

impl Harts for Kernel {
    fn operand(&self) -> u64 {
        self.operand
    }

    fn ring(&mut self, channels: u64) {
        let mut channels = ChannelSet(channels);
        // A wake-up for a doorbell's fault has nothing for the VMM, so the wait's place is free.
        if let Some(first) = channels.next() {
            self.wait.notify(first);
            self.is_ringing = true;
        }
        channels.for_each(Channel::notify);
    }

    fn arguments(&mut self, vcpu: usize) -> [u64; 6] {
        let mut registers = [0; context::A0 + 6];
        Vcpu::new(vcpu).thread().read_registers(&mut registers);
        core::array::from_fn(|number| registers[context::A0 + number])
    }

    #[inline(always)]
    fn word(&self, offset: u64) -> u64 {
        memory::shared::<AtomicU64>(wiring::GUEST_RAM + offset).load(Relaxed)
    }

    fn set_byte(&mut self, offset: u64, byte: u8) {
        ByteRegister::at(wiring::GUEST_RAM + offset).write(byte);
    }
}

impl Host for Kernel {
    fn pc(&mut self, vcpu: usize) -> u64 {
        let mut pc = [0];
        Vcpu::new(vcpu).thread().read_registers(&mut pc);
        pc[0]
    }

    #[inline(always)]
    fn resume(&mut self, vcpu: usize, how: Resumption) {
        let thread = Vcpu::new(vcpu).thread();
        match (how, vcpu == self.faulted) {
            (Resumption::Retry, _) => thread.resume(),
            (Resumption::Complete { register, value }, true) => {
                (self.wait.reply, self.wait.value) = (reply::COMPLETE + u64::from(register), value);
            }
            (Resumption::Complete { register, value }, false) => thread.complete(register, value),
        }
    }

    fn start(&mut self, vcpu: usize, entry: u64, argument: u64) {
        Vcpu::new(vcpu).invoke(label::RESET, &[]);
        let mut registers = [0; context::NUMBERS.len()];
        registers[0] = entry;
        registers[context::A0] = self.config.plic.harts[vcpu % MAX_VCPUS].id.into();
        registers[context::A0 + 1] = argument;
        Vcpu::new(vcpu).thread().write_registers(&registers, true);
    }

    fn stop(&mut self, vcpu: usize) {
        Vcpu::new(vcpu).thread().stop();
    }

    fn load(&mut self) {
        guest::load(self.config);
    }

    fn quiesce(&mut self) {
        guest::quiesce(self.config);
    }

    fn restart_vmm(&mut self) {
        Child::new(wiring::VMM_CHILD).restart(self.config.vmm_entry);
    }

    fn notify_vmm(&mut self) {
        match self.is_ringing {
            true => Channel::new(wiring::VMM).notify(),
            false => self.wait.notify(Channel::new(wiring::VMM)),
        }
    }

    fn notify(&mut self, channels: u64) {
        ChannelSet(channels).for_each(Channel::notify);
    }

    fn now(&self) -> u64 {
        time::now()
    }
}
