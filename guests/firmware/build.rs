//! Links the programs as guests, but with an entry for M-mode at the usual start of RAM.

#[path = "../runtime/link.rs"]
mod link;

fn main() {
    link::guests();
    println!("cargo::rustc-link-arg-bins=--entry=_reset");
    println!("cargo::rustc-link-arg-bins=-Ttext=0x80000000");
}
