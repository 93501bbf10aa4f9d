//! The files that a shared device names.

use std::path::PathBuf;

use septum_host::Size;
use septum_model::{Class, SharedDevice};
use septum_source::{Diagnostics, Spanned, blame};

use crate::finder::Finder;

/// The files of a shared device.
pub struct BackEnd {
    /// The user's own program.
    pub program: Option<Spanned<PathBuf>>,
    /// A disk's first contents, and their length.
    pub contents: Option<(PathBuf, u64)>,
}

pub fn find(device: &SharedDevice, finder: &Finder, report: &mut Diagnostics) -> BackEnd {
    let program = device.back_end.as_ref();
    BackEnd {
        program: program.and_then(|path| finder.file(path, "back end", report)),
        contents: contents(device, finder, report),
    }
}

fn contents(
    device: &SharedDevice,
    finder: &Finder,
    report: &mut Diagnostics,
) -> Option<(PathBuf, u64)> {
    let Class::Disk {
        size,
        path: Some(path),
        ..
    } = &device.class
    else {
        return None;
    };
    let file = finder.file(path, "disk image", report)?.value;
    let length = blame(file.metadata(), path.span, report)?.len();
    if length > size.value {
        let message = format!(
            "`{}` has {}, and the disk only {}",
            path.value,
            Size(length),
            Size(size.value)
        );
        report
            .error(path.span, message)
            .also(size.span, "its size is here");
    }
    (length != 0).then_some((file, length))
}
