//! A thread's saved registers, and what the system-call convention puts in them.

use septum_kernel_core::Registers;
use septum_protocols::boot::{ThreadSpec, flag};
use septum_protocols::label::Fault;
use septum_protocols::sel4::{MessageInfo, REGISTER_WORDS, context};

use septum_protocols::syndrome::SPSR_AARCH32;

use super::features;
use super::world::hcr;

/// `SPSR` of a PD: EL0, with debug exceptions masked.
const SPSR_PD: u64 = 0x200;
const SPSR_NZCV: u64 = 0xf << 28;
/// `SS`, with which a single step is yet to be made, and `BTYPE`.
const SPSR_STEP: u64 = 1 << 21;
const SPSR_BTYPE: u64 = 3 << 10;
const SPSR_IT: u64 = 0x0600_fc00;
/// The position of `SCTLR_EL1.E0E`, which `EE` follows.
const SCTLR_E0E: u64 = 24;
const INSTRUCTION: u64 = 4;

/// The layout is that of the vectors.
#[repr(C, align(16))]
pub struct Frame {
    x: [u64; 31],
    pub sp_el0: u64,
    pc: u64,
    /// Its mode is always below EL2.
    spsr: u64,
    tpidr_el0: u64,
    /// The rest is in its specification as well. A switch has no time to go there.
    vttbr: u64,
    /// Whether it is a PD that has no timer, and has never used the FPU.
    pub is_plain: bool,
    pub is_vcpu: bool,
    /// Whether it is a vCPU whose EL1 is AArch32.
    is_aarch32: bool,
}

impl Frame {
    /// A PD's first registers. A vCPU's parent sets its own.
    pub fn new(spec: &ThreadSpec) -> Self {
        let is_aarch32 = spec.flags & flag::AARCH32 != 0;
        Self {
            is_aarch32,
            x: [0; 31],
            sp_el0: spec.stack_top,
            pc: spec.entry,
            spsr: least_privilege(is_aarch32),
            tpidr_el0: 0,
            vttbr: spec.vttbr,
            is_plain: spec.flags & (flag::VCPU | flag::TIMER) == 0,
            is_vcpu: spec.flags & flag::VCPU != 0,
        }
    }

    /// The register that an instruction names, where 31 is the zero register.
    pub fn register(&self, number: u8) -> u64 {
        self.x.get(usize::from(number)).copied().unwrap_or(0)
    }

    pub fn spsr(&self) -> u64 {
        self.spsr
    }

    /// Steps over an instruction of four bytes.
    pub fn step(&mut self) {
        self.pc = self.pc.wrapping_add(INSTRUCTION);
        if self.spsr & (SPSR_AARCH32 | SPSR_STEP | SPSR_BTYPE) != 0 {
            self.advance_status();
        }
    }

    /// Ends a single step, a branch, or a place in an IT block. That block's state is in bits 15:10
    /// and 26:25, and its top three bits stay (`ITAdvance`).
    #[cold]
    #[inline(never)]
    fn advance_status(&mut self) {
        self.spsr &= !SPSR_STEP;
        if self.spsr & SPSR_AARCH32 == 0 {
            self.spsr &= !SPSR_BTYPE;
            return;
        }
        let it = self.spsr >> 8 & 0xfc | self.spsr >> 25 & 3;
        let shifted = it & 0xe0 | it << 1 & 0x1f;
        let next = if it & 7 == 0 { 0 } else { shifted };
        self.spsr = self.spsr & !SPSR_IT | (next & 0xfc) << 8 | (next & 3) << 25;
    }

    /// Whether the loaded guest is 64-bit and little-endian throughout, as most are.
    pub fn is_usual(&self) -> bool {
        mrs!(sctlr_el1) >> SCTLR_E0E & 3 == 0 && self.spsr & SPSR_AARCH32 == 0
    }

    /// Whether its data is big-endian.
    pub fn is_big_endian(&self) -> bool {
        const SPSR_E: u64 = 1 << 9;
        match self.spsr & SPSR_AARCH32 {
            0 => mrs!(sctlr_el1) >> (SCTLR_E0E + (self.spsr >> 2 & 1)) & 1 != 0,
            _ => self.spsr & SPSR_E != 0,
        }
    }

    /// Whether its guest may be put in the mode of this `SPSR`. A return to one that it lacks would
    /// stay at EL2.
    fn is_guest_mode(&self, spsr: u64) -> bool {
        match spsr & 0x1f {
            // EL0t, EL1t and EL1h.
            0 | 4 | 5 => !self.is_aarch32,
            // User; and FIQ, IRQ, Supervisor, Abort, Undefined and System.
            0x10 => features::has_aarch32_at(0),
            0x11..=0x13 | 0x17 | 0x1b | 0x1f => self.is_aarch32,
            _ => false,
        }
    }

