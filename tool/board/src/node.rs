//! Parts of a device tree that a board file holds for its guests.

use std::collections::BTreeMap;

use serde::Deserialize;

/// A node that has no registers of its own.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Node {
    /// By name.
    pub properties: BTreeMap<String, Property>,
    /// By name, with any unit address.
    pub children: BTreeMap<String, Node>,
}

/// The value of a property.
#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a Boolean, a 32-bit number, a string, a list of numbers, strings or references, or `{ bytes = […] }`"
)]
pub enum Property {
    /// An empty property if true, and none if false.
    Flag(bool),
    /// One number.
    Cell(u32),
    /// Several numbers.
    Cells(Vec<u32>),
    /// One string.
    Text(String),
    /// Several strings.
    Texts(Vec<String>),
    /// References to other nodes. A guest that lacks one of those does not get the property.
    References(Vec<Reference>),
    /// What is none of these.
    Bytes {
        /// The value.
        bytes: Vec<u8>,
    },
}

/// A phandle, and the cells after it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    /// A device, a clock or one of the board's `nodes`, and after a `/` any path below that.
    pub to: String,
    /// What the target is told.
    #[serde(default)]
    pub cells: Vec<u32>,
}

impl Reference {
    /// The name in the board file, and the children on the way down from there.
    pub fn path(&self) -> (&str, impl Iterator<Item = &str>) {
        let mut parts = self.to.split('/');
        (parts.next().unwrap_or_default(), parts)
    }
}

impl Property {
    /// Those that it has.
    pub fn references(&self) -> &[Reference] {
        match self {
            Self::References(all) => all,
            _ => &[],
        }
    }
}

/// Whether a board file can give a node or a property this name.
pub fn is_legal_name(name: &str) -> bool {
    let legal = |c: char| c.is_ascii_alphanumeric() || ",._+-#?".contains(c);
    !name.is_empty() && name.chars().all(legal)
}
