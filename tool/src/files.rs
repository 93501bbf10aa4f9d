//! Reading and writing whole files.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use septum_source::Source;

use crate::extent::Size;

/// Reads an ordinary file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let name = path.display();
    let failed = || format!("cannot read {name}");
    let metadata = fs::metadata(path).with_context(failed)?;
    ensure!(metadata.is_file(), "{name} is not a file");
    let size = metadata.len();
    ensure!(
        size <= limit,
        "{name} is too large: {}, with room for {}",
        Size(size),
        Size(limit)
    );
    fs::read(path).with_context(failed)
}

/// Reads a text file of at most `limit` bytes, however an editor saved it.
pub fn read_text(path: &Path, limit: u64) -> Result<Source> {
    Ok(Source::from_bytes(path, &read(path, limit)?)?)
}

/// Copies a folder's contents, but for version control's and Cargo's own.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if name == ".git" || name == "target" {
            continue;
        }
        if kind.is_dir() {
            copy_tree(&entry.path(), &to.join(name))?;
        } else if entry.path().is_file() {
            fs::copy(entry.path(), to.join(name))?;
        }
    }
    Ok(())
}

/// Refuses an `output` that is the system file.
pub fn keep_apart(output: &Path, system: &Path) -> Result<()> {
    let input = system.canonicalize().ok();
    ensure!(
        input.is_none() || input != output.canonicalize().ok(),
        "the output would overwrite the system file"
    );
    Ok(())
}

/// Writes a file so that it holds either all of `bytes` or what it held before.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        // A rename would destroy a link or a device instead of writing to it.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if target.exists() && !target.is_file() {
            return fs::write(target, bytes);
        }
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(target.parent().unwrap_or(Path::new("")))?;
        file.write_all(bytes)?;
        file.persist(target)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
