//! Payloads that are taken, refused and rolled back.

use septum_tests::{Platform, on_platforms};

use super::{
    ALL_RIGHTS, UPDATE, Works, beside_bystander, finish_undisturbed, hear, manager, patient,
};

fn installs(count: usize) -> String {
    Vec::from_iter((0..count).map(|number| format!("install {number}"))).join(";")
}

fn a_bad_payload_is_refused_by_name_and_a_good_one_runs(platform: Platform) {
    let update = UPDATE.replace("/>", r#" version="4"/>"#);
    let victim = patient(platform, "1", "", "", &update);
    let steps = installs(14) + "; restart";
    let works = beside_bystander(
        platform,
        &(victim + &manager("manager", 2, "update,restart", &steps)),
    );
    let good = works.pack(5, "confirm");
    let flipped = |at: usize| {
        let mut bytes = good.clone();
        bytes[at] ^= 1;
        bytes
    };
    works.keygen("other.key");
    works.project.write("large", &"x".repeat(300 << 10));
    let usual = ["--partition=victim", "--key=update.key"];
    let cases = [
        (b"#!/bin/sh\n".repeat(99), "this is not a payload"),
        (flipped(8), "of an unknown format"),
        (flipped(24), "altered, or has another key"),
        (flipped(good.len() / 2), "the payload is altered\n"),
        (good[..100].into(), "cut short"),
        (good[..good.len() - 1].into(), "cut short"),
        (
            works.pack_otherwise(
                ("update.pub", "other.pub"),
                5,
                &[usual[0], "--key=other.key"],
            ),
            "has another key",
        ),
        (
            works.pack_otherwise(("victim", "twin"), 5, &["--partition=twin", usual[1]]),
            "for another partition",
        ),
        (
            works.pack_otherwise(("5MiB", "6MiB"), 5, &usual),
            "for another configuration",
        ),
        (
            works.pack_otherwise(
                ("256KiB", "1MiB"),
                5,
                &[usual[0], usual[1], "--initrd=large"],
            ),
            "too large",
        ),
        (
            works.pack_otherwise((r#"version="4""#, ""), 3, &usual),
            "older",
        ),
        (
            works.pack_otherwise((r#"version="4""#, ""), 4, &usual),
            "older",
        ),
    ];
    let payloads = cases.iter().map(|(bytes, _)| bytes.clone());
    works.give(&Vec::from_iter(
        payloads.chain([good.clone(), good.clone()]),
    ));

    let mut session = works.boot(&[]);
    for (_, why) in &cases {
        hear(&mut session, &["install victim: refused: "]);
        let line = session.expect("\n") + "\n";
        assert!(line.contains(why), "{line} for {why}");
    }
    // So the old guest has had one life until now.
    hear(
        &mut session,
        &["install victim: Running, version 5, starts 2"],
    );
    hear(
        &mut session,
        &["install victim: refused: the payload is older"],
    );
    hear(
        &mut session,
        &["restart victim: Running, version 5, starts 3"],
    );
    let output = finish_undisturbed(session, 0);
    assert_eq!(output.matches("[victim] version 4 is up").count(), 1);
    assert!(output.contains("[septum] victim: version 5 is confirmed"));
}

/// `on_fault` and `on_reset` would each leave it stopped.
fn a_guest_that_fails_its_trial_gives_way_to_the_last_good_one(platform: Platform) {
    let update = UPDATE.replace("20s", "2s");
    let victim = patient(platform, "1", r#"on_reset="stop" dump="true""#, "", &update);
    let steps = installs(6) + "; dump; install 6; status; dump";
    let works = beside_bystander(
        platform,
        &(victim + &manager("manager", 2, ALL_RIGHTS, &steps)),
    );
    let trials = [
        (1, "crash", "fault: stray write", 0),
        (1, "confirm", "", 1),
        (3, "", "fault: did not confirm its update", 1),
        (4, "reset", "reset itself", 1),
        (2, "confirm", "", 2),
        (6, "off", "powered off", 2),
        (7, "crash", "fault: stray write", 2),
    ];
    works.give(&trials.map(|(version, steps, ..)| works.pack(version, steps)));
    let mut session = works.boot(platform.virtual_time());
    for (version, _, failure, then) in trials {
        session.expect(&format!("[septum] victim: trying version {version}\n"));
        if failure.is_empty() {
            session.expect(&format!("[septum] victim: version {version} is confirmed"));
        } else {
            session.expect(&format!("[septum] victim: {failure}"));
            // The image's symbols would be wrong.
            assert!(!session.expect("\n").contains('('));
            session.expect(&format!("[septum] victim: rolled back to version {then}\n"));
        }
        hear(
            &mut session,
            &[&format!("install victim: Running, version {then},")],
        );
    }
    hear(
        &mut session,
        &["victim: faults 3, dumps 3", "victim: dump 3 has 524"],
    );
    finish_undisturbed(session, 1);
}

fn an_update_holds_the_guest_up_no_longer_than_a_restart(platform: Platform) {
    let victim = patient(platform, "0", "", "gap", UPDATE);
    let clock =
        r#"<shared_memory name="clock" size="4KiB"><member partition="victim"/></shared_memory>"#;
    let steps = "sleep 20; restart; sleep 20; install 0; sleep 20";
    let works = Works::new(
        platform,
        &(victim + clock + &manager("manager", 1, "restart,update", steps)),
    );
    works.give(&[works.pack(1, "confirm; gap")]);
    let mut session = works.boot(platform.virtual_time());
    let [_, restart, update] = [(); 3].map(|()| session.number_after("[victim] gap "));
    println!("a restart takes {restart} instructions, and an update {update}");
    assert!(update * 10 <= restart * 11, "{update} against {restart}");
    session.console('x');
    session.finish(0);
}

/// Every seventh guest crashes. Returns what the manager says of its deaths.
fn marathon(platform: Platform, count: u64) -> String {
    let victim = patient(platform, "1", r#"dump="true""#, "", UPDATE);
    let memory = format!(r#"memory="{}MiB""#, 8 + count / 16);
    let manager = manager("manager", 2, "update", &format!("marathon {count}"))
        .replace(r#"memory="8MiB""#, &memory);
    let notes =
        r#"<shared_memory name="notes" size="4KiB"><member partition="manager"/></shared_memory>"#;
    let works = beside_bystander(platform, &(victim + &manager + notes));
    let pack = |version| works.pack(version, if version % 7 == 0 { "crash" } else { "confirm" });
    works.give(&Vec::from_iter((1..=count).map(pack)));
    let mut septum = platform.septum("run", &works.project.path("system.xml"));
    let mut session = septum_tests::Session::start(septum.args(["--timeout", "3000"]));
    for version in (1..=count).filter(|version| version % 7 != 0) {
        session.expect(&format!("[septum] victim: version {version} is confirmed"));
    }
    hear(
        &mut session,
        &[&format!("{count} updates, {} rolled back; ", count / 7)],
    );
    let deaths = session.expect("\n");
    assert!(!deaths.contains("in 0 laps"), "{deaths}");
    let output = finish_undisturbed(session, 1);
    assert!(!output.contains("refused: "));
    deaths
}

fn the_manager_may_die_at_any_step(platform: Platform) {
    marathon(platform, 24);
}

#[test]
#[ignore = "`make soak` runs it"]
fn a_thousand_updates() {
    for platform in [Platform::GICV2, Platform::RISCV] {
        println!("{}", marathon(platform, 1_000));
    }
}

on_platforms!([gicv2, gicv3, sel4, riscv, icicle]: a_bad_payload_is_refused_by_name_and_a_good_one_runs);
on_platforms!([gicv2, sel4, riscv]:
    a_guest_that_fails_its_trial_gives_way_to_the_last_good_one,
    an_update_holds_the_guest_up_no_longer_than_a_restart,
);
on_platforms!([gicv2, sel4]: the_manager_may_die_at_any_step);
