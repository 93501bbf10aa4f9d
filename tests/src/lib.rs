//! The harness of the whole-system tests. It drives the installed `septum` command, and bare QEMU,
//! as a user at the console would.

#![forbid(unsafe_code)]

mod platform;
mod session;

use std::path::{Path, PathBuf};

pub use platform::{Platform, Project};
pub use session::{Counts, Session};

/// Arguments for a run whose time depends on nothing but its instructions. The SDK's kernel assumes
/// the counter's usual 62.5 MHz, which the last `-cpu` brings back.
pub const VIRTUAL_TIME: [&str; 3] = [
    "--count-instructions",
    "--qemu-arg=-cpu",
    "--qemu-arg=cortex-a53",
];

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests
        .parent()
        .expect("the tests are in a folder")
        .join(path)
}

/// The files of a folder that have this extension.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().expect("the folder can be read");
    all.map(|entry| entry.expect("the folder can be read").path())
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect()
}

/// A file that `make` leaves under `target`.
pub fn built(path: &str) -> PathBuf {
    let path = repository("target").join(path);
    assert!(
        path.exists(),
        "{} is missing: run `make build`",
        path.display()
    );
    path
}

/// A built-in guest's file, for Arm.
pub fn builtin(name: &str) -> PathBuf {
    Platform::GICV2.builtin(name)
}

/// An Arm guest from `tests/guests`. System files name it `NAME.elf`.
pub fn test_guest(name: &str) -> PathBuf {
    built(&format!("test-guests/{name}.elf"))
}

/// The Microkit SDK, for a test that is ignored without one.
pub fn sdk() -> PathBuf {
    let folder = std::env::var_os("MICROKIT_SDK").expect("MICROKIT_SDK is not set");
    repository("").join(folder)
}

/// Makes the tests `NAME::PLATFORM` out of each `fn(Platform)` named, for the platforms in brackets.
/// Those on seL4 are ignored unless `MICROKIT_SDK` is set.
#[macro_export]
macro_rules! on_platforms {
    ($platforms:tt: $($name:ident),* $(,)?) => {$(
        mod $name {
            $crate::on_platforms!(@each $name $platforms);
        }
    )*};
    (@each $name:ident [$($platform:ident),*]) => {
        $($crate::on_platforms!(@one $name $platform);)*
    };
    (@one $name:ident gicv2) => { $crate::on_platforms!(@test $name gicv2 GICV2); };
    (@one $name:ident gicv3) => { $crate::on_platforms!(@test $name gicv3 GICV3); };
    (@one $name:ident gicv2_secure) => { $crate::on_platforms!(@test $name gicv2_secure GICV2_SECURE); };
    (@one $name:ident gicv3_secure) => { $crate::on_platforms!(@test $name gicv3_secure GICV3_SECURE); };
    (@one $name:ident gicv2_restless) => { $crate::on_platforms!(@test $name gicv2_restless GICV2_RESTLESS); };
    (@one $name:ident gicv3_restless) => { $crate::on_platforms!(@test $name gicv3_restless GICV3_RESTLESS); };
    (@one $name:ident riscv_restless) => { $crate::on_platforms!(@test $name riscv_restless RISCV_RESTLESS); };
    (@one $name:ident portable) => { $crate::on_platforms!(@test $name portable PORTABLE); };
    (@one $name:ident riscv) => { $crate::on_platforms!(@test $name riscv RISCV); };
    (@one $name:ident aia) => { $crate::on_platforms!(@test $name aia AIA); };
    (@one $name:ident icicle) => { $crate::on_platforms!(@test $name icicle ICICLE); };
    (@one $name:ident zcu102) => { $crate::on_platforms!(@test $name zcu102 ZCU102); };
    (@one $name:ident sel4) => {
        $crate::on_platforms!(@test $name sel4 SEL4
            #[cfg_attr(not(microkit_sdk), ignore = "MICROKIT_SDK is not set")]);
    };
    (@test $name:ident $test:ident $platform:ident $(#[$attribute:meta])?) => {
        #[test]
        $(#[$attribute])?
        fn $test() {
            $crate::Platform::$platform.run(super::$name);
        }
    };
}

/// [`on_platforms!`] for the embedded kernel with each GIC, and for seL4.
#[macro_export]
macro_rules! on_each_platform {
    ($($name:ident),* $(,)?) => {
        $crate::on_platforms!([gicv2, gicv3, sel4]: $($name),*);
    };
}

/// [`on_each_platform!`], and `riscv` and `icicle` too.
#[macro_export]
macro_rules! on_each_architecture {
    ($($name:ident),* $(,)?) => {
        $crate::on_platforms!([gicv2, gicv3, sel4, riscv, icicle]: $($name),*);
    };
}
