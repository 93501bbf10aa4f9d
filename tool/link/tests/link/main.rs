//! Links systems, then reads each image as the kernel and the MMU would.

mod board;
mod colors;
mod filler;
mod layout;
mod refusals;
mod riscv;
#[path = "../../../microkit/tests/support/mod.rs"]
mod support;
mod threads;

use septum_link::{Additions, Controller, Image, Machine};
use septum_microkit::{Config, Dialect, System};
use septum_protocols::boot;
use septum_source::Diagnostics;

use support::{Files, elf, errors};

const RAM: std::ops::Range<u64> = 0x4000_0000..0xc000_0000;

fn machine() -> Machine {
    let controller = Controller::Gicv2 {
        distributor: 0x800_0000..0x801_0000,
        cpu_interface: 0x801_0000..0x801_2000,
        hypervisor: 0x803_0000..0x803_1000,
        virtual_cpu: 0x804_0000..0x804_2000,
    };
    Machine {
        ram: vec![RAM],
        ram_start: RAM.start,
        cpus: vec![0, 1, 0x100, 0x101],
        controller,
        uart: Some(0x900_0000),
        boot_uart: Some(0x900_0000),
        port: Default::default(),
        release: Vec::new(),
        moved_lines: Vec::new(),
        its: None,
    }
}

/// Whether this is the shared page of a core that the machine lacks. All but the first are aliases.
fn is_alias(address: u64) -> bool {
    let later = machine().cpus.len() + 1..boot::MAX_CORES;
    later
        .into_iter()
        .any(|core| address == boot::core(core) + boot::CORE_SHARED)
}

/// Two pages of code, a hole, and a page each of data and zeros.
fn kernel() -> Vec<u8> {
    let mut code = vec![0xcc; 0x1800];
    code[56..60].copy_from_slice(b"ARM\x64");
    elf::build(
        &[
            (boot::KERNEL, &code, 0x1800, 5),
            (boot::KERNEL + 0x3000, b"data", 0x2000, 6),
        ],
        &[],
    )
}

fn read(files: &Files, body: &str) -> System {
    let mut report = Diagnostics::new();
    let system = files.read(body, Dialect::Septum, &mut report);
    assert_eq!(errors(&report), "");
    system
}

fn link(files: &Files, system: &System, machine: &Machine) -> Result<Image, String> {
    link_with(files, system, &Additions::default(), machine)
}

fn link_with(
    files: &Files,
    system: &System,
    additions: &Additions,
    machine: &Machine,
) -> Result<Image, String> {
    let mut report = Diagnostics::new();
    let image = septum_link::link(
        system,
        additions,
        machine,
        &kernel(),
        &files.search,
        Config::Release,
        &mut report,
    );
    assert_eq!(image.is_none(), report.has_errors());
    image.ok_or_else(|| errors(&report))
}
