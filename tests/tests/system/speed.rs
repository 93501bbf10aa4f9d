//! Instruction counts, which repeat exactly, stay within their targets, and within 5% of the
//! figures that docs/performance.md records.

use septum_tests::{Platform, on_each_platform, on_platforms};

use crate::record::keeps_its_record;
use crate::{figure, plain};

const LATENCIES: [&str; 3] = ["device_latency", "timer_latency", "alternating_latency"];
/// The probe's figures, and their rows in the page's tables.
const RECORDED: [(&str, &str); 7] = [
    ("device_latency", "device latency"),
    ("alternating_latency", "device latency"),
    ("timer_latency", "timer latency"),
    ("device_round_trip", "device round trip"),
    ("sgi_latency", "SGI latency"),
    ("distributor_read", "distributor read"),
    ("entry", "entry"),
];

/// It owns the UART: all cores share the clock, and a console would add its own instructions.
fn probe(delivery: &str) -> String {
    format!(
        r#"<partition name="probe" cpus="0" memory="16MiB" critical="true" delivery="{delivery}">
             <kernel path="builtin:probe"/>
             <device name="rtc0"/>
             <device name="uart0"/>
           </partition>"#
    )
}

fn within(platform: Platform, delivery: &str, latencies: [u64; 3], others: &[(&str, u64)]) {
    let arguments = [&["--count-instructions"], platform.one_core()].concat();
    let output = platform
        .project(&probe(delivery))
        .boot(&arguments)
        .finish(0);
    let (heading, read, entry) = match platform.is_sel4() {
        true => ("seL4", 4454, u64::MAX),
        false => ("The embedded kernel", 600, 1_000_000),
    };
    let always = [
        ("distributor_read", read),
        ("priority_misplaced", 0),
        ("entry", entry),
    ];
    let others = always.iter().chain(others).copied();
    for (name, target) in LATENCIES.into_iter().zip(latencies).chain(others) {
        let count = figure(&output, name);
        assert!(
            count <= target,
            "{name} is {count}, over its target of {target}"
        );
    }
    // seL4's own start is not Septum's to keep.
    let is_ours = |(name, _): &(&str, &str)| !(platform.is_sel4() && *name == "entry");
    for (name, row) in RECORDED.into_iter().filter(is_ours) {
        keeps_its_record(platform, [heading, row, delivery], figure(&output, name));
    }
}

fn worst(target: u64) -> [(&'static str, u64); 3] {
    [
        "device_latency_max",
        "timer_latency_max",
        "alternating_latency_max",
    ]
    .map(|name| (name, target))
}

/// The targets are bare QEMU's figures.
fn direct(platform: Platform) {
    let round_trip = ("device_round_trip", if platform.gic == 2 { 47 } else { 42 });
    let others = [&worst(3)[..], &[round_trip, ("sgi_latency", 380)]].concat();
    within(platform, "direct", [3, 1, 3], &others);
}

/// On seL4, the targets are libvmm's figures.
fn fast(platform: Platform) {
    if platform.is_sel4() {
        let others = [("device_round_trip", 4930), ("sgi_latency", 5127)];
        return within(platform, "fast", [2147, 2830, 2147], &others);
    }
    let others = [("device_round_trip", 110), ("sgi_latency", 380)];
    within(
        platform,
        "fast",
        [60; 3],
        &[&worst(80)[..], &others].concat(),
    );
}

fn checked(platform: Platform) {
    match platform.is_sel4() {
        true => within(platform, "checked", [6000, 7500, 6000], &[]),
        false => within(platform, "checked", [800; 3], &worst(1000)),
    }
}

/// Each neighbour has 32 times the RAM, and Linux's images.
fn entry_beside_large_neighbours(platform: Platform) {
    let neighbour = |cpu| {
        format!(
            r#"<partition name="n{cpu}" cpus="{cpu}" memory="512MiB">
                 <kernel path="builtin:linux"/>
               </partition>"#
        )
    };
    let body = probe("checked") + &[1, 2, 3].map(neighbour).concat();
    let mut session = platform.project(&body).boot(&["--count-instructions"]);
    let entry = session.number_after("probe entry ");
    assert!(entry <= 1_000_000, "entry is {entry}");
}

/// What a second partition adds to the image, and the zeroed memory that its PDs ask for.
fn a_broker_and_its_vmm_fit_in_a_mebibyte(platform: Platform) {
    let project = platform.project(&probe("checked"));
    let run = |subcommand, arguments: &[&std::path::Path]| {
        let mut septum = platform.septum(subcommand, &project.path("system.xml"));
        let output = septum.args(arguments).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    let image = project.path("image");
    let image_size = || {
        run("build", &["-o".as_ref(), &image]);
        image.metadata().unwrap().len()
    };
    let alone = image_size();
    let second =
        r#"<partition name="b" cpus="1" memory="16MiB"><kernel path="builtin:probe"/></partition>"#;
    project.write(
        "system.xml",
        &format!("<system>{}{second}</system>", probe("checked")),
    );
    let mut size = image_size() - alone;
    let expansion = run("expand", &[]);
    let own = |line: &&str| line.contains(" name=\"b_") && !line.contains("\"b_ram\"");
    for (_, rest) in expansion
        .lines()
        .filter(own)
        .filter_map(|line| line.split_once("size=\"0x"))
    {
        let digits = rest.split('"').next().unwrap().replace('_', "");
        size += u64::from_str_radix(&digits, 16).unwrap();
    }
    println!("a broker and its VMM: {size} bytes");
    assert!((256 << 10..1 << 20).contains(&size));
}

/// The time slices are long, so that none ends on the way.
fn pd_round_trips(platform: Platform) {
    let pd = |name, program, attributes, map| {
        format!(
            r#"<protection_domain name="{name}" budget="1000000" {attributes}>
                 <program_image path="{program}.elf"/>{map}
               </protection_domain>"#
        )
    };
    let body = [
        plain::UART,
        &pd("server", "echo", r#"priority="3" passive="true""#, ""),
        &pd("peer", "echo", r#"priority="2""#, ""),
        &pd("stopwatch", "stopwatch", r#"priority="1""#, plain::MAP_UART),
        &plain::channel(0, "stopwatch", "server", "pp=true"),
        &plain::channel(1, "stopwatch", "peer", ""),
    ];
    let mut session = platform
        .project(&body.concat())
        .boot(&["--count-instructions"]);
    let (column, targets) = match platform.is_sel4() {
        true => ("seL4", [800, 2600]),
        false => ("Embedded", [360, 600]),
    };
    let counts = ["call", "notification"].map(|name| session.number_after(&format!("> {name} ")));
    println!("a call and a notification, there and back: {counts:?}");
    let rows = ["protected call to a passive server", "notification"];
    for ((row, count), target) in rows.into_iter().zip(counts).zip(targets) {
        assert!(
            count <= target,
            "{row} is {count}, over its target of {target}"
        );
        keeps_its_record(platform, ["Between PDs", row, column], count);
    }
}

on_each_platform!(fast, checked, pd_round_trips);
on_platforms!([gicv2, gicv3]: direct);
on_platforms!([gicv2]: entry_beside_large_neighbours, a_broker_and_its_vmm_fit_in_a_mebibyte);
