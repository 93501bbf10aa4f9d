//! Turning a layout of `tables.toml` into Markdown. That file says what a layout holds.

use anyhow::{Context, Result, bail, ensure};
use septum_chart::with_commas;
use septum_figures::{Figures, Run};
use toml_edit::Item;

/// What a cell shows.
#[derive(Clone, Copy, Default)]
struct Cell<'a> {
    kernel: &'a str,
    /// One board, or several with commas between.
    board: &'a str,
    group: &'a str,
    figure: &'a str,
    column: &'a str,
    /// The column with which it is compared.
    peer: &'a str,
    show: &'a str,
}

impl<'a> Cell<'a> {
    /// This, with the `NAME=VALUE` words of `settings` applied.
    fn with(mut self, settings: &'a str) -> Result<Self> {
        for word in settings.split_whitespace() {
            match word.split_once('=') {
                Some(("kernel", value)) => self.kernel = value,
                Some(("board", value)) => self.board = value,
                Some(("group", value)) => self.group = value,
                Some(("figure", value)) => self.figure = value,
                Some(("column", value)) => self.column = value,
                Some(("peer", value)) => self.peer = value,
                Some(("show", value)) => self.show = value,
                _ => bail!("`{word}` is no setting"),
            }
        }
        Ok(self)
    }

    fn run(self, board: &'a str) -> Run<'a> {
        Run {
            kernel: self.kernel,
            board,
            group: self.group,
        }
    }

    /// The boards' figures, or the one that they all have. Empty if they have none.
    fn text(self, figures: &Figures) -> Result<String> {
        let mut texts = Vec::new();
        for board in self.board.split(',') {
            let key = self.run(board).at(self.figure, self.column);
            let millionths = format!("{}_ppm", self.figure);
            let peer = figures.get(key.run.at(self.figure, self.peer));
            texts.extend(match self.show {
                "" => figures.get(key).map(with_commas),
                "peer" => peer.map(with_commas),
                "ratio" => figures.get(key).zip(peer).map(ratio),
                "target" => figures.target(key).map(with_commas),
                "nonzero" => figures.get(key).filter(|&it| it != 0).map(with_commas),
                "millions" => figures.get(key).map(millions),
                "excess" => (figures.get(key.run.at(&millionths, self.column))).map(percentage),
                other => bail!("cannot show `{other}`"),
            });
        }
        texts.dedup();
        Ok(texts.join(" / "))
    }
}

fn millions(count: i64) -> String {
    if count < 50_000 {
        return with_commas(count);
    }
    let tenths = (count + 50_000) / 100_000;
    format!("{}.{} million", with_commas(tenths / 10), tenths % 10)
}

fn ratio((own, peer): (i64, i64)) -> String {
    format!("{:.2}", own as f64 / peer as f64)
}

fn percentage(millionths: i64) -> String {
    match format!("{:+.2}%", millionths as f64 / 1e4).as_str() {
        "+0.00%" | "-0.00%" => "0.00%".into(),
        text => text.into(),
    }
}

/// The titles and settings in a layout's `columns` or `rows`.
fn entries<'a>(layout: &'a Item, name: &str) -> Result<Vec<(&'a str, &'a str)>> {
    let table = layout.get(name).and_then(Item::as_table_like);
    let entry = |(title, item): (&'a str, &'a Item)| Some((title, item.as_str()?));
    let entries = table.and_then(|table| table.iter().map(entry).collect());
    entries.with_context(|| format!("`{name}` must be a table of strings"))
}

