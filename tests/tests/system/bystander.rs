//! The neighbour that must stay undisturbed: each of its interrupts is delivered exactly once, its
//! memory is unchanged, and no other partition's PD runs on its core.

use septum_test_guests::signals::{NEIGHBOUR_RAM, SIGNALS};
use septum_tests::{Platform, Project, Session};

/// The bystander on `cpus`, with `partition`, which is called `victim`, and the memory between them.
pub fn system(
    platform: Platform,
    cpus: &str,
    cmdline: &str,
    devices: &str,
    partition: &str,
) -> String {
    let at = |name, address| match platform.is_riscv() {
        true => format!(r#"{name}="{address:#x}""#),
        false => String::new(),
    };
    let (ram, signals) = (at("ram_base", NEIGHBOUR_RAM), at("phys_addr", SIGNALS));
    let (device, _) = platform.device();
    format!(
        r#"<partition name="neighbour" cpus="{cpus}" memory="8MiB" critical="true" {ram}>
             <kernel path="bystander.elf" cmdline="{cmdline}"/>{device}{devices}
           </partition>{partition}
           <shared_memory name="signals" size="4KiB" cached="false" {signals}>
             <member partition="neighbour"/>
             <member partition="victim"/>
           </shared_memory>"#
    )
}

/// Boots the bystander beside `partition`, which is called `victim`.
pub fn boot_beside(platform: Platform, partition: &str) -> Session {
    alone_on_its_core(platform, &system(platform, "0", "", "", partition)).boot(&[])
}

/// Writes a [`system`], and checks that only the bystander's own PDs are on its core.
pub fn alone_on_its_core(platform: Platform, system: &str) -> Project {
    let project = platform.project(system);
    // Neither kernel ever moves a thread, so the plan says all about who runs where.
    let mut map = platform.septum("map", &project.path("system.xml"));
    let map = Session::start(&mut map).finish(0);
    let core = platform.core(0).to_string();
    let mut rows = map
        .lines()
        .filter_map(|line| line.trim().strip_prefix(&core));
    let row = rows
        .find(|row| row.contains("neighbour_broker"))
        .expect(&map);
    let words = Vec::from_iter(row.split([' ', ',']).filter(|word| !word.is_empty()));
    let names = words.split(|it| it.parse::<u64>().is_ok()).next();
    assert_eq!(
        names.unwrap(),
        ["neighbour", "neighbour_broker", "neighbour_vmm"]
    );
    project
}

/// Ends a bystander whose neighbour cannot.
pub fn dismiss(session: &mut Session) {
    session.see("[neighbour] counting");
    session.console('0');
    session.send("q");
}

/// The guests' text with no line breaks, since a report may cut a line of a guest that has the UART.
pub fn unbroken(output: &str) -> String {
    output
        .lines()
        .filter(|it| !it.starts_with("[septum]"))
        .collect()
}

/// Checks the whole output of a run: the bystander's own count, and that its broker's agrees.
#[track_caller]
pub fn assert_undisturbed(output: &str) {
    let text = unbroken(output);
    let verdict = text.split_once("undisturbed: ");
    let (_, verdict) = verdict.unwrap_or_else(|| panic!("the neighbour was disturbed:\n{output}"));
    let mut count = verdict.split(' ').next().unwrap_or_default();
    if verdict.contains("PLIC, each once") {
        // They come directly, and its broker sees none.
        count = "0";
    }
    let counts = format!("[septum] neighbour: recorded {count}, delivered {count}, refused 0\n");
    assert!(output.contains(&counts), "no {counts:?}");
    assert!(!output.contains("neighbour: fault"));
}