    /// Leaves the kernel. While a thread runs, `SP_EL2` points at its frame.
    ///
    /// With `SLEEPS`, the last step is a sleep, so that waking costs three instructions. An interrupt
    /// that is routed to EL1 need not end a `WFI` at EL2, so `IMO` and `FMO` are set meanwhile.
    ///
    /// # Safety
    ///
    /// This is the frame of the core's current thread, and that thread is loaded.
    pub unsafe fn resume<const SLEEPS: bool>(&mut self) -> ! {
        // SAFETY: the saved mode is below EL2. The next trap writes the frame again, before the
        // kernel uses any reference to it. The stack holds nothing that is needed again.
        unsafe {
            core::arch::asm!(
                "mov sp, {frame}",
                "ldp x0, x1, [sp, #256]",
                "msr elr_el2, x0",
                "msr spsr_el2, x1",
                "ldp x0, x1, [sp, #272]",
                "msr tpidr_el0, x0",
                "msr vttbr_el2, x1",
                "ldp x30, x0, [sp, #240]",
                "msr sp_el0, x0",
                "ldp x2, x3, [sp, #16]",
                "ldp x4, x5, [sp, #32]",
                "ldp x6, x7, [sp, #48]",
                "ldp x8, x9, [sp, #64]",
                "ldp x10, x11, [sp, #80]",
                "ldp x12, x13, [sp, #96]",
                "ldp x14, x15, [sp, #112]",
                "ldp x16, x17, [sp, #128]",
                "ldp x18, x19, [sp, #144]",
                "ldp x20, x21, [sp, #160]",
                "ldp x22, x23, [sp, #176]",
                "ldp x24, x25, [sp, #192]",
                "ldp x26, x27, [sp, #208]",
                "ldp x28, x29, [sp, #224]",
                ".if {sleeps}",
                "mrs x0, hcr_el2",
                "orr x1, x0, #{to_el2}",
                "msr hcr_el2, x1",
                "isb",
                "dsb sy",
                "wfi",
                "msr hcr_el2, x0",
                ".endif",
                "ldp x0, x1, [sp]",
                "eret",
                sleeps = const SLEEPS as u8,
                to_el2 = const hcr::IMO | hcr::FMO,
                frame = in(reg) self,
                options(noreturn),
            )
        }
    }
}

/// By position in seL4's order: the number of a general register, or more than 30.
const NUMBERS: [u8; context::WORDS] = {
    let (mut numbers, mut number) = ([u8::MAX; context::WORDS], 0);
    while number < context::X.len() {
        numbers[context::X[number] as usize] = number as u8;
        number += 1;
    }
    numbers
};

/// The `SPSR` for EL0, below an EL1 that is AArch32 or not.
fn least_privilege(is_aarch32: bool) -> u64 {
    if is_aarch32 { SPSR_AARCH32 } else { SPSR_PD }
}

impl Registers for Frame {
    const EXCEPTION_WORDS: usize = 5;

    fn syscall(&self) -> i64 {
        self.x[7] as i64
    }

    fn slot(&self) -> u64 {
        self.x[0]
    }

    fn second_slot(&self) -> u64 {
        self.x[8]
    }

    fn info(&self) -> MessageInfo {
        MessageInfo(self.x[1])
    }

    fn words(&mut self) -> &mut [u64; REGISTER_WORDS] {
        self.x[2..].first_chunk_mut().expect("there are 31")
    }

    fn set_received(&mut self, badge: u64, info: MessageInfo) {
        (self.x[0], self.x[1]) = (badge, info.0);
    }

    fn set_operand(&mut self, operand: u64) {
        self.x[6] = operand;
    }

    fn pc(&self) -> u64 {
        self.pc
    }

    fn repeat_call(&mut self) {
        self.pc = self.pc.wrapping_sub(INSTRUCTION);
    }

    fn complete(&mut self, register: u64, value: u64) {
        if let Some(register) = self.x.get_mut(register as usize) {
            *register = value;
        }
        self.step();
    }

    /// `TPIDRRO_EL0` is not in the frame: a PD's is always 0.
    fn read(&self, position: usize) -> u64 {
        match position {
            context::PC => self.pc,
            context::SP => self.sp_el0,
            context::SPSR => self.spsr,
            context::TPIDR => self.tpidr_el0,
            _ => NUMBERS.get(position).map_or(0, |&it| self.register(it)),
        }
    }

    fn write(&mut self, position: usize, value: u64, is_vcpu: bool) {
        match position {
            context::PC => self.pc = value,
            context::SP => self.sp_el0 = value,
            context::SPSR if is_vcpu && self.is_guest_mode(value) => self.spsr = value,
            context::SPSR => self.spsr = value & SPSR_NZCV | least_privilege(self.is_aarch32),
            context::TPIDR => self.tpidr_el0 = value,
            _ => {
                let number = NUMBERS.get(position).copied().unwrap_or(u8::MAX);
                if let Some(register) = self.x.get_mut(usize::from(number)) {
                    *register = value;
                }
            }
        }
    }

    fn listed(fault: Fault) -> &'static [u8] {
        const PC: u8 = context::PC as u8;
        const SP: u8 = context::SP as u8;
        const SPSR: u8 = context::SPSR as u8;
        const X: [u8; 31] = context::X;
        match fault {
            Fault::UnknownSyscall => &[
                X[0], X[1], X[2], X[3], X[4], X[5], X[6], X[7], PC, SP, X[30], SPSR,
            ],
            _ => &[PC, SP, SPSR],
        }
    }
}
