//! Links the guest with the runtime's script. The others are Linux programs, and need none.

#[path = "../runtime/link.rs"]
#[allow(dead_code)]
mod link;

fn main() {
    for argument in link::arguments().iter().chain(&["--entry=stamped_start"]) {
        println!("cargo::rustc-link-arg-bin=bench={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
