//! The chart of the first board that has figures for one, beside the peers' recorded figures.

use anyhow::{Context, Result};

use super::table::Measured;

const RECORDED: &str = include_str!("../../../figures/figures.toml");

pub fn draw(all: &[Measured], kernel: &str) -> Result<String> {
    let recorded: toml::Table = RECORDED.parse()?;
    let draw = |board: &str| {
        let lookup = |group: &str, figure: &str, column: &str| {
            let own = all
                .iter()
                .find(|it| it.board == board && it.group == group)?;
            let peers = || recorded.get("peers")?.get(board)?.get(group)?.get(figure);
            (own.table.get(column, figure)).or_else(|| peers()?.get(column)?.as_integer())
        };
        septum_chart::draw(kernel, board, &lookup)
    };
    (all.iter().find_map(|measured| draw(&measured.board))).context(
        "a chart needs one of the groups `interrupts`, `xen`, `priority`, `ipi` and `doorbell`",
    )
}

#[cfg(test)]
mod tests {
    use super::super::table::{Figures, Table};
    use super::*;

    fn chart(board: &str, group: &'static str) -> Result<String> {
        let table = Table {
            columns: vec![("fast".into(), Figures::parse("probe device_latency 4321"))],
            ..Table::default()
        };
        let board = board.into();
        draw(
            &[Measured {
                board,
                group,
                table,
            }],
            "seL4",
        )
    }

    #[test]
    fn peers_stand_beside_the_boards_that_they_ran_on() {
        let svg = chart("qemu_virt_aarch64", "interrupts").unwrap();
        assert!(svg.contains(">4,321<") && svg.contains("Bao"));
        assert!(!chart("zcu102", "interrupts").unwrap().contains("Bao"));
        assert!(chart("qemu_virt_aarch64", "size").is_err());
    }
}
