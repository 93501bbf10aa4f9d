//! A guest that reaches outside its partition is stopped, and its neighbour goes on.

use septum_tests::{Platform, on_each_architecture, on_each_platform};

use crate::{actor, actor_at_ram_start, await_alarms, code_prefix};

/// `step` must be reported with its address, with `cause`, and with a pc that starts with `pc`.
fn is_stopped(platform: Platform, step: &str, address: u64, cause: &str, pc: &str) {
    let (address, (device, _)) = (format!("{address:#x}"), platform.device());
    let stray = actor_at_ram_start(
        platform,
        "stray",
        1,
        &format!("say before; {step} {address}"),
    );
    let mut session = platform.boot(&format!(
        r#"<partition name="control" cpus="0" memory="16MiB">
             <kernel path="builtin:control-loop"/>{device}
           </partition>{stray}"#
    ));
    session.see("[stray] before");
    let report = session.line_after("[septum] stray: fault: ");
    for part in [&address, cause, &format!("pc {pc}")] {
        assert!(report.contains(part), "the report lacks {part:?}");
    }

    // The Icicle has no clock to give it.
    if platform.is_icicle() {
        assert!(session.number_after("periods ") > 0);
    } else {
        await_alarms(&mut session);
    }
    session.send("q");
    session.see("[septum] control: powered off");
    session.console('x');
    let output = session.finish(1);
    assert!(!output.contains("[stray] done") && !output.contains("control: fault"));
}

fn store_past_its_ram(platform: Platform) {
    let end = platform.ram() + (16 << 20);
    is_stopped(platform, "store", end, "write", &code_prefix(platform));
}

fn load_from_a_neighbours_device(platform: Platform) {
    let (_, address) = platform.device();
    is_stopped(platform, "load", address, "read", &code_prefix(platform));
}

fn jump_out_of_its_ram(platform: Platform) {
    is_stopped(platform, "jump", 0x5000_0000, "fetch", "0x50000000");
}

fn its_own_ram_and_device_are_no_fault(platform: Platform) {
    // A 16550's line status, a Goldfish RTC's interrupt enable, and a PL031's part number.
    let (offset, expected) = match platform {
        _ if platform.is_icicle() => (0x14, "0x60"),
        _ if platform.is_riscv() => (0x10, "0x0"),
        _ => (0xfe0, "0x31"),
    };
    let ((device, address), last) = (platform.device(), platform.ram() + (16 << 20) - 4);
    let steps = format!(
        "load {last:x}; store {last:x}; load {last:x}; load {:x}",
        address + offset
    );
    let owner = actor_at_ram_start(platform, "owner", 1, &steps);
    let mut session =
        platform.boot(&owner.replace("</partition>", &format!("{device}</partition>")));
    for value in ["0x0", "0xbad", expected] {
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

on_each_architecture!(
    store_past_its_ram,
    load_from_a_neighbours_device,
    jump_out_of_its_ram,
    its_own_ram_and_device_are_no_fault,
);
on_each_platform!(equal_addresses_are_different_memory);
