//! What `septum check` says of a `<firmware>` that cannot work, and of the nearest one that can.

use septum_tests::{Platform, Session, built};

use super::{OPENSBI, partition, warden};

/// Checks a partition with this firmware, and returns what was said if that ends with `code`.
fn check(platform: Platform, attributes: &str, firmware: &str, more: &str, code: i32) -> String {
    let attributes = format!(r#"cpus="1" {attributes}"#);
    let project = platform.project(&partition("p", &attributes, firmware, more));
    project.write("large.bin", &"x".repeat(2 << 20));
    project.write("small.bin", "x");
    Session::start(&mut platform.septum("check", &project.path("system.xml"))).finish(code)
}

#[test]
fn each_is_named_at_its_place() {
    const RAM: &str = r#"memory="8MiB""#;
    let (guest, policy) = (warden(""), |name| format!(r#"{OPENSBI} policy="{name}""#));
    let with = |device| format!(r#"{guest}<device name="{device}"/>"#);
    let flat = |address| format!(r#"<kernel path="small.bin" load_addr="{address}"/>"#);
    let based = r#"memory="8MiB" ram_base="0x90000000""#;
    let (large, twice) = (
        r#"path="large.bin""#,
        format!("{guest}<firmware {OPENSBI}/>"),
    );
    for (attributes, refused, allowed, words) in [
        (
            RAM,
            (r#"path="builtin:opnsbi""#, &*guest),
            (OPENSBI, &*guest),
            "opensbi",
        ),
        (RAM, (r#"path="none.bin""#, ""), (large, ""), "none.bin"),
        (
            RAM,
            (&policy("sandbx"), &guest),
            (&policy("sandbox"), &guest),
            "sandbox",
        ),
        (
            RAM,
            (&policy("sandbox"), ""),
            (&policy("open"), ""),
            "there is no <kernel>",
        ),
        (
            RAM,
            (&policy("enclave"), &with("edu0")),
            (&policy("enclave"), &with("rtc0")),
            "DMA",
        ),
        (RAM, (large, &guest), (large, ""), "the firmware has 0x"),
        (RAM, (OPENSBI, &twice), (OPENSBI, &guest), "<firmware>"),
        (
            based,
            (OPENSBI, &flat("0x90100000")),
            (OPENSBI, &flat("0x90200000")),
            "the first 2 MiB",
        ),
    ] {
        let said = check(Platform::RISCV, attributes, refused.0, refused.1, 1);
        assert!(
            said.contains(words) && said.contains("system.xml:2:"),
            "{said}"
        );
        check(Platform::RISCV, attributes, allowed.0, allowed.1, 0);
    }
    let said = check(Platform::RISCV, r#"memory="1MiB""#, OPENSBI, &guest, 1);
    assert!(said.contains("the first 2 MiB"), "{said}");
}

/// An ELF that cannot move, as an RTOS usually is, takes its partition's RAM with it.
#[test]
fn firmware_runs_where_it_was_linked() {
    const E_TYPE: usize = 16;
    let mut rtos = std::fs::read(built("lib/septum/riscv64/firmware/rtos.elf")).unwrap();
    rtos[E_TYPE] = 2;
    let fixed = |attributes| {
        let attributes = format!(r#"cpus="0" memory="4MiB" {attributes}"#);
        let project =
            Platform::RISCV.project(&partition("p", &attributes, r#"path="fixed.elf""#, ""));
        std::fs::write(project.path("fixed.elf"), &rtos).unwrap();
        project
    };
    fixed("")
        .boot(&["--until", "the tick has preempted"])
        .finish(0);
    let said = fixed(r#"ram_base="0x90000000""#).boot(&[]).finish(1);
    assert!(said.contains("goes at 0x80000000"), "{said}");
}
