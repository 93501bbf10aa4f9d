//! The back end of a `<network>`.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_back_ends::pd::{self, Pd};
use septum_back_ends::switch::Switch;
use septum_runtime::memory::Region;

septum_runtime::protection_domain!(init);

fn init() -> Pd<Switch<Region>> {
    Pd::new(Switch::new(pd::medium(), pd::card(), pd::now))
}
