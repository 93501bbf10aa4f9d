//! From the boot loader, in M-mode, to harts that can run threads.

use core::sync::atomic::Ordering::Acquire;

use septum_gic::plic::Register;
use septum_protocols::boot::{HEADER_OFFSET, Header, MAX_CORES, flag};
use septum_protocols::riscv::image;

use super::frame::SP;
use super::interrupt::{self, plic, request};
use super::system::{self, pending, status};
use super::{layout, sbi, switch, vcpu};
use crate::boot;
use crate::cpu::Cpu;
use crate::thread::Thread;

core::arch::global_asm!(
    ".section .text.start, \"ax\"",
    ".option push",
    ".option norelax",
    ".global _start",
    "_start:",
    "j 0f",
    ".org {magic_offset}",
    ".word {magic}",
    ".org {relocations}",
    ".quad relocations - _start, relocations_end - _start",
    ".org {header_end}",

    "0: csrw mie, zero",
    "csrw mstatus, zero",
    "csrw mscratch, zero",
    "lla t0, vector",
    "csrw mtvec, t0",
    "csrr a0, mhartid",
    "li t0, {max_cores}",
    "bgeu a0, t0, 9f",
    "addi t0, a0, 1",
    "slli t0, t0, {stride_bits}",
    "lla sp, _start + {cores}",
    "add sp, sp, t0",
    "tail {enter}",
    "9: wfi",
    "j 9b",
    ".option pop",
    magic_offset = const image::MAGIC_OFFSET,
    magic = const u32::from_le_bytes(image::MAGIC),
    relocations = const image::RELOCATIONS,
    header_end = const HEADER_OFFSET + size_of::<Header>(),
    max_cores = const MAX_CORES,
    stride_bits = const image::CORE_STRIDE.ilog2(),
    cores = const image::CORES,
    enter = sym enter,
);

/// The first hart that has threads prepares them all. The others sleep until it has.
extern "C" fn enter(hart: usize) -> ! {
    let header = boot::header();
    let has_threads = |hart: usize| header.cores[hart].page_table != 0;
    if header.load_address != layout::kernel() || !has_threads(hart) {
        system::halt()
    } else if !(0..hart).any(has_threads) {
        boot::first_core(hart)
    }
    csr!(csrw mie, pending::MSIP);
    while Cpu::get(hart).arch.requests.load(Acquire) == 0 {
        barrier!("wfi");
    }
    boot::every_core(hart)
}

pub fn start_core(hart: usize) {
    interrupt::ask(hart, request::KICK);
}

pub fn init_thread(thread: &'static Thread) {
    let (spec, frame) = (thread.spec(), &thread.frame);
    frame.pc.set(spec.entry);
    frame.x[SP].set(spec.stack_top);
    let fpu = u64::from(thread.has(flag::FPU)) * status::FS_INITIAL;
    frame.status.set(status::RV64 | fpu);
}

/// Sends each PD's lines to the M-mode context of its hart. The rest of the PLIC is the brokers'.
pub fn init_board(_: &Cpu) {
    let platform = layout::platform();
    let (lines, sources) = (&boot::info().lines, platform.sources as u32);
    for hart in (0..MAX_CORES).filter(|&hart| boot::header().cores[hart].page_table != 0) {
        let context = platform.machine_contexts[hart];
        plic(Register::Threshold { context }).write(0u32);
        for word in 0..sources.div_ceil(32) {
            plic(Register::Enable { context, word }).write(0u32);
        }
    }
    for (source, line) in (0..sources).zip(lines).skip(1) {
        plic(Register::Priority { source }).write(u32::from(line.used));
        if line.used != 0 {
            let hart = Thread::get(line.thread.into()).spec().core as usize;
            let (context, word) = (platform.machine_contexts[hart], source / 32);
            let enable = plic(Register::Enable { context, word });
            enable.write(enable.read::<u32>() | 1 << (source % 32));
        }
    }
}

pub fn init_core(cpu: &Cpu) {
    /// `cycle`, `time` and `instret`. The other counters could watch the shared cache.
    const COUNTERS: u64 = 0b111;
    csr!(csrw mideleg, pending::SUPERVISOR);
    csr!(csrc mip, pending::SUPERVISOR);
    csr!(csrw mcounteren, COUNTERS);
    cpu.arch
        .vcpu
        .senvcfg
        .set(system::has_senvcfg().then_some(0));
    switch::enter_pd_world();
    if let Some(thread) = cpu.each(u64::MAX).find(|thread| thread.has(flag::VCPU)) {
        let parent = Thread::get(thread.spec().parent as usize);
        cpu.arch.vcpu.parent.set(Some(parent));
        vcpu::reset(cpu, thread);
    }
    sbi::fence();
}
