//! Mistakes that integrators make with other hypervisors, each beside the system that was meant.

use std::io::Write;

use flate2::write::GzEncoder;

use crate::{Project, ROOT, linux, partition};

/// A tree whose bus sees the board's 0x900_0000 at 0.
fn tree(devices: &str) -> String {
    format!(
        r#"/dts-v1/; / {{ #address-cells = <1>; #size-cells = <1>;
             gic@8000000 {{ compatible = "arm,cortex-a15-gic"; interrupt-controller;
                            reg = <0x8000000 0x1000 0x8010000 0x2000 0x8030000 0x1000>; }};
             soc {{ compatible = "simple-bus"; #address-cells = <1>; #size-cells = <1>;
                    ranges = <0 0x9000000 0x2000000>;
                    serial@0 {{ compatible = "arm,pl011"; reg = <0 0x1000>; }};
                    {devices} }}; }};"#
    )
}

#[test]
fn a_tree_may_enable_only_what_its_partition_owns() {
    let project = Project::new();
    let rtc = r#"rtc: rtc@10000 { compatible = "arm,pl031"; reg = <0x10000 0x1000>; };"#;
    project.write("t.dts", tree(rtc));
    project.write(
        "off.dtso",
        r#"/dts-v1/; /plugin/; &rtc { status = "disabled"; };"#,
    );
    project.write(
        "add.dtso",
        r#"/dts-v1/; /plugin/; &{/} { x { compatible = "x"; reg = <0xa000000 0x200>; }; };"#,
    );
    let check = |own: &str, other| {
        let own = format!("<device_tree path='t.dts'/>{own}");
        project.check(&(partition("a", "0", "", &own) + &partition("b", "1", "", other)))
    };
    let device = "<device name='rtc0'/>";
    check(device, "").passes();
    check("<overlay path='off.dtso'/>", device).passes();
    check("", "").fails_with(&["`/soc/rtc@10000` (`rtc0`", "add <device name=\"rtc0\"/>"]);
    check("", device).fails_with(&["system.xml:2:", "system.xml:3:", "belongs to partition `b`"]);

    let added = format!("{device}\n<overlay path='add.dtso'/>");
    check(&added, "").fails_with(&["system.xml:3:", "`/x` (at 0xa000000..", "has 1 error"]);
    check(
        &(added + "<device name='x' phys_addr='0xa000000' size='0x200'/>"),
        "",
    )
    .passes();
}

#[test]
fn a_device_may_need_another() {
    let project = Project::new();
    let board = std::fs::read_to_string(format!("{ROOT}/boards/qemu_virt_aarch64.toml")).unwrap();
    project.write(
        "b.toml",
        board.replace("[devices.rtc0]", "[devices.rtc0]\nneeds = ['gpio0']"),
    );
    let check = |own: &str, other| {
        let own = format!("<device name='rtc0'/>{own}");
        let body = partition("a", "0", "", &own) + &partition("b", "1", "", other);
        (project.system(&body)).septum(&["check", "system.xml", "--board", "b.toml"])
    };
    let gpio = "<device name='gpio0'/>";
    check(gpio, "").passes();
    check("", "").fails_with(&["`rtc0` needs `gpio0`", "add <device name=\"gpio0\"/>"]);
    check("", gpio).fails_with(&["system.xml:2:", "system.xml:3:", "one partition"]);

    project.write("b.toml", "\n\ndescription = 1");
    check(gpio, "").fails_with(&["b.toml:3:15: invalid type"]);
}

#[test]
fn the_built_in_u_boot_needs_its_flash() {
    for (device, warns) in [("", true), ("<device name='flash1'/>", false)] {
        let body = partition("a", "0", "", device).replace("g.bin", "builtin:u-boot");
        let warnings = Project::new().check(&body).passes().err;
        assert_eq!(warnings.contains("without `flash1`"), warns);
    }
}

#[test]
fn plain_regions_count_towards_the_ram() {
    let body = partition("a", "9", "", "") + "<memory_region name='m' size='2G'/>";
    (Project::new().check(&body)).fails_with(&["no core 9", "not enough RAM", "system.xml:3:"]);
}

#[test]
fn colours_limit_the_number_of_regions() {
    let check = |attributes, count| {
        let regions = (0..count).map(|n| format!("<memory_region name='m{n}' size='4K'/>\n"));
        Project::new().check(&(partition("a", "0", attributes, "") + &regions.collect::<String>()))
    };
    check("", 1025).passes();
    check("colors='0-3'", 1024).passes();
    check("colors='0-3'", 1025).fails_with(&["at most 1024 regions"]);
}

