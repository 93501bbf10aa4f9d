//! The files for which a test's `SEPTUM_HOME` needs stand-ins.

use std::path::Path;

use septum_board::Board;
use septum_install::Install;

/// Those of Arm's PDs.
pub fn pds() -> Vec<String> {
    let board = Board::find("qemu_virt_aarch64", Path::new("")).unwrap();
    let mut files = Install::essentials(&board);
    files.retain(|file| !file.starts_with("kernel"));
    files
}
