//! What a board file must keep to. The first mistake ends the check.

mod cores;
mod dma;
mod eemi;
mod hazards;
mod nodes;
mod pmu;
mod ram;
mod riscv;
mod ways;

use anyhow::{Context, Result, bail, ensure};
use septum_protocols::boot::{MAX_GICR_REGIONS, gicc_stride};

use crate::extent::{Extent, PAGE};
use crate::{Arch, Board, InterruptController, Irq, IrqRange, Loader, RegisterWrite, uart};

pub fn check(board: &Board) -> Result<()> {
    cores::check(board)?;
    riscv::check(board)?;
    ways::check(board)?;
    ensure!(
        board.loader.is_none_or(|loader| suits(loader, board)),
        "`loader` is `u-boot` only on Arm, and `hss` only with a PolarFire SoC's five harts"
    );
    lines(board)?;
    pmu::check(board)?;

    let map = address_map(board)?;
    ram::check(board)?;
    hazards::check(board)?;

    devices(board, &map)?;
    if let Some(outside) = board.microkit.as_ref().and_then(|it| it.outside) {
        ensure!(
            outside.is_valid(),
            "`microkit.outside` is empty, or ends past the last address"
        );
    }
    if let Some(timer) = board.microkit.as_ref().and_then(|m| m.timer.as_ref()) {
        let ttc = board
            .devices
            .get(timer)
            .filter(|ttc| !ttc.irqs.is_empty() && !ttc.clocks.is_empty());
        ensure!(
            ttc.is_some_and(|ttc| ttc.compatible.iter().any(|kind| kind == "cdns,ttc")),
            "`microkit.timer` must name a `cdns,ttc` that has an interrupt and a clock"
        );
    }
    dma::check(board)?;
    eemi::check(board)?;
    nodes::check(board)?;
    ensure!(
        (board.console_uart()).map_or(board.console == uart::NONE, |uart| uart.port().is_some()),
        "`console` must be `none`, or name a UART that has an interrupt: a {} one, or any with a `uart` table",
        uart::KINDS
    );
    Ok(())
}

/// Whether `loader` can start the board.
fn suits(loader: Loader, board: &Board) -> bool {
    match loader {
        Loader::UBoot => board.arch == Arch::Aarch64,
        Loader::Hss => board.arch == Arch::Riscv64 && board.cpus.ids.len() == 5,
    }
}

fn lines(board: &Board) -> Result<()> {
    let gic = &board.interrupt_controller;
    ensure!(
        board.riscv.is_some()
            || (64..=992).contains(&gic.lines()) && gic.lines().is_multiple_of(32),
        "`lines` must be a multiple of 32, from 64 to 992"
    );
    if let InterruptController::Gicv2 {
        cpu_interface,
        virtual_cpu_interface,
        ..
    } = *gic
    {
        ensure!(
            gicc_stride(cpu_interface.size) == gicc_stride(virtual_cpu_interface.size),
            "if one of the two CPU interfaces is an aliased frame of 128 KiB, both must be"
        );
    }
    if let InterruptController::Gicv3 {
        more_redistributors,
        redistributor_stride,
        ..
    } = gic
    {
        ensure!(
            more_redistributors.len() < MAX_GICR_REGIONS,
            "a GIC has at most {MAX_GICR_REGIONS} regions of redistributors"
        );
        ensure!(
            redistributor_stride
                .is_none_or(|it| it % 0x1_0000 == 0 && (2..=256).contains(&(it >> 16))),
            "`redistributor_stride` must be a multiple of 64 KiB, from 128 KiB to 16 MiB"
        );
    }
    let spis = gic.device_lines();
    let IrqRange { first, count } = board.spare.irqs;
    ensure!(
        first >= spis.start && first.saturating_add(count) <= spis.end,
        "`spare.irqs` must lie within {spis:?}"
    );

    Ok(())
}

/// The addresses that are no device's, each with its key, if they are whole pages and apart.
fn address_map(board: &Board) -> Result<Vec<(&'static str, Extent)>> {
    let gic = &board.interrupt_controller;
    let mut map = vec![
        ("memory", board.memory),
        ("spare.window", board.spare.window),
    ];
    map.extend(
        gic.frames()
            .into_iter()
            .map(|frame| ("interrupt_controller", frame)),
    );
    map.extend(board.more_memory.iter().map(|&bank| ("more_memory", bank)));
    let reserved = board.riscv.iter().flat_map(|platform| platform.reserved());
    map.extend(reserved.map(|(key, _, place)| (key, place)));
    map.extend(board.dma_controls());
    map.extend(
        board
            .way_masks
            .iter()
            .map(|masks| ("way_masks", masks.registers)),
    );
    for (name, extent) in &map {
        ensure!(
            extent.is_valid() && extent.pages() == *extent,
            "`{name}` must be whole pages of {PAGE:#x} bytes, within the address space"
        );
    }
    for (index, (name, extent)) in map.iter().enumerate() {
        if let Some((other, _)) = map[..index].iter().find(|(_, o)| o.overlaps(*extent)) {
            bail!("`{name}` overlaps `{other}`");
        }
    }
    Ok(map)
}

fn devices(board: &Board, map: &[(&str, Extent)]) -> Result<()> {
    let spis = board.interrupt_controller.device_lines();
    for (name, device) in &board.devices {
        ensure!(!device.regs.is_empty(), "`{name}` has no `regs`");
        for regs in &device.regs {
            ensure!(
                regs.is_valid(),
                "`regs` of `{name}` are empty or out of range"
            );
            if let Some((other, _)) = map.iter().find(|(_, o)| o.overlaps(*regs)) {
                bail!("`{name}` overlaps `{other}`");
            }
        }
        if let Some(uart) = &device.uart {
            (uart.check(device.regs[0])).with_context(|| format!("bad `uart` of `{name}`"))?;
        }
        for RegisterWrite { offset, .. } in &device.quiesce {
            ensure!(
                offset % 4 == 0 && offset / 4 < device.regs[0].size / 4,
                "`quiesce` of `{name}` writes at {offset:#x}, which is none of its registers"
            );
        }
        if let Some(Irq { irq, .. }) = device.irqs.iter().find(|i| !spis.contains(&i.irq)) {
            bail!("interrupt {irq} of `{name}` is outside {spis:?}");
        }
        if let Some(other) = device
            .needs
            .iter()
            .find(|d| !board.devices.contains_key(*d))
        {
            bail!("`{name}` needs `{other}`, which `devices` lacks");
        }
        if let Some(phy) = &device.phy {
            ensure!(
                phy.address < 32,
                "`phy.address` of `{name}` must be 0 to 31"
            );
            ensure!(
                (phy.bus.iter()).all(|bus| bus != name && board.devices.contains_key(bus)),
                "`phy.bus` of `{name}` must be another of the `devices`"
            );
        }
        if let Some(clock) = device
            .clocks
            .iter()
            .find(|c| !board.clocks.contains_key(*c))
        {
            bail!("`{name}` uses the clock `{clock}`, which `clocks` lacks");
        }
    }
    Ok(())
}
