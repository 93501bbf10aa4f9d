//! Instruction counts, which repeat exactly, keep their limits and their recorded figures.

use septum_tests::{Platform, Session, on_each_platform, on_platforms, repository};

use crate::figure;
use crate::figures::{FIGURES, keeps_its_limit, keeps_its_record, run};

/// The probe's figures that the manual shows. Each has a limit, and so have some others.
const SHOWN: [&str; 7] = [
    "device_latency",
    "alternating_latency",
    "timer_latency",
    "device_round_trip",
    "sgi_latency",
    "distributor_read",
    "entry",
];

/// It owns the UART: all cores share the clock, and a console would add its own instructions.
pub fn probe(delivery: &str) -> String {
    format!(
        r#"<partition name="probe" cpus="0" memory="16MiB" critical="true" delivery="{delivery}">
             <kernel path="builtin:probe"/>
             <device name="rtc0"/>
             <device name="uart0"/>
           </partition>"#
    )
}

fn keeps_its_figures(platform: Platform, delivery: &str) {
    let arguments = [&["--count-instructions"], platform.one_core()].concat();
    let mut session = platform.project(&probe(delivery)).boot(&arguments);
    let (mut output, run) = (session.finish(0), run(platform, "interrupts"));
    if !platform.is_sel4() {
        let uncleared = probe(delivery).replace("critical=", "clear='false' critical=");
        let mut session = platform.project(&uncleared).boot(&arguments);
        let entry = session.number_after("probe entry ");
        output += &format!("probe entry_uncleared {entry}\n");
    }
    for key in FIGURES
        .limited(run)
        .into_iter()
        .filter(|key| key.column == delivery)
    {
        keeps_its_limit(key, figure(&output, key.figure));
    }
    for name in SHOWN {
        let (key, count) = (run.at(name, delivery), figure(&output, name));
        keeps_its_limit(key, count);
        // seL4's own start is not Septum's to keep.
        if !(platform.is_sel4() && name == "entry") {
            keeps_its_record(key, count);
        }
    }
}

fn direct(platform: Platform) {
    keeps_its_figures(platform, "direct");
}

fn fast(platform: Platform) {
    keeps_its_figures(platform, "fast");
}

fn checked(platform: Platform) {
    keeps_its_figures(platform, "checked");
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
    keeps_its_limit(
        run(platform, "boot").at("beside_linux_1gib", "checked"),
        entry,
    );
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

fn pd_round_trips(platform: Platform) {
    let mut septum = platform.septum_run(&repository("figures/round-trips.xml"));
    let mut session = Session::start(septum.arg("--count-instructions"));
    for name in ["call", "notification"] {
        let key = run(platform, "pds").at(name, "round_trip");
        let count = session.number_after(&format!("> {name} "));
        keeps_its_limit(key, count);
        keeps_its_record(key, count);
    }
}

on_each_platform!(fast, checked, pd_round_trips);
on_platforms!([gicv2, gicv3]: direct);
on_platforms!([gicv2]: entry_beside_large_neighbours, a_broker_and_its_vmm_fit_in_a_mebibyte);
