//! `septum pack`.

use std::path::{self, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use septum_attestation::KeyFile;
use septum_install::Install;
use septum_model::{Model, Partition};
use septum_placement::{Finder, place_one};
use septum_source::{Diagnostics, Spanned, blame, suggest};
use septum_update::Configuration;

use crate::job::Job;

/// What goes into a payload. All else is as the system file has it.
#[derive(Args)]
pub struct PackArgs {
    /// The partition to update
    #[arg(long, value_name = "NAME")]
    pub partition: String,
    /// The new guest's version, which must be above that of the one that it replaces
    #[arg(long, value_name = "N")]
    pub version: u64,
    /// The new guest's kernel [default: the system file's]
    #[arg(long, value_name = "FILE")]
    pub image: Option<PathBuf>,
    /// Its initrd [default: the system file's]
    #[arg(long, value_name = "FILE")]
    pub initrd: Option<PathBuf>,
    /// Its command line [default: the system file's]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub cmdline: Option<String>,
}

impl PackArgs {
    /// Puts the new guest in a partition.
    fn apply(&self, partition: &mut Partition) -> Result<()> {
        let name = &self.partition;
        let update = (partition.update.as_mut())
            .with_context(|| format!("partition `{name}` has no <update>"))?;
        let (old, new) = (
            std::mem::replace(&mut update.version, self.version),
            self.version,
        );
        ensure!(
            new > old,
            "version {new} is not above {old}, which `{name}` has in the image"
        );

        let span = partition.name.span;
        let named = |path: &PathBuf| -> Result<_> {
            let is_built_in = path.to_string_lossy().starts_with("builtin:");
            let path = if is_built_in {
                path.clone()
            } else {
                path::absolute(path)?
            };
            let value = path
                .into_os_string()
                .into_string()
                .map_err(|it| anyhow!("{it:?} is not UTF-8"))?;
            Ok(Spanned { value, span })
        };
        if let Some(path) = &self.initrd {
            partition.initrd = Some(named(path)?);
        }
        if self.image.is_none() && self.cmdline.is_none() {
            return Ok(());
        }
        let kernel = (partition.kernel.as_mut())
            .with_context(|| format!("partition `{name}` has no <kernel>"))?;
        if let Some(path) = &self.image {
            kernel.path.value = named(path)?.value;
        }
        if let Some(text) = &self.cmdline {
            kernel.cmdline =
                Some(septum_model::cmdline(text).map_err(|why| anyhow!("--cmdline: {why}"))?);
        }
        Ok(())
    }
}

impl Job {
    /// A payload. Only that partition's files are needed, since the others' may be made from it.
    pub fn pack(&self, args: &PackArgs) -> Result<Vec<u8>> {
        let KeyFile::Named(path) = self.key() else {
            return Err(anyhow!(
                "`pack` needs --key, with the private half of the key in <update>"
            ));
        };
        let key = self.key().signing()?;
        self.reporting(|report| {
            let mut model = self.read(report).filter(|_| !report.has_errors())?;
            let index = position(&model, &args.partition, report)?;
            let finder = Finder {
                install: blame(Install::locate(&model.board), None, report)?,
                search: self.search().clone(),
            };
            // If the old guest's files have gone, the steward still finds any difference.
            let old = place_one(&model, index, &finder, &mut Diagnostics::new());
            let old = old.map(|guest| Configuration::of(&model, index, &guest));
            blame(args.apply(&mut model.partitions[index]), None, report)?;
            let guest = place_one(&model, index, &finder, report)?;

            let (partition, new) = (&model.partitions[index], Configuration::of(&model, index, &guest));
            if let Some(item) = old.as_ref().and_then(|old| new.difference(old).or(old.difference(&new))) {
                (report.error(partition.name.span, format!("the new guest would change {item}")))
                    .help("an update changes what a partition runs, never what it owns; link the guest as the old one is");
            }
            let update = partition.update.as_ref()?;
            if septum_update::public_key(update, &finder, report)? != key.verifying_key() {
                let message = format!("{} is not the private half of this key", path.display());
                report.error(update.key.span, message);
            }
            blame(septum_update::pack(&model, index, &guest, &key), update.size.span, report)
        })
    }
}

fn position(model: &Model, name: &str, report: &mut Diagnostics) -> Option<usize> {
    let names = model.partitions.iter().map(|it| it.name.value.as_str());
    let found = names.clone().position(|it| it == name);
    if found.is_none() {
        let message = format!("there is no partition called `{}`", name.escape_debug());
        report.error(None, message).help(suggest(name, names));
    }
    found
}
