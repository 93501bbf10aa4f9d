//! An APLIC with IMSICs. The lines of PDs stay in the APLIC's first domain, and each is sent to its
//! hart's file for M-mode under its own number. Guests have the second domain and the other files.

use septum_protocols::id::CoreId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::riscv::aia::*;

use super::devices;
use super::tables::platform;
use crate::image;

/// The CSRs by which a guest reaches its part of the controller: `stopei` and `vstopei`.
pub const CSRS: [u16; 2] = [0x15c, 0x25c];

/// Takes a PD's line, which does not come again before [`complete`].
pub fn claim(_: CoreId) -> u32 {
    let top = attempt!(0, "csrrw {0}, 0x35c, zero").unwrap_or(0);
    let source = (top >> 16) as u32;
    devices::controller(CLRIENUM).write(source);
    source
}

pub fn complete(_: CoreId, line: WiredIrq) {
    let source = line.index() as u32;
    // A level sends no further message by itself, and only one that is high can be made pending.
    if image::info().lines[line].edge == 0 {
        devices::controller(CLRIPNUM).write(source);
        devices::controller(SETIPNUM).write(source);
    }
    devices::controller(SETIENUM).write(source);
}

/// A broker sends the messages of virtual sources itself.
pub fn threshold(_: CoreId) -> u32 {
    u32::MAX
}

/// The selectors of all the registers of a file.
pub fn selectors() -> impl Iterator<Item = u64> {
    let words = (0..=platform().aia.identities / 64).map(|word| 2 * word);
    let bits = words.flat_map(|word| [EIE + word, EIP + word]);
    [EIDELIVERY, EITHRESHOLD].into_iter().chain(bits)
}

/// Empties this hart's file for S-mode and its guest files. It spoils the selectors.
pub fn reset_guest() {
    const VGEIN_SHIFT: u32 = 12;
    for selector in selectors() {
        attempt!(selector, "csrw 0x150, {0}", "csrw 0x151, zero");
        for file in 1..1u64 << platform().aia.guest_bits {
            let field = file << VGEIN_SHIFT;
            attempt!(selector, "csrs 0x600, {1}", "csrw 0x250, {0}", "csrw 0x251, zero"; field);
            attempt!(field, "csrc 0x600, {0}");
        }
    }
}
