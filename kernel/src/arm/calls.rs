//! The calls of a guest that must be answered on its own core, which its broker may not be on.

use septum_gic::Entry;
use septum_gic::physical::{Gic, ListRegister};
use septum_protocols::psci::{self, NOT_SUPPORTED};

use super::system;

// Arm DEN 0028, section 7.
const VERSION: u64 = 0x8000_0000;
const FEATURES: u32 = 0x8000_0001;
/// The first and third workaround empty the core's branch predictors.
const WORKAROUNDS: [u32; 2] = [0x8000_8000, 0x8000_3fff];
/// The second would let a guest switch a defence off for the PDs on its core, so that stays on.
const SECOND_WORKAROUND: u32 = 0x8000_7fff;
const NOT_REQUIRED: u64 = -2i64 as u64;

fn firmware(function: u32, argument: u64) -> u64 {
    system::smc([function.into(), argument, 0, 0, 0, 0, 0, 0])[0] as i32 as u64
}

/// Whether the firmware can be asked which workarounds it has.
pub fn has_workarounds() -> bool {
    firmware(psci::FEATURES, VERSION) != NOT_SUPPORTED
}

/// The result of a call that concerns a workaround for Spectre, which the firmware makes.
pub fn work_around(function: u32, argument: u32) -> Option<u64> {
    match function {
        FEATURES if argument == SECOND_WORKAROUND => match firmware(FEATURES, argument.into()) {
            0 => Some(NOT_REQUIRED),
            other => Some(other),
        },
        FEATURES if WORKAROUNDS.contains(&argument) => Some(firmware(FEATURES, argument.into())),
        _ => WORKAROUNDS
            .contains(&function)
            .then(|| firmware(function, 0)),
    }
}

/// Has the firmware empty the core's branch predictors, if it can.
pub fn empty_predictors() {
    WORKAROUNDS.iter().for_each(|&it| _ = firmware(it, 0));
}

/// Whether a line is listed as pending. That would end the guest's own `WFI`, and not the kernel's.
pub fn has_pending(gic: &Gic) -> bool {
    ListRegister::all().any(|index| gic.list_register(index).has(Entry::PENDING))
}
