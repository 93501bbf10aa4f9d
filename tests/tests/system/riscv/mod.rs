//! What only RISC-V has. The `surveyor` guest does the checking.

mod aia;
mod bench;
mod examination;
mod extensions;
mod floods;
mod hazards;
mod hostile;
mod loading;
mod newer;
mod refusals;
mod services;
mod speed;
mod ways;

use septum_tests::{Platform, Project, Session};

/// Runs a project on a board, with more arguments for QEMU.
fn run_on(board: Platform, project: &Project, qemu: &[impl AsRef<str>]) -> Session {
    // With no timeout, a run ends by itself once the kernel has reported a fault.
    let mut septum = board.septum("run", &project.path("system.xml"));
    septum.arg("--count-instructions");
    Session::start(septum.args(qemu.iter().map(|it| format!("--qemu-arg={}", it.as_ref()))))
}

/// A project with `body`, and a `puppet` PD that acts out `script` and prints nowhere. `attributes`
/// are its own.
fn with_puppet(body: &str, attributes: &str, script: &str) -> Project {
    let project = Platform::RISCV.project(&format!(
        r#"{body}<memory_region name="script" size="0x1000" prefill_path="script.txt"/>
           <memory_region name="sink" size="0x1000"/>
           <protection_domain name="puppet" {attributes}>
             <program_image path="puppet.elf"/>
             <map mr="script" vaddr="0x1000_0000" perms="r"/>
             <map mr="sink" vaddr="0x1100_0000" perms="rw"/>
           </protection_domain>"#
    ));
    project.write(
        "script.txt",
        &format!(
            "{script}
"
        ),
    );
    project
}

/// A partition in which the `surveyor` goes through `scenarios`.
fn surveyor(name: &str, cpus: &str, delivery: &str, scenarios: &str, children: &str) -> String {
    format!(
        r#"<partition name="{name}" cpus="{cpus}" memory="8MiB" delivery="{delivery}">
             <kernel path="surveyor.elf" cmdline="{scenarios}"/>{children}
           </partition>"#
    )
}
