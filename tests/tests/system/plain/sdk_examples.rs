//! The SDK's own examples, built in C by their own Makefiles, print the same on both kernels.

use std::process::Command;

use septum_tests::{Platform, Session, sdk};
use tempfile::TempDir;

fn prints_the_same(example: &str, last: &str) {
    let (source, build) = (sdk().join("example").join(example), TempDir::new().unwrap());
    let mut make = Command::new("make");
    make.current_dir(&source)
        .env("MICROKIT_SDK", sdk())
        .env("BUILD_DIR", build.path())
        .args(["MICROKIT_BOARD=qemu_virt_aarch64", "MICROKIT_CONFIG=debug"])
        .arg(concat!("TARGET_TRIPLE=", env!("CROSS_TRIPLE")));
    Session::start(&mut make).finish(0);

    // Beside the file, its programs come before any test guest of the same name.
    let system = build.path().join("example.system");
    std::fs::copy(source.join(format!("{example}.system")), &system).unwrap();
    let [embedded, sel4] = [Platform::GICV2, Platform::SEL4].map(|platform| {
        let mut run = platform.septum_run(&system);
        let output = Session::start(run.args(["--config", "debug", "--until", last])).finish(0);
        let booted = output.split_once("Microkit Monitor started!\n");
        assert_eq!(booted.is_some(), platform.is_sel4());
        let (output, _) = booted
            .map_or(&*output, |(_, rest)| rest)
            .split_once(last)
            .unwrap();
        let lines = output.lines().filter(|line| !line.starts_with("MON|"));
        lines.map(str::to_owned).collect::<Vec<_>>()
    });
    assert_eq!(embedded, sel4);
}

macro_rules! examples {
    ($($name:ident: $last:literal,)*) => {$(
        #[test]
        #[cfg_attr(not(microkit_sdk), ignore = "MICROKIT_SDK is not set")]
        #[cfg_attr(all(microkit_sdk, not(cross_gcc)), ignore = "no gcc for aarch64 is installed")]
        fn $name() {
            prints_the_same(stringify!($name), $last);
        }
    )*};
}

examples! {
    hello: "hello, world",
    passive_server: "running on clients scheduling context",
    hierarchy: "hello, world",
}
