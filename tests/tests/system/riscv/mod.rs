//! What only RISC-V has. The `surveyor` guest does the checking.

mod bench;
mod hostile;
mod loading;
mod refusals;
mod services;
mod speed;
mod ways;

/// A partition in which the `surveyor` goes through `scenarios`.
fn surveyor(name: &str, cpus: &str, delivery: &str, scenarios: &str, children: &str) -> String {
    format!(
        r#"<partition name="{name}" cpus="{cpus}" memory="8MiB" delivery="{delivery}">
             <kernel path="surveyor.elf" cmdline="{scenarios}"/>{children}
           </partition>"#
    )
}
