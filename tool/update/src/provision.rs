//! Tells each steward which payloads to accept.

use ed25519_dalek::VerifyingKey;
use septum_attestation::KeyFile;
use septum_management::steward::Table;
use septum_model::{Model, Update};
use septum_placement::{Finder, Placement};
use septum_plan::{Duty, Plan};
use septum_source::{Diagnostics, blame};
use zerocopy::{FromBytes, IntoBytes};

use crate::configuration::Configuration;

/// The key that an `<update>` names.
pub fn public_key(
    update: &Update,
    finder: &Finder,
    report: &mut Diagnostics,
) -> Option<VerifyingKey> {
    let path = finder.file(&update.key, "key", report)?;
    blame(KeyFile::Named(path.value).verifying(), path.span, report)
}

/// The plan, in which the steward of each partition with `<update>` has its key and configuration.
pub fn provision(
    mut plan: Plan,
    (model, placement): (&Model, &Placement),
    finder: &Finder,
    report: &mut Diagnostics,
) -> Option<Plan> {
    for (index, (partition, guest)) in model.partitions.iter().zip(&placement.guests).enumerate() {
        let Some(update) = &partition.update else {
            continue;
        };
        let steward = plan.roles.own(index, Duty::Steward)?.to_owned();
        let table = Table {
            key: public_key(update, finder, report)?.to_bytes(),
            configuration: Configuration::of(model, index, guest).digest(),
            ..Table::read_from_bytes(plan.table(&steward)?).ok()?
        };
        plan = plan.with_table(&steward, table.as_bytes())?;
    }
    Some(plan)
}
