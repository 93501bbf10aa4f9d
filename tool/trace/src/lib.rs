//! `septum trace`: runs a system with the traced broker and kernel, and reports what they recorded.

#![forbid(unsafe_code)]

mod events;
mod perfetto;
mod rings;
mod summary;

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use rings::{instrument, show_the_kernel_its_rings, writers};
use septum_compile::{Job, Purpose, SystemArgs};
use septum_host::cleanup::Scratch;
use septum_host::{files, outlet};
use septum_run::RunArgs;
use septum_source::blame;

/// Returns the exit code of the run.
pub fn trace(system: &SystemArgs, mut options: RunArgs, output: &Path) -> Result<u8> {
    outlet::give_up_after(options.timeout);
    files::keep_apart(output, &system.file)?;
    if system.target.kernel == septum_compile::Kernel::Sel4 {
        septum_microkit::Sdk::from_env()?;
    }
    let job = Job::open(system)?;
    let (planned, mut image, rings) = job.reporting(|report| {
        let (planned, rings) = blame(instrument(job.plan(Purpose::Image, report)?), None, report)?;
        let planned = job.seal(planned, report)?;
        let image = job.image(&planned, report)?;
        Some((planned, image, rings))
    })?;
    let model = &planned.model;
    show_the_kernel_its_rings(model, &mut image, rings);

    options.script.iter().for_each(|it| files::note_input(it));
    files::spare_inputs(output)?;
    let scratch = Scratch::new()?;
    let dump = scratch.path().join("rings");
    options.save = Some((rings.range(), dump.clone()));
    let code = septum_run::boot(&job, (&planned, &image), system, &options)?;
    let trace = events::read(&planned, &writers(model), &files::read(&dump, rings.size)?);
    let unit = if options.count_instructions {
        "instructions"
    } else {
        "ns"
    };
    files::replace(output, perfetto::render(&planned, &trace)?)?;
    let text = summary::render(&planned, &trace, unit);
    writeln!(
        &outlet::OUT,
        "{text}\n{}: open it in Perfetto",
        output.display()
    )?;
    septum_run::deliver(code)
}
