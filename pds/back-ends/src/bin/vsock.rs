//! The back end of a `<vsock>`.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_back_ends::pd::Pd;
use septum_back_ends::vsock::Bus;

septum_runtime::protection_domain!(init);

fn init() -> Pd<Bus> {
    Pd::new(Bus::default())
}
