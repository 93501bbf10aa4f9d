//! From the boot loader to Rust, and on to the first thread.

use core::mem::offset_of;

use septum_protocols::boot::{CoreHeader, FIRST_CORES, HEADER_OFFSET, Header, MAX_CORES};
use septum_protocols::id::{CoreId, Set};
use septum_protocols::riscv::image;

use super::{controller, examine, init, roll};
use crate::image::{address, cores, header, loads};
use crate::riscv::hart::Hart;
use crate::riscv::shared::{self, peer};
use crate::riscv::system::{self, pending};
use crate::riscv::{dispatch, local_line, tables};
use crate::{boot, report};

core::arch::global_asm!(
    ".section .text.start, \"ax\"",
    ".option push",
    ".option norelax",
    ".option arch, +m",
    ".global _start",
    "_start:",
    "j 0f",
    ".org {magic_offset}",
    ".word {magic}",
    ".org {relocations}",
    ".quad relocations - _start, relocations_end - _start",
    ".org {header_end}",

    // Nothing tells a hart its mode. In S-mode the first CSR traps, and SBI firmware passes the trap
    // to the address at which it started the image. The mark in tp shows that.
    "0: lla t0, _start",
    "not t0, t0",
    "beq t0, tp, 7f",
    "mv tp, t0",
    "csrw mie, zero",
    "li tp, 0",
    "csrw mstatus, zero",
    "csrw mscratch, zero",
    "lla t0, vector",
    "csrw mtvec, t0",
    "csrr a0, mhartid",
    "li a1, 1",
    "li t0, {first_cores}",
    "bltu a0, t0, 8f",
    // A later hart has a stack only if it has threads.
    "li t0, {max_cores}",
    "bgeu a0, t0, 9f",
    "li t0, {core_header}",
    "mul t0, t0, a0",
    "lla t1, _start + {page_tables}",
    "add t0, t0, t1",
    "ld t0, 0(t0)",
    "beqz t0, 9f",
    "lla sp, _start + {more_cores}",
    "j 6f",
    "7: lla t0, 9f",
    "csrw stvec, t0",
    "andi a0, a0, {first_cores} - 1",
    "li a1, 0",
    "8: lla sp, _start + {cores}",
    "6: addi t0, a0, 1",
    "li t1, {stride}",
    "mul t0, t0, t1",
    "add sp, sp, t0",
    "tail {enter}",
    ".balign 4",
    "9: wfi",
    "j 9b",
    ".option pop",
    magic_offset = const image::MAGIC_OFFSET,
    magic = const u32::from_le_bytes(image::MAGIC),
    relocations = const image::RELOCATIONS,
    header_end = const HEADER_OFFSET + size_of::<Header>(),
    first_cores = const FIRST_CORES,
    max_cores = const MAX_CORES,
    core_header = const size_of::<CoreHeader>(),
    page_tables = const HEADER_OFFSET + offset_of!(Header, cores) + offset_of!(CoreHeader, page_table),
    more_cores = const image::MORE_CORES - FIRST_CORES as u64 * image::CORE_STRIDE,
    stride = const image::CORE_STRIDE,
    cores = const image::CORES,
    enter = sym enter,
);

/// Each hart that has threads is examined. The first then prepares the board, while the others sleep.
///
/// # Safety
///
/// Each hart comes here once, and in M-mode with its own number.
unsafe extern "C" fn enter(hart: CoreId, is_machine_mode: bool) -> ! {
    let (found, wanted) = (address::kernel(), header().load_address);
    if found != wanted {
        relocate();
    }
    if !is_machine_mode {
        roll::refuse(format_args!(
            "the image was entered in S-mode; it is M-mode firmware, to be loaded at {wanted:#x}"
        ))
    } else if found != wanted {
        roll::refuse(format_args!(
            "the image is at {found:#x}, and was built for {wanted:#x}"
        ))
    } else if !cores().contains(hart) {
        local_line::watch(hart)
    }
    let features = examine::examine(hart);
    roll::answer(hart);
    if cores().first() == Some(hart) {
        for load in loads() {
            // SAFETY: the tool gives the destination to this load alone, and nothing runs yet.
            unsafe { system::fill(load) };
        }
        controller::set_up();
        (cores() - Set::of(hart)).for_each(|other| shared::ask(other, shared::KICK));
    } else {
        csr!(csrw mie, pending::MSIP);
        while peer(hart).requests.take() == 0 {
            barrier!("wfi");
        }
    }
    // SAFETY: the caller's promise.
    let cpu =
        unsafe { boot::assemble(hart, tables::platform().timebase, Hart::new(hart, features)) };
    let Some(cpu) = cpu else {
        report::refusal(format_args!(
            "hart {hart} has threads that exceed the kernel's limits"
        ));
        system::halt()
    };
    // SAFETY: as above.
    unsafe { init::hart(cpu) };
    if let Some(table) = crate::image::schedule(hart) {
        cpu.follow(table);
    }
    // Whatever came before this hart could be interrupted.
    cpu.collect();
    dispatch::leave(cpu)
}

/// Makes the pointers in the kernel's constants right for where it is, so that it can print.
#[cold]
fn relocate() {
    let base = address::kernel();
    // SAFETY: these are the linker's `Elf64_Rela` entries, and each names a pointer in the kernel's
    // own image. None has been read yet, and harts that race here write the same.
    unsafe {
        let [start, end] = ((base + image::RELOCATIONS) as *const [u64; 2]).read();
        for entry in (start..end).step_by(size_of::<[u64; 3]>()) {
            let [offset, _, addend] = ((base + entry) as *const [u64; 3]).read();
            ((base + offset) as *mut u64).write_volatile(base + addend);
        }
    }
}
