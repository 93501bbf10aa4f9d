//! Links the guest with the runtime's script. The workload is a Linux program, and needs none.

fn main() {
    for argument in ["-Tguest.ld", "--entry=stamped_start"] {
        println!("cargo::rustc-link-arg-bin=bench={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
