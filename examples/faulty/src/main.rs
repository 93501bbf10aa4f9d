//! A guest with a bug, for `examples/update.xml`: it stores its gain in a device that it does not have.

#![no_std]
#![no_main]

use core::hint::black_box;

use septum_guest::mmio::Mmio;
use septum_guest::println;
use septum_guest::tree::Tree;

const MISSING_DEVICE: usize = 0x5000_0000;

#[inline(never)]
fn set_gain(gain: u32) {
    // SAFETY: no Rust object is there.
    unsafe { Mmio::new(MISSING_DEVICE) }.write(0, gain);
}

#[inline(never)]
fn calibrate() {
    set_gain(black_box(42));
    println!("calibrated");
}

fn main(_: Tree) {
    println!("calibrating");
    calibrate();
    println!("ready");
}

septum_guest::entry!(main);
