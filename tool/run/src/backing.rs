//! What is plugged into QEMU's network cards and disks: a network with no way out, and files.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use septum_board::{Backing, BackingKind};
use septum_host::Size;
use septum_model::Model;

use crate::machine::quoted;
use crate::options::RunArgs;

/// The size of a disk that no file backs, unless its ranges need more.
const BLANK: u64 = 64 << 20;
/// The address that QEMU's DHCP server gives out first.
const FIRST_LEASE: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);

/// A card or a disk that a system uses.
pub struct Socket<'a> {
    name: &'a str,
    backing: Backing,
    /// Where the last of its ranges ends.
    end: u64,
}

/// `--disk`.
#[derive(Clone)]
pub struct Disk {
    device: String,
    file: PathBuf,
}

/// `--forward`.
#[derive(Clone)]
pub struct Forward {
    port: u16,
    to: SocketAddrV4,
}

pub fn disk(text: &str) -> Result<Disk, &'static str> {
    let parts = text.split_once('=').filter(|(_, file)| !file.is_empty());
    let (device, file) = parts.ok_or("expected a device and a file, such as disk0=data.img")?;
    let (device, file) = (device.into(), file.into());
    Ok(Disk { device, file })
}

pub fn forward(text: &str) -> Result<Forward, &'static str> {
    let parse = || {
        let (port, to) = text.split_once(':')?;
        let usual = |_| to.parse().map(|port| SocketAddrV4::new(FIRST_LEASE, port));
        let (port, to): (u16, SocketAddrV4) = (port.parse().ok()?, to.parse().or_else(usual).ok()?);
        (port != 0 && to.port() != 0 && to.ip().octets()[..3] == FIRST_LEASE.octets()[..3])
            .then_some(Forward { port, to })
    };
    parse().ok_or("expected two ports, such as 8080:80, or 8080:10.0.2.16:80 for another address in 10.0.2.0/24")
}

pub fn sockets(model: &Model) -> Vec<Socket<'_>> {
    let each = model.masters().into_iter().filter_map(|owned| {
        let name = owned.name.value.as_str();
        let is_on_it = |at: usize| model.drivers[at].name.value == name;
        let disks = (model.shared_devices.iter()).filter(|it| it.driver().is_some_and(is_on_it));
        Some(Socket {
            name,
            backing: owned.device.qemu_backing?,
            end: disks
                .filter_map(|it| Some(it.range()?.end))
                .max()
                .unwrap_or(0),
        })
    });
    each.collect()
}

/// QEMU's arguments for them all. Blank disks go in `folder`.
pub fn arguments(sockets: &[Socket], options: &RunArgs, folder: &Path) -> Result<Vec<OsString>> {
    let of_kind = |kind| Vec::from_iter(sockets.iter().filter(|it| it.backing.kind == kind));
    let mut all = networks(&of_kind(BackingKind::Network), &options.forward)?;
    all.extend(disks(&of_kind(BackingKind::Disk), &options.disk, folder)?);
    Ok(all.into_iter().flatten().map(OsString::from).collect())
}

/// Ports go to the first card.
fn networks(cards: &[&Socket], forwards: &[Forward]) -> Result<Vec<[String; 2]>> {
    const CLOSED: &str = "user,restrict=on,ipv6=off";
    ensure!(
        forwards.is_empty() || !cards.is_empty(),
        "--forward needs a network card; give a <network> a `device`"
    );
    let rule = |Forward { port, to }: &Forward| format!(",hostfwd=tcp:127.0.0.1:{port}-{to}");
    let mut rules = String::from_iter(forwards.iter().map(rule));
    let (mut built_in, mut all) = (Vec::new(), Vec::new());
    for card in cards {
        let network = CLOSED.to_owned() + &std::mem::take(&mut rules);
        match card.backing.unit.map(usize::from) {
            None => all.push(["-netdev".into(), format!("{network},id={}", card.name)]),
            // QEMU gives its networks to the machine's cards in turn.
            Some(unit) => {
                built_in.resize(built_in.len().max(unit + 1), CLOSED.to_owned());
                built_in[unit] = network;
            }
        }
    }
    all.extend(built_in.into_iter().map(|it| ["-nic".into(), it]));
    Ok(all)
}

fn disks(disks: &[&Socket], given: &[Disk], folder: &Path) -> Result<Vec<[String; 2]>> {
    for (at, Disk { device, .. }) in given.iter().enumerate() {
        let names = Vec::from_iter(disks.iter().map(|it| it.name));
        match names.join(", ") {
            _ if given[..at].iter().any(|it| it.device == *device) => {
                bail!("--disk names `{device}` twice")
            }
            _ if names.contains(&device.as_str()) => {}
            all if all.is_empty() => {
                bail!("--disk names `{device}`, but the system uses no disk of the board's")
            }
            all => bail!("--disk names `{device}`, but the disks that the system uses are: {all}"),
        }
    }
    let drive = |(number, disk): (usize, &&Socket)| {
        let file = match given.iter().find(|it| it.device == disk.name) {
            Some(Disk { file, .. }) => check_file(disk, file).map(|()| file.clone())?,
            None => {
                let (path, size) = (folder.join(format!("disk{number}")), disk.end.max(BLANK));
                let made = File::create(&path).and_then(|it| it.set_len(size.next_power_of_two()));
                made.context("cannot make a blank disk")?;
                path
            }
        };
        let place = match disk.backing.unit {
            Some(unit) => format!("if=sd,index={unit}"),
            None => format!("if=none,id={}", disk.name),
        };
        // With the driver named, nothing in the path is taken for a protocol.
        let file = format!(
            "format=raw,file.driver=file,file.filename={}",
            quoted(&file)
        );
        Ok(["-drive".into(), format!("{place},{file}")])
    };
    disks.iter().enumerate().map(drive).collect()
}

fn check_file(disk: &Socket, path: &Path) -> Result<()> {
    let (name, shown) = (disk.name, path.display());
    let file = OpenOptions::new().read(true).write(true).open(path);
    let facts = file.and_then(|file| file.metadata());
    let facts = facts.with_context(|| format!("cannot use {shown} for `{name}`"))?;
    ensure!(facts.is_file(), "{shown} is not a plain file");
    let (size, least) = (facts.len(), disk.end.max(512));
    ensure!(
        size >= least,
        "{shown} has {}, and the system needs {} of `{name}`",
        Size(size),
        Size(least)
    );
    ensure!(
        disk.backing.unit.is_none() || size.is_power_of_two(),
        "QEMU's SD card needs a power of two of bytes: extend {shown} to {}",
        Size(size.next_power_of_two())
    );
    Ok(())
}
