//! `<network>`, `<disk>` and `<vsock>`.

use septum_protocols::virtio::Gate;

use crate::{Project, partition};

fn system(element: &str, attributes: &str, [a, b]: [&str; 2]) -> String {
    format!(
        "{}{}<{element} name='it' {attributes}>
           <member partition='a' {a}/><member partition='b' {b}/>
         </{element}>",
        partition("a", "1", "critical='true'", ""),
        partition("b", "2", "", "")
    )
}

#[test]
fn each_mistake_is_named_and_its_correction_passes() {
    let project = Project::new();
    let mac = "mac='52:54:00:00:00:02'";
    for (element, wrong, right, why) in [
        ("network", [mac, mac], [mac, ""], "the same address"),
        (
            "network",
            ["mac='52:54:00'", ""],
            ["mac=' 52-54-00-AB-00-02 '", ""],
            "six bytes",
        ),
        (
            "network",
            ["mac='53:54:00:00:00:02'", ""],
            [mac, ""],
            "is even",
        ),
        (
            "network",
            ["rate='0/1s'", ""],
            ["rate='1 / 1s'", ""],
            "at least one frame",
        ),
        (
            "vsock",
            ["cid='4'", ""],
            ["cid='5'", ""],
            "the same address",
        ),
        ("vsock", ["cid='2'", ""], ["cid='3'", ""], "from 3"),
        ("vsock", [mac, ""], ["", ""], "mac"),
        (
            "disk",
            ["", "perms='rw'"],
            ["", "perms='r'"],
            "two members may write",
        ),
    ] {
        let size = if element == "disk" { "size='8K'" } else { "" };
        project
            .check(&system(element, size, wrong))
            .fails_with(&[why]);
        project.check(&system(element, size, right)).passes();
    }
    let disk = system("disk", "size='8K' path='first'", ["", "perms='r'"]);
    project.write("first", [1; 0x2001]);
    project
        .check(&disk)
        .fails_with(&["and the disk only 8 KiB"]);
    project.write("first", [1; 0x2000]);
    project.check(&disk).passes();
}

#[test]
fn devices_need_a_core_that_is_not_critical() {
    let project = Project::new();
    let with = |cpus| {
        partition("a", cpus, "critical='true'", "")
            + "<vsock name='it'><member partition='a'/></vsock>"
    };
    project.check(&with("0-2")).passes();
    project
        .check(&with("0-3"))
        .fails_with(&["would take their time from `a`"]);
}

#[test]
fn only_a_gate_maps_the_ram_and_a_critical_one_keeps_away() {
    let project = Project::new();
    let xml = project.expand(&system("network", "", ["mac='52:54:00:00:00:02'", ""]));
    let pd = |name: &str| {
        let mut all = xml.split("<protection_domain ");
        all.find(|it| it.starts_with(&format!("name=\"{name}\"")))
            .expect("no such PD")
    };
    assert!(
        !pd("septum-served_it")
            .split("</protection_domain>")
            .next()
            .unwrap()
            .contains("_ram\"")
    );
    assert!(pd("septum-gate_a").contains("mr=\"a_ram\"") && !pd("septum-gate_a").contains("b_ram"));
    assert!(
        !pd("septum-gate_a")
            .lines()
            .next()
            .unwrap()
            .contains("cpu=\"1\"")
    );
    assert!(
        pd("septum-gate_b")
            .lines()
            .next()
            .unwrap()
            .contains("cpu=\"2\"")
    );
    let gate: Gate = project.table("septum-gate_a");
    assert_eq!(gate.devices[0].configuration[..6], [0x52, 0x54, 0, 0, 0, 2]);
}
