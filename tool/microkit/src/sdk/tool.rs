//! Building an image with the SDK's tool.

use std::ffi::OsString;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};

use septum_source::Diagnostics;

use super::fit;
use super::kernel::SdkKernel;
use crate::folder::DESCRIPTION;
use crate::{Arch, SearchPath, System, check_programs, write_folder};

const IMAGE: &str = "loader.img";

/// seL4 may leave the first part of RAM alone (512 MiB of it on QEMU), but never as much as this.
const RAM_GRANULE: u64 = 1 << 30;

/// The file in which the tool lists the objects and capabilities that it has made.
pub const REPORT: &str = "report.txt";

/// A flat image: Microkit's loader, seL4 and the system.
#[derive(Clone, Debug)]
pub struct SdkImage {
    /// The file's contents.
    pub bytes: Vec<u8>,
    /// Where to put it, and where to start it.
    pub load_addr: u64,
    /// How many cores the kernel starts. It hangs on a machine with fewer.
    pub cores: u32,
    /// How much RAM the kernel takes for granted.
    pub ram_size: u64,
    arch: Arch,
}

impl SdkImage {
    /// The arguments with which QEMU loads and starts a copy of the image in `file`.
    pub fn qemu_args(&self, file: &Path) -> Vec<OsString> {
        if self.arch == Arch::Riscv64 {
            return vec!["-kernel".into(), file.into()];
        }
        // Doubling is how QEMU keeps a comma in a value from starting another option.
        let file = file.to_string_lossy().replace(',', ",,");
        vec![
            "-device".into(),
            format!(
                "loader,file={file},addr={:#x},cpu-num=0,force-raw=on",
                self.load_addr
            )
            .into(),
        ]
    }
}

impl SdkKernel {
    /// Reports what passes [`check`](crate::check) but would not boot on this kernel.
    pub fn check(&self, system: &System, report: &mut Diagnostics) {
        fit::check(self, system, 0, report);
    }

    /// Writes `system` into `folder` and runs the SDK's tool there. `system` must have passed
    /// [`check`](crate::check).
    pub fn build(
        &self,
        system: &System,
        search: &SearchPath,
        folder: &Path,
        report: &mut Diagnostics,
    ) -> Option<SdkImage> {
        report.stage(|report| {
            check_programs(system, &self.target, search, report);
            fit::check(
                self,
                system,
                fit::program_pages(system, self.target.arch, search),
                report,
            );
            Some(())
        })?;
        write_folder(system, search, folder, report)?;
        let bytes = self
            .run_tool(folder)
            .inspect_err(|cause| fit::explain(cause, system, report))
            .ok()?;
        let bank_size = |bank: &Range<u64>| bank.end - bank.start / RAM_GRANULE * RAM_GRANULE;
        let ram_size = self.ram.iter().map(bank_size).sum();
        Some(SdkImage {
            bytes,
            load_addr: self.load_addr,
            cores: self.target.cores,
            ram_size,
            arch: self.target.arch,
        })
    }

    fn run_tool(&self, folder: &Path) -> Result<Vec<u8>, String> {
        let tool = self.root.join("bin/microkit");
        let output = Command::new(&tool)
            .args([
                DESCRIPTION,
                "--board",
                &self.board,
                "--config",
                &self.config,
                "-o",
                IMAGE,
                "-r",
                REPORT,
            ])
            .current_dir(folder)
            .env("MICROKIT_SDK", &self.root)
            .stdin(Stdio::null())
            .output()
            .map_err(|cause| {
                format!(
                    "cannot run `{}`: {cause}; is the SDK built for this computer?",
                    tool.display()
                )
            })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(format!(
                "the SDK's `microkit` tool failed ({}):\n{}",
                output.status,
                said.trim()
            ));
        }
        fs::read(folder.join(IMAGE))
            .map_err(|cause| format!("the SDK's `microkit` tool left no {IMAGE}: {cause}"))
    }
}
