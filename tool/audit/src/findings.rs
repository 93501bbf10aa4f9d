//! The rules by name, and how they are broken.

use std::fmt;

/// What an audit checks. `docs/audit.md` states each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the manual states them")]
pub enum Rule {
    Format,
    Agreement,
    Kernel,
    Memory,
    Colors,
    Devices,
    Dma,
    Signals,
    Control,
    Lines,
    Routes,
    Time,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One breach of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// Who can do what.
    pub text: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rule `{}`: {}", self.rule, self.text)
    }
}

/// The first few breaches of each rule. One wrong table can make thousands.
#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    const MOST_OF_A_RULE: usize = 8;

    pub fn add(&mut self, rule: Rule, text: String) {
        let finding = Finding { rule, text };
        let earlier = self.0.iter().filter(|it| it.rule == rule);
        if earlier.count() < Self::MOST_OF_A_RULE && !self.0.contains(&finding) {
            self.0.push(finding);
        }
    }
}

impl From<Findings> for Vec<Finding> {
    fn from(findings: Findings) -> Self {
        findings.0
    }
}

/// Adds a finding unless something holds.
macro_rules! require {
    ($findings:expr, $rule:ident, $holds:expr, $($text:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            $findings.add($crate::findings::Rule::$rule, format!($($text)+));
        }
    };
}
pub(crate) use require;
