//! `septum-ctl`, in Debian's Linux.

use std::fs;

use septum_tests::{Platform, Session, on_platforms, repository};

use super::dumps::examine;
use super::{ALL_RIGHTS, UPDATE, Works, finish_undisturbed, patient};

fn the_example_plays_its_script(platform: Platform) {
    let [system, script] = ["xml", "script"].map(|it| repository(&format!("examples/update.{it}")));
    let output = Session::start(platform.septum_run(&system).arg("--script").arg(script)).finish(0);
    for text in [
        "[control] version 2 works",
        "control: rolled back to version 2",
        "last fault, of version 3",
    ] {
        assert!(output.contains(text), "no {text}");
    }
    assert_eq!(output.matches("[steady] control loop started").count(), 1);
}

/// The JSON that a command prints.
#[track_caller]
fn json(session: &mut Session, command: &str) -> jzon::JsonValue {
    let output = session.shell(&format!(
        "septum-ctl --json {command} >/tmp/out; sed 's/^/@/' /tmp/out"
    ));
    let line = output
        .lines()
        .find_map(|line| line.strip_prefix("[linux] @"));
    jzon::parse(line.expect(&output)).expect(&output)
}

fn every_command_works_in_text_and_in_json(platform: Platform) {
    let linux = format!(
        r#"<partition name="linux" cpus="2" memory="160MiB">
             <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/><manages partition="victim" may="{ALL_RIGHTS}"/>
           </partition>
           <disk name="good" size="256KiB" path="good"><member partition="linux"/></disk>
           <disk name="bad" size="256KiB" path="bad"><member partition="linux"/></disk>"#
    );
    // The keyboard starts at the first partition that is not critical.
    let victim = patient(platform, "1", r#"dump="true" critical="true""#, "", UPDATE);
    let works = super::beside_bystander(platform, &(victim + &linux));
    for (name, version, steps) in [("good", 1, "confirm"), ("bad", 2, "crash")] {
        fs::write(works.project.path(name), works.pack(version, steps)).unwrap();
    }
    let mut session = works.boot(&["--log-dir", "logs"]);
    session.expect("linux# ");
    for (command, text) in [
        ("list", "victim: status,restart,update,dump"),
        (
            "status neighbour; echo =$?",
            "no <manages> for \"neighbour\"\n[linux] =1",
        ),
        ("restart victim now 2>&1 | head -1", "wrong arguments"),
        ("confirm", "has no <update>"),
        (
            "dump /tmp/core; ls /tmp/core 2>&1 | grep -c such",
            "there is no dump\n[linux] 1\n",
        ),
        ("update /nowhere", "cannot read /nowhere: no such file"),
        ("update /etc/rc", "refused: this is not a payload"),
        ("stop", "victim: stopped, version 0, starts 1"),
        ("status --wait=0", "faults 0"),
        (
            "status --wait >/tmp/s & sleep 2; wc -c </tmp/s; septum-ctl start; wait",
            "] 0\n",
        ),
        (
            "update - </dev/vda; echo =$?",
            "victim: running, version 1, starts 3\n[linux] =0",
        ),
        (
            "update victim /dev/vdb; echo =$?",
            "version 1 is back\n[linux] =1",
        ),
        ("status", "last fault, of version 2 at "),
        ("log", " victim: rolled back to version 1"),
    ] {
        let output = session.shell(&format!("septum-ctl {command}"));
        let own = Vec::from_iter(output.lines().filter(|line| line.starts_with("[linux] ")));
        assert!(
            (own.join("\n") + "\n").contains(text),
            "{command}: {output}"
        );
    }
    assert_eq!(json(&mut session, "list")[0]["may"][3], "dump");
    assert_eq!(json(&mut session, "restart")["starts"], 6);
    let status = json(&mut session, "status");
    assert!(status["state"] == "running" && status["faults"] == 1 && status["version"] == 1);
    let fault = &status["last_fault"];
    assert!(fault["report"].as_str().unwrap().starts_with("stray write"));
    assert!(
        fault["registers"]
            .entries()
            .any(|(_, value)| *value == "0x5eed1e55")
    );
    assert!(
        json(&mut session, "log")
            .members()
            .any(|it| it["text"] == "victim: trying version 2")
    );
    assert_eq!(json(&mut session, "dump /tmp/core")["dump"], 1);
    let sums = session.shell("septum-ctl dump - | sha256sum; sha256sum </tmp/core");
    finish_undisturbed(session, 1);

    let core = works.project.path("logs/victim.core");
    let sum = Session::start(std::process::Command::new("sha256sum").arg(&core)).finish(0);
    assert_eq!(sums.matches(&sum[..64]).count(), 2, "{sums}");
    let program = platform.test_guests().join("patient.elf");
    assert!(examine(Some(&program), &core, &["backtrace"]).contains("middle"));
}

/// The payload has a whole kernel and initrd.
fn linux_updates_itself_and_confirms(platform: Platform) {
    let works = Works::new(
        platform,
        r#"<partition name="linux" cpus="0" memory="160MiB">
             <kernel path="builtin:linux" cmdline='quiet septum.run="septum-ctl update /dev/vda"'/>
             <update key="update.pub" size="48MiB" confirm="600s"/>
             <manages partition="linux" may="update"/>
           </partition>
           <disk name="new" size="48MiB" path="payload"><member partition="linux" perms="r"/></disk>"#,
    );
    let cmdline = r#"--cmdline=quiet septum.run="septum-ctl confirm""#;
    works.pack_from(
        "system.xml",
        7,
        &["--partition=linux", "--key=update.key", cmdline],
    );
    let mut session = works.boot(&[]);
    session.expect("[septum] linux: trying version 7");
    session.expect("[septum] linux: version 7 is confirmed");
    session.console('x');
    assert_eq!(session.finish(0).matches("is up").count(), 2);
}

on_platforms!([gicv2, sel4]: the_example_plays_its_script);
on_platforms!([gicv3, sel4, riscv]: every_command_works_in_text_and_in_json);
on_platforms!([gicv2]: linux_updates_itself_and_confirms);
