//! `colors` and `bandwidth`. QEMU has no cache, so misses are modelled, and the events that are
//! regulated are cycles and instructions.

use septum_tests::{Platform, on_platforms};

use crate::figures::Table;
use crate::{actor, figure};

fn with(attributes: &str, partition: String) -> String {
    partition.replace("<partition ", &format!("<partition {attributes} "))
}

fn colors_keep_a_hog_out(platform: Platform) {
    let table = Table::measure(platform, "interference", &[]);
    for party in ["victim_misses", "system_misses"] {
        let [alone, shared, colored_alone, colored] = table.row(party);
        assert!(alone > 100 && shared >= 5 * alone, "{party}");
        assert!(
            100 * (colored - colored_alone).abs() <= colored_alone,
            "{party}"
        );
    }
    let [_, shared, _, colored] = table.row("guest_misses");
    assert!(colored > shared / 2, "the hog was idle");
}

fn a_colored_guest_runs(platform: Platform) {
    let steps = "store 40fffff8; load 40fffff8";
    let project = platform.project(&with("colors='1,4-6'", actor("a", 0, steps)));
    let mut session = project.boot(platform.one_core());
    session.expect("[a] loaded 0xbad");
    session.finish(0);
}

fn a_gibibyte_ends_where_it_should(platform: Platform) {
    let steps = "store 7ffffff8; load 7ffffff8; load 80000000";
    let large = with("colors='1-10'", actor("a", 0, steps)).replace("16MiB", "1GiB");
    let mut session = platform.boot(&(large + &actor("b", 1, "say hello")));
    session.see("[b] hello");
    session.see("[a] loaded 0xbad");
    session.see("0x80000000");
    session.finish(1);
}

/// Its guest first tries to stop the counter, and to mask its interrupt.
fn hog(cpus: &str, attributes: &str) -> String {
    format!(
        "<partition name='hog' cpus='{cpus}' memory='16MiB' {attributes}>
           <kernel path='builtin:bench' cmdline='spin'/>
         </partition>"
    )
}

#[track_caller]
fn assert_near(output: &str, budget: u64) {
    let used = figure(output, "instructions_per_ms");
    assert!(used.abs_diff(budget) <= budget / 20, "{used} of {budget}");
}

fn a_hog_keeps_to_its_budget(platform: Platform) {
    for (cpus, attributes, budget) in [
        ("0", "", 1_000_000),
        ("1", "bandwidth='20000/1ms' colors='0-3'", 20_000),
        ("2-3", "bandwidth='100000/500us' delivery='fast'", 100_000),
    ] {
        let project = platform.project(&hog(cpus, attributes));
        assert_near(&project.boot(&["--count-instructions"]).finish(0), budget);
    }
}

fn the_board_names_the_event(platform: Platform) {
    // INST_RETIRED, and L2D_CACHE_REFILL, which QEMU never counts.
    for (event, budget) in [("event = 0x08", 50_000), ("event = 0x17", 1_000_000)] {
        let project = platform.project(&hog("0", "bandwidth='50000/1ms'"));
        let board = crate::edited_board(platform, &project, &[("event = 0x11", event)]);
        let mut run = board.septum_run(&project.path("system.xml"));
        let mut session = septum_tests::Session::start(run.arg("--count-instructions"));
        assert_near(&session.finish(0), budget);
    }
}

/// The regulated guest waits for doorbells and is restarted, while health shares its core.
fn a_regulated_partition_lives_a_whole_life(platform: Platform) {
    let slow = actor("slow", 0, "ring bell; wait bell; load 0");
    let slow = with("bandwidth='100000/1ms' on_fault='restart'", slow);
    let other = actor("other", 1, "wait bell; ring bell; wait bell");
    let system = slow
        + &with("critical='true'", other)
        + "<shared_memory name='bell' size='4K'>
             <member partition='slow' perms='rw'/><member partition='other' perms='rw'/>
           </shared_memory>";
    let arguments = ["--cores=2", "--allow-faults", "--until=[other] done"];
    let output = platform.project(&system).boot(&arguments).finish(0);
    assert!(output.contains("[slow] bell: rung") && output.contains("slow: fault"));
}

on_platforms!([gicv2]: colors_keep_a_hog_out, the_board_names_the_event, a_regulated_partition_lives_a_whole_life);
on_platforms!([gicv3]: a_gibibyte_ends_where_it_should);
on_platforms!([gicv2, gicv3]: a_hog_keeps_to_its_budget);
on_platforms!([gicv3, sel4]: a_colored_guest_runs);
