//! The figures that docs/performance.md records. A count may be at most 5% over its own.

use septum_tests::{Platform, repository};

/// The figures of RISC-V's probe, and their rows.
pub const RISCV_PROBE: [(&str, &str); 6] = [
    ("sbi_version", "SBI version"),
    ("set_timer", "set timer"),
    ("ipi_self", "IPI to itself"),
    ("remote_fence", "remote fence"),
    ("device_round_trip", "device round trip"),
    ("plic_enable_read", "PLIC enable read"),
];

/// A cell of the first table that has this row and column, below a heading that starts so. One
/// such as `33 / 25` is for a GICv2 and a GICv3.
fn recorded(page: &str, [heading, row, column]: [&str; 3], gic: u32) -> Option<u64> {
    let (_, below) = page.split_once(&format!("# {heading}"))?;
    let cell = below.split("\n\n").find_map(|table| {
        let mut rows = table.lines().map(|line| line.split('|').map(str::trim));
        let at = rows
            .next()?
            .position(|name| name.trim_matches('`') == column)?;
        let mut cells = rows.find(|cells| cells.clone().nth(1) == Some(row))?;
        cells.nth(at)
    })?;
    let figures: Vec<_> = cell.split(" / ").collect();
    let figure = figures.get(usize::from(gic == 3)).unwrap_or(&figures[0]);
    figure.replace(',', "").parse().ok()
}

#[track_caller]
pub fn keeps_its_record(platform: Platform, cell: [&str; 3], count: u64) {
    let page = std::fs::read_to_string(repository("docs/performance.md")).unwrap();
    let figure = recorded(&page, cell, platform.gic);
    let figure = figure.unwrap_or_else(|| panic!("docs/performance.md has no figure at {cell:?}"));
    assert!(
        100 * count <= 105 * figure,
        "{cell:?} is {count}, more than 5% over the {figure} in docs/performance.md"
    );
}

#[test]
fn figures_are_found_by_heading_row_and_column() {
    let page = "## A\n\n| | `x` |\n|---|---|\n| r | 1 |\n\n## B\n\nText.\n\n| | y | `x` |\n|---|---|---|\n| r | 2 | 3 / 4,000 |\n";
    assert_eq!(recorded(page, ["A", "r", "x"], 3), Some(1));
    assert_eq!(recorded(page, ["B", "r", "x"], 2), Some(3));
    assert_eq!(recorded(page, ["B", "r", "x"], 3), Some(4000));
    assert_eq!(recorded(page, ["B", "s", "x"], 2), None);
}
