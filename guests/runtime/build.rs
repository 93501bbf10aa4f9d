//! Lets a guest link with `-Tguest.ld`.

fn main() {
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=guest.ld");
}
