//! The fuzzed partition has no attachable device and no attestation, so no call may have an effect.

use septum_irq_broker::broker::Services;
use septum_protocols::attestation::{Evidence, Measured};
use septum_protocols::config::Attachable;

use crate::machine::Model;

impl Services for Model {
    fn attach(&mut self, _: &Attachable) -> bool {
        panic!("it has no such device")
    }

    fn detach(&mut self, _: &Attachable) {
        panic!("it has no such device")
    }

    fn firmware(&mut self, _: [u64; 4]) -> [u64; 2] {
        panic!("it may not call the firmware")
    }

    fn measure(&mut self) -> Measured {
        panic!("it has no attestation")
    }

    fn submit(&mut self, _: u64, _: &Evidence) {
        panic!("it has no attestation")
    }

    fn collect(&mut self, _: u64, _: u64) -> bool {
        panic!("it has no attestation")
    }
}
