//! The plugin's `NAME=VALUE` arguments.

use std::collections::HashMap;
use std::ops::Range;

pub struct Arguments<'a>(HashMap<&'a str, &'a str>);

impl<'a> Arguments<'a> {
    pub fn new(all: &'a [String]) -> Self {
        Self(all.iter().filter_map(|it| it.split_once('=')).collect())
    }

    pub fn text(&self, name: &str) -> Result<&'a str, String> {
        self.0
            .get(name)
            .copied()
            .ok_or(format!("`{name}` is missing"))
    }

    pub fn number(&self, name: &str) -> Result<u64, String> {
        self.text(name)?
            .parse()
            .map_err(|why| format!("`{name}`: {why}"))
    }

    /// From `name` to `name_end`.
    pub fn range(&self, name: &str) -> Result<Range<u64>, String> {
        Ok(self.number(name)?..self.number(&format!("{name}_end"))?)
    }
}
