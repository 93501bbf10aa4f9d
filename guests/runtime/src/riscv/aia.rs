//! An APLIC that sends messages to the harts' IMSIC files. [`super::plic::Plic`] stands for it too.
//!
//! Every source is a level. It gets an identity when it is enabled: the lower, the more urgent.

use core::arch::asm;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU16, AtomicUsize};

use septum_protocols::riscv::aia::*;

use super::start::hart;
use crate::mmio::Mmio;
use crate::start::MAX_CPUS;
use crate::tree::{Node, Tree};

/// The identity of an IPI.
pub const IPI: u32 = 1;
/// Each of eight priorities has so many identities, after that. The smallest file has 63.
const PER_PRIORITY: usize = 7;
const FIRST: usize = 2;
const SUPERVISOR_EXTERNAL: u32 = 9;

/// The address of each core's file.
static FILES: [AtomicUsize; MAX_CPUS] = [const { AtomicUsize::new(0) }; MAX_CPUS];
/// The source that has each identity, or 0.
static SOURCES: [AtomicU16; 64] = [const { AtomicU16::new(0) }; 64];

/// The address of a core's file, and its hart's index in the APLIC.
fn locate(tree: Tree, files: Node, cpu: usize) -> Option<(usize, usize)> {
    let id = hart(cpu).try_into().ok();
    let core = tree.cores().find(|core| core.cell("reg", 0) == id)?;
    let parent = core.child("interrupt-controller")?.cell("phandle", 0)?;
    let listed = (0..).map_while(|at| files.cell("interrupts-extended", 2 * at));
    let position = listed.clone().position(|it| it == parent)?;
    let stride = 0x1000 << files.cell("riscv,guest-index-bits", 0).unwrap_or(0);
    let ranges = (0..).map_while(|at| files.range(at));
    let address = ranges
        .flat_map(|(base, size)| (base..base + size).step_by(stride))
        .nth(position)?;
    let harts = files.cell("riscv,hart-index-bits", 0);
    Some((
        address,
        address / stride % harts.map_or(listed.count().next_power_of_two(), |bits| 1 << bits),
    ))
}

/// The domain for S-mode, and the index there of a core's hart.
pub fn find(tree: Tree, cpu: usize) -> Option<(Mmio, usize)> {
    let is_own = |node: &Node| node.cell("interrupts-extended", 1) == Some(SUPERVISOR_EXTERNAL);
    let files = tree
        .nodes()
        .filter(|node| node.is("riscv,imsics"))
        .find(is_own)?;
    let mut domains = tree.nodes().filter(|node| node.is("riscv,aplic"));
    let domain = domains.find(|node| node.cell("msi-parent", 0) == files.cell("phandle", 0))?;
    for (cpu, file) in FILES.iter().enumerate().take(tree.cpus()) {
        file.store(locate(tree, files, cpu)?.0, SeqCst);
    }
    Some((domain.registers(0)?, locate(tree, files, cpu)?.1))
}

/// Where messages for a core go.
pub fn file(cpu: usize) -> Mmio {
    let address = FILES[cpu].load(Relaxed);
    assert_ne!(address, 0, "no such core");
    // SAFETY: the tree has a file there.
    unsafe { Mmio::new(address) }
}

/// Sets or clears bits of a register in this hart's file.
fn change(selector: u64, bits: u64, on: bool) {
    // SAFETY: the file only decides which interrupts are signalled. A handler selects nothing.
    unsafe {
        match on {
            true => {
                asm!("csrw 0x150, {}", "csrs 0x151, {}", in(reg) selector, in(reg) bits, options(nostack))
            }
            false => {
                asm!("csrw 0x150, {}", "csrc 0x151, {}", in(reg) selector, in(reg) bits, options(nostack))
            }
        }
    }
}

/// Turns the domain on, and this hart's file.
pub fn start(domain: Mmio) {
    change(EITHRESHOLD, !0, false);
    change(EIDELIVERY, 1, true);
    domain.write(DOMAINCFG as usize, domain::IE | domain::DM);
}

/// Lets this hart take an identity below 64, or keeps it from that.
pub fn admit(identity: u32, on: bool) {
    change(EIE, 1 << identity, on);
}

/// Sends a source to this hart, whose index is `hart`.
pub fn enable(domain: Mmio, hart: usize, source: u32, priority: u8) {
    let first = FIRST + usize::from(priority >> 5) * PER_PRIORITY;
    for slot in &SOURCES {
        _ = slot.compare_exchange(source as u16, 0, SeqCst, SeqCst);
    }
    let is_taken = |&identity: &usize| {
        SOURCES[identity]
            .compare_exchange(0, source as u16, SeqCst, SeqCst)
            .is_ok()
    };
    let identity = (first..SOURCES.len())
        .chain(FIRST..first)
        .find(is_taken)
        .expect("no identity is left") as u32;
    admit(identity, true);
    domain.write(sourcecfg(source) as usize, mode::LEVEL1);
    domain.write(
        target(source) as usize,
        (hart as u32) << HART_SHIFT | identity,
    );
    domain.write(SETIENUM as usize, source);
}

/// Takes the most urgent identity from this hart's file, or gives 0.
pub fn claim() -> u32 {
    let top: usize;
    // SAFETY: this only clears a pending bit.
    unsafe { asm!("csrrw {}, 0x15c, zero", out(reg) top, options(nostack)) };
    (top >> 16) as u32
}

/// The source that has an identity, or 0.
pub fn source(identity: u32) -> u32 {
    SOURCES
        .get(identity as usize)
        .map_or(0, |it| it.load(Relaxed).into())
}
