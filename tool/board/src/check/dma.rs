//! The IOMMU, the PCI bus, and the devices behind them.

use anyhow::{Result, ensure};
use septum_protocols::config::MAX_RESET_WRITES;

use crate::dma::{Iommu, Kind, Master};
use crate::extent::{ADDRESS_LIMIT, Extent, PAGE};
use crate::pci::{BUS_SIZE, Function, MsiKind, Pci};
use crate::{Board, Device};

pub fn check(board: &Board) -> Result<()> {
    if let Some(iommu) = &board.iommu {
        check_iommu(board, iommu)?;
    }
    board.pci.iter().try_for_each(|pci| check_bus(board, pci))?;
    let mut slots = std::collections::BTreeMap::new();
    for (name, device) in &board.devices {
        if let Some(master) = device.dma {
            check_master(board, name, device, master)?;
        }
        if let Some(function) = &device.pci {
            check_function(board, name, device, function)?;
            if let Some(other) = slots.insert(function.place(), name) {
                anyhow::bail!("`{name}` and `{other}` are in one PCI slot");
            }
        }
    }
    Ok(())
}

fn check_bus(board: &Board, pci: &Pci) -> Result<()> {
    ensure!(
        pci.config.size >= BUS_SIZE,
        "`pci.config` is smaller than one bus"
    );
    for (key, window, limit) in [
        ("window", pci.window, 1 << 32),
        ("high_window", pci.high_window, ADDRESS_LIMIT),
    ] {
        ensure!(
            window.is_none_or(|it| it.is_valid()
                && it.end() <= limit
                && (it.base | it.size) % BUS_SIZE == 0
                && board.bank_at(it).is_none()),
            "`pci.{key}` must be whole MiBs that are not RAM, below {limit:#x}"
        );
    }
    let lines = board.interrupt_controller.device_lines();
    ensure!(
        pci.irqs.iter().flatten().all(|irq| lines.contains(irq)),
        "`pci.irqs` must lie within {lines:?}"
    );
    let streams = board.iommu.as_ref().map_or(0, |iommu| iommu.streams);
    ensure!(
        pci.first_stream.is_none_or(|first| first < streams),
        "`pci.first_stream` must be below `iommu.streams`"
    );
    let Some(msi) = &pci.msi else { return Ok(()) };
    let (version, least) = if msi.kind == MsiKind::Its {
        (3, 0x2_0000)
    } else {
        (2, PAGE)
    };
    ensure!(
        board.interrupt_controller.version() >= version,
        "`pci.msi` needs a GICv{version}"
    );
    ensure!(
        msi.regs.is_valid()
            && msi.regs.base % PAGE == 0
            && msi.regs.size >= least
            && msi.regs.size <= 0x10_0000
            && board.bank_at(msi.regs).is_none(),
        "`pci.msi.regs` must be {least:#x} bytes to 1 MiB, from the start of a page outside RAM"
    );
    ensure!(
        msi.first_id < 0x4000,
        "`pci.msi.first_id` must be below 0x4000"
    );
    let (first, end) = (
        msi.irqs.first,
        msi.irqs.first.saturating_add(msi.irqs.count),
    );
    let wired = board
        .devices
        .values()
        .flat_map(|device| &device.irqs)
        .map(|line| line.irq);
    let mut others = wired
        .chain(board.spare.irqs.range())
        .chain(pci.irqs.into_iter().flatten());
    ensure!(
        first >= lines.start
            && end <= lines.end
            && others.all(|line| !(first..end).contains(&line)),
        "`pci.msi.irqs` must lie within {lines:?}, and be no device's and not spare"
    );
    Ok(())
}

