//! `septum audit`, on real images.

mod corruptions;
mod evidence;
mod image;
mod random;
mod report;

use std::path::Path;

use septum_tests::{Platform, built, on_platforms};

/// What `septum` printed, as an error if it failed.
fn septum(
    platform: Platform,
    command: &[&str],
    system: &Path,
    image: Option<&Path>,
) -> Result<String, String> {
    let mut septum = platform.septum(command[0], system);
    let output = septum.args(&command[1..]).args(image).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    match output.status.code() {
        Some(0) => Ok(text),
        Some(1) => Err(text),
        code => panic!("it ended with {code:?}:\n{text}"),
    }
}

fn partition(name: &str, cpus: &str, attributes: &str, children: &str) -> String {
    format!(
        r#"<partition name="{name}" cpus="{cpus}" memory="16MiB" {attributes}><kernel path="builtin:control-loop"/>{children}</partition>"#
    )
}

fn memory(first: &str, second: &str) -> String {
    format!(
        r#"<shared_memory name="m" size="64KiB"><member partition="a" {first}/><member partition="b" {second}/></shared_memory>"#
    )
}

fn the_summary_says_who_has_what(platform: Platform) {
    let (device, address) = platform.device();
    let own = partition("a", "0", "", device);
    let project =
        platform.project(&[own, partition("b", "1", "", ""), memory("", r#"perms="r""#)].concat());
    let text = septum(platform, &["audit"], &project.path("system.xml"), None).unwrap();
    let about = |who: &str| {
        let lines = text.lines().skip_while(|it| *it != who).skip(1);
        String::from_iter(lines.take_while(|it| it.starts_with(' ')))
    };
    let [a, b, vmm] = ["guest `a`", "guest `b`", "`a_vmm`"].map(about);
    assert!(
        a.contains("64 KiB (rw) with guest `b`") && b.contains("64 KiB (r) with guest `a`"),
        "{text}"
    );
    assert!(
        a.contains(&format!("{address:#x}..")) && !b.contains(&format!("{address:#x}..")),
        "{text}"
    );
    assert!(
        vmm.contains("`a_broker`")
            && !vmm.contains("guest")
            && text.ends_with("every rule holds\n"),
        "{text}"
    );
}

/// As if the planner had given more than the file does. Each image passes beside its own file.
fn an_image_that_grants_more_than_the_file_fails(platform: Platform) {
    let system = |[attributes, children, member]: [&str; 3], cpus: &str| {
        platform.project(
            &[
                partition("a", cpus, attributes, children),
                partition("b", "1", "", ""),
                memory(member, ""),
            ]
            .concat(),
        )
    };
    let device = platform.device().0;
    let cases = [
        (["", "", ""], "2", "", "rule `time`: guest `a` runs on core"),
        (
            ["", "", ""],
            "0",
            r#"perms="r""#,
            "rule `memory`: guest `a` can write",
        ),
        (
            ["", "", ""],
            "0",
            r#"notify="false""#,
            "rule `signals`: `a_broker` can notify `b_broker`",
        ),
        (
            ["", device, ""],
            "0",
            "",
            "rule `devices`: guest `a` can reach",
        ),
        (
            ["", device, ""],
            "0",
            "",
            "rule `lines`: the broker of `a` is given line",
        ),
    ];
    for (granted, cpus, member, finding) in cases {
        let [loose, strict] = [system(granted, cpus), system(["", "", member], "0")];
        let [file, image] = ["system.xml", "image"].map(|it| loose.path(it));
        septum(platform, &["build", "-o"], &file, Some(&image)).unwrap();
        septum(platform, &["audit"], &file, Some(&image)).unwrap();
        let text = septum(
            platform,
            &["audit"],
            &strict.path("system.xml"),
            Some(&image),
        )
        .unwrap_err();
        assert!(text.contains(finding), "no {finding} in {text}");
    }
}

#[test]
fn a_file_that_is_no_image_is_refused_by_name() {
    let (platform, project) = (
        Platform::GICV2,
        Platform::GICV2.project(&partition("a", "0", "", "")),
    );
    let [file, image] = ["system.xml", "image"].map(|it| project.path(it));
    septum(platform, &["build", "-o"], &file, Some(&image)).unwrap();
    let whole = std::fs::read(&image).unwrap();
    for (bytes, cause) in [
        (&[][..], "this is no image"),
        (&[b'x'; 4096], "this is no image"),
        (&[0xd0, 0x0d, 0xfe, 0xed], "this is a FIT"),
        (&whole[..whole.len() / 2], "is outside the image"),
    ] {
        std::fs::write(&image, bytes).unwrap();
        let text = septum(platform, &["audit"], &file, Some(&image)).unwrap_err();
        assert!(text.contains(cause) && text.contains("image"), "{text}");
    }
}

/// Microkit allows these, and the embedded kernel has no slot for them.
fn children_may_have_the_highest_ids(platform: Platform) {
    let program = built("examples/user-pd.elf");
    let pd = |attributes: &str, children: &str| {
        format!(
            "<protection_domain {attributes} cpu='2'><program_image path='{}'/>{children}</protection_domain>",
            program.display()
        )
    };
    let children = pd("name='c' id='192'", "") + &pd("name='d' id='309'", "");
    let project = platform.project(&(pd("name='p'", &children) + &partition("a", "1", "", "")));
    let text = septum(platform, &["audit"], &project.path("system.xml"), None).unwrap();
    assert!(text.ends_with("every rule holds\n"), "{text}");
}

on_platforms!([sel4]: children_may_have_the_highest_ids);
on_platforms!([gicv2, riscv, icicle, sel4]: the_summary_says_who_has_what);
on_platforms!([gicv3, portable, riscv, icicle]: an_image_that_grants_more_than_the_file_fails);
