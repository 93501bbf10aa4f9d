//! A guest that does anything, and mostly things that have an effect.

use fastrand::Rng;
use septum_gic::intid::FIRST_SPI;
use septum_gic::registers::{gicc, gicd, gicr, icc};
use septum_protocols::label::Fault;
use septum_protocols::syndrome::{SPSR_AARCH32, class};
use septum_protocols::{Bits, config, psci};

use crate::machine::{CORE_LINES, Model, Stop, line};
use crate::partition::OWNED;

// Kinds of configuration. Each takes the numbers up to the next, which sets how likely it is.
const DISTRIBUTE: u8 = 0;
const ENABLE: u8 = 2;
const PEND: u8 = 5;
const PRIORITY: u8 = 10;
const TARGET: u8 = 15;
const TRIGGER: u8 = 17;

/// Mostly one of the partition's lines.
pub fn any_intid(rng: &mut Rng) -> u16 {
    match rng.u8(..16) {
        0 => rng.u16(..1024),
        1..4 => rng.u16(..3),
        4..7 => CORE_LINES[rng.usize(..CORE_LINES.len())],
        _ => OWNED[rng.usize(..OWNED.len())],
    }
}

/// What a guest starts with: turning the distributor and its lines on. See [`Guest::configure`].
fn set_up() -> impl Iterator<Item = (u16, u8)> {
    let lines = OWNED.into_iter().chain([1]).chain(CORE_LINES);
    let steps = lines.flat_map(|intid| [PRIORITY, TARGET, ENABLE].map(|how| (intid, how)));
    steps.chain([(0, DISTRIBUTE); 2])
}

/// One vCPU, which is running.
pub struct Guest<'a> {
    pub rng: &'a mut Rng,
    pub machine: &'a mut Model,
    pub config: &'a config::Broker,
    pub vcpu: usize,
}