#[test]
fn a_map_over_a_pds_code_or_stack_is_reported_with_the_other_errors() {
    let project = Project::new();
    let system = |cpus, vaddr| {
        partition("a", cpus, "", "")
            + &format!(
                "<memory_region name='m' size='4K'/><protection_domain name='p' cpu='1'>
                 <program_image path='pd.elf'/><map mr='m' vaddr='{vaddr}'/></protection_domain>"
            )
    };
    project.check(&system("0", "0x1000_0000")).passes();
    (project.check(&system("9", "0x20_0000"))).fails_with(&["no core 9", "covers the program"]);
    (project.check(&system("9", "0xff_ffff_d000"))).fails_with(&["no core 9", "covers the stack"]);
}

#[test]
fn a_large_region_and_a_gzipped_kernel_just_work() {
    let project = Project::new();
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&linux(0, 0x10_0000)).unwrap();
    project.write("Image.gz", packed.finish().unwrap());
    project.write("Image", linux(0, 0x10_0000));
    let images = ["Image", "Image.gz"].map(|kernel| {
        let body = partition("a", "0", "", "").replace("16M", "768MiB");
        project.system(&body.replace("g.bin", kernel));
        project
            .septum(&["build", "system.xml", "-o", "out"])
            .passes();
        project.read("out")
    });
    assert!(images[0] == images[1] && images[0].len() < 4 << 20);
}

/// `text` as editors save it.
fn saved(text: &str) -> [Vec<u8>; 4] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    let (little, big) = (utf16(u16::to_le_bytes), utf16(u16::to_be_bytes));
    [text.into(), marked.into(), little, big]
}

#[test]
fn files_give_one_image_however_they_are_saved() {
    let project = Project::new();
    let board = std::fs::read_to_string(format!("{ROOT}/boards/qemu_virt_aarch64.toml")).unwrap();
    let clean = r#"<system board="b.toml"><partition name="a" cpus="0-1" memory="0xa00000">
        <kernel path="g.bin"/><device_tree path="t.dts"/></partition></system>"#;
    let typed = "<?xml version='1.0' encoding='UTF-16'?>\n<!-- Système -->
        <system board = ' b.toml ' xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'
                xsi:noNamespaceSchemaLocation='septum.xsd'>
        \t<partition memory='SIZE' cpus=' 0, 1 ' name=' a '>
        <kernel path='mes invités/é à.bin' ></kernel><device_tree path=' t.dts'/></partition></system>\n";
    project.write("mes invités/é à.bin", project.read("g.bin"));
    let build = |system: &[u8], board: &[u8], tree: &[u8]| {
        for (name, bytes) in [("é s.xml", system), ("b.toml", board), ("t.dts", tree)] {
            project.write(name, bytes);
        }
        project.septum(&["build", "é s.xml", "-o", "out"]).passes();
        project.read("out")
    };
    let expected = build(clean.as_bytes(), board.as_bytes(), tree("").as_bytes());
    for (form, size) in ["10M", " 10 MiB ", "0XA0_0000", "10240k"]
        .iter()
        .enumerate()
    {
        let files = [&typed.replace("SIZE", size), &board, &tree("")];
        let [system, board, tree] = files.map(|text| saved(text)[form].clone());
        assert!(build(&system, &board, &tree) == expected, "form {form}");
    }
}

#[test]
fn an_old_pp_and_a_parted_vmm_are_explained() {
    let project = Project::new();
    let pd = |attributes: &str, body: &str| {
        format!(
            "<protection_domain name='p' priority='9' {attributes}><program_image path='pd.elf'/>{body}</protection_domain>"
        )
    };
    project
        .check(&pd("pp='true'", ""))
        .fails_with(&["the caller's <end>"]);

    let domains = "<domains><domain name='first'/><domain name='second'/><domain_schedule>
        <schedule_entry domain='first' duration='1000 us'/><schedule_entry domain='second' duration='1000 us'/>
        </domain_schedule></domains>";
    for (domain, is_parted) in [("first", false), ("second", true)] {
        let vm = "<virtual_machine name='vm'><vcpu id='0'/></virtual_machine>";
        project.system(&format!(
            "{domains}{}",
            pd(&format!("domain='{domain}'"), vm)
        ));
        let run = project
            .septum(&["check", "system.xml", "--kernel", "sel4"])
            .passes();
        assert_eq!(
            run.err
                .contains("`vm` runs in domain 0, and its VMM `p` in `second`"),
            is_parted
        );
    }
}

#[test]
fn a_conflict_names_the_pd_of_septums() {
    let project = Project::new();
    let beside = |name: &str, body: &str| {
        let pd = format!(
            "<protection_domain name='{name}' cpu='0'><program_image path='pd.elf'/>{body}</protection_domain>"
        );
        project
            .system(&(partition("a", "1", "", "") + &pd))
            .septum(&["check", "system.xml", "--kernel", "sel4"])
    };
    beside("p", "").passes();
    beside("p", "<irq irq='30' id='0'/>").fails_with(&["two owners: `health` and `p`"]);
    beside("a_vmm", "").fails_with(&["Septum's own vmm PD"]);
}
