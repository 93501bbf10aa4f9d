//! Checks what a finished image grants against the system and board files.
//!
//! `read` finds the facts as the hardware and the kernel would, and `rules` judges them. Neither uses
//! the planner's or the linker's code: they share only the formats in `septum_protocols`, and the
//! parsers of the two files. `docs/audit.md` says what is left out.

#![forbid(unsafe_code)]

mod facts;
mod findings;
mod party;
mod ranges;
mod read;
mod rules;
mod summary;

use septum_microkit::{Contents, System};
use septum_model::Model;

use facts::Facts;
use findings::Findings;
pub use findings::{Finding, Rule};

/// What an audit has found.
#[derive(Default)]
pub struct Verdict {
    /// Each way in which a rule is broken.
    pub findings: Vec<Finding>,
    /// Who can reach, signal and interrupt what, for people.
    pub summary: String,
}

/// Audits an image for the embedded kernel. `expansion` is not believed: the image must agree with
/// that as well as with the `model`.
pub fn image(model: &Model, expansion: &System, bytes: &Contents) -> Verdict {
    let mut findings = Findings::default();
    let expected = read::expansion(model, expansion);
    let facts = expected.and_then(|expected| {
        let facts = read::image(model, &expected, bytes)?;
        rules::agreement::check(model, expansion, [&expected, &facts], &mut findings);
        Ok(facts)
    });
    judge(model, facts, findings)
}

/// Audits the system that Microkit's tool is given, and the `report` that the tool has made of it.
pub fn expansion(model: &Model, expansion: &System, report: Option<&str>) -> Verdict {
    let (facts, mut findings) = (read::expansion(model, expansion), Findings::default());
    if let (Ok(facts), Some(report)) = (&facts, report) {
        rules::report::check(
            expansion,
            facts,
            &read::report::parse(report),
            &mut findings,
        );
    }
    judge(model, facts, findings)
}

fn judge(model: &Model, facts: anyhow::Result<Facts>, mut findings: Findings) -> Verdict {
    let summary = facts.map(|facts| {
        rules::check(model, &facts, &mut findings);
        summary::of(&facts)
    });
    let summary = summary.map_err(|cause| findings.add(Rule::Format, format!("{cause:#}")));
    Verdict {
        findings: findings.into(),
        summary: summary.unwrap_or_default(),
    }
}
