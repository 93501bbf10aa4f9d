//! Finds a Microkit SDK, and builds seL4 images with its unmodified tool.

mod error;
mod fit;
mod hardware;
mod kernel;
mod tool;

use std::path::{Path, PathBuf};
use std::{env, fs};

pub use error::SdkError;
pub use kernel::SdkKernel;
pub use tool::{REPORT, SdkImage};

use crate::Config;

/// Capability slots and symbols change between minor versions.
const VERSION: &str = "2.3";
const ADVICE: &str = "unpack a Microkit 2.3 SDK (https://github.com/seL4/microkit/releases) and set \
                      MICROKIT_SDK to its folder, or use `--kernel embedded`, which needs none";

/// An unpacked SDK of a supported version.
#[derive(Clone, Debug)]
pub struct Sdk {
    root: PathBuf,
    version: String,
}

impl Sdk {
    /// The SDK that `MICROKIT_SDK` names.
    pub fn from_env() -> Result<Self, SdkError> {
        match env::var_os("MICROKIT_SDK").filter(|value| !value.is_empty()) {
            Some(root) => Self::open(Path::new(&root)),
            None => Err(SdkError(format!(
                "seL4 comes from the Microkit SDK, but MICROKIT_SDK is not set: {ADVICE}"
            ))),
        }
    }

    /// The SDK in the folder `root`.
    pub fn open(root: &Path) -> Result<Self, SdkError> {
        let refuse = |cause: String| {
            SdkError(format!(
                "cannot use `{}` as the Microkit SDK: {cause}; {ADVICE}",
                root.display()
            ))
        };
        // The tool runs in another folder.
        let root = root
            .canonicalize()
            .map_err(|cause| refuse(cause.to_string()))?;
        if let Some(missing) = ["VERSION", "bin/microkit", "board"]
            .iter()
            .find(|part| !root.join(part).exists())
        {
            return Err(refuse(format!("it has no `{missing}`")));
        }
        let version = fs::read_to_string(root.join("VERSION"))
            .map_err(|cause| refuse(format!("VERSION: {cause}")))?;
        let version = version.trim().to_owned();
        if !version.split('.').take(2).eq(VERSION.split('.')) {
            return Err(refuse(format!(
                "its version is {version}, and only {VERSION} is supported"
            )));
        }
        Ok(Self { root, version })
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Its version, such as `2.3.0`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The boards that it has kernels for, in order of name.
    pub fn boards(&self) -> Vec<String> {
        subfolders(&self.root.join("board"))
    }

    /// The kernel for `board` and `config`: the multicore one if `cores` is more than 1.
    pub fn select(&self, board: &str, config: Config, cores: u32) -> Result<SdkKernel, SdkError> {
        let lacks = |what: String, choices: Vec<String>| {
            SdkError(format!(
                "the Microkit SDK in `{}` has no {what}; it has: {}",
                self.root.display(),
                choices.join(", ")
            ))
        };
        if !self.boards().iter().any(|name| name == board) {
            return Err(lacks(format!("board `{board}`"), self.boards()));
        }
        let (name, reason) = match cores {
            0 | 1 => (config.to_string(), ""),
            _ => (
                format!("smp-{config}"),
                ", which a system that uses a core other than 0 needs",
            ),
        };
        let configs = subfolders(&self.root.join("board").join(board));
        if !configs.contains(&name) {
            return Err(lacks(
                format!("`{name}` kernel for `{board}`{reason}"),
                configs,
            ));
        }
        SdkKernel::read(&self.root, board, name)
    }
}

fn subfolders(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter(|entry| entry.path().is_dir())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}
