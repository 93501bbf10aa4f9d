//! A RISC-V guest's calls and interrupts, beside those of the OpenSBI that comes with QEMU.

use anyhow::Result;

use super::rig::Rig;
use super::table::Table;
use super::{Group, bare};
use crate::board::Arch;
use crate::files;

pub const INTERRUPTS: Group = Group {
    name: "interrupts",
    title: "instructions, as the mean of 1,000",
    arch: Some(Arch::Riscv64),
    cores: 1,
    lacks: |rig| (!fits_probe(rig)).then_some("the UART, PLIC and timebase of QEMU's `virt`"),
    measure: interrupts,
};

const OPENSBI: &str = "opensbi";

/// The probe has these built in.
pub fn fits_probe(rig: &Rig) -> bool {
    let (board, uart) = (&rig.board, rig.board.default_uart());
    (uart.regs[0].base, uart.irqs[0].irq) == (0x1000_0000, 10)
        && board.interrupt_controller.frames()[0].base == 0x0c00_0000
        && (board.riscv.as_ref()).is_some_and(|platform| platform.timebase == 10_000_000)
}

fn interrupts(rig: &Rig) -> Result<Table> {
    rig.each(&[OPENSBI, "direct", "checked"], |column| {
        if column == OPENSBI {
            let probe = files::read(&rig.install.probe(&rig.board)?, rig.board.memory.size)?;
            // All harts share the clock, and OpenSBI's others would spin on it.
            let firmware = rig.install.require("firmware/opensbi.bin")?;
            let arguments = ["-smp".into(), "1".into(), "-bios".into(), firmware.into()];
            return rig.boot(&bare::image(rig, probe), false, arguments.into());
        }
        let system = format!(
            "<partition name='probe' cpus='0' memory='16MiB' critical='true' delivery='{column}'>\n\
             <kernel path='builtin:probe'/>\n{}\n</partition>\n",
            rig.uart()
        );
        rig.run(column, &system)
    })
}
