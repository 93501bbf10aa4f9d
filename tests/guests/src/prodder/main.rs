//! An Arm guest that runs unusual instructions, and prints how each ends. Its command line lists the
//! groups, separated by `;`, each with hexadecimal arguments. Most print the same on bare QEMU.

#![no_std]
#![no_main]

/// Reads a system register.
macro_rules! get {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: reading changes no memory.
        unsafe { core::arch::asm!(concat!("mrs {}, ", $name), out(reg) value) };
        value
    }};
}

/// Writes one that has no bearing on this program's memory.
macro_rules! set {
    ($name:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: as the macro asks of its callers.
        unsafe { core::arch::asm!(concat!("msr ", $name, ", {}"), "isb", in(reg) value) };
    }};
}

mod accesses;
mod counters;
mod features;
mod firmware;
mod registers;
mod traps;
mod trial;

use septum_guest::tree::Tree;
use septum_guest::{Controller, println};

septum_guest::entry!(main);

fn controller(tree: Tree) -> Controller {
    let controller = Controller::for_this_cpu(tree).expect("no GIC");
    controller.distribute(true);
    controller
}

fn main(tree: Tree) {
    for step in tree.arguments().split(';') {
        let mut words = step.split_whitespace();
        let group = words.next().expect("no group");
        let number = |word| usize::from_str_radix(word, 16).expect("not a hexadecimal number");
        let [a, b, c] = [(); 3].map(|()| words.next().map_or(0, number));
        trial::allow_vectors();
        match group {
            "devices" => traps::devices(tree),
            "coprocessors" => traps::coprocessors(),
            "absent" => traps::absent(),
            "strays" => traps::strays(a),
            "flood" => traps::flood(a, b),
            "refused" => traps::refused(tree),
            "accesses" => accesses::random(a, b as u64, c),
            "sweep" => registers::sweep(),
            "state" => registers::state(tree),
            "spoil" => registers::spoil(tree),
            "timers" => features::timers(controller(tree)),
            "latencies" => features::timer_latencies(controller(tree)),
            "vectors" => features::scalable_vectors(controller(tree)),
            "keys" => features::pointer_keys(),
            "debug" => features::debugging(),
            "counters" => counters::count(tree, controller(tree)),
            "meddle" => counters::meddle(),
            "calls" => firmware::calling_convention(),
            "workarounds" => firmware::workarounds(),
            "suspend" => firmware::suspension(controller(tree)),
            "reset" => registers::reset(),
            _ => panic!("unknown group: {group}"),
        }
        println!("{group}, from start to end");
    }
}
