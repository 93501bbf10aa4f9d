//! Which firmware calls each partition of a ZCU102 may make.

use septum_protocols::config::Broker;

use crate::{Project, Run, partition};

const ENABLE: u16 = 36;
const DISABLE: u16 = 37;
const DIVIDE: u16 = 39;
const SET_PARENT: u16 = 43;
const RESET: u16 = 17;
const PIN_FUNCTION: u16 = 31;
const MMIO_WRITE: u16 = 19;

#[derive(Debug, PartialEq)]
enum Verdict {
    Forwarded,
    Answered,
    Refused,
}
use Verdict::*;

fn zcu102(project: &Project, body: &str, command: &[&str]) -> Run {
    project.write("home/aarch64/iommu.elf", crate::elf::program());
    let arguments = [command, &["system.xml", "--board", "zcu102"]].concat();
    project.system(body).septum(&arguments)
}

fn fpga(name: char, attributes: &str) -> String {
    format!("<device name='{name}' phys_addr='0xa{name}00_0000' size='4K' {attributes}/>")
}

#[test]
fn a_guest_controls_what_only_its_devices_depend_on() {
    let project = Project::new();
    let a = fpga('a', "clocks='71,72,31,56' resets='116,117'") + "<device name='uart1'/>";
    let b = fpga('b', "clocks='72' resets='117'") + "<device name='dma0' dma='unprotected'/>";
    let body = partition("a", "0", "", &a) + &partition("b", "1", "ram_base='0x1000_0000'", &b);
    zcu102(&project, &body, &["expand", "-o", "out"]).passes();
    let tables = ["a_broker", "b_broker"].map(|pd| project.table::<Broker>(pd).eemi);
    for (call, first, second, verdicts) in [
        // `uart1`'s clock, and one that only `a`'s FPGA block has
        (DISABLE, 57, 0, [Forwarded, Refused]),
        (ENABLE, 57, 0, [Forwarded, Refused]),
        (DISABLE, 71, 0, [Forwarded, Refused]),
        (DIVIDE, 71, 0xffff_0002, [Forwarded, Refused]),
        // This could stop a PLL.
        (SET_PARENT, 71, 2, [Refused, Refused]),
        // Both blocks', the bus's, the console's, a PLL, and that of all eight DMA channels
        (DISABLE, 72, 0, [Refused, Refused]),
        (ENABLE, 72, 0, [Answered, Answered]),
        (DISABLE, 31, 0, [Refused, Refused]),
        (DISABLE, 56, 0, [Refused, Refused]),
        (DISABLE, 0, 0, [Refused, Refused]),
        (DISABLE, 19, 0, [Refused, Refused]),
        (DISABLE, 0x1_0000 + 57, 0, [Refused, Refused]),
        (RESET, 1035, 1, [Forwarded, Refused]),
        (RESET, 1116, 2, [Forwarded, Refused]),
        (RESET, 1117, 0, [Answered, Answered]),
        (RESET, 1117, 1, [Refused, Refused]),
        (RESET, 1117, 64, [Refused, Refused]),
        // `uart1`'s pin, to `uart1` and to `uart0`
        (PIN_FUNCTION, 20, 42, [Forwarded, Refused]),
        (PIN_FUNCTION, 20, 41, [Refused, Refused]),
        (PIN_FUNCTION, 20, 64 + 42, [Refused, Refused]),
        (MMIO_WRITE, 0xff5e_0074, 0, [Refused, Refused]),
        (64 + DISABLE, 57, 0, [Refused, Refused]),
    ] {
        let verdict = |table: &septum_protocols::eemi::Table| match table
            .find(call, first | second << 32)
            .map(|rule| rule.forward)
        {
            Some(0) => Answered,
            Some(_) => Forwarded,
            None => Refused,
        };
        assert_eq!(tables.each_ref().map(verdict), verdicts, "{call} {first}");
    }
    for call in [[ENABLE, 72, 0, 0, 0], [RESET, 1117, 0, 0, 0]] {
        assert!(tables.iter().all(|t| t.preparations.contains(&call)));
    }
    let has_firmware = |tree: &[u8]| tree.windows(15).any(|text| text == b"xlnx,zynqmp-clk");
    assert!(has_firmware(&project.read("out/a.dtb")));
}

#[test]
fn one_partition_can_have_every_device() {
    let project = Project::new();
    let board = project.septum(&["boards", "zcu102"]).passes().out;
    let names = board
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let devices: String = names
        .map(|name| format!("<device name='{name}'/>"))
        .collect();
    assert!(devices.contains("eth3") && devices.contains("dma7"));
    zcu102(&project, &partition("a", "0", "", &devices), &["check"]).passes();
}

#[test]
fn mistakes_are_named() {
    let project = Project::new();
    let reserved = "<shared_memory name='s' size='4K' phys_addr='0x7ff0_0000'>\
                    <member partition='a' perms='rw'/></shared_memory>";
    for (device, rest, complaint) in [
        (fpga('a', "clocks='113'"), "", "from 0 to 112"),
        (fpga('a', "resets='25'"), "", "beyond any one device"),
        (fpga('a', "resets='34'"), "", "the board's `uart0`"),
        (
            fpga('a', "clocks='0-112' resets='0-3,81-112,116-119'"),
            "",
            "over 96",
        ),
        ("<device name='ttc0' clocks='71'/>".into(), "", "already"),
        (String::new(), reserved, "the platform management unit"),
    ] {
        let body = partition("a", "0", "", &device) + rest;
        zcu102(&project, &body, &["check"]).fails_with(&[complaint]);
    }
    let body = partition("a", "0", "", "<device name='ttc2'/>");
    zcu102(&project, &body, &["check"]).passes();
    zcu102(&project, &body, &["check", "--kernel", "sel4"]).fails_with(&["health needs `ttc2`"]);
}