pub fn draw(layout: &Item, figures: &Figures) -> Result<String> {
    let text = |name| layout.get(name).and_then(Item::as_str).unwrap_or_default();
    let all = Cell::default().with("kernel=embedded")?.with(text("all"))?;
    if all.show == "links" {
        return links(figures, all.run(all.board));
    }
    let (columns, rows) = (entries(layout, "columns")?, entries(layout, "rows")?);
    let mut grid = Vec::new();
    for &(title, row) in &rows {
        let (row, remark) = row.split_once(" | ").unwrap_or((row, ""));
        let cell = |&(_, column): &(&str, &str)| match column {
            "remark" => Ok(String::from(remark)),
            _ => all.with(column)?.with(row)?.text(figures),
        };
        let cells = columns.iter().map(cell).collect::<Result<Vec<_>>>()?;
        // A blank cell is a figure that does not apply. A blank row or column is a misspelt name.
        let has_figure = cells.iter().any(|cell| !cell.is_empty() && cell != remark);
        ensure!(has_figure, "no figure is recorded for the row `{title}`");
        grid.push(cells);
    }
    for (at, (title, _)) in columns.iter().enumerate() {
        let has_figure = grid.iter().any(|cells| !cells[at].is_empty());
        ensure!(has_figure, "no figure is recorded for the column `{title}`");
    }

    let mut table = heading(
        text("corner"),
        &Vec::from_iter(columns.iter().map(|it| it.0)),
    );
    for ((title, _), cells) in rows.iter().zip(grid) {
        table += &format!("| {title} | {} |\n", cells.join(" | "));
    }
    Ok(table)
}

fn heading(corner: &str, titles: &[&str]) -> String {
    let rule = "---|".repeat(titles.len() + 1);
    format!("| {corner} | {} |\n|{rule}\n", titles.join(" | "))
}

/// The third-party crates that the notes of `septum bench size` name.
fn links(figures: &Figures, run: Run) -> Result<String> {
    let notes = figures.notes(run).into_iter();
    let rows = notes.filter_map(|note| note.split_once(" also links "));
    let rows = String::from_iter(rows.map(|(user, crates)| format!("| `{user}` | {crates} |\n")));
    ensure!(!rows.is_empty(), "no crates are recorded for {run}");
    Ok(heading("Program", &["Third-party crates that it links"]) + &rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIGURES: &str = "
        [measured.embedded.a.g]
        f = { fast = 1200, bare = 3 }
        big = { fast = 1234560000, bare = 999960 }
        big_ppm = { fast = 36120, bare = -4 }
        [measured.embedded.b.g]
        f = { fast = 7, bare = 3 }";

    fn drawn(columns: &str, rows: &str) -> Result<String> {
        let text = format!("all = 'board=a,b group=g'\n[columns]\n{columns}\n[rows]\n{rows}");
        let layout: toml_edit::DocumentMut = text.parse()?;
        draw(layout.as_item(), &Figures::parse(FIGURES)?)
    }

    #[test]
    fn cells_take_their_settings_from_table_column_and_row() {
        let table = drawn(
            "F = 'column=fast'\nB = 'column=bare'\nWhy = 'remark'",
            "x = 'figure=f | so'\ny = 'figure=big show=millions'\nz = 'figure=big show=excess'",
        );
        let expected = "|  | F | B | Why |\n|---|---|---|---|\n| x | 1,200 / 7 | 3 | so |\n\
            | y | 1,234.6 million | 1.0 million |  |\n| z | +3.61% | 0.00% |  |\n";
        assert_eq!(table.unwrap(), expected);
    }

    #[test]
    fn a_ratio_is_to_the_peer_on_the_same_board() {
        let table = drawn(
            "P = 'show=peer'\nR = 'show=ratio'",
            "x = 'figure=f column=bare peer=fast'",
        );
        assert!(
            table
                .unwrap()
                .ends_with("| x | 1,200 / 7 | 0.00 / 0.43 |\n")
        );
    }

    #[test]
    fn a_misspelt_name_is_an_error_and_not_a_blank() {
        assert!(drawn("F = 'column=fast'", "x = 'figure=f'").is_ok());
        assert!(drawn("F = 'column=fast'", "x = 'figure=f'\ny = 'figure=h'").is_err());
        assert!(drawn("F = 'column=fast'\nS = 'column=slow'", "x = 'figure=f'").is_err());
        assert!(drawn("F = 'column=fast'", "x = 'figure=f colour=red'").is_err());
    }
}
