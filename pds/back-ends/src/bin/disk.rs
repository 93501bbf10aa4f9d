//! The back end of a `<disk>`.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_back_ends::disk::{Disk, LinkedDisk};
use septum_back_ends::pd::{Pd, link, medium, table};
use septum_protocols::driver::DATA_SIZE;
use septum_protocols::served::Table;
use septum_runtime::run;

septum_runtime::protection_domain!(main = main);

fn main() -> ! {
    let &Table {
        size,
        ref name,
        links: [own, _],
        ..
    } = table();
    if own.capacity != 0 {
        let link = link(0, own.capacity, DATA_SIZE).into();
        run(&mut Pd::new(LinkedDisk::new(link, own.first, size, name)))
    }
    run(&mut Pd::new(Disk::new(medium(), size, name)))
}
