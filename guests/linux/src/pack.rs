//! Packs the initramfs. Owners, times and order are fixed, so equal inputs give equal bytes.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const FOLDER: u32 = 0o040_755;
const PROGRAM: u32 = 0o100_755;
const DATA: u32 = 0o100_644;
const LINK: u32 = 0o120_777;

fn read(path: &Path) -> io::Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}

fn pack(stock: &Path, programs: &Path) -> io::Result<Vec<u8>> {
    let folders = ["bin", "dev", "etc", "lib", "mnt", "proc", "sys", "tmp"];
    let files = [
        ("bin/busybox", PROGRAM, read(&stock.join("busybox"))?),
        (
            "bin/septum-ctl",
            PROGRAM,
            read(&programs.join("septum-ctl"))?,
        ),
        (
            "bin/septum-shm",
            PROGRAM,
            read(&programs.join("septum-shm"))?,
        ),
        (
            "etc/inittab",
            DATA,
            include_bytes!("../root/inittab").into(),
        ),
        ("bin/septum-vsock", LINK, b"septum-shm".into()),
        (
            "etc/drivers",
            DATA,
            include_bytes!("../root/drivers").into(),
        ),
        ("etc/rc", PROGRAM, include_bytes!("../root/rc").into()),
        ("init", PROGRAM, include_bytes!("../root/init").into()),
    ];
    let mut entries = Vec::from(folders.map(|name| (name.to_owned(), FOLDER, Vec::new())));
    entries.extend(files.map(|(name, mode, data)| (name.to_owned(), mode, data)));
    let names = stock
        .read_dir()?
        .map(|it| Ok(it?.file_name().display().to_string()));
    let mut modules = names.collect::<io::Result<Vec<_>>>()?;
    modules.retain(|name| name.ends_with(".ko.xz"));
    modules.sort();
    for module in modules {
        entries.push((format!("lib/{module}"), DATA, read(&stock.join(module))?));
    }

    let mut archive = Vec::new();
    for (inode, (name, mode, data)) in (1..).zip(entries) {
        let size = data.len().try_into().map_err(io::Error::other)?;
        let header = cpio::NewcBuilder::new(&name).ino(inode).mode(mode);
        let mut entry = header.write(&mut archive, size);
        entry.write_all(&data)?;
        entry.finish()?;
    }
    cpio::newc::trailer(archive)
}

fn main() -> ExitCode {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    let [stock, programs, output] = &arguments[..] else {
        eprintln!("usage: pack-initrd STOCK_GUESTS_FOLDER PROGRAMS_FOLDER OUTPUT");
        return ExitCode::from(2);
    };
    match pack(stock, programs).and_then(|archive| std::fs::write(output, archive)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("pack-initrd: {error}");
            ExitCode::FAILURE
        }
    }
}
