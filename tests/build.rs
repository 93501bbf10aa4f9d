//! Tells the tests which optional tools there are, so that those without one show as ignored.

use std::env;
use std::process::Command;

const C_TOOLCHAINS: [&str; 2] = ["aarch64-none-elf", "aarch64-linux-gnu"];

fn main() {
    println!("cargo::rustc-check-cfg=cfg(microkit_sdk, cross_gcc)");
    println!("cargo::rerun-if-env-changed=MICROKIT_SDK");
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("MICROKIT_SDK").is_some_and(|folder| !folder.is_empty()) {
        println!("cargo::rustc-cfg=microkit_sdk");
    }
    let exists = |triple: &&str| {
        let mut gcc = Command::new(format!("{triple}-gcc"));
        gcc.arg("--version").output().is_ok()
    };
    let triple = C_TOOLCHAINS.into_iter().find(exists);
    if triple.is_some() {
        println!("cargo::rustc-cfg=cross_gcc");
    }
    println!(
        "cargo::rustc-env=CROSS_TRIPLE={}",
        triple.unwrap_or(C_TOOLCHAINS[0])
    );
}
