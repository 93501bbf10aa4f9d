//! `<schedule>`: what is refused, and what a map shows.

use crate::{Project, partition};

const AB: &str = "<window partition='a' duration='2ms'/><window partition='b' duration='7ms'/>";
const PD: &str = "<protection_domain name='p' cpu='0'><program_image path='p.elf'/>";

fn schedule(attributes: &str, windows: &str) -> String {
    format!("<schedule {attributes}>{windows}</schedule>\n")
}

/// Partitions `a` and `b` on core 0.
fn pair(of_a: &str, children: &str) -> String {
    partition("a", "0", of_a, children) + &partition("b", "0", "", "")
}

fn usual() -> String {
    schedule("cpu='0' period='10ms'", AB)
}

fn project() -> Project {
    let project = Project::new();
    project.write("p.elf", crate::elf::program());
    project
}

#[test]
fn only_a_schedule_lets_partitions_share_a_core() {
    let project = project();
    project.check(&(pair("", "") + &usual())).passes();
    (project.check(&pair("", ""))).fails_with(&["core 0 already belongs to", "<schedule>"]);
}

#[test]
fn windows_must_fit_their_period_and_outlast_a_switch() {
    let project = project();
    let with = |period: &str, length: &str| {
        let windows = AB.replace("2ms", length);
        project.check(&(pair("", "") + &schedule(&format!("cpu='0' period='{period}'"), &windows)))
    };
    for (good, bad, complaint) in [
        (
            ["9ms", "2ms"],
            ["8999us", "2ms"],
            "take 9ms, and overflow their period of 8.999ms",
        ),
        (
            ["9ms", "10us"],
            ["9ms", "9us"],
            "shorter than a switch between windows; the least is 10us",
        ),
        (
            ["9010us", "2ms"],
            ["9009us", "2ms"],
            "leave 9us, which is shorter than a switch",
        ),
        (["1s", "2ms"], ["1001ms", "2ms"], "the most is 1s"),
        (["9ms", "20000ns"], ["9ms", "20500ns"], "whole microseconds"),
    ] {
        with(good[0], good[1]).passes();
        with(bad[0], bad[1]).fails_with(&[complaint]);
    }
    let many = |count| schedule("cpu='0' period='1s'", &AB.repeat(count));
    project.check(&(pair("", "") + &many(32))).passes();
    (project.check(&(pair("", "") + &many(33)))).fails_with(&["from 1 to 64 of <window>"]);
}

#[test]
fn each_tenant_must_be_on_the_core_and_have_time() {
    let project = project();
    let c = |cpus| partition("c", cpus, "", "");
    let full = schedule("cpu='0' period='9ms'", AB);
    let window = |text: &str| {
        usual().replace(
            "</schedule>",
            &format!("<window {text} duration='1ms'/></schedule>"),
        )
    };
    let pd = format!("{PD}</protection_domain>");
    for good in [
        c("0") + &window("partition='c'"),
        c("0") + &usual().replace("cpu=", "background='c' cpu="),
        pd.clone() + &usual(),
        pd.clone() + &window("pd='p' id='3'"),
    ] {
        project.check(&(pair("", "") + &good)).passes();
    }
    let irq = format!("{PD}<irq irq='40' id='3'/></protection_domain>");
    for (bad, complaint) in [
        (c("0") + &usual(), "`c` has no window on core 0"),
        (
            c("1") + &window("partition='c'"),
            "`c` does not run on core 0",
        ),
        (window("partition='z'"), "no partition called `z`"),
        (
            usual().replace("cpu=", "background='z' cpu="),
            "invalid `background`",
        ),
        (usual() + &usual(), "core 0 has two schedules"),
        (usual().replace("cpu='0'", "cpu='9'"), "has no core 9"),
        (pd.clone() + &full, "`p` could never run on core 0"),
        (
            pd + &window("pd='p' notify='true'"),
            "unknown attribute `notify`",
        ),
        (
            irq + &window("pd='p' id='3'"),
            "`p` already has a channel 3",
        ),
    ] {
        project
            .check(&(pair("", "") + &bad))
            .fails_with(&[complaint]);
    }
}

#[test]
fn a_partition_spans_only_cores_that_agree() {
    let project = project();
    let start = partition("a", "0", "", "") + &partition("b", "0-1", "", "") + &usual();
    let second = |period, gap| {
        let windows = format!("<window duration='{gap}'/><window partition='b' duration='7ms'/>");
        project.check(&(start.clone() + &schedule(&format!("cpu='1' period='{period}'"), &windows)))
    };
    second("10ms", "2ms").passes();
    for run in [
        second("10ms", "1ms"),
        second("20ms", "2ms"),
        project.check(&start),
    ] {
        run.fails_with(&["the schedules of cores 0 and 1 disagree on `b`"]);
    }
}

