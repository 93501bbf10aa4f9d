//! What a guest is told of its time windows, and the line that marks their start.

use septum_board::extent::{Extent, PAGE};
use septum_board::{Board, Irq, Trigger};
use septum_model::{Model, Tenant};
use septum_protocols::config::MAX_DOORBELLS;
use septum_source::Diagnostics;

use super::emulated::{Emulated, Emulator};
use crate::nodes;
use crate::nodes::writer::{Build, Controller, EMPTY, Writer};
use crate::space::Space;

/// A guest's windows, in microseconds.
pub struct Windows {
    period: u32,
    /// The start and the length of each.
    times: Vec<u32>,
    is_background: bool,
}

/// A doorbell that the kernel rings as a window starts. The guest has no use for its registers.
pub struct WindowBell {
    /// Its page.
    pub registers: Extent,
    /// Its line.
    pub irq: u32,
}

pub fn windows(model: &Model, index: usize) -> Option<Windows> {
    let schedule = model.windows_of(index)?;
    let windows = schedule.windows.iter();
    let own = windows.filter(|it| it.tenant.value == Tenant::Partition(index));
    let times = own.flat_map(|it| [it.time.start, it.time.end - it.time.start]);
    Some(Windows {
        period: schedule.period.value as u32,
        times: times.map(|time| time as u32).collect(),
        is_background: schedule.background.is_some_and(|it| it.value == index),
    })
}

/// Finds room for the bell of partition `index`, which has some other `doorbells`.
pub fn place_bell(
    model: &Model,
    index: usize,
    doorbells: usize,
    space: &mut Space,
    report: &mut Diagnostics,
) -> Option<WindowBell> {
    let span = model.partitions[index].name.span;
    let Some(irq) = space.take_line().filter(|_| doorbells < MAX_DOORBELLS) else {
        (report.error(span, "this partition has no doorbell left for `notify`")).help(format!(
            "it takes one of the board's spare lines, and one of {MAX_DOORBELLS} doorbells"
        ));
        return None;
    };
    let registers = Extent::new(space.take(PAGE, span, report)?, PAGE);
    Some(WindowBell { registers, irq })
}

impl WindowBell {
    fn line(&self) -> Irq {
        Irq {
            irq: self.irq,
            trigger: Trigger::Edge,
        }
    }

    pub(crate) fn emulated(&self) -> Emulated {
        Emulated {
            name: "start of a window".into(),
            registers: self.registers,
            line: Some(self.line()),
            by: Emulator::Broker,
            is_for_firmware: false,
        }
    }
}

pub fn describe(tree: &mut Writer, board: &Board, windows: &Windows, bell: Option<&WindowBell>) {
    let node = (tree.root.open("schedule"))
        .set("compatible", "septum,schedule")
        .set("period-us", windows.period)
        .set("windows-us", windows.times.clone());
    if windows.is_background {
        node.set("background", EMPTY);
    }
    if let Some(bell) = bell {
        nodes::interrupts(node, board, &[bell.line()]);
        if let Controller::Plic(plic) = tree.controller {
            node.set("interrupt-parent", plic);
        }
    }
}
