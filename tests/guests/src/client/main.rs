//! A guest that uses its shared devices. Its command line lists the scenarios, separated by `;`.
//! Each panics, or prints `NAME: ok`.

#![no_std]
#![no_main]

mod raw;
mod runtime;
mod stock;

use core::sync::atomic::Ordering::SeqCst;

use septum_guest::tree::Tree;
use septum_guest::{Controller, println, timer};
use septum_test_guests::bench::{NORMAL, meet_bystander, word};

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
            "knock" => raw::knock(registers),
            "arp" => runtime::arp(tree, controller),
            "flood" => runtime::flood(tree, controller),
            "talk" => runtime::talk(tree, controller),
            "count" => runtime::count(tree, controller),
            "stream" => runtime::stream(tree, controller),
            "echo" => runtime::echo(tree, controller),
            "meet" => _ = meet_bystander(tree),
            "part" => meet_bystander(tree).unwrap().words[word::FINISH].store(1, SeqCst),
            "wary" => raw::wary(registers, controller, line),
            "unruly" => raw::unruly(registers),
            _ => panic!("unknown scenario: {name}"),
        }
        println!("{name}: ok");
    }
}
