//! The commands' own behaviour.

use crate::{Project, ROOT, partition};

#[test]
fn the_shipped_systems_build_on_each_board() {
    let project = Project::new();
    for file in ["system.xml", "examples/u-boot.xml"] {
        for board in ["qemu_virt_aarch64", "qemu_virt_aarch64_gicv3"] {
            let file = format!("{ROOT}/{file}");
            project
                .septum(&["build", &file, "--board", board, "-o", "image"])
                .passes();
            assert_eq!(&project.read("image")[56..60], b"ARM\x64");
        }
    }
}

#[test]
fn images_depend_on_the_system_and_not_on_where_or_how_it_is_written() {
    let build = |text: String, flags: &[&str]| {
        let project = Project::new();
        project
            .system(&text)
            .septum(&[&["build", "system.xml", "-o", "image"], flags].concat())
            .passes();
        project.read("image")
    };
    let text = partition("a", "0-1", "", "<device name='rtc0'/>");
    let image = build(text.clone(), &[]);
    assert!(
        image
            == build(
                text.replace("16M", " 0x100_0000 ")
                    .replace('\n', "<!-- -->\r\n"),
                &[]
            )
    );
    assert!(image != build(text, &["--portable"]));
}

#[test]
fn a_failed_build_leaves_the_old_image() {
    let project = Project::new();
    project.write("image", "old");
    let build = |body: String| {
        project
            .system(&body)
            .septum(&["build", "system.xml", "-o", "image"])
    };
    build(partition("a", "9", "", "")).fails_with(&["no core 9"]);
    assert_eq!(project.read("image"), b"old");
    build(partition("a", "0", "", "")).passes();
    assert!(project.read("image") != b"old");
    project
        .septum(&["build", "system.xml", "-o", "./system.xml"])
        .fails_with(&["overwrite"]);
}

#[test]
fn usage_errors_exit_2() {
    let project = Project::new();
    for args in [
        "",
        "frobnicate",
        "check",
        "build x",
        "run x --timeout 0",
        "check x --kernel l4",
    ] {
        let args: Vec<_> = args.split_whitespace().collect();
        assert_eq!(project.septum(&args).code, 2, "{args:?}");
    }
    project
        .septum(&["check", "absent.xml"])
        .fails_with(&["absent.xml"]);
}

#[test]
fn check_needs_no_installation_and_build_says_what_is_missing() {
    let project = Project::new();
    std::fs::remove_dir_all(project.path("home")).unwrap();
    project.check(&partition("a", "0", "", "")).passes();
    project
        .septum(&["build", "system.xml", "-o", "image"])
        .fails_with(&["kernel-gicv2.elf", "make build"]);
}

#[test]
fn sel4_needs_an_sdk_and_a_board_that_microkit_has() {
    let project = Project::new();
    project.system(&partition("a", "0", "", ""));
    project
        .septum(&["build", "system.xml", "--kernel", "sel4", "-o", "image"])
        .fails_with(&["MICROKIT_SDK"]);
    let check =
        |board| project.septum(&["check", "system.xml", "--kernel", "sel4", "--board", board]);
    check("qemu_virt_aarch64").passes();
    check("qemu_virt_aarch64_gicv3").fails_with(&["names no board of the SDK"]);
}

#[test]
fn boards_are_listed_and_may_be_files() {
    let project = Project::new();
    assert!(
        project
            .septum(&["boards"])
            .passes()
            .out
            .contains("qemu_virt_aarch64_gicv3")
    );
    let board = std::fs::read_to_string(format!("{ROOT}/boards/qemu_virt_aarch64.toml")).unwrap();
    project.write("mine.toml", board.replace("devices.rtc0", "devices.clock7"));
    assert!(
        project
            .septum(&["boards", "mine.toml"])
            .passes()
            .out
            .contains("clock7")
    );
    project
        .check(&partition("a", "0", "", "<device name='clock7'/>"))
        .fails_with(&["no device `clock7`"]);
    project
        .septum(&["check", "system.xml", "--board", "mine.toml"])
        .passes();
    project
        .septum(&["check", "system.xml", "--board", "nine"])
        .fails_with(&["unknown board `nine`"]);
}

#[test]
fn files_are_found_on_the_search_path() {
    let project = Project::new();
    project.write("else where/é.bin", "flat");
    project
        .check(&partition("a", "0", "", "").replace("g.bin", "é.bin"))
        .fails_with(&["cannot find"]);
    project
        .septum(&["check", "system.xml", "--search-path", "else where"])
        .passes();
}

#[test]
fn run_reports_a_bad_script_and_a_missing_qemu() {
    let project = Project::new();
    let board = std::fs::read_to_string(format!("{ROOT}/boards/qemu_virt_aarch64.toml")).unwrap();
    project.write(
        "mine.toml",
        board.replace("qemu-system-aarch64", "./no-qemu"),
    );
    project.system(&partition("a", "0", "", ""));
    let run = || project.septum(&["run", "system.xml", "--board", "mine.toml"]);
    run().fails_with(&["cannot run ./no-qemu"]);
    project.write("system.script", "expect x\ntype y");
    run().fails_with(&["system.script:2:"]);
}

#[test]
fn cores_cuts_the_board_down() {
    let project = Project::new();
    project.system(&partition("a", "1", "", ""));
    let check = |cores| project.septum(&["check", "system.xml", "--cores", cores]);
    check("2").passes();
    check("1").fails_with(&["system.xml:2:"]);
    check("5").fails_with(&["--cores is 5"]);
}
