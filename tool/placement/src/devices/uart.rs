//! The UART that a VMM emulates, in the place of the board's console.

use septum_board::Device;
use septum_model::Model;
use septum_source::Diagnostics;

use super::emulated::{Emulated, Emulator};
use crate::space::Space;

/// The UART with the line that it then has, unless partition `index` has the real one.
pub fn place(
    model: &Model,
    index: usize,
    space: &mut Space,
    report: &mut Diagnostics,
) -> Option<Device> {
    let mut uart = model.board.default_uart().clone();
    let mut owned = model.partitions[index]
        .devices
        .iter()
        .flat_map(|owned| &owned.device.regs);
    if owned.any(|regs| regs.pages().overlaps(uart.regs[0])) {
        return None;
    }
    if let Some(lent) = model.lent(index) {
        uart.irqs[0].irq = lent.uart;
    }
    let (what, line) = ("the emulated UART", uart.irqs[0].irq);
    space.note(uart.regs[0].pages(), what, None);
    // A clash with the real UART's line has been reported as one with the console.
    match (model.console.iter()).any(|real| real.irqs[0].irq == line) {
        true => space.note_line(line, what, None),
        false => space.fix_line(line, what, None, report),
    }
    Some(uart)
}

pub fn emulated(uart: &Device) -> Emulated {
    Emulated {
        name: "emulated UART".into(),
        registers: uart.regs[0],
        line: Some(uart.irqs[0]),
        by: Emulator::Vmm,
        is_for_firmware: true,
    }
}