impl Guest<'_> {
    pub fn step(&mut self) {
        let config = self.config;
        if let Some((intid, how)) = set_up().nth(self.machine.age) {
            self.machine.age += 1;
            return self.configure(intid, how);
        }
        match self.rng.u16(..1000) {
            0..250 => self.machine.guest_acknowledges(self.vcpu),
            250..440 => self.machine.guest_ends(self.vcpu),
            440..780 => {
                let (intid, how) = (any_intid(self.rng), self.rng.u8(..24));
                self.configure(intid, how);
            }
            780..830 => self.send_or_deactivate(),
            830..850 => self.touch(config.distributor.base, 0x1000),
            850..870 => self.touch(config.distributor.base, config.distributor.size),
            870..890 => self.touch(config.cpu_frames.base, config.cpu_frames.size),
            890..930 => self.touch(config.emulated[0].base, 0x48),
            930..950 => self.touch(config.watchdog.base, 0x3000),
            950..990 => self.call_firmware(),
            990..995 => self.undescribed_access(),
            _ if self.rng.u8(..4) != 0 => {}
            995..998 => self.any_trap(),
            _ => self.touch(0, u64::MAX),
        }
    }

    fn configure(&mut self, intid: u16, how: u8) {
        let (config, intid) = (self.config, u64::from(intid));
        let distributor = config.distributor.base;
        let frame = match config.gic_version == 3 && intid < FIRST_SPI.into() {
            true => {
                let vcpu = self.rng.u64(..u64::from(config.vcpus));
                config.cpu_frames.base + vcpu * gicr::STRIDE + gicr::SGI_FRAME
            }
            false => distributor,
        };
        let bit = |bank: u64| (frame + bank + intid / 32 * 4, 4, 1 << (intid % 32));
        let any = self.rng.u64(..);
        let (address, size, value) = match how {
            DISTRIBUTE..ENABLE => (distributor + gicd::CTLR, 4, any | 3),
            ENABLE..PEND => (bit(gicd::ISENABLER).0, 4, any | 1 << (intid % 32)),
            PEND..PRIORITY => bit(gicd::ISPENDR),
            PRIORITY..TARGET => (frame + gicd::IPRIORITYR + intid, 1, any & 0xe0),
            TARGET..TRIGGER if config.gic_version == 2 => (frame + gicd::ITARGETSR + intid, 1, any),
            TARGET..TRIGGER => (distributor + gicd::IROUTER + 8 * intid, 8, any % 3),
            TRIGGER => (frame + gicd::ICFGR + intid / 16 * 4, 4, any),
            18 => (distributor + gicd::CPENDSGIR + any % 32, 1, any >> 8),
            _ => bit(self.rng.u64(1..8) * gicd::IGROUPR),
        };
        let stored = (self.rng.u8(..8) != 0).then_some(value);
        self.access(address, size, stored);
    }

    fn send_or_deactivate(&mut self) {
        let (config, any) = (self.config, self.rng.u64(..));
        let (sgi, intid) = (any % 3, any_intid(self.rng).into());
        match (self.rng.u8(..5), config.gic_version) {
            (0, 2) => self.access(config.cpu_frames.base + gicc::DIR, 4, Some(intid)),
            (0, _) => self.write_system_register(icc::DIR_EL1, intid),
            (1, _) if config.fast != 0 => {
                let words = [(any >> 8) % u64::from(config.vcpus), 1 << sgi, 0, 0];
                self.machine
                    .trap(self.vcpu, Fault::Sgi.number(), words, Stop::default());
            }
            (_, 2) => self.access(
                config.distributor.base + gicd::SGIR,
                4,
                Some(any & !0xf | sgi),
            ),
            (2, _) => self.write_system_register(icc::SGI0R_EL1, sgi << 24 | any >> 56),
            _ => self.write_system_register(icc::SGI1R_EL1, sgi << 24 | any >> 56),
        }
    }

    /// Any access in a range, aligned or not.
    fn touch(&mut self, base: u64, length: u64) {
        let size = 1 << self.rng.u8(..4);
        let unaligned = if self.rng.u8(..4) == 0 { 0 } else { size - 1 };
        let address = (base + self.rng.u64(..length)) & !unaligned;
        let stored = self.rng.bool().then(|| self.rng.u64(..));
        self.access(address, size, stored);
    }

    fn access(&mut self, address: u64, size: u64, stored: Option<u64>) {
        let (register, signed, wide) = (self.rng.u8(..32), self.rng.bool(), self.rng.bool());
        if let Some(value) = stored.filter(|_| register != 31) {
            self.machine.cores[self.vcpu].x[usize::from(register)] = value;
            self.note_pending(address, size, value);
        }
        let syndrome = class::DATA_ABORT << 26
            | 3 << 24
            | u64::from(size.trailing_zeros()) << 22
            | u64::from(signed) << 21
            | u64::from(register) << 16
            | u64::from(wide) << 15
            | u64::from(stored.is_some()) << 6;
        let bits = match (signed, wide) {
            (false, _) => u64::MAX >> (64 - 8 * size),
            (true, false) => u32::MAX.into(),
            (true, true) => u64::MAX,
        };
        let stop = Stop {
            completes: true,
            result: stored.is_none().then_some((register, bits)),
            others: 0,
        };
        self.machine.trap(
            self.vcpu,
            Fault::Vm.number(),
            [0, address, 0, syndrome],
            stop,
        );
    }

    /// Finds the lines, if any, that a store sets pending.
    fn note_pending(&mut self, address: u64, size: u64, value: u64) {
        let redistributors = self.config.cpu_frames.offset(address);
        let (vcpu, offset) = match redistributors.filter(|_| self.config.gic_version == 3) {
            Some(at) => (
                (at / gicr::STRIDE) as usize,
                (at % gicr::STRIDE) ^ gicr::SGI_FRAME,
            ),
            None => (
                self.vcpu,
                address.wrapping_sub(self.config.distributor.base),
            ),
        };
        for bit in Bits(value & u64::MAX >> (64 - 8 * size)) {
            let byte = offset.wrapping_add(bit as u64 / 8);
            if (gicd::ISPENDR..gicd::ICPENDR).contains(&byte) {
                let intid = (byte - gicd::ISPENDR) as u16 * 8 + bit as u16 % 8;
                self.machine.cores[self.vcpu].pends.push(line(vcpu, intid));
            }
        }
    }

    /// An access that the syndrome does not describe: mostly one of A64's loads and stores.
    fn undescribed_access(&mut self) {
        let (any, address) = (self.rng.u32(..), self.config.emulated[0].base);
        let instruction = if self.rng.u8(..8) == 0 {
            any
        } else {
            any & !0x023f_8000 | 0x0800_0000
        };
        let core = &mut self.machine.cores[self.vcpu];
        let named = [0, 5, 10].map(|shift| instruction >> shift & 0x1f);
        (core.instruction, core.x[named[1] as usize]) = (Some(instruction), address);
        core.x[31] = 0;
        // The model takes x0 for the status. AArch32 can name every register.
        let is_aarch32 = core.x[0] & SPSR_AARCH32 != 0;
        let stop = Stop {
            completes: true,
            result: None,
            others: named
                .iter()
                .fold(if is_aarch32 { u32::MAX } else { 0 }, |all, it| {
                    all | 1 << it
                }),
        };
        let words = [0, address, 0, class::DATA_ABORT << 26];
        self.machine
            .trap(self.vcpu, Fault::Vm.number(), words, stop);
    }

    fn write_system_register(&mut self, name: u64, value: u64) {
        self.machine.cores[self.vcpu].x[7] = value;
        self.trap(class::SYSTEM_REGISTER << 26 | name | 7 << 5, None);
    }

    fn call_firmware(&mut self) {
        let function = match self.rng.u8(..40) {
            0 => self.rng.u32(..),
            1..4 => psci::VERSION + self.rng.u32(..0x20),
            4..6 => psci::CPU_OFF,
            _ => psci::CPU_ON | psci::SMC64,
        };
        let target = self.rng.u64(..=u64::from(self.config.vcpus));
        let (entry, argument) = (self.rng.u32(..).into(), self.rng.u32(..).into());
        let x = &mut self.machine.cores[self.vcpu].x;
        x[..4].copy_from_slice(&[function.into(), target, entry, argument]);
        if function & !psci::SMC64 == psci::CPU_ON {
            let starts = self.machine.starts.entry(target as usize).or_default();
            starts.push((entry, argument));
        }
        self.trap(class::SMC << 26, Some(0));
    }

    fn any_trap(&mut self) {
        let (any, details) = (self.rng.u64(..), self.rng.u64(..1 << 25));
        let details = details | u64::from(self.rng.u8(..8) != 0) << 25;
        match [class::WFI_WFE, class::SYSTEM_REGISTER, any % 64][self.rng.usize(..3)] {
            class::SMC | class::HVC | class::SMC32 | class::HVC32 => self.call_firmware(),
            class @ class::SYSTEM_REGISTER => {
                let read = (details & 1 != 0).then_some((details >> 5) as u8 & 0x1f);
                self.trap(class << 26 | details, read);
            }
            class => self.trap(class << 26 | details, None),
        }
    }

    fn trap(&mut self, syndrome: u64, result: Option<u8>) {
        let stop = Stop {
            completes: true,
            result: result.map(|register| (register, u64::MAX)),
            others: 0,
        };
        self.machine
            .trap(self.vcpu, Fault::Vcpu.number(), [syndrome, 0, 0, 0], stop);
    }
}
