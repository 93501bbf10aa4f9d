//! Reads and writes `figures.toml`: Septum's measured figures, their limits, and the peers' figures.

#![forbid(unsafe_code)]

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

/// The data file, from the checkout.
pub const FILE: &str = "figures/figures.toml";

/// The percentage by which a test's count may exceed the recorded one.
const TOLERANCE: i64 = 5;

/// One group of the benchmark, on one kernel and board.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names are those of `septum bench`")]
pub struct Run<'a> {
    pub kernel: &'a str,
    pub board: &'a str,
    pub group: &'a str,
}

impl<'a> Run<'a> {
    /// Where one of this run's figures is.
    pub fn at(self, figure: &'a str, column: &'a str) -> Key<'a> {
        Key {
            run: self,
            figure,
            column,
        }
    }
}

impl fmt::Display for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.kernel, self.board, self.group)
    }
}

/// The place of one number.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names are those of `septum bench`")]
pub struct Key<'a> {
    pub run: Run<'a>,
    pub figure: &'a str,
    pub column: &'a str,
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.run, self.figure, self.column)
    }
}

/// What one run gave.
#[derive(Default)]
pub struct Results {
    /// Each number, after its figure and its column.
    pub counts: Vec<(String, String, i64)>,
    /// The lines that `septum bench` prints below them.
    pub notes: Vec<String>,
}

/// The data file.
pub struct Figures(DocumentMut);

impl Figures {
    /// Reads it from a checkout.
    pub fn load(checkout: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(checkout.join(FILE));
        let figures = text.map_err(Into::into).and_then(|text| Self::parse(&text));
        figures.with_context(|| format!("cannot read {FILE}"))
    }

