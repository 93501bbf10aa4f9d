//! The devices of QEMU's `virt` board, at their fixed addresses.

use core::arch::asm;

pub const GICV3: bool = cfg!(feature = "gicv3");

/// Xen has its guests' UART and GIC elsewhere.
pub const XEN: bool = cfg!(feature = "xen");

pub const UART: usize = if XEN { 0x2200_0000 } else { 0x0900_0000 };
pub const RTC: usize = 0x0901_0000;
pub const GICD: usize = if XEN { 0x0300_1000 } else { 0x0800_0000 };
pub const GICC: usize = if XEN { 0x0300_2000 } else { 0x0801_0000 };
const GICR: usize = if XEN { 0x0302_0000 } else { 0x080a_0000 };

pub const RTCMR: usize = 0x04;
pub const RTCIMSC: usize = 0x10;
pub const GICD_ISENABLER: usize = 0x100;
pub const GICD_SGIR: usize = 0xf00;
const GICD_IGROUPR: usize = 0x080;
const GICD_IPRIORITYR: usize = 0x400;
const GICD_ITARGETSR: usize = 0x800;
const GICD_IROUTER: usize = 0x6000;
const GICR_WAKER: usize = 0x14;
const GICC_PMR: usize = 0x04;

pub const TIMER_LINE: usize = 27;
pub const RTC_LINE: usize = 34;

pub fn read(register: usize) -> u32 {
    let value;
    // SAFETY: callers name the registers above, where no Rust object lives.
    unsafe { asm!("ldr {:w}, [{}]", out(reg) value, in(reg) register, options(nostack)) };
    value
}

pub fn write(register: usize, value: u32) {
    // SAFETY: callers name the registers above, where no Rust object lives.
    unsafe { asm!("str {:w}, [{}]", in(reg) value, in(reg) register, options(nostack)) };
}

pub fn start_gic() {
    if GICV3 {
        // SAFETY: IRQs are masked, so configuring the CPU interface has no effect on this code.
        unsafe { asm!("msr icc_sre_el1, {}", in(reg) 1u64) };
        write(GICD, 0x12);
        write(GICR + GICR_WAKER, 0);
        // SAFETY: as above.
        unsafe {
            asm!("msr icc_pmr_el1, {}", "msr icc_igrpen1_el1, {}", in(reg) 0xffu64, in(reg) 1u64)
        };
    } else {
        write(GICD, 1);
        write(GICC + GICC_PMR, 0xff);
        write(GICC, 1);
    }
}

/// Enables `line` as an IRQ of core 0.
pub fn enable(line: usize, priority: u32) {
    let block = if GICV3 && line < 32 {
        GICR + 0x1_0000
    } else {
        GICD
    };
    let (bytes, shift) = (line & !3, line % 4 * 8);
    let (bits, bit) = (line / 32 * 4, 1 << (line % 32));
    let update = |register, clear: u32, set| write(register, read(register) & !clear | set);

    update(
        block + GICD_IPRIORITYR + bytes,
        0xff << shift,
        priority << shift,
    );
    if GICV3 {
        update(block + GICD_IGROUPR + bits, 0, bit);
    }
    if line >= 32 && GICV3 {
        // SAFETY: this is a register of the distributor.
        unsafe { asm!("str xzr, [{}]", in(reg) GICD + GICD_IROUTER + line * 8) };
    } else if line >= 32 {
        update(GICD + GICD_ITARGETSR + bytes, 0, 1 << shift);
    }
    write(block + GICD_ISENABLER + bits, bit);
}

pub fn counter_hz() -> u64 {
    let hz;
    // SAFETY: reading the frequency has no effect.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) hz) };
    hz
}

/// HVC is the one conduit that bare QEMU and every hypervisor share.
pub fn power_off() -> ! {
    // SAFETY: PSCI's SYSTEM_OFF ends the guest.
    unsafe { asm!("hvc #0", "b .", in("x0") 0x8400_0008u64, options(noreturn)) }
}
