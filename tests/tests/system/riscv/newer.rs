//! What a board file can say of its harts beyond RV64GC, and what guests then get.

use septum_tests::{Platform, Session, on_platforms};

use super::{run_on, surveyor};
use crate::calls::{Callers, caller};
use crate::edited_board;

const RISCV: Platform = Platform::RISCV;

#[test]
fn a_guest_gets_the_extensions_that_are_listed_and_no_other() {
    let project = RISCV.project(&surveyor("guest", "1", "direct", "features;compact", ""));
    let run = |names: &str, cpu| {
        let board = edited_board(RISCV, &project, &[("_zba", &format!("{names}_zba"))]);
        run_on(board, &project, &["-cpu", cpu])
    };
    for names in ["", "_sstc_zicboz", "_zicbom_zkr_svpbmt"] {
        let output = run(names, "max").finish(0);
        let listed = String::from_iter(names.split('_').skip(1).map(|it| format!("{it} ")));
        assert!(
            output.contains(&format!("[guest] {listed}work\n")) && output.contains("compact: ok")
        );
    }
    assert!(
        run("_sstc", "rv64,sstc=false")
            .finish(1)
            .contains("lacks `sstc`")
    );
}

#[test]
fn only_a_guest_with_pmu_has_counters_and_they_start_afresh() {
    let with_pmu =
        surveyor("a", "1", "direct", "counters;reboot", "").replace("cpus=", "pmu='true' cpus=");
    let project =
        Platform::AIA.project(&(with_pmu + &surveyor("b", "2", "direct", "counters", "")));
    for (names, overflows) in [("_sstc", false), ("_sscofpmf_sstc", true)] {
        let board = edited_board(Platform::AIA, &project, &[("_sstc", names)]);
        let mut session = run_on(
            board,
            &project,
            &["-cpu", &format!("rv64,sscofpmf={overflows}")],
        );
        for _ in 0..2 {
            assert!(session.number_after("[a] 19 counters; counted ") >= 100_000);
            session.expect(&format!("overflows: {overflows}"));
        }
        session.see("[b] no counters; readable: false");
    }
}

/// QEMU's harts have 16, so this shows only that Septum does without the rest.
#[test]
fn eight_pmp_entries_are_enough() {
    let guest = surveyor(
        "guest",
        "1-2",
        "direct",
        "base;timer;harts;registers;delivery",
        RISCV.device().0,
    );
    let firmware = r#"<partition name="sandboxed" cpus="3" memory="8MiB">
                        <firmware path="builtin:rustsbi" policy="sandbox"/><kernel path="actor.elf" cmdline="say up"/>
                      </partition>"#;
    let project = RISCV.project(&(guest + firmware));
    let board = edited_board(RISCV, &project, &[("pmp_entries = 16", "pmp_entries = 8")]);
    let output = Session::start(&mut board.septum_run(&project.path("system.xml"))).finish(0);
    assert!(output.contains("delivery: ok") && output.contains("[sandboxed] up"));
}

fn a_device_has_one_owner_at_a_time(platform: Platform) {
    let clock = r#"<device name="rtc0" attachable="true"/>"#;
    let mut callers = Callers::ready(
        platform.boot(&(caller("a", "0", "", clock) + &caller("b", "1", "", clock))),
    );
    for (owner, other) in [("a", "b"), ("b", "a")] {
        callers.ask(owner, &[("call c6000100 0", "Ok(0)"), ("load 101010", "0")]);
        callers.ask(
            other,
            &[
                ("call c6000100 0", "Err(Busy)"),
                ("call c6000102 0 0 b 80", "Err(NotAttached)"),
            ],
        );
        callers.ask(
            owner,
            &[
                ("call c6000102 0 0 c 80", "Err(InvalidParameter)"),
                ("call c6000102 0 0 b 80", "Ok(0)"),
                ("store 101010 1", "()"),
                ("store 101008 0", "()"),
            ],
        );
        callers.ask(other, &[("hear b", "None")]);
        callers.ask(
            owner,
            &[
                ("hear b", "Some(b)"),
                ("call c6000101 0", "Ok(0)"),
                ("hear b", "None"),
            ],
        );
    }
    assert!(callers.stray("a", "load 101010").contains("0x101010"));
    callers.finish(1);
}

on_platforms!([riscv, aia]: a_device_has_one_owner_at_a_time);

/// The real hart has debug triggers, and the virtual one shows that it has none.
#[test]
fn firmware_has_the_vendors_csrs_that_are_listed() {
    let project = RISCV.project(
        r#"<partition name="p" cpus="1" memory="8MiB">
             <firmware path="rogue.elf"/><kernel path="warden.elf" cmdline="csrs"/>
           </partition>"#,
    );
    for (listed, seen) in [("", 0), ("{ number = 0x5c0 }", 1)] {
        let keys = format!("mmu = 'sv39'\nharmless_csrs = [0x5c0]\nfirmware_csrs = [{listed}]");
        let board = edited_board(
            RISCV,
            &project,
            &[("_zba_zbb", ""), ("mmu = \"sv48\"", &keys)],
        );
        let output = run_on(board, &project, &["-cpu", "thead-c906"]).finish(0);
        assert!(output.contains(&format!("csrs: {seen}\n")));
    }
}
