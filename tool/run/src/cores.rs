//! The core files in `--log-dir`.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result, anyhow};
use septum_compile::{DumpPlace, Image};
use septum_host::cleanup::Scratch;
use septum_host::files;
use septum_management::answers::Dump;
use septum_management::core_file;
use septum_protocols::operation::Notes;
use zerocopy::FromBytes;

use crate::qmp::Qmp;

fn places<'a>(
    image: &'a Image,
    folder: &'a Path,
) -> impl Iterator<Item = (&'a DumpPlace, PathBuf)> {
    let all = image.log.iter().flat_map(|log| &log.dumps);
    all.map(|place| (place, folder.join(format!("{}.core", place.name))))
}

/// Removes those of an earlier run, which would pass for this one's.
pub fn clear(image: &Image, folder: &Path) -> Result<()> {
    for (place, path) in places(image, folder) {
        files::spare_inputs(&path)?;
        if place.pages.is_none() {
            crate::say(format_args!(
                "the dump of `{}` is too large to be found on seL4; a manager can fetch it",
                place.name
            ));
        }
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => outcome.with_context(|| format!("cannot remove {}", path.display()))?,
        }
    }
    Ok(())
}

/// Writes each partition's last dump. The machine has stopped. Returns what the user is to be told.
pub fn save(monitor: &mut Qmp, image: &Image, folder: &Path) -> Result<Vec<String>> {
    let mut news = Vec::new();
    for (place, path) in places(image, folder) {
        let Some([notes, ram]) = &place.pages else {
            continue;
        };
        let notes = monitor.read_pages(notes, size_of::<Notes>() as u64)?;
        let notes =
            Notes::read_from_bytes(&notes).map_err(|_| anyhow!("a dump's notes are cut short"))?;
        let (sequence, name) = (notes.sequence.into_inner(), &place.name);
        if sequence % 2 == 1 {
            news.push(format!(
                "the run ended while the dump of `{name}` was being taken"
            ));
        }
        if sequence % 2 == 1 || sequence == 0 {
            continue;
        }
        let dump = Dump {
            number: sequence / 2,
            vcpu: notes.vcpu.into_inner(),
            machine: place.machine,
            registers: notes.registers.map(|all| all.map(AtomicU64::into_inner)),
        };
        let scratch = Scratch::new()?;
        let (piece, mut whole) = (
            scratch.path().join("piece"),
            File::create_new(scratch.path().join("ram"))?,
        );
        for run in ram.runs() {
            monitor.save(Some(&(run.clone(), piece.clone())))?;
            io::copy(&mut File::open(&piece)?, &mut whole)?;
        }
        files::replace_with(&path, |file| {
            let (mut out, read) = (BufWriter::new(file), |at, into: &mut [u8]| {
                whole.read_exact_at(into, at)
            });
            core_file::write(&dump, &mut vec![0; 1 << 20], read, |bytes| {
                out.write_all(bytes)
            })?;
            out.flush()
        })?;
        news.push(format!(
            "the last fault of `{name}` is in {}",
            path.display()
        ));
    }
    Ok(news)
}
