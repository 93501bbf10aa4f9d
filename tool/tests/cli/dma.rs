//! Devices that do DMA.

use crate::{Project, pair, partition};

const EDU0: &str = "<device name='edu0'/>";
const UNPROTECTED: &str = "<device name='edu0' dma='unprotected'/>";

fn described(name: &str, address: &str, attributes: &str) -> String {
    format!("<device name='{name}' phys_addr='{address}' size='4K' {attributes}/>")
}

#[test]
fn a_system_without_dma_has_no_pd_for_it() {
    let xml = Project::new().expand(&pair("<device name='rtc0'/>", ""));
    assert!(!xml.contains("iommu"));
}

#[test]
fn dma_that_no_iommu_covers_must_say_so() {
    let project = Project::new();
    assert_eq!(project.check(&pair(EDU0, "")).passes().err, "");
    let on_sel4 = || project.septum(&["check", "system.xml", "--kernel", "sel4"]);
    on_sel4().fails_with(&["on seL4 no IOMMU covers it", "system.xml:2:"]);
    project.system(&pair(UNPROTECTED, ""));
    let warning = on_sel4().passes().err;
    assert!(warning.contains("warning") && warning.contains("`edu0` can read and write all"));

    let device = |attributes| pair(&described("x", "0xa000000", attributes), "");
    project
        .check(&device("dma='protected'"))
        .fails_with(&["no IOMMU covers it", "`stream_id`"]);
    for attributes in ["stream_id='7'", "dma='unprotected'"] {
        project.check(&device(attributes)).passes();
    }
    project
        .check(&pair("<device name='rtc0' dma='unprotected'/>", ""))
        .fails_with(&["`rtc0` does no DMA"]);
    project
        .check(&device("dma='yes'"))
        .fails_with(&["unprotected"]);
}

#[test]
fn unprotected_dma_makes_addresses_physical() {
    let project = Project::new();
    let shared = "<shared_memory name='s' size='4K'><member partition='a'/></shared_memory>";
    let body = partition("a", "0", "ram_base='0x80000000'", UNPROTECTED) + shared;
    let xml = project.expand(&body);
    let attribute = |element: &str, name: &str| {
        let line = xml.lines().find(|line| line.contains(element)).unwrap();
        let (_, rest) = line.split_once(&format!("{name}=\"")).unwrap();
        rest.split('"').next().unwrap().replace('_', "")
    };
    assert_eq!(attribute("name=\"a_ram\"", "phys_addr"), "0x80000000");
    assert_eq!(
        attribute("name=\"s\"", "phys_addr"),
        attribute("mr=\"s\"", "vaddr")
    );

    // A flat binary cannot be moved. Linux can, and keeps off the top, which seL4 needs.
    for (kernel, base) in [("g.bin", "0x40000000"), ("builtin:linux", "0xbd000000")] {
        let xml = project.expand(&partition("a", "0", "", UNPROTECTED).replace("g.bin", kernel));
        assert!(xml.contains(&format!("phys_addr=\"{base}\"")), "{xml}");
    }

    let at =
        |name, cpu, base: &str, device| partition(name, cpu, &format!("ram_base='{base}'"), device);
    let other = "<device name='edu1' dma='unprotected'/>";
    project
        .check(&at("a", "0", "0x100000000", UNPROTECTED))
        .fails_with(&["outside the board's RAM", "with unprotected DMA"]);
    let first = at("a", "0", "0x80000000", UNPROTECTED);
    project
        .check(&(first.clone() + &at("b", "1", "0x80000000", other)))
        .fails_with(&["overlaps the RAM of `a`"]);
    project
        .check(&(first + &at("b", "1", "0x80000000", "<device name='edu1'/>")))
        .passes();
}

#[test]
fn unprotected_dma_rules_colours_out() {
    let project = Project::new();
    let coloured = |device| partition("a", "0", "colors='0-3'", device);
    project.check(&coloured(EDU0)).passes();
    project
        .check(&coloured(UNPROTECTED))
        .fails_with(&["unprotected", "`colors`"]);
}

#[test]
fn a_stream_has_one_device() {
    let project = Project::new();
    let beside = |stream| pair(EDU0, &described("x", "0xa000000", stream));
    project.check(&beside("stream_id='0x11'")).passes();
    project
        .check(&beside("stream_id='0x10'"))
        .fails_with(&["stream 0x10 already belongs to `edu0`", "system.xml:3:"]);
    project
        .check(&beside("stream_id='0x10000'"))
        .fails_with(&["streams end at 0xffff"]);
    project
        .check(&pair("<device name='edu0' stream_id='1'/>", ""))
        .fails_with(&["the board already describes `edu0`"]);
}

#[test]
fn nobody_else_has_the_iommu_or_the_bus() {
    let project = Project::new();
    for (address, key) in [("0x9050000", "iommu.regs"), ("0x4010010000", "pci.config")] {
        let complaint = format!("overlaps the board's `{key}`");
        project
            .check(&pair(&described("x", address, ""), ""))
            .fails_with(&[&complaint]);
        let shared = format!(
            "<shared_memory name='s' size='4K' phys_addr='{address}'><member partition='a'/></shared_memory>"
        );
        project
            .check(&(pair("", "") + &shared))
            .fails_with(&[&complaint]);
        let trusted = described("x", address, "dma='unprotected'");
        project.check(&pair(&trusted, "")).passes();
        project
            .check(&pair(&trusted, EDU0))
            .fails_with(&["the `iommu` PD"]);
        let region = format!("<memory_region name='r' size='0x1000' phys_addr='{address}'/>");
        project.check(&(pair("", "") + &region)).passes();
        project
            .check(&(pair("", EDU0) + &region))
            .fails_with(&["the `iommu` PD"]);
    }
}

#[test]
fn functions_that_share_a_line_cannot_both_be_used() {
    let project = Project::new();
    let board = include_str!("../../../boards/qemu_virt_aarch64.toml");
    project.write("shared.toml", board.replace("irq = 38", "irq = 37"));
    project.check(&pair(EDU0, "<device name='edu1'/>")).passes();
    project
        .septum(&["check", "system.xml", "--board", "shared.toml"])
        .fails_with(&["interrupt 37 already belongs to partition `a`"]);
}

#[test]
fn an_mpu_must_have_room_for_the_memory() {
    let project = Project::new();
    let check = |device: &str| {
        // 31 MiB are five powers of two.
        let body = partition("a", "1", "ram_base='0x90000000'", device).replace("16M", "31M");
        project.system(&body);
        project.septum(&["check", "system.xml", "--board", "icicle"])
    };
    check("<device name='eth0'/>").passes();
    check("<device name='mmc0'/>").fails_with(&[
        "the MPU of `mmc0` has 4 entries, and the memory of `a` needs 5",
        "its RAM at 0x90000000..0x91f00000 takes 5",
    ]);
    check("<device name='dma0'/>").fails_with(&["`dma0` does DMA, and no IOMMU covers it"]);
    check("<device name='dma0' dma='unprotected'/>").passes();
}

#[test]
fn unprotected_dma_gets_ram_that_32_bits_reach() {
    let project = Project::new();
    let linux = "<kernel path='builtin:linux'/><device name='eth0' dma='unprotected'/>";
    project.system(&format!(
        "<partition name='a' cpus='1' memory='256MiB'>{linux}</partition>"
    ));
    let map = project
        .septum(&["map", "system.xml", "--board", "imx8mp_evk"])
        .passes()
        .out;
    assert!(map.contains("0xf0000000"), "{map}");
}
