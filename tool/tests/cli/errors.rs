//! Each rule, beside the nearest system that keeps to it.

use crate::{Project, ROOT, pair, partition};

/// `body` passes with `good` in place of `@`, and fails with `bad`.
#[track_caller]
fn rule(body: &str, good: &str, bad: &str, complaints: &[&str]) {
    let project = Project::new();
    project.check(&body.replace('@', good)).passes();
    project
        .check(&body.replace('@', bad))
        .fails_with(complaints);
}

fn block(name: &str, address: &str, irq: &str) -> String {
    format!("<device name='{name}' phys_addr='{address}' size='0x100'><irq irq='{irq}'/></device>")
}

fn shared(attributes: &str, members: &str) -> String {
    format!("<shared_memory name='m' size='1M' {attributes}>{members}</shared_memory>\n")
}

fn pd(attributes: &str, children: &str) -> String {
    format!(
        "<protection_domain name='p' {attributes}><program_image path='pd.elf'/>{children}</protection_domain>\n"
    )
}

/// The places of a conflict between the first two lines of a body.
const BOTH: [&str; 2] = ["system.xml:2:", "system.xml:3:"];

#[test]
fn everything_has_one_owner() {
    let both = |text| [text, BOTH[0], BOTH[1]];
    let cores = partition("a", "0-1", "", "") + &partition("b", "@", "", "");
    rule(
        &cores,
        "2",
        "1",
        &both("core 1 already belongs to partition `a`"),
    );
    let names = partition("a-b", "0", "", "") + &partition("@", "1", "", "");
    rule(&names, "ab", "A_b", &both("duplicate partition name"));
    rule(
        &pair("<device name='rtc0'/>", "<device name='@'/>"),
        "gpio0",
        "rtc0",
        &both("device `rtc0` already"),
    );
    let x = block("x", "0xa000000", "50");
    rule(
        &pair(&x, &block("y", "0xa001000", "@")),
        "51",
        "50",
        &both("interrupt 50 already"),
    );
    rule(
        &pair(&x, &block("y", "@", "51")),
        "0xa001000",
        "0xa000080",
        &both("overlaps"),
    );
    rule(
        &pair(&x, &block("y", "@", "51")),
        "0xa001000",
        "0xa000200",
        &both("shares a page"),
    );
    Project::new()
        .check(&pair(&(x + &block("y", "0xa000200", "51")), ""))
        .passes();
}

#[test]
fn what_septum_needs_cannot_be_given_away() {
    let at = pair(&block("x", "@", "50"), "");
    rule(&at, "0xa000000", "0x8000000", &["the interrupt controller"]);
    rule(&at, "0xa000000", "0x80000000", &["the board's RAM"]);
    let line = pair(&block("x", "0xa000000", "@"), "");
    rule(
        &line,
        "32",
        "33",
        &["interrupt 33 already belongs to the console"],
    );
    rule(&line, "287", "288", &["expected 32 to 287"]);
    rule(&line, "32", "30", &["expected 32 to 287"]);
    rule(
        &partition("@", "0", "", ""),
        "septum2",
        "septum",
        &["cannot be called"],
    );

    let project = Project::new();
    for (console, code) in [("none", 0), ("uart0", 1), ("rtc0", 1)] {
        let body = partition("a", "0", "", "<device name='uart0'/>");
        project.write(
            "system.xml",
            format!("<system board='qemu_virt_aarch64' console='{console}'>{body}</system>"),
        );
        assert_eq!(
            project.septum(&["check", "system.xml"]).code,
            code,
            "{console}"
        );
    }
}

#[test]
fn memory_must_fit_and_not_overlap() {
    let sized = pair("", "").replacen("16M", "@", 1);
    rule(&sized, "1536M", "2G", &["not enough RAM", "system.xml:2:"]);
    rule(&sized, "768M", "0x1000001", &["multiple of 0x1000"]);
    rule(
        &partition("a", "0", "ram_base='@'", ""),
        "0x10000000",
        "0x8000000",
        &["overlaps the interrupt controller"],
    );
    let member = pair("", "") + &shared("", "<member partition='a' @/>");
    rule(
        &member,
        "vaddr='0x41000000'",
        "vaddr='0x40fff000'",
        &["overlaps the guest's RAM", "system.xml:4:"],
    );
    rule(&member, "irq='40'", "irq='33'", &["both have interrupt 33"]);
    let fixed = |address| shared(&format!("phys_addr='{address}'"), "<member partition='a'/>");
    let two = fixed("0x80000000") + &fixed("@").replace("'m'", "'n'") + &pair("", "");
    rule(
        &two,
        "0x80100000",
        "0x800ff000",
        &["overlaps", BOTH[0], BOTH[1]],
    );
}

