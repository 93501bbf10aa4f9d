//! `septum trace`.

use septum_tests::{Platform, Session, on_platforms};

/// What it prints, and the file that it writes.
fn trace(platform: Platform, body: &str, arguments: &[&str]) -> (String, String) {
    let project = platform.project(body);
    let (mut septum, file) = (
        platform.septum("trace", &project.path("system.xml")),
        project.path("t.json"),
    );
    septum
        .args(["--timeout", "600", "-o"])
        .arg(&file)
        .args(arguments)
        .args(platform.one_core());
    let output = Session::start(&mut septum).finish(0);
    (output, std::fs::read_to_string(file).unwrap())
}

#[track_caller]
fn number_after(output: &str, text: &str) -> u64 {
    let (_, rest) = output
        .split_once(text)
        .unwrap_or_else(|| panic!("no `{text}` in {output}"));
    let mut numbers = rest.split(|c: char| !c.is_ascii_digit());
    numbers.find_map(|digits| digits.parse().ok()).unwrap()
}

/// The probe takes 202 interrupts of each line, and times them from outside.
fn each_injection_is_timed(platform: Platform) {
    let body = r#"<partition name="p" cpus="0" memory="16MiB">
        <kernel path="builtin:probe"/><device name="rtc0" delivery="fast"/><device name="uart0"/>
      </partition>"#;
    let (output, file) = trace(platform, body, &["--count-instructions"]);
    for (line, figure) in [("line 34 (rtc0)", "device"), ("line 27 (timer)", "timer")] {
        let (_, row) = output
            .split_once(&format!("{line}: 202 timed"))
            .expect(&output);
        let whole = number_after(&output, &format!("probe {figure}_latency "));
        assert!(
            (whole / 5..whole).contains(&number_after(row, "median")),
            "{output}"
        );
    }
    let injections = number_after(&output, "  injections");
    assert_eq!(
        file.matches(r#""cat":"injection""#).count() as u64,
        injections
    );
    assert!(number_after(&output, "exits: access") > 101 && !output.contains("refusals"));
}

fn stops_and_restarts_are_recorded(platform: Platform) {
    let body = r#"<partition name="a" cpus="0" memory="16MiB" on_fault="restart">
        <kernel path="actor.elf" cmdline="store 0x30000000"/>
      </partition>"#;
    let (output, file) = trace(
        platform,
        body,
        &["--allow-faults", "--until", "restarting in"],
    );
    assert!(
        number_after(&output, "  restarts") >= 1
            && number_after(&output, "stops: stray write") >= 2
    );
    assert!(file.contains(r#""name":"restart""#) && file.contains("0x30000000"));
}

fn a_shared_device_s_accesses_and_line_are_named(platform: Platform) {
    let body = crate::shared_devices::client("a", 0, "", "wary")
        + "<disk name='hostile' size='4KiB'><member partition='a'/><back_end path='saboteur.elf'/></disk>";
    let (output, _) = trace(platform, &body, &["--count-instructions"]);
    assert!(number_after(&output, "exits: access to a shared device") >= 40_000);
    assert!(output.contains("(hostile): 10000 timed"), "{output}");
}

on_platforms!([gicv2]: a_shared_device_s_accesses_and_line_are_named);
on_platforms!([gicv2, gicv3]: each_injection_is_timed);
on_platforms!([gicv2, sel4]: stops_and_restarts_are_recorded);
