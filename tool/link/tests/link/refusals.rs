//! What the embedded kernel refuses, each beside the nearest thing that it takes.

use septum_link::Machine;
use septum_microkit::Config;
use septum_protocols::boot;
use septum_source::Diagnostics;

use crate::{Files, RAM, elf, errors, link, machine, read};

const REGION: &str = "<memory_region name='m' $/><pd name='p'/>";
const IN_PD: &str = "<pd name='p'>$</pd>";
const IRQ: &str = "<pd name='p'><irq id='0' irq='$'/></pd>";

/// A system with a `$` in it, a good and a bad text for the `$`, and part of the bad one's error.
#[rustfmt::skip]
const RULES: &[(&str, &str, &str, &str)] = &[
    ("<pd name='p'/>$", "", "<domains><domain name='d'/><domain_schedule><schedule_end_marker/></domain_schedule></domains>", "<domains>"),
    ("<pd name='p' budget='$'/>", "1", "0", "could never run"),
    (IN_PD, "<cspace/>", "<cspace><cap_tcb slot='1' pd='p'/></cspace>", "<cspace>"),
    (IN_PD, "<pd name='c' id='63'/>", "<pd name='c' id='64'/>", "out of range"),
    ("<pd name='p' cpu='1'><virtual_machine name='v'><vcpu id='0'/><vcpu id='1' cpu='$'/></virtual_machine></pd>", "0", "1", "two vCPUs are on core 1"),
    ("<pd name='p'><virtual_machine name='v' priority='$'><vcpu id='0'/></virtual_machine></pd>", "254", "255", "priority 255"),
    (IRQ, "16", "15", "SGI"),
    (IRQ, "24", "25", "maintenance"),
    (IRQ, "30", "26", "EL2 timer"),
    (IRQ, "28", "27", "virtual timer"),
    (IRQ, "1019", "1020", "end at 1019"),
    (REGION, "size='4K'", "prefill_bootinfo='fdt'", "`prefill_bootinfo`"),
    (REGION, "size='4K' phys_addr='0x7fff000'", "size='8K' phys_addr='0x7fff000'", "distributor"),
    (REGION, "size='4K' phys_addr='0x8012000'", "size='4K' phys_addr='0x8011000'", "CPU interface"),
    (REGION, "size='8K' phys_addr='0x8040000'", "size='4K' phys_addr='0x8030000'", "virtual interface control"),
    (REGION, "size='4K' phys_addr='0xbffff000'", "size='8K' phys_addr='0xbffff000'", "partly in RAM"),
    (REGION, "size='4K' phys_addr='0xff_ffff_f000'", "size='8K' phys_addr='0xff_ffff_f000'", "beyond the last"),
    (REGION, "prefill_path='data.bin' phys_addr='0x50000000'", "prefill_path='data.bin' phys_addr='0'", "cannot prefill"),
    (REGION, "size='2044M'", "size='3G'", "not enough RAM for `m`"),
    (REGION, "size='2044M' phys_addr='0x40000000'", "size='2G' phys_addr='0x40000000'", "not enough RAM for the kernel"),
    ("<memory_region name='a' size='1G'/><memory_region name='b' size='$'/><memory_region name='c' size='1M'/><pd name='p'/>", "1020M", "1G", "not enough RAM for `b`"),
];

#[test]
fn each_limit_passes_one_value_and_refuses_the_other() {
    let files = Files::new();
    for (template, good, bad, message) in RULES {
        let outcome = |text| {
            let system = read(&files, &template.replace('$', text));
            let mut report = Diagnostics::new();
            septum_link::check(&system, &machine(), &mut report);
            [
                errors(&report),
                link(&files, &system, &machine()).err().unwrap_or_default(),
            ]
        };
        assert_eq!(outcome(good), ["", ""], "{template} with {good}");
        for errors in outcome(bad) {
            assert!(
                errors.contains(message) && errors.lines().count() == 1,
                "{template} with {bad}: {errors}"
            );
        }
    }
}

#[test]
fn a_prefill_that_changes_during_the_build_is_refused() {
    let files = Files::new();
    let system = read(&files, &REGION.replace('$', "prefill_path='data.bin'"));
    assert!(link(&files, &system, &machine()).is_ok());
    std::fs::write(files.folder.path().join("data.bin"), [0; 9000]).unwrap();
    assert!(
        link(&files, &system, &machine())
            .unwrap_err()
            .contains("it changed")
    );
}

#[test]
fn linking_applies_the_other_checks_too() {
    let files = Files::new();
    for (body, message) in [
        (
            "<pd name='p'><map mr='m' vaddr='0'/></pd>",
            "no memory region",
        ),
        (
            "<memory_region name='m' size='4K'/><pd name='p'><map mr='m' vaddr='0x200000'/></pd>",
            "covers the program",
        ),
        (
            "<protection_domain name='p'><program_image path='gone.elf'/></protection_domain>",
            "cannot find",
        ),
        (
            "<memory_region name='m' size='2040M'/><pd name='p' stack_size='16M'/>",
            "stack and tables of `p`",
        ),
    ] {
        assert!(
            link(&files, &read(&files, body), &machine())
                .unwrap_err()
                .contains(message),
            "{body}"
        );
    }
}

#[test]
fn an_impossible_board_or_kernel_is_refused() {
    let files = Files::new();
    let system = read(&files, "<pd name='p'/>");
    let with_ram = |second| Machine {
        ram: vec![RAM, second],
        ..machine()
    };
    assert!(link(&files, &system, &with_ram(0x8_0000_0000..0x8_8000_0000)).is_ok());
    for machine in [
        with_ram(RAM),
        with_ram(RAM.end..RAM.end + 1),
        with_ram(boot::KERNEL..boot::BOOT_INFO),
        Machine {
            cpus: (0..=boot::MAX_CORES as u64).collect(),
            ..machine()
        },
        Machine {
            uart: Some(RAM.start),
            ..machine()
        },
    ] {
        assert!(
            link(&files, &system, &machine)
                .unwrap_err()
                .contains("cannot run on this board")
        );
    }
    for (kernel, message) in [
        (elf::program(), "not linked at"),
        (
            elf::build(&[(boot::KERNEL, &[0; 256], 256, 5)], &[]),
            "Image header",
        ),
    ] {
        let mut report = Diagnostics::new();
        assert_eq!(
            septum_link::link(
                &system,
                &Default::default(),
                &machine(),
                &kernel,
                &files.search,
                Config::Debug,
                &mut report
            ),
            None
        );
        assert!(errors(&report).contains(message));
    }
}
