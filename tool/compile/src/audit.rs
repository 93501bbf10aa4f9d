//! `septum audit`, and the audit that ends each build.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use septum_audit::Verdict;
use septum_host::files;
use septum_source::Diagnostics;

use crate::job::Job;
use crate::loader;
use crate::options::Kernel;
use crate::stages::Purpose;

/// No board's first bank holds a larger image.
const LARGEST_IMAGE: u64 = 8 << 30;

/// Reports what is wrong with an image that Septum has just made.
pub fn of_own_work(verdict: Verdict, report: &mut Diagnostics) -> Option<()> {
    for finding in &verdict.findings {
        (report.error(None, format!("the image fails its audit, by {finding}")))
            .help("this is a fault in Septum; please report it, with the system and board files");
    }
    verdict.findings.is_empty().then_some(())
}

impl Job {
    /// Audits the image in a file, or else a new one, and says who can reach what.
    pub fn audit(&self, file: Option<&Path>) -> Result<String> {
        let is_sel4 = self.target.kernel == Kernel::Sel4;
        let Some(file) = file else {
            let (planned, image) = self.build()?;
            let (model, system) = (&planned.model, &planned.plan.system);
            return Ok(match is_sel4 {
                true => septum_audit::expansion(model, system, None).summary,
                false => septum_audit::image(model, system, &image.bytes).summary,
            });
        };
        ensure!(
            !is_sel4,
            "seL4 makes its tables as it boots, so its image cannot be audited; leave that out, to audit the expansion and Microkit's report"
        );
        let bytes = loader::unwrap(files::read(file, LARGEST_IMAGE)?)
            .with_context(|| file.display().to_string())?;
        let planned = self.reporting(|report| self.plan(Purpose::Image, report))?;
        let verdict = septum_audit::image(&planned.model, &planned.plan.system, &bytes);
        let findings = String::from_iter(verdict.findings.iter().map(|it| format!("\n  {it}")));
        ensure!(
            findings.is_empty(),
            "{} fails its audit:{findings}",
            file.display()
        );
        Ok(verdict.summary)
    }
}
