//! Lets a guest link with `-Tguest.ld`.

fn main() {
    let is_riscv = std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "riscv64");
    let folder = if is_riscv { "riscv" } else { "arm" };
    let package = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    println!("cargo::rustc-link-search={package}/src/{folder}");
    println!("cargo::rerun-if-changed=src/{folder}/guest.ld");
}
