//! `<manages>`, `<update>` and `dump`; `keygen` and `pack`.

use crate::{Project, Run, guest_at, partition};

const UPDATE: &str = "<update key='k.pub' size='64K' confirm='1s' version='1'/>";

fn keyed() -> Project {
    let project = Project::new();
    project.septum(&["keygen", "k.key"]).passes();
    project
}

fn system(attributes: &str, update: &str, manages: &str) -> String {
    partition("a", "0", attributes, update) + &partition("b", "1", "", manages)
}

fn may(rights: &str) -> String {
    format!("<manages partition='a' may='{rights}'/>")
}

fn pack(project: &Project, more: &[&str]) -> Run {
    let mut arguments = vec!["pack", "system.xml", "-o", "payload"];
    for (option, value) in [("--partition", "a"), ("--key", "k.key"), ("--version", "2")] {
        arguments.extend([option, value].iter().filter(|_| !more.contains(&option)));
    }
    project.septum(&[&arguments, more].concat())
}

#[test]
fn each_mistake_is_named_and_its_correction_passes() {
    let project = keyed();
    let right = system("dump='true'", UPDATE, &may("status, restart ,update,dump"));
    let pd = |manages: &str| {
        right.clone()
            + &format!(
                "<protection_domain name='p' cpu='2'><program_image path='pd.elf'/>{manages}</protection_domain>"
            )
    };
    let by_pd = pd("<manages partition='a' may='status' vaddr='0x2000_0000' id='3'/>");
    assert_eq!(project.check(&by_pd).passes().err, "");
    let crowded = right
        .replace("<partition ", "<partition critical='true' ")
        .replace("cpus='1'", "cpus='1-3'");
    for (wrong, why) in [
        (
            right.replace("restart ", "reboot"),
            "`status`, `restart`, `update`",
        ),
        (
            right.replace("partition='a'", "partition='c'"),
            "no partition called `c`",
        ),
        (
            right.replace("dump='true'", ""),
            "`dump` needs dump=\"true\" in partition `a`",
        ),
        (
            right.replace(UPDATE, ""),
            "`update` needs <update> in partition `a`",
        ),
        (
            system("", "", &(may("status") + &may("restart"))),
            "already manages `a`",
        ),
        (right.replace("k.pub", "g.bin"), "not an Ed25519 key"),
        (right.replace("k.pub", "none.pub"), "none.pub"),
        (right.replace("'1s'", "'1ms'"), "from 20ms"),
        (right.replace("'64K'", "'64G'"), "at most 8 GiB"),
        (
            right.replacen("path='g.bin'", "path='g.bin' state='aarch32'", 1),
            "64-bit and little-endian",
        ),
        (crowded, "managers would take their time from `b`"),
        (pd(&may("status")), "missing its `vaddr`"),
        (
            by_pd.replace("0x2000_0000", "0x20_0000"),
            "covers the program",
        ),
    ] {
        project.check(&wrong).fails_with(&[why]);
    }
    let unused = project.check(&system("", UPDATE, &may("status"))).passes();
    assert!(unused.err.contains("nobody may update `a`"));
}

#[test]
fn a_manager_maps_only_its_mailbox_and_the_map_says_what_it_may_do() {
    let project = keyed();
    project.system(&system("dump='true'", UPDATE, &may("restart,dump,update")));
    let map = project.json(&[]);
    let list = |value: &serde_json::Value| value.as_array().unwrap().clone();
    let trusts = |index: usize, who: &str| {
        let all = list(&map["partitions"][index]["trusts"]).into_iter();
        Vec::from_iter(
            all.filter(|it| it["who"] == who)
                .map(|it| it["level"].clone()),
        )
    };
    assert_eq!(trusts(0, "b"), ["everything", "progress", "progress"]);
    assert_eq!(
        [trusts(0, "signer"), trusts(0, "septum-steward_a")],
        [["everything"]; 2]
    );
    assert_eq!(trusts(1, "septum-steward_a"), ["data"]);
    assert!(trusts(1, "a").is_empty());
    for (region, expected) in [
        ("septum-slot1_a", ["a_broker r", "septum-steward_a rw"]),
        ("septum-dump_a", ["a_broker rw", "septum-steward_a r"]),
        ("septum-mailbox0_a", ["b rw", "septum-steward_a rw"]),
    ] {
        let memory = list(&map["memory"])
            .into_iter()
            .find(|it| it["name"] == region)
            .unwrap();
        let text = |it: serde_json::Value| {
            format!(
                "{} {}",
                it["who"].as_str().unwrap(),
                it["perms"].as_str().unwrap()
            )
        };
        assert_eq!(
            Vec::from_iter(list(&memory["access"]).into_iter().map(text)),
            expected
        );
    }
}

#[test]
fn pack_checks_the_new_guest_against_what_the_partition_owns() {
    let project = keyed();
    // Its manager's initrd is to hold the payload.
    project.system(&system(
        "",
        UPDATE,
        &(may("update") + "<initrd path='later'/>"),
    ));
    project.septum(&["keygen", "other.key"]).passes();
    project.write("moved.elf", guest_at(0x9000_0000));
    project.write("same.elf", guest_at(0x4020_0000));
    project.write("large", vec![1; 64 << 10]);
    project.write("huge", vec![1; 17 << 20]);
    pack(&project, &["--image", "same.elf", "--cmdline", "-v"]).passes();
    let good = project.read("payload");
    for (arguments, why) in [
        (
            ["--image", "moved.elf"],
            "would change the place of its RAM",
        ),
        (["--image", "none"], "none"),
        (["--initrd", "large"], "too large"),
        (["--initrd", "huge"], "huge"),
        (["--cmdline", &"x".repeat(3000)], "over 2047 bytes"),
        (["--key", "other.key"], "not the private half"),
        (["--key", "k.pub"], "not a private Ed25519 key"),
        (["--version", "1"], "version 1 is not above 1"),
        (["--partition", "b"], "`b` has no <update>"),
        (["--partition", "c"], "no partition called `c`"),
    ] {
        pack(&project, &arguments).fails_with(&[why]);
        assert_eq!(project.read("payload"), good);
    }
}

/// A payload must go on suiting a system that a later release builds from the same file.
#[test]
fn the_format_and_the_digest_of_a_configuration_stay_as_they_are() {
    let project = keyed();
    let children = format!("{UPDATE}<device name='rtc0'/>");
    project.system(&system("watchdog='1s'", &children, &may("update")));
    pack(&project, &[]).passes();
    let payload = project.read("payload");
    let word = |at: usize| u64::from_le_bytes(*payload[at..].first_chunk().unwrap());
    assert_eq!(&payload[..8], b"SEPTUMUP");
    assert_eq!(
        [8, 16, 24, 32].map(word),
        [1, payload.len() as u64, 2, b'a'.into()]
    );
    assert_eq!(
        hex::encode(&payload[64..96]),
        "0f2ec5f0a7c88e71a388a6561d93f7dfeb9aabbbaed2b1056dfd3ae5e67446bc"
    );
    assert_eq!(
        &payload[word(144) as usize..][..word(160) as usize],
        b"flat"
    );
}

#[test]
fn keygen_replaces_nothing() {
    let project = keyed();
    let key = project.read("k.key");
    project
        .septum(&["keygen", "k.pem"])
        .fails_with(&["k.pub exists"]);
    std::fs::remove_file(project.path("k.pub")).unwrap();
    project
        .septum(&["keygen", "k.key"])
        .fails_with(&["k.key exists"]);
    assert_eq!(project.read("k.key"), key);
}
