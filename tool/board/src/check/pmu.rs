//! The performance counters' lines.

use anyhow::{Result, ensure};

use crate::pmu::Pmu;
use crate::{Board, FIRST_SPI};

/// The private interrupts that neither the kernel nor the timers use.
const FREE_PPIS: std::ops::Range<u32> = 16..25;

pub fn check(board: &Board) -> Result<()> {
    let Some(Pmu { irqs, .. }) = &board.pmu else {
        return Ok(());
    };
    ensure!(
        irqs.len() >= board.cpus.ids.len(),
        "`pmu.irqs` must have an interrupt for each core"
    );
    let spare = &board.spare.irqs;
    for (core, irq) in irqs.iter().enumerate() {
        let mut devices = board.devices.values().flat_map(|device| &device.irqs);
        let is_own_spi = (FIRST_SPI..board.interrupt_controller.lines()).contains(irq)
            && !irqs[..core].contains(irq)
            && !spare.range().contains(irq)
            && devices.all(|line| line.irq != *irq);
        ensure!(
            FREE_PPIS.contains(irq)
                && board
                    .private_lines
                    .numbers()
                    .iter()
                    .all(|&it| u32::from(it) != *irq)
                || is_own_spi,
            "interrupt {irq} of `pmu` must be in {FREE_PPIS:?}, or a line that nothing else has"
        );
    }
    Ok(())
}
