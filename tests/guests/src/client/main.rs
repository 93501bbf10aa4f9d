//! A guest that uses its first shared device. Its command line lists the scenarios, separated by `;`.
//! Each panics, or prints `NAME: ok`.

#![no_std]
#![no_main]

mod raw;
mod stock;

use septum_guest::tree::Tree;
use septum_guest::{Controller, println, timer};
use septum_test_guests::bench::NORMAL;

septum_guest::entry!(main);

fn main(tree: Tree) {
    let node = tree.find("virtio,mmio").expect("no shared device");
    let (registers, line) = (node.registers(0).unwrap(), node.line().unwrap());
    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    timer::stop();
    controller.distribute(true);
    controller.enable(timer::LINE, NORMAL);
    for name in tree.arguments().split(';').map(str::trim) {
        match name {
            "disk" => stock::disk(registers, controller),
            "read_only" => stock::read_only(registers),
            "sender" => stock::sender(registers, controller),
            "receiver" => stock::receiver(registers, controller),
            "wary" => raw::wary(registers, controller, line),
            "unruly" => raw::unruly(registers),
            _ => panic!("unknown scenario: {name}"),
        }
        println!("{name}: ok");
    }
}