    /// Reads its text.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self(text.parse()?))
    }

    fn find(&self, path: &[&str]) -> Option<&Item> {
        (path.iter()).try_fold(self.0.as_item(), |item, name| item.get(name))
    }

    fn number(&self, section: &str, key: Key) -> Option<i64> {
        let run = self.find(&[section, key.run.kernel, key.run.board, key.run.group])?;
        run.get(key.figure)?.get(key.column)?.as_integer()
    }

    /// Septum's recorded figure, or the peer's if the column names a peer.
    pub fn get(&self, key: Key) -> Option<i64> {
        let of_peer = [
            "peers",
            key.run.board,
            key.run.group,
            key.figure,
            key.column,
        ];
        (self.number("measured", key)).or_else(|| self.find(&of_peer)?.as_integer())
    }

    /// The most that a figure may be.
    pub fn limit(&self, key: Key) -> Option<i64> {
        self.number("limits", key)
    }

    /// What a figure should be at most. That is its limit, unless it has not reached its target.
    pub fn target(&self, key: Key) -> Option<i64> {
        self.number("missed", key).or(self.limit(key))
    }

    /// The figures of a run that have limits.
    pub fn limited<'a>(&'a self, run: Run<'a>) -> Vec<Key<'a>> {
        self.keys("limits", run)
    }

    /// Those that are recorded.
    pub fn measured<'a>(&'a self, run: Run<'a>) -> Vec<Key<'a>> {
        self.keys("measured", run)
    }

    fn keys<'a>(&'a self, table: &str, run: Run<'a>) -> Vec<Key<'a>> {
        let rows = self.find(&[table, run.kernel, run.board, run.group]);
        let mut keys = Vec::new();
        for (figure, row) in rows.into_iter().flat_map(entries) {
            keys.extend(entries(row).map(|(column, _)| run.at(figure, column)));
        }
        keys
    }

    /// The notes that were recorded with a run.
    pub fn notes(&self, run: Run) -> Vec<&str> {
        let notes = self.find(&["measured", run.kernel, run.board, run.group, "notes"]);
        let notes = notes.and_then(Item::as_array).into_iter().flatten();
        notes.filter_map(|note| note.as_str()).collect()
    }

    /// The runs whose figures are recorded.
    pub fn runs(&self) -> Vec<Run<'_>> {
        let mut runs = Vec::new();
        for (kernel, boards) in self.find(&["measured"]).into_iter().flat_map(entries) {
            for (board, groups) in entries(boards) {
                runs.extend(entries(groups).map(|(group, _)| Run {
                    kernel,
                    board,
                    group,
                }));
            }
        }
        runs
    }

    /// Fails if a figure has a limit, and `count` is over it.
    pub fn check_limit(&self, key: Key, count: i64) -> Result<()> {
        if let Some(limit) = self.limit(key) {
            ensure!(
                count <= limit,
                "{key} is {count}, over its limit of {limit} in {FILE}"
            );
        }
        Ok(())
    }

    /// Fails if `count` is well over the recorded figure, which would leave the manual wrong.
    pub fn check_record(&self, key: Key, count: i64) -> Result<()> {
        let record = self
            .get(key)
            .with_context(|| format!("{FILE} has no {key}"))?;
        ensure!(
            100 * count <= (100 + TOLERANCE) * record,
            "{key} is {count}, more than {TOLERANCE}% over the recorded {record}; \
             if that is meant, run `make figures ONLY=\"{} {} {}\"`",
            key.run.kernel,
            key.run.board,
            key.run.group,
        );
        Ok(())
    }

    /// Replaces what is recorded of one of [`Self::runs`]. The rest of the file stays as it is.
    pub fn record(&mut self, run: Run, results: &Results) -> Result<()> {
        let table = &mut self.0["measured"][run.kernel][run.board][run.group];
        let table: &mut Table = (table.as_table_mut()).with_context(|| format!("no run {run}"))?;
        table.clear();
        for (figure, column, count) in &results.counts {
            let row = table.entry(figure).or_insert(InlineTable::new().into());
            row[column] = (*count).into();
        }
        if !results.notes.is_empty() {
            let mut notes = toml_edit::Array::from_iter(&results.notes);
            (notes.iter_mut()).for_each(|note| note.decor_mut().set_prefix("\n    "));
            notes.set_trailing_comma(true);
            notes.set_trailing("\n");
            table["notes"] = notes.into();
        }
        Ok(())
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn entries(table: &Item) -> impl Iterator<Item = (&str, &Item)> {
    table.as_table_like().into_iter().flat_map(TableLike::iter)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "# Why.\n[limits.k.b.g]\nf = { fast = 110 }\n\n[peers.b.g]\nf = { bao = 7 }\n\n\
        [measured.k.b.g]\nf = { fast = 100 }\nold = { fast = 1 }\n\n[measured.sel4.b.g]\nf = { fast = 9 }\n";
    const RUN: Run = Run {
        kernel: "k",
        board: "b",
        group: "g",
    };

    #[test]
    fn a_count_may_reach_its_limit_and_its_tolerance_but_not_pass_them() {
        let (figures, key) = (Figures::parse(TEXT).unwrap(), RUN.at("f", "fast"));
        assert_eq!(figures.limited(RUN), [key]);
        assert!(figures.check_limit(key, 110).is_ok() && figures.check_limit(key, 111).is_err());
        assert!(figures.check_record(key, 105).is_ok() && figures.check_record(key, 106).is_err());
        assert!(figures.check_record(RUN.at("new", "fast"), 0).is_err());
        assert_eq!(figures.get(RUN.at("f", "bao")), Some(7));
    }

    #[test]
    fn recording_a_run_changes_nothing_else() {
        let mut figures = Figures::parse(TEXT).unwrap();
        let results = Results {
            counts: vec![
                ("f".into(), "fast".into(), 90),
                ("f".into(), "bare".into(), 3),
            ],
            notes: vec!["A note.".into()],
        };
        figures.record(RUN, &results).unwrap();
        let new = "f = { fast = 90, bare = 3 }\nnotes = [\n    \"A note.\",\n]";
        let old = "f = { fast = 100 }\nold = { fast = 1 }";
        assert_eq!(figures.to_string(), TEXT.replace(old, new));
        assert_eq!(figures.notes(RUN), ["A note."]);
    }
}
