//! For a guest's build script.

/// Links the package's binaries with the runtime's script. On RISC-V, where a partition's RAM is at
/// its physical address, they are made position independent.
pub fn guests() {
    let mut arguments = vec!["-Tguest.ld"];
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "riscv64") {
        arguments.extend(["--pie", "-znotext", "--apply-dynamic-relocs"]);
    }
    for argument in arguments {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
