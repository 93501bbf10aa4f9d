//! Links the firmware and the guest as `guests/firmware` and `guests/runtime` do. The monitor is a PD.

fn main() {
    let guest = ["-Tguest.ld", "--pie", "-znotext", "--apply-dynamic-relocs"];
    for argument in guest {
        println!("cargo::rustc-link-arg-bin=warden={argument}");
    }
    for argument in guest
        .into_iter()
        .chain(["--entry=_reset", "-Ttext=0x80000000"])
    {
        println!("cargo::rustc-link-arg-bin=rogue={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
