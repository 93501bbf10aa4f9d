//! Links the kernel with its architecture's script.

fn main() {
    let riscv = std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "riscv64");
    let name = if riscv { "riscv.ld" } else { "kernel.ld" };
    let script = format!("{}/{name}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed={script}");
    println!("cargo::rustc-link-arg-bins=-T{script}");
    println!("cargo::rustc-link-arg-bins=-zmax-page-size=4096");
    if riscv {
        // The code is relative to the program counter. This lists the pointers in its constants.
        for argument in ["-pie", "-znotext", "--no-dynamic-linker"] {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
        // Discarded functions keep their debug information. At address 0 it would hide the kernel's.
        println!("cargo::rustc-link-arg-bins=-zdead-reloc-in-nonalloc=.debug_*=0x40000000");
    }
}
