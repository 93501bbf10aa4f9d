//! A guest that reaches outside its partition is stopped, and its neighbour goes on.

use septum_tests::{Platform, on_each_platform};

use crate::{actor, await_alarms};

const NEIGHBOUR: &str = r#"
    <partition name="control" cpus="0" memory="16MiB">
      <kernel path="builtin:control-loop"/>
      <device name="rtc0"/>
    </partition>"#;

/// `step` must be reported with its address, with `cause`, and with a pc that starts with `pc`.
fn is_stopped(platform: Platform, step: &str, address: &str, cause: &str, pc: &str) {
    let stray = actor("stray", 1, &format!("say before; {step} {address}"));
    let mut session = platform.boot(&[NEIGHBOUR, &stray].concat());
    session.see("[stray] before");
    let report = session.line_after("[septum] stray: fault: ");
    for part in [address, cause, &format!("pc {pc}")] {
        assert!(report.contains(part), "the report lacks {part:?}");
    }

    await_alarms(&mut session);
    session.send("q");
    session.see("[septum] control: powered off");
    session.console('x');
    let output = session.finish(1);
    assert!(!output.contains("[stray] done") && !output.contains("control: fault"));
}

fn store_past_its_ram(platform: Platform) {
    is_stopped(platform, "store", "0x41000000", "write", "0x402");
}

fn load_from_a_neighbours_device(platform: Platform) {
    is_stopped(platform, "load", "0x9010000", "read", "0x402");
}

fn jump_out_of_its_ram(platform: Platform) {
    is_stopped(platform, "jump", "0x50000000", "fetch", "0x50000000");
}

fn its_own_ram_and_device_are_no_fault(platform: Platform) {
    let steps = "load 0x40fffffc; store 0x40fffffc; load 0x40fffffc; load 0x9010fe0";
    let owner =
        actor("owner", 1, steps).replace("</partition>", r#"<device name="rtc0"/></partition>"#);
    let mut session = platform.boot(&owner);
    // The last is the PL031's part number.
    for value in ["0x0", "0xbad", "0x31"] {
        session.expect(&format!("[owner] loaded {value}\n"));
    }
    session.finish(0);
}

fn equal_addresses_are_different_memory(platform: Platform) {
    let writer = actor(
        "writer",
        0,
        "store 0x40800000; say stored; key; load 0x40800000",
    );
    let reader = actor("reader", 1, "say ready; key; load 0x40800000");
    let mut session = platform.boot(&[writer, reader].concat());
    session.see("[writer] stored");
    session.see("[reader] ready");
    session.send("k");
    session.see("[writer] loaded 0xbad");
    session.console('1');
    session.send("k");
    session.see("[reader] loaded 0x0\n");
    session.finish(0);
}

on_each_platform!(
    store_past_its_ram,
    load_from_a_neighbours_device,
    jump_out_of_its_ram,
    its_own_ram_and_device_are_no_fault,
    equal_addresses_are_different_memory,
);
