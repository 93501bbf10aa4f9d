//! A RISC-V guest that checks what runs under it. Its command line is a list of scenarios, separated
//! by `;`, each with hexadecimal arguments. A scenario panics, or prints `NAME: ok`.
//!
//! All but `time_denied`, `refusals`, those of `extensions` and the hostile ones hold on bare QEMU under OpenSBI too. They never spin, so that they are
//! quick where QEMU runs the harts in turn.

#![no_std]
#![no_main]

mod aia;
mod completion;
mod counters;
mod emulation;
mod extensions;
mod intruder;
mod legacy;
mod misaligned;
mod newer;
mod paging;
mod plic;
mod sbi;
mod second;
mod sweep;
mod trap;
mod uart;

use septum_guest::tree::Tree;
use septum_guest::{Controller, println, timer};

fn main(tree: Tree) {
    let plic = Controller::for_this_cpu(tree).expect("no PLIC");
    plic.enable(timer::LINE, 0);
    timer::stop();
    for step in tree.arguments().split(';') {
        let mut words = step.split_whitespace();
        let name = words.next().expect("no scenario");
        let number = |word| usize::from_str_radix(word, 16).expect("not a hexadecimal number");
        let [a, b, c, d] = [(); 4].map(|()| words.next().map_or(0, number));
        match name {
            "base" => sbi::base(),
            "timer" => sbi::timer(plic),
            "harts" => sbi::harts(plic),
            "suspension" => sbi::suspension(plic),
            "refusals" => sbi::refusals(),
            "unknown_extension" => sbi::unknown_extension(),
            "shut_down" => _ = septum_guest::sbi::system_reset(0, a),
            "legacy" => legacy::calls(plic),
            "legacy_console" => legacy::console(plic),
            "legacy_shut_down" => _ = legacy::call(legacy::SHUTDOWN, 0),
            "loopback" => uart::loopback(tree),
            "fences" => sbi::fences(plic),
            "debug_console" => sbi::debug_console(tree, plic),
            "registers" => plic::registers(tree, plic),
            "paged" => plic::paged(tree, plic),
            "delivery" => plic::delivery(tree, plic),
            "routing" => plic::routing(tree, plic),
            "time" => emulation::time(),
            "time_denied" => emulation::time_denied(),
            "exceptions" => emulation::exceptions(),
            "misaligned" => misaligned::emulated(),
            "floats" => emulation::floats(plic),
            "sweep" => sweep::registers(),
            "random" => sweep::random(a as u64, b),
            "strays" => emulation::strays(a, b),
            "restart" => extensions::restart(plic),
            "lend" => extensions::lend(tree, plic, a as u32, b),
            "hypervisor_load" => extensions::hypervisor_load(),
            "flood" => sbi::flood(plic, a),
            "intrude" => intruder::intrude(tree, plic, [a, b, c, d]),
            "intrude_aia" => aia::intrude(tree, plic, [a, b, c]),
            "forge" => aia::forge(tree, plic, [a, b]),
            "features" => newer::features(),
            "compact" => newer::compact(tree),
            "counters" => counters::count(),
            "reboot" => septum_guest::power::reset(),
            "hold" => completion::hold(tree, plic),
            "complete" => completion::complete(tree, plic, a as u32),
            _ => panic!("unknown scenario: {name}"),
        }
        println!("{name}: ok");
    }
}

septum_guest::entry!(main);
