//! Packs the initramfs. Owners, times and order are fixed, so equal inputs give equal bytes.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const FOLDER: u32 = 0o040_755;
const PROGRAM: u32 = 0o100_755;
const DATA: u32 = 0o100_644;
/// The watchdog's drivers, of which each architecture has some. `rc` loads them.
const MODULES: [&str; 3] = ["sbsa_gwdt", "watchdog", "sunxi_wdt"];

fn read(path: &Path) -> io::Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}

fn pack(stock: &Path, shm: &Path) -> io::Result<Vec<u8>> {
    let folders = ["bin", "dev", "etc", "lib", "proc", "sys", "tmp"];
    let files = [
        ("bin/busybox", PROGRAM, read(&stock.join("busybox"))?),
        ("bin/septum-shm", PROGRAM, read(shm)?),
        (
            "etc/inittab",
            DATA,
            include_bytes!("../root/inittab").into(),
        ),
        ("etc/rc", PROGRAM, include_bytes!("../root/rc").into()),
        ("init", PROGRAM, include_bytes!("../root/init").into()),
    ];
    let mut entries = Vec::from(folders.map(|name| (name.to_owned(), FOLDER, Vec::new())));
    entries.extend(files.map(|(name, mode, data)| (name.to_owned(), mode, data)));
    for module in MODULES.map(|name| format!("{name}.ko.xz")) {
        let path = stock.join(&module);
        if path.exists() {
            entries.push((format!("lib/{module}"), DATA, read(&path)?));
        }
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
    let [stock, shm, output] = &arguments[..] else {
        eprintln!("usage: pack-initrd STOCK_GUESTS_FOLDER SEPTUM_SHM OUTPUT");
        return ExitCode::from(2);
    };
    match pack(stock, shm).and_then(|archive| std::fs::write(output, archive)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("pack-initrd: {error}");
            ExitCode::FAILURE
        }
    }
}
