//! `builtin:rustsbi`: SBI firmware with the timer, IPI, fence, hart state and reset extensions.

#![no_std]
#![no_main]

use septum_firmware::{sbi, start};
use septum_guest::println;
use septum_guest::tree::Tree;

septum_guest::entry!(main);
septum_firmware::on_trap!(sbi::serve);

fn main(tree: Tree) {
    let (version, hart, next) = (rustsbi::VERSION, start::hart(), sbi::next_stage());
    println!("RustSBI {version} on hart {hart}: starting the guest at {next:#x}");
    sbi::boot(tree)
}
