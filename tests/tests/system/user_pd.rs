//! A user's PD beside partitions: the one in `examples/user-pd`.

use septum_tests::{Platform, Session, built, on_each_platform, repository};

use crate::actor;

fn the_example_plays_its_script(platform: Platform) {
    let mut septum = platform.septum_run(&repository("examples/user-pd.xml"));
    let mut session = Session::start(&mut septum);
    session.close_input();
    for total in ["0x40", "0x42"] {
        session.expect(&format!("[linux] mailbox: rung\n[linux] {total}\n"));
    }
    session.finish(0);
}

/// The meter on `cpu`, and a guest on core 0 with more attributes for its membership.
fn with_meter(platform: Platform, cpu: u32, steps: &str, member: &str) -> Session {
    platform.boot(&format!(
        r#"{}<protection_domain name="meter" cpu="{cpu}" priority="100">
             <program_image path="{}"/>
           </protection_domain>
           <shared_memory name="m" size="4KiB" cached="false">
             <member partition="a" {member}/>
             <member pd="meter" vaddr="0x2000_0000" id="0"/>
           </shared_memory>"#,
        actor("a", 0, steps),
        built("examples/user-pd.elf").display(),
    ))
}

fn rings_go_both_ways_from_any_core(platform: Platform) {
    let steps = "write m 0 40; ring m; wait m; read m 8; write m 8 0; \
                 write m 0 2; ring m; wait m; read m 8; listen m";
    for cpu in [0, 3] {
        let mut session = with_meter(platform, cpu, steps, "");
        for line in ["m: rung", "read 0x40", "m: rung", "read 0x42", "m: silent"] {
            session.expect(&format!("[a] {line}\n"));
        }
        session.finish(0);
    }
}

fn a_guest_without_notify_cannot_ring_the_pd(platform: Platform) {
    let steps = "write m 0 40; ring m; listen m; read m 8";
    let mut session = with_meter(platform, 0, steps, r#"notify="false""#);
    session.expect("[a] m: silent\n[a] read 0x0\n");
    session.finish(0);
}

on_each_platform!(
    the_example_plays_its_script,
    rings_go_both_ways_from_any_core,
    a_guest_without_notify_cannot_ring_the_pd,
);
