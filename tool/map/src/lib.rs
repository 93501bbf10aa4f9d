//! `septum map`: who owns what, and whom each partition must trust.
//!
//! A map is read off the expanded system and its layout, so it shows what the kernel is given,
//! and not only what the file asks for. It is the JSON. Text and HTML show the same tables.

#![forbid(unsafe_code)]

mod bounds;
mod html;
mod map;
mod options;
mod resources;
mod routes;
mod schedules;
mod survey;
mod tables;
mod text;
mod trust;

use std::io::{Write, stdout};

use anyhow::Result;
pub use options::{Format, MapArgs};
use septum_compile::{Job, SystemArgs};
use septum_host::files;
use survey::Survey;

/// Checks a system, and prints or writes its map.
pub fn map(system: &SystemArgs, options: &MapArgs) -> Result<()> {
    let (planned, layout) = Job::open(system)?.check()?;
    let survey = Survey {
        planned: &planned,
        layout: layout.as_ref(),
        target: &system.target,
        pds: planned.plan.system.all_pds(),
    };
    let name = system.file.file_name().unwrap_or_default();
    let map = survey.map(name.to_string_lossy().into());
    let text = match options.format {
        Format::Text => text::render(&map),
        Format::Json => serde_json::to_string_pretty(&map)? + "\n",
        Format::Html => html::render(&map),
    };
    match &options.output {
        Some(path) => {
            files::keep_apart(path, &system.file)?;
            files::replace(path, text.as_bytes())
        }
        None => Ok(stdout().write_all(text.as_bytes())?),
    }
}
