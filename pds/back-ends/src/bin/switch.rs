//! The back end of a `<network>`.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_back_ends::pd::Pd;
use septum_back_ends::switch::Switch;

septum_runtime::protection_domain!(init);

fn init() -> Pd<Switch> {
    Pd::new(Switch::default())
}
