//! The PLIC's examination, and its first values.

use septum_protocols::id::CoreId;
use septum_protocols::irq::WiredIrq;

use crate::image;
use crate::riscv::controller::{Context, priority};
use crate::riscv::devices::Register;
use crate::riscv::tables::{self, platform};

/// The PLIC has the last source and this hart's contexts, which are left with no source enabled.
pub fn examine(hart: CoreId) {
    let holds = |it: Register<u32>, value| it.try_write(value) && it.try_read() == Some(value);
    let address = platform().plic;
    for context in [Context::machine(hart), Context::supervisor(hart)] {
        require!(
            holds(context.threshold(), 1) && holds(context.threshold(), 0),
            "finds no PLIC with a context {} at {address:#x}",
            context.number()
        );
        // The boot loader may have enabled sources that the board file does not know.
        for line in WiredIrq::all().step_by(32) {
            context.enables(line).try_write(0);
        }
    }
    // All harts write the same, and the priorities get their real values after the roll call.
    let source = platform().sources.wrapping_sub(1);
    require!(
        WiredIrq::new(source).is_some_and(|line| holds(priority(line), 1)),
        "finds no source {source} in the PLIC at {address:#x}"
    );
}

/// Sends each PD's lines to the M-mode context of its hart. The rest of the PLIC is the brokers'.
pub fn set_up() {
    for line in WiredIrq::all().take(platform().sources as usize).skip(1) {
        let hart = tables::owner_of(line).and_then(|(owner, _)| image::thread(owner)?.home());
        priority(line).write(hart.is_some().into());
        if let Some(hart) = hart {
            let enables = Context::machine(hart).enables(line);
            enables.write(enables.read() | 1 << (line.index() % 32));
        }
    }
}
