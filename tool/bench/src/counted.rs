//! One boot, while QEMU counts instructions.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use septum_compile::Image;
use septum_run::{Machine, RunArgs};

use crate::table::Figures;

/// Boots an image until it prints `probe done`.
pub fn boot(machine: &Machine, image: &Image, qemu_arg: Vec<OsString>) -> Result<Figures> {
    let options = RunArgs {
        until: Some("probe done".into()),
        fail_on: ["panicked at", "Kernel panic", "Panic on CPU"]
            .map(String::from)
            .into(),
        timeout: Some(Duration::from_secs(300)),
        count_instructions: true,
        qemu_arg,
        ..RunArgs::default()
    };
    let output = septum_run::capture(machine, image, &options)?;
    Ok(Figures::parse(&output))
}
