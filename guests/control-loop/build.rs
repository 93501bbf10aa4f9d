//! Links the guest with the runtime's script.

fn main() {
    println!("cargo::rustc-link-arg-bins=-Tguest.ld");
    println!("cargo::rerun-if-changed=../runtime/guest.ld");
}
