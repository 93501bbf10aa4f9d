//! Each right lets a manager do what it names, and nothing else.

use septum_tests::{Platform, on_platforms};

use super::{UPDATE, Works, beside_bystander, finish_undisturbed, hear, manager, patient};

fn a_manager_watches_stops_and_starts(platform: Platform) {
    let steps = "faults 1; status; start; faults 2; restart; stop; stop; log; dump; install 0";
    let victim = patient(platform, "1", "", "key; crash", "");
    let works = beside_bystander(
        platform,
        &(victim + &manager("manager", 2, "status,restart", steps)),
    );
    let mut session = works.boot(&[]);
    for life in 1..=2 {
        session.expect("[victim] version 0 is up");
        session.send("k");
        if life == 1 {
            hear(
                &mut session,
                &["victim: fault: stray write at 0x50000000, vCPU 0, pc "],
            );
            assert!(
                session
                    .expect("victim: faults 1, dumps 0")
                    .contains("=0x5eed1e55")
            );
            hear(&mut session, &["status victim: Ended, version 0, starts 1"]);
        }
    }
    hear(
        &mut session,
        &["restart victim: Running, version 0, starts 3"],
    );
    hear(
        &mut session,
        &["stop victim: Stopped, version 0, starts 3"; 2],
    );
    let log = session.expect("dump victim: refused: the manager has no right to that");
    hear(
        &mut session,
        &[
            "install victim: refused: the manager has no right to that",
            "done",
        ],
    );
    let log = Vec::from_iter(log.lines().filter(|line| line.starts_with("[manager] ")));
    assert!(
        log.iter()
            .all(|line| line.contains(" victim: ") || *line == "[manager] "),
        "{log:?}"
    );
    let count = |text| log.iter().filter(|line| line.contains(text)).count();
    assert_eq!(
        [count("fault: stray write"), count("victim: stopped")],
        [2, 1]
    );
    finish_undisturbed(session, 1);
}

/// The victim has everything that a manager could abuse, a dump included.
fn a_hostile_manager_gets_nothing_that_it_lacks(platform: Platform) {
    const RIGHTS: [&str; 4] = ["status", "restart", "update", "dump"];
    // There a call takes milliseconds.
    let tries = if platform.is_sel4() { 500 } else { 10_000 };
    for may in ["status,dump", "restart,update"] {
        let victim = patient(platform, "1", r#"dump="true""#, "crash", UPDATE);
        let steps = format!("sleep 300; attack {tries}");
        let works = beside_bystander(platform, &(victim + &manager("manager", 2, may, &steps)));
        let mut session = works.boot(&[]);
        for right in RIGHTS.iter().filter(|&right| !may.contains(right)) {
            hear(
                &mut session,
                &[&format!("without {right}: {tries} refused, 0 leaked\n")],
            );
        }
        hear(
            &mut session,
            &["after nonsense: heard true, 0 changes leaked"],
        );
        let output = finish_undisturbed(session, 1);
        assert_eq!(output.matches("version 0 is up").count(), 1);
        assert_eq!(output.matches("fault: ").count(), 1);
        assert!(
            output.matches("victim: refused: ").count() < tries / 4,
            "it floods the log"
        );
    }
}

fn a_pd_manages_too(platform: Platform) {
    let minder = format!(
        r#"<protection_domain name="minder" cpu="{}" priority="100" stack_size="0x8000">
             <program_image path="minder.elf"/>
             <manages partition="victim" may="status, restart" vaddr="0x2000_0000" id="0"/>
           </protection_domain>"#,
        platform.core(2)
    );
    let works = beside_bystander(
        platform,
        &(patient(platform, "1", "", "crash", "") + &minder),
    );
    let mut session = works.boot(&[]);
    for _ in 0..2 {
        session.expect("victim: fault: stray write");
    }
    assert_eq!(finish_undisturbed(session, 1).matches("is up").count(), 2);
}

/// Each has a mailbox of its own, and so rights of its own.
fn two_managers_keep_their_own_rights(platform: Platform) {
    let managers = manager("manager", 1, "status", "restart; faults 0; status")
        + &manager("other", 2, "restart", "status; restart");
    let works = Works::new(platform, &(patient(platform, "0", "", "", "") + &managers));
    let mut session = works.boot(&[]);
    for text in [
        "[manager] restart victim: refused",
        "[manager] status victim: Running",
        "[other] status victim: refused",
        "[other] restart victim: Running",
    ] {
        session.see(text);
    }
    session.console('x');
    session.finish(0);
}

on_platforms!([gicv2, gicv3, sel4, riscv, icicle]: a_manager_watches_stops_and_starts);
on_platforms!([gicv2, sel4, riscv]: a_hostile_manager_gets_nothing_that_it_lacks, a_pd_manages_too);
on_platforms!([gicv2]: two_managers_keep_their_own_rights);