#[test]
fn typos_get_the_nearest_name() {
    rule(
        &pair("<device name='@'/>", ""),
        "rtc0",
        "rtc",
        &["did you mean `rtc0`?"],
    );
    rule(
        &partition("a", "0", "@='true'", ""),
        "critical",
        "critcal",
        &["did you mean `critical`?"],
    );
    rule(
        &pair("", "").replace("g.bin", "builtin:@"),
        "linux",
        "linus",
        &["did you mean `linux`?"],
    );
    let member = partition("linux", "0", "", "") + &shared("", "<member partition='@'/>");
    rule(&member, "linux", "linx", &["did you mean `linux`?"]);
}

#[test]
fn missing_features_are_refused_by_name() {
    let project = Project::new();
    project
        .check(&partition("a", "0", "cache_ways='1'", ""))
        .fails_with(&["`cache_ways", "not supported"]);
    for name in ["clocks", "resets"] {
        let device = format!("<device name='rtc0' {name}='true'/>");
        project
            .check(&pair(&device, ""))
            .fails_with(&[&format!("`{name}` is not supported")]);
    }
    project
        .check(&pair("<firmware path='g.bin'/>", ""))
        .fails_with(&["<firmware> is not supported"]);
}

#[test]
fn every_error_is_reported_in_one_run() {
    let body = partition("a", "0", "on_fault='retry'", "<device name='rtc9'/>")
        + &partition("b", "0", "", "<initrd path='absent'/>")
        + &shared("", "<member partition='c'/>");
    let places = [
        "system.xml:2:43",
        "system.xml:2:",
        "system.xml:3:21",
        "system.xml:4:",
    ];
    Project::new()
        .check(&body)
        .fails_with(&places)
        .fails_with(&["has 5 errors"]);
}

#[test]
fn plain_pds_keep_out_of_partitions() {
    let with = |attributes, children| {
        partition("a", "0", "", "<device name='rtc0'/>") + &pd(attributes, children)
    };
    rule(&with("@", ""), "cpu='1'", "", &["must name its `cpu`"]);
    rule(
        &with("cpu='1' priority='@'", ""),
        "250",
        "251",
        &["reserved"],
    );
    rule(
        &with("cpu='1'", "<irq irq='@' id='0'/>"),
        "35",
        "34",
        &["interrupt 34 already", BOTH[0], BOTH[1]],
    );
    let region = "<memory_region name='own' size='4K' phys_addr='@'/>";
    rule(
        &(with("cpu='1'", "") + region),
        "0x9030000",
        "0x9010000",
        &["overlaps partition `a`"],
    );
    let map =
        with("cpu='1'", "<map mr='@' vaddr='0x4000000'/>") + &region.replace('@', "0x9030000");
    rule(&map, "own", "a_ram", &["no memory region called `a_ram`"]);
}

#[test]
fn limits_are_errors() {
    let memberships = |count: usize| {
        let each = (0..count)
            .map(|n| shared("", "<member partition='a'/>").replace("'m'", &format!("'m{n}'")));
        each.collect::<String>()
    };
    rule(
        &(pair("", "") + "@"),
        &memberships(8),
        &memberships(9),
        &["at most 8 shared memories"],
    );
    let lines = |count: u32| {
        (0..count)
            .map(|n| format!("<irq irq='{}'/>", 64 + n))
            .collect::<String>()
    };
    let device = pair(
        "<device name='x' phys_addr='0xa000000' size='4K'>@</device>",
        "",
    );
    let portable = |count| {
        let project = Project::new();
        project.system(&device.replace('@', &lines(count)));
        project.septum(&["check", "system.xml", "--portable"])
    };
    portable(60).passes();
    portable(61).fails_with(&["61 channels"]);
}

#[test]
fn a_region_cannot_stand_in_for_one_of_septums() {
    let body = "<memory_region name=@ size='0x1000'/>".to_owned() + &pair("", "");
    let clash = ["two memory regions are called `gicv`"];
    rule(&body, "'mine'", "'gicv'", &clash);
}

#[test]
fn a_moved_private_line_is_the_kernels() {
    let project = Project::new();
    let board = std::fs::read_to_string(format!("{ROOT}/boards/qemu_virt_aarch64.toml")).unwrap();
    project.write("b.toml", board + "[private_lines]\nvirtual_timer = 20\n");
    let check = |irq| {
        let body = pd("cpu='2'", &format!("<irq irq='{irq}' id='0'/>")) + &pair("", "");
        (project.system(&body)).septum(&["check", "system.xml", "--board", "b.toml"])
    };
    check(21).passes();
    check(20).fails_with(&["interrupt 20 already belongs to the kernel"]);
}
