//! For a guest's build script.

/// What links a guest with the runtime's script. On RISC-V, where a partition's RAM is at its
/// physical address, it is made position independent.
pub fn arguments() -> Vec<&'static str> {
    let mut arguments = vec!["-Tguest.ld"];
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "riscv64") {
        arguments.extend(["--pie", "-znotext", "--apply-dynamic-relocs"]);
    }
    arguments
}

/// Links all of the package's binaries so.
pub fn guests() {
    for argument in arguments() {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
