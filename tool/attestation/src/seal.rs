//! Puts the key and the declarations into a plan.

use anyhow::{Context, Result, bail};
use septum_plan::{Duty, Plan};
use septum_protocols::attestation::Table;
use zerocopy::IntoBytes;

use crate::key::KeyFile;
use crate::subject::Subject;

/// The subject's plan, in which each attestation PD has the key and what it is to say of its
/// partition.
pub fn seal(subject: &Subject, key: &KeyFile) -> Result<Plan> {
    let mut sealed = subject.plan.clone();
    if !subject.model.measure {
        return Ok(sealed);
    }
    let declarations = subject.declare()?;
    let key = match (subject.model.board.secret, key) {
        (None, _) => key.signing()?.to_bytes(),
        (Some(_), KeyFile::Beside(_)) => [0; 32],
        (Some(_), KeyFile::Named(_)) => {
            bail!("--key has no use: the keys come from the board's `secret`")
        }
    };
    for (index, declared) in declarations.into_iter().enumerate() {
        let pd = subject.plan.roles.own(index, Duty::Attest);
        sealed = pd
            .and_then(|pd| sealed.with_table(pd, Table { key, declared }.as_bytes()))
            .context("an attestation PD has no table")?;
    }
    Ok(sealed)
}
