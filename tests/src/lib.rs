//! The harness of the whole-system tests. It drives the installed `septum` command, and bare QEMU,
//! as a user at the console would.

#![forbid(unsafe_code)]

mod platform;
mod session;

use std::path::{Path, PathBuf};

pub use platform::{Platform, Project};
pub use session::{Counts, Session};

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests
        .parent()
        .expect("the tests are in a folder")
        .join(path)
}

/// A file that `make` leaves under `target`.
pub fn built(path: &str) -> PathBuf {
    let path = repository("target").join(path);
    assert!(
        path.exists(),
        "{} is missing: run `make build test-guests`",
        path.display()
    );
    path
}

/// A built-in guest's file.
pub fn builtin(name: &str) -> PathBuf {
    built(&format!("lib/septum/aarch64/guests/{name}"))
}

/// A guest from `tests/guests`. System files name it `NAME.elf`.
pub fn test_guest(name: &str) -> PathBuf {
    built(&format!("test-guests/{name}.elf"))
}

/// Makes a test for each [`Platform`] out of each `fn(Platform)` named, as `NAME::PLATFORM`.
#[macro_export]
macro_rules! on_each_platform {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn gicv2() {
                super::$name($crate::Platform::GICV2);
            }

            #[test]
            fn gicv3() {
                super::$name($crate::Platform::GICV3);
            }
        }
    )*};
}
