//! The back end of a `<disk>`.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_back_ends::disk::Disk;
use septum_back_ends::pd::{Pd, table};
use septum_protocols::served::MEDIUM;
use septum_runtime::memory::{PdAddress, Region};

septum_runtime::protection_domain!(init);

fn init() -> Pd<Disk<Region>> {
    let medium = Region::new(PdAddress(MEDIUM), table().size).expect("the disk is too large");
    Pd::new(Disk::new(medium, &table().name))
}
