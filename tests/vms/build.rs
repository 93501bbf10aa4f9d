//! Links the hypervisor and its VM as `examples/confidential` does.

#[path = "../../guests/runtime/link.rs"]
#[allow(dead_code)]
mod link;

fn main() {
    for argument in link::arguments() {
        println!("cargo::rustc-link-arg-bin=jailer={argument}");
    }
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../examples/confidential/vm.ld"
    );
    println!("cargo::rustc-link-arg-bin=tenant=-T{script}");
    println!("cargo::rustc-link-arg-bin=tenant=--oformat=binary");
    println!("cargo::rerun-if-changed={script}");
}
