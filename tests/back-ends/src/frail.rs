//! The back end of a shared device called `lan`, `bus` or `disk`, which crashes twice.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_back_ends::disk::LinkedDisk;
use septum_back_ends::pd::{self, Pd, table};
use septum_back_ends::switch::Switch;
use septum_back_ends::vsock::Bus;
use septum_protocols::driver::{CAPACITY, DATA_SIZE};
use septum_runtime::run;
use septum_test_back_ends::Frail;

septum_runtime::protection_domain!(main = main);

fn main() -> ! {
    let disk = || {
        let link = pd::link(0, CAPACITY, DATA_SIZE).into();
        LinkedDisk::new(link, 0, table().size, &table().name)
    };
    match septum_protocols::name(&table().name) {
        "lan" => run(&mut Frail(Pd::new(Switch::new(
            pd::medium(),
            pd::card(),
            pd::now,
        )))),
        "bus" => run(&mut Frail(Pd::new(Bus::default()))),
        _ => run(&mut Frail(Pd::new(disk()))),
    }
}
