//! What is written for Microkit's tool, and how an SDK is found and driven.

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use septum_microkit::{
    Config, Dialect, Map, Pd, Perms, Region, Sdk, SdkKernel, System, to_xml, write_folder,
};
use septum_source::Diagnostics;
use support::{Files, elf, errors};

fn read(files: &Files, body: &str) -> System {
    let mut report = Diagnostics::new();
    let system = files.read(body, Dialect::Microkit, &mut report);
    assert_eq!(errors(&report), "");
    system
}

fn read_xml(files: &Files, xml: &str) -> System {
    read(
        files,
        xml.split_once("<system>")
            .unwrap()
            .1
            .rsplit_once("</system>")
            .unwrap()
            .0,
    )
}

/// All of a system but its places, which differ from one file to another.
fn without_spans(system: &System) -> String {
    let text = format!("{system:?}");
    let mut parts = text.split("Span {");
    let head = parts.next().unwrap().to_owned();
    parts.fold(head, |text, part| text + part.split_once('}').unwrap().1)
}

#[test]
fn everything_survives_being_written() {
    let files = Files::new();
    let system = read(
        &files,
        "<memory_region name='m' size='0x400000' page_size='0x200000' phys_addr='0x50000000'/>
         <memory_region name='f' prefill_path='data.bin'/><memory_region name='t' prefill_bootinfo='fdt'/>
         <protection_domain name='s'><program_image path='a.elf' path_for_symbols='b.elf'/></protection_domain>
         <domains><domain name='d' id='3'/><domain_schedule start_index='1' index_shift='2'>
           <schedule_end_marker/><schedule_entry domain='d' duration='0x10 us'/></domain_schedule></domains>
         <pd name='p' priority='9' budget='10' period='20' passive='true' stack_size='0x4000' smc='true' fpu='false' cpu='2' domain='d'>
           <map mr='f' vaddr='0x1000' perms='rx' cached='false' setvar_vaddr='a' setvar_size='b' setvar_prefill_size='c'/>
           <irq irq='40' id='1' trigger='edge' setvar_id='d'/><setvar symbol='e' region_paddr='m'/>
           <cspace><cap_tcb slot='1' pd='c'/></cspace>
           <virtual_machine name='v' priority='3' budget='5'><vcpu id='1' cpu='1'/><vcpu id='2'/><map mr='m' vaddr='0'/></virtual_machine>
           <pd name='c' id='4' setvar_id='f' domain='d'/>
         </pd>
         <channel><end pd='c' id='1' pp='true' setvar_id='g'/><end pd='p' id='2' notify='false'/></channel>",
    );
    assert_eq!(
        without_spans(&read_xml(&files, &to_xml(&system))),
        without_spans(&system)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn names_stay_text(name in "[<>&\"'/.\t\n\r é=a]{1,12}") {
        let files = Files::new();
        let regions = vec![Region::filled(&name, [1]), Region::filled(format!("{name}\t"), [2]), Region::filled(format!("{name} "), [3])];
        let system = System { regions, pds: vec![Pd::new(&name, "pd.elf")], ..System::default() };
        let description = write_folder(&system, &files.search, files.folder.path(), &mut Diagnostics::new()).unwrap();

        let back = read_xml(&files, &fs::read_to_string(description).unwrap());
        prop_assert_eq!(&back.pds[0].name, &name);
        for (old, new) in system.regions.iter().zip(&back.regions) {
            prop_assert_eq!(&old.name, &new.name);
            prop_assert_eq!(old.contents(&mut Diagnostics::new()), new.contents(&mut Diagnostics::new()));
        }
    }
}

#[test]
fn a_folder_has_all_it_needs_and_prefills_reach_their_last_page() {
    let files = Files::new();
    let mut system = read(
        &files,
        "<memory_region name='f' size='0x5000' prefill_path='data.bin'/><pd name='p'/><pd name='q'/>",
    );
    let out = files.folder.path().join("out");
    write_folder(&system, &files.search, &out, &mut Diagnostics::new()).unwrap();
    assert_eq!(fs::read_dir(&out).unwrap().count(), 3);
    assert_eq!(fs::read(out.join("pd.elf")).unwrap(), elf::program());
    assert_eq!(
        fs::read(out.join("f.bin")).unwrap(),
        [vec![7; 5000], vec![0; 0x4000 - 5000]].concat()
    );

    // Padding would change what this symbol receives.
    system.pds[0].maps.push(Map {
        setvar_prefill_size: Some("a".into()),
        ..Map::new("f", 0, Perms::R)
    });
    let mut report = Diagnostics::new();
    assert_eq!(
        write_folder(&system, &files.search, &out, &mut report),
        None
    );
    assert!(errors(&report).contains("does not reach its last page"));
}

/// The files of an SDK with one board, whose tool is the shell script `tool`.
fn mock_sdk(files: &Files, tool: &str) -> PathBuf {
    let root = files.folder.path().join("sdk");
    let write = |path: &str, bytes: &[u8]| {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), bytes).unwrap();
    };
    write("VERSION", b"2.3.0\n");
    write("bin/microkit", b"");
    for (config, cores) in [("release", 1), ("smp-release", 4)] {
        let write = |path: &str, bytes: &[u8]| write(&format!("board/virt/{config}/{path}"), bytes);
        let options = format!(
            r#"{{"SEL4_ARCH": "aarch64", "MAX_NUM_NODES": "{cores}", "ARM_HYPERVISOR_SUPPORT": true, "ROOT_CNODE_SIZE_BITS": "17"}}"#
        );
        write("include/kernel/gen_config.json", options.as_bytes());
        write(
            "address_space_constants.json",
            br#"{"vspace_user_top": 1099511627775}"#,
        );
        write("platform_gen.json", br#"{"devices": [{"start": 0, "end": 4096}], "memory": [{"start": 1610612736, "end": 3221225472}]}"#);
        write("invocations_all.json", br#"{"TCBResume": 13}"#);
        write("elf/loader.elf", &elf::program());
        let code = [(0x6000_0000, b"code".as_slice(), 0x24_2000, 7)];
        let lines = [(
            "intStateIRQTable",
            0x6000_1000,
            8 * (160 + 32 * (cores - 1)),
        )];
        write("elf/sel4.elf", &elf::build(&code, &lines));
    }
    // A file that this process has had open for writing may be busy when another thread forks.
    let install = std::process::Command::new("sh")
        .args([
            "-c",
            r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#,
        ])
        .arg(root.join("bin/microkit"))
        .arg(tool)
        .status();
    assert!(install.unwrap().success());
    root
}

fn kernel(root: &Path, cores: u32) -> SdkKernel {
    Sdk::open(root)
        .unwrap()
        .select("virt", Config::Release, cores)
        .unwrap()
}

#[test]
fn an_unusable_sdk_is_explained() {
    let files = Files::new();
    let root = mock_sdk(&files, "");
    let refusal = |root: &Path, board, config| {
        Sdk::open(root)
            .and_then(|sdk| sdk.select(board, config, 2))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(&root.join("gone"), "virt", Config::Release).contains("set MICROKIT_SDK"));
    assert!(refusal(&root.join("board"), "virt", Config::Release).contains("no `VERSION`"));
    assert!(refusal(&root, "zcu102", Config::Release).contains("no board `zcu102`; it has: virt"));
    assert!(refusal(&root, "virt", Config::Debug).contains("no `smp-debug` kernel"));
    fs::write(root.join("board/virt/smp-release/platform_gen.json"), "{").unwrap();
    assert!(refusal(&root, "virt", Config::Release).contains("platform_gen.json"));
    fs::write(root.join("VERSION"), "2.30.0").unwrap();
    assert!(refusal(&root, "virt", Config::Release).contains("its version is 2.30.0"));
}

#[test]
fn the_tool_runs_with_the_configuration_that_the_system_needs() {
    let files = Files::new();
    let root = mock_sdk(
        &files,
        r#"grep -q bad "$1" && echo refused >&2 && exit 1; echo "$3 $5" > loader.img"#,
    );
    let out = files.folder.path().join("out");
    for (cpu, said, cores) in [(0, "virt release\n", 1), (1, "virt smp-release\n", 4)] {
        let system = read(&files, &format!("<pd name='p' cpu='{cpu}'/>"));
        let kernel = kernel(&root, system.cores_needed());
        assert_eq!(
            (kernel.label("TCBResume"), kernel.label("Other")),
            (Some(13), None)
        );
        let image = kernel
            .build(&system, &files.search, &out, &mut Diagnostics::new())
            .unwrap();
        assert_eq!(
            (&image.bytes[..], image.cores, image.ram_size),
            (said.as_bytes(), cores, 2 << 30)
        );
        assert_eq!(
            image.qemu_args(Path::new("a,b"))[1],
            "loader,file=a,,b,addr=0x200000,cpu-num=0,force-raw=on"
        );
    }
    let mut report = Diagnostics::new();
    assert!(
        kernel(&root, 1)
            .build(
                &read(&files, "<pd name='bad'/>"),
                &files.search,
                &out,
                &mut report
            )
            .is_none()
    );
    assert!(errors(&report).contains("refused"));
}

#[test]
fn what_would_not_boot_is_refused() {
    let files = Files::new();
    let kernel = kernel(&mock_sdk(&files, ""), 1);
    let errors = |attributes: &str| {
        let maps = "<map mr='m' vaddr='0x40000000'/>";
        let body = format!(
            "<memory_region name='m' {attributes}/><pd name='p'>{maps}</pd><pd name='q'>{maps}</pd>"
        );
        let mut report = Diagnostics::new();
        kernel.check(&read(&files, &body), &mut report);
        errors(&report)
    };
    for (good, bad, message) in [
        (
            "size='0xa000000' page_size='0x1000'",
            "size='0xb400000' page_size='0x1000'",
            "capability slots",
        ),
        ("size='0xb400000'", "size='0xb401000'", "capability slots"),
        (
            "size='0x30000000'",
            "size='0x60200000'",
            "not enough RAM for `m`",
        ),
        (
            "size='0x1000' phys_addr='0'",
            "size='0x2000' phys_addr='0'",
            "cannot give out `m`",
        ),
        (
            "size='0x1000' phys_addr='0x60242000'",
            "size='0x1000' phys_addr='0x60241000'",
            "overlaps the seL4 kernel",
        ),
    ] {
        assert_eq!(errors(good), "");
        assert!(errors(bad).contains(message), "{bad}");
    }
}

#[test]
fn lines_that_the_kernel_lacks_are_refused() {
    let files = Files::new();
    let sdk = mock_sdk(&files, "");
    for (cores, irq) in [(1, 159), (1, 160), (4, 159), (4, 160)] {
        let system = read(
            &files,
            &format!("<pd name='p'><irq irq='{irq}' id='0'/></pd>"),
        );
        let mut report = Diagnostics::new();
        kernel(&sdk, cores).check(&system, &mut report);
        assert_eq!(errors(&report).contains("no interrupt 160"), irq == 160);
        assert_eq!(report.has_errors(), irq == 160);
    }
}
