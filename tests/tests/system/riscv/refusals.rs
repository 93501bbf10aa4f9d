//! What `septum check` says of mistakes that only RISC-V has.

use septum_tests::{Platform, Session};

/// A partition with the `actor`, whose attribute values are in single quotes, so that the cores'
/// numbers stay as they are.
fn partition(name: &str, cpu: u32, attributes: &str, children: &str) -> String {
    let memory = if attributes.contains("memory") {
        ""
    } else {
        "memory='16MiB'"
    };
    format!(
        "<partition name='{name}' cpus='{cpu}' {memory} {attributes}>
           <kernel path='actor.elf'/>{children}
         </partition>"
    )
}

fn one(attributes: &str, children: &str) -> String {
    partition("a", 1, attributes, children)
}

fn two(a: &str, b: &str) -> String {
    one(a, "") + &partition("b", 2, b, "")
}

/// Two partitions and the memory that they share, with more attributes for it and for each member.
fn sharing(memory: &str, a: &str, b: &str) -> String {
    format!(
        "{}<shared_memory name='m' size='1MiB' {memory}>
           <member partition='a' {a}/><member partition='b' {b}/>
         </shared_memory>",
        two("ram_base='0x9000_0000'", "")
    )
}

#[track_caller]
fn check(platform: Platform, body: &str, code: i32) -> String {
    let project = platform.project(body);
    Session::start(&mut platform.septum("check", &project.path("system.xml"))).finish(code)
}

#[test]
fn each_mistake_is_named_and_its_correction_passes() {
    let device = |address| {
        one(
            "",
            &format!("<device name='x' phys_addr='{address}' size='4KiB'/>"),
        )
    };
    let line = |irq| {
        let own = "name='x' phys_addr='0x6000_0000' size='4KiB'";
        one("", &format!("<device {own}><irq irq='{irq}'/></device>"))
    };
    let (low, next) = ("ram_base='0x9000_0000'", "ram_base='0x9100_0000'");
    let (at_a, at_b) = ("vaddr='0xa000_0000'", "vaddr='0xb000_0000'");
    for (bad, complaint, good) in [
        (partition("a", 0, "", ""), "has no S-mode", one("", "")),
        (
            one("delivery='fast'", ""),
            "not supported on RISC-V",
            one("delivery='checked'", ""),
        ),
        (two(low, low), "overlaps the RAM of `a`", two(low, next)),
        (
            one("ram_base='0xc000_0000'", ""),
            "outside the board's RAM",
            one(low, ""),
        ),
        (
            two("ram_base='0x9800_0000' memory='256MiB'", "memory='512MiB'"),
            "512 MiB in one piece",
            two("memory='256MiB'", "memory='512MiB'"),
        ),
        (
            sharing("", at_a, at_b),
            "`vaddr` is physical",
            sharing("", at_a, at_a),
        ),
        (
            sharing("phys_addr='0x90f0_0000'", "", ""),
            "overlaps shared memory `m`",
            sharing("phys_addr='0x9100_0000'", "", ""),
        ),
        (
            sharing("phys_addr='0xd000_0000'", "", ""),
            "an alias of RAM",
            sharing("", "", ""),
        ),
        (device("0x200_4000"), "the CLINT", device("0x6000_0000")),
        (
            device("0x201_0000"),
            "the cache controller",
            device("0x6000_0000"),
        ),
        (
            device("0x14_0000_0000"),
            "an alias of RAM",
            device("0x20_0000_0000"),
        ),
        (line(187), "a source of the PLIC", line(186)),
        (
            one("cache_ways='16'", ""),
            "has no way 16",
            one("cache_ways='7'", ""),
        ),
        (
            two("cache_ways='0-7'", ""),
            "no way is left",
            two("cache_ways='0-6'", ""),
        ),
    ] {
        let said = check(Platform::ICICLE, &bad, 1);
        assert!(
            said.contains(complaint) && said.contains("system.xml:"),
            "{said}"
        );
        let said = check(Platform::ICICLE, &good, 0);
        assert!(!said.contains("warning"), "{said}");
    }
    let said = check(Platform::RISCV, &one("cache_ways='1'", ""), 1);
    assert!(said.contains("`cache_ways` is not supported"), "{said}");
}

#[test]
fn ways_that_are_not_a_partitions_alone_get_a_warning() {
    let dma = one("cache_ways='0'", "<device name='eth0'/>")
        + &partition("b", 2, "", "<device name='eth1'/>");
    for (body, warning) in [
        (two("cache_ways='0-3'", "cache_ways='3-4'"), "overlap in 3"),
        (one("cache_ways='7-9'", ""), "uses ways 8, 9 as memory"),
        (dma, "`eth1` can evict the lines of `a`"),
    ] {
        let said = check(Platform::ICICLE, &body, 0);
        assert!(said.contains(warning), "{said}");
    }
}

#[test]
fn what_would_break_a_confidential_vm_is_named() {
    let firmware = "<firmware path='builtin:opensbi' policy='confidential'/>";
    let clock = "<device name='rtc0' confidential='true'/>";
    let with = |more: &str| one("", &format!("{firmware}{clock}{more}"));
    check(Platform::AIA, &with(""), 0);
    for (platform, body, reason) in [
        (Platform::RISCV, with(""), "confidential VMs need `h`"),
        (Platform::AIA, one("", clock), "has no <firmware policy"),
        (
            Platform::AIA,
            with("<device name='edu0'/>"),
            "could reach confidential VMs",
        ),
        (
            Platform::AIA,
            with("<device name='uart0' confidential='true'/>"),
            "`quiesce` writes",
        ),
        (Platform::AIA, one("dump='true'", firmware), "dump"),
    ] {
        assert!(check(platform, &body, 1).contains(reason), "{reason}");
    }
}
