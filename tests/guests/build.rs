//! Links the guests with the runtime's script.

fn main() {
    println!("cargo::rustc-link-arg-bins=-Tguest.ld");
    println!("cargo::rustc-link-arg-bin=actor-high=-Ttext=0x60000000");
    println!("cargo::rerun-if-changed=../../guests/runtime/guest.ld");
}
