//! `attachable`.

use crate::{Project, pair};

const RTC: &str = "<device name='rtc0' attachable='true'/>";

#[test]
fn partitions_take_turns_only_if_all_say_so() {
    let project = Project::new();
    project.check(&pair(RTC, RTC)).passes();
    project.check(&pair(RTC, "")).passes();
    let fixed = "<device name='rtc0' attachable='false'/>";
    for (first, second) in [(RTC, fixed), (fixed, RTC), (&RTC.repeat(2), "")] {
        project
            .check(&pair(first, second))
            .fails_with(&["`rtc0` already belongs to partition `a`"]);
    }
}

#[test]
fn its_pages_and_lines_are_nobody_elses() {
    let project = Project::new();
    let on_line = |irq| {
        format!("<device name='x' phys_addr='0xa000000' size='16'><irq irq='{irq}'/></device>")
    };
    project.check(&pair(RTC, &on_line(48))).passes();
    project
        .check(&pair(RTC, &on_line(34)))
        .fails_with(&["interrupt 34 already belongs"]);

    let board = include_str!("../../../boards/qemu_virt_aarch64.toml");
    project.write(
        "small.toml",
        board.replace("0x0901_0000, size = 0x1000", "0x0901_0000, size = 0x100"),
    );
    let check = |rtc: &str| {
        let beside = "<device name='x' phys_addr='0x9010800' size='16'/>";
        project.system(&pair(&[rtc, beside].concat(), ""));
        project.septum(&["check", "system.xml", "--board", "small.toml"])
    };
    check("<device name='rtc0'/>").passes();
    check(RTC).fails_with(&["shares a page with whoever attaches `rtc0`"]);
}

#[test]
fn a_device_that_nothing_resets_is_refused() {
    let device = "<device name='x' phys_addr='0xa000000' size='16' attachable='true'/>";
    Project::new()
        .check(&pair(device, ""))
        .fails_with(&["`x` cannot be `attachable`", "system.xml:2:"]);
}

#[test]
fn only_the_embedded_kernel_has_it() {
    let project = Project::new();
    project.system(&pair(RTC, RTC));
    for (args, place) in [
        (&["check", "system.xml", "--kernel", "sel4"][..], "on seL4"),
        (&["expand", "system.xml"], "on seL4"),
        (&["check", "system.xml", "--portable"], "with `--portable`"),
    ] {
        project
            .septum(args)
            .fails_with(&[&format!("`attachable` is not supported {place}")]);
    }
}
