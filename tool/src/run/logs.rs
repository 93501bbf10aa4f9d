//! The files in `--log-dir`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// A line is filed even without its end once it is this long.
const LONGEST_LINE: usize = 1 << 16;

/// Open log files.
pub struct Logs {
    /// All of the UART's output.
    all: File,
    health: File,
    /// Each partition's file, by the prefix of its lines.
    partitions: BTreeMap<Vec<u8>, File>,
    line: Vec<u8>,
}

impl Logs {
    /// Starts the files afresh.
    pub fn create<'a>(folder: &Path, partitions: impl Iterator<Item = &'a str>) -> Result<Self> {
        let open = || -> io::Result<Self> {
            fs::create_dir_all(folder)?;
            let file = |name: &str| File::create(folder.join(format!("{name}.log")));
            let partitions =
                partitions.map(|name| Ok((format!("[{name}] ").into_bytes(), file(name)?)));
            Ok(Self {
                // No partition can have either name.
                all: file("septum.uart")?,
                health: file("septum")?,
                partitions: partitions.collect::<io::Result<_>>()?,
                line: Vec::new(),
            })
        };
        open().with_context(|| format!("cannot write logs in {}", folder.display()))
    }

    /// Files the UART's output.
    pub fn uart(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.all.write_all(bytes)?;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line
                .extend(piece.iter().filter(|&&byte| byte != b'\r'));
            if piece.ends_with(b"\n") || self.line.len() > LONGEST_LINE {
                self.end_line()?;
            }
        }
        Ok(())
    }

    /// Files text from health's log.
    pub fn health(&mut self, text: &[u8]) -> io::Result<()> {
        self.health.write_all(text)
    }

    /// Files the line so far.
    pub fn end_line(&mut self) -> io::Result<()> {
        let line = std::mem::take(&mut self.line);
        for (prefix, file) in &mut self.partitions {
            file.write_all(line.strip_prefix(prefix.as_slice()).unwrap_or_default())?;
        }
        Ok(())
    }
}
