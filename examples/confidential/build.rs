//! Links the hypervisor with the runtime's script, and the VM as a flat binary.

#[path = "../../guests/runtime/link.rs"]
#[allow(dead_code)]
mod link;

fn main() {
    for argument in link::arguments() {
        println!("cargo::rustc-link-arg-bin=hypervisor={argument}");
    }
    for argument in [
        concat!("-T", env!("CARGO_MANIFEST_DIR"), "/vm.ld"),
        "--oformat=binary",
    ] {
        println!("cargo::rustc-link-arg-bin=vm={argument}");
    }
    println!("cargo::rerun-if-changed=vm.ld");
}
