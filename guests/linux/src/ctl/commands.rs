//! The commands that change something, or write a file.

use core::sync::atomic::Ordering::SeqCst;

use septum_linux::system::{File, STDOUT};
use septum_linux::tree::Memory;
use septum_management::Phase;

use crate::error::Error;
use crate::managed::Managed;
use crate::output::{Output, Quoted};
use crate::views;

/// Gives an order, and waits until it has been carried out.
pub fn order(managed: &mut Managed, order: &str, out: &mut Output) -> Result<(), Error> {
    managed.calls(|client| match order {
        "stop" => client.stop(),
        "start" => client.start(),
        _ => client.restart(),
    })?;
    let standing = managed.until(|it| !matches!(it.phase(), Phase::Starting | Phase::Stopping))?;
    views::standing(managed.name(), standing, out);
    Ok(())
}

pub fn update(managed: &mut Managed, path: &'static str, out: &mut Output) -> Result<(), Error> {
    let failed = |errno| Error::System("read", path, errno);
    let file = match path {
        "-" => File(0),
        _ => File::open(format_args!("{path}"), false).map_err(failed)?,
    };
    let mut failure = None;
    let read = |buffer: &mut [u8]| {
        let bytes = file.read(buffer).map_err(|errno| failure = Some(errno));
        bytes.map_or(0, <[u8]>::len)
    };
    let outcome = managed.calls(|client| client.update(read));
    let version = failure.map(failed).map_or(outcome, Err)?;
    // One that is stopped before its trial has begun gets that at its next start.
    let is_idle = |phase| matches!(phase, Phase::Stopped | Phase::Retired);
    let standing =
        managed.until(|it| it.version != version || !it.is_on_trial() || is_idle(it.phase()))?;
    let standing = match standing.phase() {
        Phase::Starting => managed.until(|it| it.phase() != Phase::Starting)?,
        _ => standing,
    };
    views::standing(managed.name(), standing, out);
    match standing.good_version < version && standing.version != version {
        true => Err(Error::RolledBack(version, standing.good_version)),
        false => Ok(()),
    }
}

pub fn dump(managed: &mut Managed, path: &'static str, out: &mut Output) -> Result<(), Error> {
    let failed = |errno| Error::System("write", path, errno);
    let mut size = 0;
    let number = managed.calls(|client| {
        let dump = client.dump()?;
        let file = match path {
            "-" => File(STDOUT),
            _ => File::create(format_args!("{path}")).map_err(failed)?,
        };
        client.core_file(&dump, &mut [0; 0xf000], |bytes| {
            size += bytes.len();
            file.write_all(bytes).map_err(failed)
        })?;
        Ok::<_, Error>(dump.number)
    })?;
    let name = managed.name();
    match (path, out.is_json) {
        ("-", _) => {}
        (_, true) => writeln!(
            out,
            r#"{{"partition":{},"dump":{number},"bytes":{size}}}"#,
            Quoted(name)
        ),
        (_, false) => writeln!(
            out,
            "{name}: dump {number} is in {}, {size} bytes",
            path.escape_debug()
        ),
    }
    Ok(())
}

pub fn confirm(out: &mut Output) -> Result<(), Error> {
    let version = |page: &Memory| {
        Some(u64::from_be_bytes(
            page.property("version")?[..].try_into().ok()?,
        ))
    };
    let found = Memory::find_kind("septum,update", |page| Some((version(&page)?, page)));
    let (version, page) = found.ok_or(Error::NotUpdatable)?;
    let words = (page.map(true)).map_err(|errno| Error::System("map", "/dev/mem", errno))?;
    words[0].store(version, SeqCst);
    match out.is_json {
        true => writeln!(out, r#"{{"confirmed":{version}}}"#),
        false => writeln!(out, "confirmed version {version}"),
    }
    Ok(())
}