#[test]
fn a_watchdog_that_must_expire_between_windows_is_warned_of() {
    let project = project();
    let with = |time| {
        project
            .check(&(pair(&format!("watchdog='{time}'"), "") + &usual()))
            .passes()
    };
    assert!(with("8ms").err.contains("it waits 8ms between two"));
    assert!(!with("8001us").err.contains("watchdog"));
}

#[test]
fn what_cannot_keep_to_a_window_is_refused_by_name() {
    let project = project();
    let on = |board: &str, body: String, more: &[&str]| {
        project.system(&body);
        project.septum(&[&["check", "system.xml", "--board", board], more].concat())
    };
    let (arm, plain) = ("qemu_virt_aarch64", || pair("", "") + &usual());
    let flushed = || plain().replace("cpu='0' period", "flush='true' cpu='0' period");
    on(arm, flushed(), &[]).passes();
    on(arm, pair("delivery='fast'", "") + &usual(), &[]).passes();
    let attachable = pair("", "<device name='rtc0' attachable='true'/>") + &usual();
    for (run, complaint) in [
        (
            on(arm, pair("delivery='direct'", "") + &usual(), &[]),
            "`delivery=\"direct\"` is not supported on a core with a <schedule>",
        ),
        (
            on(arm, attachable, &[]),
            "`attachable` is not supported on a core",
        ),
        (
            on(arm, plain(), &["--kernel", "sel4"]),
            "beside a partition or a <device> is not supported on seL4",
        ),
        (
            on(arm, plain(), &["--portable"]),
            "is not supported with `--portable`",
        ),
        (
            on("qemu_virt_riscv64", flushed(), &[]),
            "`flush` is not supported on RISC-V",
        ),
        (
            on("qemu_virt_riscv64_aia", plain(), &[]),
            "<schedule> is not supported on `qemu_virt_riscv64_aia`",
        ),
    ] {
        run.fails_with(&[complaint]);
    }
}

#[test]
fn on_sel4_plain_pds_get_domains_if_those_keep_the_promises() {
    let project = project();
    let system = |children: &str, attribute: &str| {
        let window = format!("<window pd='p' duration='2ms' {attribute}/>");
        format!("{PD}{children}</protection_domain>") + &schedule("cpu='0' period='5ms'", &window)
    };
    let expansion = project.expand(&system("", ""));
    for text in [
        r#"domain="window1" duration="2000 us""#,
        r#"domain="window0" duration="3000 us""#,
    ] {
        assert!(expansion.contains(text), "{expansion}");
    }
    for (bad, what) in [
        (system("<irq irq='40' id='0'/>", ""), "an <irq>"),
        (system("", "id='1'"), "an `id`"),
    ] {
        project.check(&bad).passes();
        let run = project.septum(&["check", "system.xml", "--kernel", "sel4"]);
        run.fails_with(&[&format!(
            "a <schedule> with {what} is not supported on seL4"
        )]);
    }
}

#[test]
fn shared_pds_take_idle_time_and_a_window_only_with_a_warning() {
    let project = project();
    let map = |period: &str| {
        project.system(&(pair("", "") + &usual().replace("10ms", period)));
        project
            .septum(&["map", "system.xml", "--cores", "1"])
            .passes()
    };
    let row = |text: &str, name: &str| {
        let (_, table) = text.split_once("Schedule of core 0, every").unwrap();
        let row = table
            .lines()
            .find(|it| it.trim_start().starts_with(name))
            .unwrap();
        Vec::from_iter(row.split_whitespace()).join(" ")
    };
    let roomy = map("10ms");
    assert_eq!(roomy.err, "");
    let bar = format!("{}{}", "#".repeat(8), ".".repeat(32));
    assert_eq!(
        row(&roomy.out, "a "),
        format!("a {bar} 2ms (20.0%) 8ms a_broker, a_vmm")
    );
    assert!(row(&roomy.out, "idle").ends_with("1ms (10.0%) 9ms health, console"));

    let full = map("9ms");
    assert!(full.err.contains("shared PDs run in the windows of `b`"));
    assert!(row(&full.out, "b ").contains("health"));
}

#[test]
fn a_map_gives_the_schedule_as_json_and_draws_it() {
    let project = project();
    let windows = format!("{AB}<window partition='a' duration='500us'/>");
    project.system(&(pair("", "") + &schedule("cpu='0' period='10ms'", &windows)));
    let map = |format| {
        project
            .septum(&["map", "system.xml", "--format", format])
            .passes()
            .out
    };
    let json: serde_json::Value = serde_json::from_str(&map("json")).unwrap();
    let (schedule, core) = (&json["schedules"][0], &json["cores"][0]);
    let a = &schedule["tenants"][0];
    assert!(a["name"] == "a" && a["time"] == 2500 && a["worst_wait"] == 7000);
    assert!(schedule["windows"][2]["start"] == 9000 && core["partitions"][1] == "b");
    assert!(map("html").contains(r#"style="flex:7000 0 0" title="b, 7ms""#));
}
