//! `<network>`, `<disk>` and `<vsock>`.

use septum_protocols::served::Table;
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
fn a_card_or_a_range_has_one_owner() {
    let project = Project::new();
    let disk = |name: &str, attributes: &str, member: &str| {
        format!(
            "<disk name='{name}' size='8K' {attributes}><member partition='a' {member}/></disk>"
        )
    };
    let network = |name: &str, attributes: &str| {
        format!("<network name='{name}' {attributes}><member partition='a'/></network>")
    };
    let (first, card) = (
        disk("d", "device='disk0'", ""),
        network("n", "device='eth0'"),
    );
    let second = |attributes, member| first.clone() + &disk("e", attributes, member);
    for (wrong, right, why) in [
        (
            second("device='disk0' offset='4K'", ""),
            second("device='disk0' offset='8K'", ""),
            "`d` and `e` overlap on `disk0`, from 0x1000",
        ),
        (
            second("device='disk0' dma='unprotected'", "perms='r'"),
            second("device='disk0'", "perms='r'"),
            "must agree on `dma`",
        ),
        (second("offset='8K'", ""), second("", ""), "needs `device`"),
        (
            disk("d", "device='disk0' offset='512'", ""),
            first.clone(),
            "a multiple of 0x1000",
        ),
        (
            disk("d", "device='disk0' path='g.bin'", ""),
            first.clone(),
            "only for a disk in RAM",
        ),
        (
            disk("d", "device='eth0'", ""),
            first.clone(),
            "no disk `eth0` that Septum can drive",
        ),
        (
            card.clone() + &network("m", "device='eth0'"),
            card.clone() + &network("m", ""),
            "already belongs to a <network>",
        ),
        (
            card.clone() + &partition("b", "2", "", "<device name='eth0'/>"),
            card.clone() + &partition("b", "2", "", "<device name='disk0'/>"),
            "already belongs to partition `b`",
        ),
    ] {
        let system = |devices: &str| partition("a", "1", "", "") + devices;
        project.check(&system(&wrong)).fails_with(&[why]);
        project.check(&system(&right)).passes();
    }
}

#[test]
fn a_pd_s_device_needs_memory_and_draws_no_warning() {
    let project = Project::new();
    let system = |region: &str, device: &str| {
        partition("a", "1", "", "<device name='edu1'/>")
            + &format!(
                "<memory_region name='ring' size='4K' {region}/>
                 <protection_domain name='p' cpu='2'>
                   <program_image path='pd.elf'/><map mr='ring' vaddr='0x2000_0000' perms='rw'/>{device}
                 </protection_domain>"
            )
    };
    let (fixed, edu) = ("phys_addr='0x7000_0000'", "<device name='edu0'/>");
    let child = format!(
        "<protection_domain name='q' id='1' cpu='2'><program_image path='pd.elf'/>{edu}</protection_domain>"
    );
    for (wrong, why) in [
        (system("", edu), "can reach no memory"),
        (system(fixed, &child), "cannot be a child"),
        (
            system(fixed, "<device name='edu1'/>"),
            "already belongs to partition `a`",
        ),
    ] {
        project.check(&wrong).fails_with(&[why]);
    }
    let passed = project.check(&system(fixed, edu)).passes();
    assert!(!passed.err.contains("warning"), "{}", passed.err);
}

#[test]
fn a_back_end_takes_the_place_of_a_client_of_sddf() {
    let project = Project::new();
    let system = |data: &str, id: u32| {
        let regions = [
            ("req", "8K"),
            ("resp", "4K"),
            ("info", "4K"),
            ("data", data),
        ];
        let region = |(name, size)| format!("<memory_region name='{name}' size='{size}'/>");
        partition("a", "1", "", "")
            + &regions.map(region).concat()
            + &format!(
                "<protection_domain name='virt' cpu='0'>
                   <program_image path='pd.elf'/><irq irq='49' id='0'/>
                 </protection_domain>
                 <disk name='d' size='8K' offset='12K'><member partition='a'/>
                   <sddf pd='virt' id='{id}' buffers='128' requests='req' responses='resp' data='data' info='info'/>
                 </disk>"
            )
    };
    project
        .check(&system("64K", 1))
        .fails_with(&["it must have 0x20000 to"]);
    project.check(&system("128K", 0)).fails_with(&["id 0"]);
    project.expand(&system("128K", 1));
    let table: Table = project.table("septum-served_d");
    assert_eq!((table.links[0].capacity, table.links[0].first), (128, 3));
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

#[test]
fn a_member_must_name_its_partition() {
    let project = Project::new();
    let body = system("network", "", ["", ""]);
    project.check(&body).passes();
    (project.check(&body.replace("<member partition='b'", "<member")))
        .fails_with(&["<member>", "`partition`"]);
}
