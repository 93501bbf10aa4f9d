//! `pmu`: whether a guest has performance counters.

use septum_board::Board;
use septum_source::{Diagnostics, Element, Span, value};

/// Where a partition asks for them, if it does.
pub fn read(element: Element, board: &Board, report: &mut Diagnostics) -> Option<Span> {
    let asked = element.get("pmu", value::boolean, report);
    let span = asked.filter(|asked| asked.value)?.span;
    let help = match (board.can_give_counters(), board.can_lend_counters()) {
        (true, _) => return Some(span),
        (_, true) => "its board file has no [pmu] table, which names their interrupts",
        (_, false) => "its board file has no `riscv.counters`",
    };
    let message = format!("`pmu` is not supported on `{}`", board.name);
    report.error(span, message).help(help);
    None
}
