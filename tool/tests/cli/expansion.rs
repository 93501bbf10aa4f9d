//! What the PDs are given.

use septum_protocols::config::{Broker, Console, Health, Vmm, source};

use crate::{Project, partition};

/// The line of XML that starts with `start`.
#[track_caller]
fn line<'a>(xml: &'a str, start: &str) -> &'a str {
    xml.lines()
        .map(str::trim)
        .find(|line| line.starts_with(start))
        .expect(start)
}

#[test]
fn the_expansion_is_a_plain_system_that_stands_alone() {
    let project = Project::new();
    let xml = project.expand(
        &(partition("a", "0", "", "<device name='rtc0'/>") + &partition("b", "1-2", "", "")),
    );
    assert!(!xml.contains("<partition") && !xml.contains(project.0.path().to_str().unwrap()));
    // Only seL4 runs the decoy that a second vCPU has beside it.
    project
        .septum(&["check", "out/system.system", "--kernel", "sel4"])
        .passes();
    let header = String::from_utf8(project.read("out/septum.h")).unwrap();
    assert!(
        header.contains("#define SEPTUM_A_RTC0_IRQ0 0x22\n")
            && header.contains("SEPTUM_B_CPUS 0x2\n")
    );
    assert_eq!(project.table::<Broker>("a_broker").kernel.extensions, 0);
    project.expand(&partition("a", "0", "", "<device name='rtc0'/>"));
    project
        .septum(&["build", "out/system.system", "-o", "image"])
        .passes();
}

#[test]
fn a_vmm_maps_no_guest_memory_and_no_hardware() {
    let xml = Project::new().expand(&partition("a", "0", "", "<device name='rtc0'/>"));
    let vmm = xml
        .split("name=\"a_vmm\"")
        .nth(1)
        .unwrap()
        .split("</protection_domain>")
        .next()
        .unwrap();
    let regions: Vec<_> = vmm
        .split("mr=\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
        .collect();
    assert_eq!(
        regions,
        ["a_vmm_config", "a_to_vmm", "a_from_vmm", "a_terminal"]
    );
    assert!(!vmm.contains("<irq"));
}

#[test]
fn shared_pds_take_the_core_where_they_disturb_least() {
    let critical = |cpus| partition("a", cpus, "critical='true'", "");
    for (body, core) in [
        (critical("0") + &partition("b", "1,3", "", ""), 2),
        (critical("0-1") + &partition("b", "2-3", "", ""), 3),
        (critical("0,2-3") + &partition("b", "1", "", ""), 1),
        (critical("0-3"), 1),
    ] {
        let xml = Project::new().expand(&body);
        for pd in ["health", "console"] {
            let line = line(&xml, &format!("<protection_domain name=\"{pd}\""));
            assert!(line.contains(&format!("cpu=\"{core}\"")), "{body}{line}");
        }
    }
}

#[test]
fn tables_say_what_the_file_says() {
    let project = Project::new();
    let attributes =
        "critical='true' delivery='fast' on_fault='restart' on_reset='stop' watchdog='20ms'";
    let devices = "<device name='gpio0' delivery='checked'/><device name='rtc0'/>";
    project.expand(&(partition("a", "0", attributes, devices) + &partition("b", "2,1", "", "")));

    let a: Broker = project.table("a_broker");
    let spis: Vec<_> = a.spis[..4]
        .iter()
        .map(|spi| (spi.intid, spi.source, spi.fast))
        .collect();
    assert_eq!(
        spis,
        [
            (33, source::EMULATED, 1),
            (34, source::DEVICE, 1),
            (39, source::DEVICE, 0),
            (0, 0, 0)
        ]
    );
    assert_eq!((a.fast, a.starts_first, a.watchdog.size), (1, 1, 0x2000));
    assert_eq!((a.quiesce[1].address, a.quiesce[1].value), (0x2000_001c, 1));
    let b: Broker = project.table("b_broker");
    assert_eq!(
        (b.vcpus, b.fast, b.starts_first, b.watchdog.size),
        (2, 0, 0, 0)
    );

    let health: Health = project.table("health");
    let policies = health
        .partitions
        .map(|p| (p.watchdog, p.restart_on_fault, p.restart_on_reset));
    assert_eq!(policies[..2], [(20_000, 1, 0), (0, 0, 1)]);
    let console: Console = project.table("console");
    assert_eq!((console.focus, console.terminals), (1, 0b11));
}

#[test]
fn a_partition_that_owns_the_uart_leaves_no_console() {
    let project = Project::new();
    let xml = project.expand(
        &(partition("a", "0", "", "<device name='uart0'/>") + &partition("b", "1", "", "")),
    );
    assert!(!xml.contains("console"));
    assert_eq!(project.table::<Health>("health").has_console, 0);
    let [a, b]: [Vmm; 2] = ["a_vmm", "b_vmm"].map(|pd| project.table(pd));
    assert_eq!((a.uart.size, b.uart.size, b.has_console), (0, 0x1000, 0));
}

#[test]
fn members_ring_each_other_unless_they_may_not() {
    let project = Project::new();
    let xml = project.expand(&format!(
        "{}{}<protection_domain name='p' cpu='2'><program_image path='pd.elf'/></protection_domain>
         <shared_memory name='m' size='4K'>
           <member partition='a' irq='100'/>
           <member pd='p' vaddr='0x5000000' id='7' perms='r'/>
           <member partition='b' perms='r' notify='false' vaddr='0x50000000'/>
         </shared_memory>",
        partition("a", "0", "", ""),
        partition("b", "1", "", ""),
    ));
    let bell = |pd| project.table::<Broker>(pd).doorbells[0];
    let (a, b) = (bell("a_broker"), bell("b_broker"));
    assert_eq!((a.rings, a.rung_by, a.intid), (0b1100, 0b0100, 100));
    assert_eq!((b.rings, b.rung_by, b.intid), (0, 0b1100, 208));
    for expected in [
        r#"<end pd="p" id="7"/>"#,
        r#"<end pd="p" id="8"/>"#,
        r#"<end pd="b_broker" id="2" notify="false"/>"#,
        r#"<map mr="m" vaddr="0x5000000" perms="r"/>"#,
        r#"<map mr="m" vaddr="0x50000000" perms="r"/>"#,
        r#"<map mr="m" vaddr="0x20000000" perms="rw"/>"#,
    ] {
        line(&xml, expected);
    }
}

#[test]
fn on_sel4_no_guest_counts_on_a_timer_that_another_can_write() {
    for (cpus, shared) in [("1-2", false), ("1-3", true)] {
        let project = Project::new();
        let critical = partition("a", "0", r#"critical="true""#, "");
        project.system(&(critical + &partition("b", cpus, "", "")));
        let run = project.septum(&["expand", "system.xml", "-o", "out"]);
        let warning = "`b` can stop health's timer";
        assert_eq!(run.passes().err.contains(warning), shared);
        let alarms = ["a_broker", "b_broker"].map(|pd| project.table::<Broker>(pd).has_alarm);
        assert_eq!(alarms, [(!shared).into(), 1]);
    }
}
