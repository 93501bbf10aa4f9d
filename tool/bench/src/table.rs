//! Figures, and tables of them.

use serde_json::Value;

use super::columns::{BARE, XEN};

/// Named figures, in order. `None` means that an interrupt never came.
#[derive(Clone, Default)]
pub struct Figures(pub Vec<(String, Option<i64>)>);

impl Figures {
    /// Those in the `probe NAME VALUE` lines of a guest's output.
    pub fn parse(output: &str) -> Self {
        let figure = |line: &str| {
            let (name, value) = line.split_once("probe ")?.1.trim().split_once(' ')?;
            (!["counter_hz", "priority_order"].contains(&name))
                .then(|| (name.to_owned(), value.parse().ok()))
        };
        Self(output.lines().filter_map(figure).collect())
    }

    pub fn get(&self, name: &str) -> Option<i64> {
        self.0.iter().find(|(other, _)| other == name)?.1
    }

    pub fn push(&mut self, name: impl Into<String>, value: Option<i64>) {
        self.0.push((name.into(), value));
    }
}

/// Named columns, and lines to print below them.
#[derive(Default)]
pub struct Table {
    pub columns: Vec<(String, Figures)>,
    pub notes: Vec<String>,
}

impl Table {
    pub fn get(&self, column: &str, figure: &str) -> Option<i64> {
        let (_, figures) = self.columns.iter().find(|(name, _)| name == column)?;
        figures.get(figure)
    }

    fn has(&self, column: &str, figure: &str) -> bool {
        let own = self.columns.iter().filter(|(name, _)| name == column);
        own.flat_map(|(_, it)| &it.0)
            .any(|(name, _)| name == figure)
    }

    /// For each of these figures, adds a row of the millionths by which it exceeds bare QEMU's.
    pub fn compare<const N: usize>(&mut self, names: [&str; N]) {
        self.relate(BARE, names, "ppm", |own, bare| {
            (own - bare) * 1_000_000 / bare
        });
    }

    /// The same for their percentage of another column's, to the nearest.
    pub fn share_of<const N: usize>(&mut self, column: &str, names: [&str; N]) {
        self.relate(column, names, "percent", |own, base| {
            (own * 100 + base / 2) / base
        });
    }

    fn relate<const N: usize>(
        &mut self,
        column: &str,
        names: [&str; N],
        unit: &str,
        relation: fn(i64, i64) -> i64,
    ) {
        for name in names {
            let Some(base) = self.get(column, name).filter(|&it| it != 0) else {
                continue;
            };
            for (_, figures) in &mut self.columns {
                let related = figures.get(name).map(|own| relation(own, base));
                figures.push(format!("{name}_{unit}"), related);
            }
        }
    }

    /// It has a row for each figure of the first column.
    pub fn text(&self, corner: &str) -> String {
        let row = |name: &str, cell: &dyn Fn(&str) -> String| {
            let cells = self.columns.iter().map(|(column, _)| {
                let width = 12.max(column.len() + 2);
                format!("{:>width$}", cell(column))
            });
            format!("{name:<28}{}\n", String::from_iter(cells))
        };
        let mut text = row(corner, &str::to_owned);
        for (name, _) in self.columns.iter().take(1).flat_map(|(_, first)| &first.0) {
            let figure = |column: &str| self.get(column, name);
            text += &row(name, &|column| {
                let is_left_out = column == XEN && !self.has(column, name);
                let absent = if is_left_out { "-" } else { "lost" };
                figure(column).map_or(absent.into(), |n| n.to_string())
            });
        }
        self.notes
            .iter()
            .fold(text, |text, note| text + note + "\n")
    }

    pub fn json(&self) -> Value {
        let columns = self.columns.iter().cloned();
        let columns = columns.map(|(name, figures)| (name, Value::from_iter(figures.0)));
        let notes = (!self.notes.is_empty()).then(|| ("notes".into(), self.notes.clone().into()));
        columns.chain(notes).collect()
    }
}

/// One group's table for one board.
pub struct Measured {
    pub board: String,
    pub group: &'static str,
    pub table: Table,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_interrupt_is_never_shown_as_a_number() {
        let bare = Figures::parse(
            "probe counter_hz 9\r\nprobe a 3\r\nprobe a_max 4\r\nprobe priority_order 1 0\r\nprobe done\r\n",
        );
        let lossy = Figures::parse("noise\nprobe a lost\n");
        let table = Table {
            columns: vec![("bare".into(), bare), ("fast".into(), lossy)],
            ..Table::default()
        };
        let text = table.text("b");
        let words: Vec<_> = text.split_whitespace().collect();
        assert_eq!(words.join(" "), "b bare fast a 3 lost a_max 4 lost");
        assert_eq!(table.json()["fast"]["a"], Value::Null);
    }
}
