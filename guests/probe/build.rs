//! Links the probe as a flat, position-independent binary.

fn main() {
    let script = concat!("-T", env!("CARGO_MANIFEST_DIR"), "/probe.ld");
    for argument in [script, "--pie", "--oformat=binary"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rerun-if-changed=probe.ld");
}
