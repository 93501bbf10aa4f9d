//! The first instructions of each hart. `tp` holds its number among the guest's cores.

use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::sbi;
use crate::start::{MAX_CPUS, STACK_SHIFT, primary, secondary};
use crate::tree::Tree;

/// No hart has this id.
const ABSENT: usize = usize::MAX - 1;

/// Each core's hart id, and the function that it was last started for.
static HARTS: [AtomicUsize; MAX_CPUS] = [const { AtomicUsize::new(ABSENT) }; MAX_CPUS];
static MAINS: [AtomicUsize; MAX_CPUS] = [const { AtomicUsize::new(0) }; MAX_CPUS];

global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start, _start_secondary",
    "_start:",
    // The word at 9 holds the address for which it was linked. Each relocation is an address to be
    // moved by the difference.
    "   lla t0, 9f",
    "   ld t1, (t0)",
    "   sub t0, t0, t1",
    "   lla t1, __rela_start",
    "   lla t2, __rela_end",
    "1: bgeu t1, t2, 2f",
    "   ld t3, 0(t1)",
    "   ld t4, 16(t1)",
    "   add t3, t3, t0",
    "   add t4, t4, t0",
    "   sd t4, (t3)",
    "   addi t1, t1, 24",
    "   j 1b",
    "2: lla t1, __bss_start",
    "   lla t2, __bss_end",
    "3: bgeu t1, t2, 4f",
    "   sd zero, (t1)",
    "   addi t1, t1, 8",
    "   j 3b",
    "4: lla t0, {first}",
    "   li tp, 0",
    "   j 5f",
    ".balign 4",
    "_start_secondary:",
    "   lla t0, {other}",
    "   mv tp, a1",
    "5: addi t1, tp, 1",
    "   slli t1, t1, {shift}",
    "   lla sp, stacks",
    "   add sp, sp, t1",
    "   lla t1, guest_vector",
    "   csrw stvec, t1",
    "   jr t0",
    ".balign 8",
    "9: .dword 9b",
    ".section .stacks, \"aw\", @nobits",
    ".balign 16",
    "stacks: .skip {cpus} << {shift}",
    ".text",
    first = sym first,
    other = sym other,
    shift = const STACK_SHIFT,
    cpus = const MAX_CPUS,
);

unsafe extern "C" {
    fn _start_secondary();
}

extern "C" fn first(hart: usize, tree: usize) -> ! {
    HARTS[0].store(hart, SeqCst);
    // SAFETY: the boot protocol puts the tree there, outside the image.
    unsafe { primary(tree) }
}

extern "C" fn other(id: usize, cpu: usize) -> ! {
    assert_eq!(id, hart(cpu), "the wrong hart has started");
    let main = MAINS[cpu].load(SeqCst);
    // SAFETY: `cpu` stored a function of this type before it started the hart.
    secondary(unsafe { core::mem::transmute::<usize, extern "C" fn()>(main) })
}

/// The hart that booted is core 0, and the others follow in the tree's order.
pub fn number_harts(tree: Tree) {
    let ids = tree.cores().filter_map(|node| node.cell("reg", 0));
    let others = ids.map(|id| id as usize).filter(|&id| id != hart(0));
    for (slot, id) in HARTS[1..].iter().zip(others) {
        slot.store(id, SeqCst);
    }
}

/// The hart id of core `cpu`. If the guest has no such core, no hart has the id.
pub fn hart(cpu: usize) -> usize {
    HARTS.get(cpu).map_or(ABSENT, |id| id.load(SeqCst))
}

pub fn this_cpu() -> usize {
    let cpu;
    // SAFETY: this reads a register.
    unsafe { asm!("mv {}, tp", out(reg) cpu, options(nomem, nostack)) };
    cpu
}

pub fn cpu(cpu: usize, main: extern "C" fn()) -> i32 {
    MAINS[cpu].store(main as usize, SeqCst);
    let entry = _start_secondary as *const () as usize;
    // SAFETY: `_start_secondary` gives the hart the stack of the core in a1.
    let result = unsafe { sbi::hart_start(hart(cpu), entry, cpu) };
    result.map_or_else(|error| error as i32, |_| 0)
}