fn check_iommu(board: &Board, iommu: &Iommu) -> Result<()> {
    let lines = board.interrupt_controller.device_lines();
    let local = board.riscv.as_ref().and_then(|platform| platform.local_irq);
    ensure!(
        iommu.irq.is_none_or(
            |line| lines.contains(&line.irq) || local.is_some_and(|it| it.irq == line.irq)
        ),
        "`iommu.irq` is outside {lines:?}"
    );
    ensure!(
        (1..=1 << 16).contains(&iommu.streams),
        "`iommu.streams` must be 1 to 65,536"
    );
    ensure!(iommu.regs.size <= 16 << 20, "`iommu.regs` is over 16 MiB");
    ensure!(
        matches!(iommu.kind, Kind::Riscv | Kind::Mpu) == board.riscv.is_some(),
        "`iommu.kind` is not one for {}",
        board.arch
    );
    let (entries, violations) = (&iommu.entries, iommu.violations());
    if iommu.kind != Kind::Mpu {
        ensure!(
            entries.is_empty() && violations.is_none(),
            "`iommu.entries` and `iommu.violations` are only for MPUs"
        );
        return Ok(());
    }
    ensure!(
        entries.len() == iommu.streams as usize
            && entries.len() <= 16
            && entries.iter().all(|count| (1..=16).contains(count)),
        "`iommu.entries` must give 1 to 16 entries to each of at most 16 streams"
    );
    ensure!(
        violations.is_some_and(|at| at.is_valid()
            && at.base % 4 == 0
            && at.base % PAGE < PAGE - 0x50
            && !at.overlaps(iommu.regs)),
        "`iommu.violations` must be the address of a register outside `iommu.regs`"
    );
    Ok(())
}

fn check_master(board: &Board, name: &str, device: &Device, master: Master) -> Result<()> {
    let streams = board.iommu.as_ref().map_or(0, |iommu| iommu.streams);
    ensure!(
        master.stream.is_none_or(|stream| stream < streams),
        "`dma.stream` of `{name}` must be below `iommu.streams`"
    );
    ensure!(
        (master.busy.iter()).all(|b| b.offset % 4 == 0 && b.offset / 4 < device.regs[0].size / 4),
        "`dma.busy` of `{name}` is none of its registers"
    );
    ensure!(
        device.quiesce.len() <= MAX_RESET_WRITES,
        "`{name}` does DMA, and so can have at most {MAX_RESET_WRITES} `quiesce` writes"
    );
    Ok(())
}

fn check_function(board: &Board, name: &str, device: &Device, function: &Function) -> Result<()> {
    ensure!(
        board.pci.is_some(),
        "`{name}` is on PCI, but there is no [pci]"
    );
    ensure!(
        device.dma.is_some(),
        "`{name}` is on PCI, and so needs `dma`"
    );
    ensure!(function.slot < 32, "`pci.slot` of `{name}` must be 0 to 31");
    ensure!(
        function.function < 8,
        "`pci.function` of `{name}` must be 0 to 7"
    );
    ensure!(
        device.irqs.len() <= 1,
        "`{name}` is on PCI, and so has one interrupt at most"
    );
    let bars = &function.bars;
    ensure!(
        bars.len() == device.regs.len()
            && bars.is_sorted_by(|a, b| a < b)
            && bars.iter().all(|&bar| bar < 6),
        "`pci.bars` of `{name}` must give each of its `regs` a BAR from 0 to 5, in rising order"
    );
    let is_bar = |regs: &Extent| {
        regs.size.is_power_of_two() && regs.base.is_multiple_of(regs.size.max(PAGE))
    };
    ensure!(
        device.regs.iter().all(is_bar),
        "`regs` of `{name}` must be powers of two, aligned to their size and to a page"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::{BUILT_IN, Board};

    #[test]
    fn mistakes_are_named() {
        for (good, bad, complaint) in [
            ("slot = 3", "slot = 2", "one PCI slot"),
            ("slot = 3", "slot = 32", "`pci.slot` of `edu1`"),
            (
                "stream = 0x18",
                "stream = 0x1_0000",
                "`dma.stream` of `edu1`",
            ),
            ("bars = [0]", "bars = [6]", "`pci.bars` of `edu0`"),
            ("base = 0x1010_0000", "base = 0x1018_0000", "aligned"),
            ("offset = 0x98", "offset = 0x9a", "`dma.busy` of `edu0`"),
            ("0x0901_0000", "0x0905_0000", "overlaps `iommu.regs`"),
            ("irq = 106", "irq = 3", "`iommu.irq`"),
            ("kind = \"smmuv3\"", "kind = \"mpu\"", "`iommu.kind`"),
        ] {
            let error = Board::parse("b", &BUILT_IN[0].1.replace(good, bad)).unwrap_err();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}
