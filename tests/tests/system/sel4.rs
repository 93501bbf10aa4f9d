//! What only seL4 needs: a budget that suits its scheduler, and warnings of the RAM that it takes.

mod gicv3;
mod other_boards;
mod sdk;

use std::fs;
use std::process::Command;
use std::time::Duration;

use septum_tests::{Platform, built, on_platforms, repository};

use crate::actor;

/// With periods as long as the embedded kernel's, the VMM would be out of budget for 5 ms, within the
/// loop's first five seconds.
fn the_vmms_budget_costs_a_control_loop_no_period(platform: Platform) {
    let system = r#"<partition name="a" cpus="0" memory="16MiB">
                      <kernel path="builtin:control-loop"/>
                    </partition>"#;
    let arguments = [platform.one_core(), platform.virtual_time()].concat();
    let mut session = platform.project(system).boot(&arguments);
    while session.number_after("periods ") < 10_000 {
        std::thread::sleep(Duration::from_millis(500));
        session.send(" ");
    }
    assert_eq!(session.number_after("missed "), 0);
}

/// What `septum build` says of a small system, on QEMU's board with 1 MiB reserved at `base`.
fn build_with_reserved(platform: Platform, base: u64) -> String {
    let project = platform.project(&actor("a", 0, "say hello"));
    let board = fs::read_to_string(repository("boards/qemu_virt_aarch64.toml")).unwrap();
    let reserved =
        format!("reserved = [{{ base = {base}, size = 0x10_0000, holder = 'a DSP' }}]\n");
    let board = project.write("board.toml", &(reserved + &board));
    let platform = Platform {
        board: board.to_str().unwrap().to_owned().leak(),
        ..platform
    };
    let mut septum = platform.septum("build", &project.path("system.xml"));
    errors(septum.arg("-o").arg(project.path("image")))
}

/// The standard error of a command that succeeds.
fn errors(command: &mut Command) -> String {
    let output = command.output().expect("cannot run septum");
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{errors}");
    errors
}

/// The SDK's kernel has the RAM from 0x6000_0000 up, and its loader is at 0x7000_0000.
fn reserved_ram_that_sel4_takes_is_named(platform: Platform) {
    assert!(!build_with_reserved(platform, 0x5ff0_0000).contains("warning"));

    let said = build_with_reserved(platform, 0x8000_0000);
    assert!(said.contains("seL4 takes RAM that is reserved: 0x80000000..0x80100000 for a DSP"));
    assert!(!said.contains("covers"));

    let said = build_with_reserved(platform, 0x7000_0000);
    assert!(said.contains("covers RAM that is reserved: 0x70000000..0x70100000 for a DSP"));
}

#[test]
fn without_an_sdk_all_reserved_ram_is_in_doubt() {
    let check = |kernel| {
        let mut septum = Command::new(built("release/septum"));
        septum.env_remove("MICROKIT_SDK").env_remove("SEPTUM_HOME");
        septum.args(["check", "--kernel", kernel]);
        errors(septum.arg(repository("examples/zcu102.xml")))
    };
    assert!(check("sel4").contains("seL4 may take RAM that is reserved: 0x0..0x100000 for TF-A, "));
    assert!(!check("embedded").contains("reserved"));
}

on_platforms!([sel4]: the_vmms_budget_costs_a_control_loop_no_period);
on_platforms!([sel4]: reserved_ram_that_sel4_takes_is_named);
