//! `<shared_memory>` and its doorbells.

use septum_tests::{Platform, on_each_architecture, on_platforms};

use crate::actor;

/// A shared memory of the partitions `a` and `b`, with more attributes for `b`.
fn shared(b: &str) -> String {
    format!(
        r#"<shared_memory name="m" size="64KiB" cached="false">
             <member partition="a" perms="rw"/>
             <member partition="b" {b}/>
           </shared_memory>"#
    )
}

/// Where `b` asks to have it. On RISC-V that must be in the board's RAM.
fn address(platform: Platform) -> u64 {
    if platform.is_riscv() {
        0x9000_0000
    } else {
        0x3000_0000
    }
}

fn data_and_rings_go_both_ways(platform: Platform) {
    let a = "until m 0 1; write m fff8 aa; ring m; wait m; read m 10; listen m";
    let b =
        "describe; read m fff8; write m 0 1; wait m; read m fff8; write m 10 bb; ring m; listen m";
    let address = address(platform);
    let memory = shared(&format!(r#"perms="rw" vaddr="{address}""#));
    let mut session = platform.boot(&[actor("a", 0, a), actor("b", 1, b), memory].concat());
    for text in [
        &format!("[b] m: 0x10000 bytes, rw, at {address:#x}"),
        "[b] read 0x0",
        "[b] m: rung",
        "[b] read 0xaa",
    ] {
        session.expect(text);
    }
    // One ring is one interrupt, and none for the ringer.
    for text in [
        "[a] m: rung",
        "[a] read 0xbb",
        "[a] m: silent",
        "[b] m: silent",
    ] {
        session.see(text);
    }
    session.finish(0);
}

/// The kernel rings these by itself.
fn a_route_takes_each_ring_once(platform: Platform) {
    let a = "until m 0 1; ring m; wait m; ring m; wait m; listen m";
    let b = "write m 0 1; wait m; ring m; wait m; ring m; listen m";
    for delivery in ["fast", "direct"] {
        let members = [actor("a", 0, a), actor("b", 1, b)].concat();
        let members = members.replace("<partition ", &format!("<partition delivery='{delivery}' "));
        let mut session = platform.boot(&(members + &shared(r#"perms="rw""#)));
        let text = session.finish(0);
        for name in ["a", "b"] {
            let count = |word: &str| text.matches(&format!("[{name}] m: {word}")).count();
            assert_eq!((count("rung"), count("silent")), (2, 1), "{delivery}");
        }
    }
}

on_platforms!([gicv2, gicv3]: a_route_takes_each_ring_once);

fn a_ring_reaches_every_other_member(platform: Platform) {
    let members = ["a", "b", "c"].map(|name| format!(r#"<member partition="{name}" perms="rw"/>"#));
    let mut session = platform.boot(&format!(
        r#"{}{}{}<shared_memory name="m" size="4KiB" cached="false">{}</shared_memory>"#,
        actor("a", 0, "until m 0 1; until m 8 1; ring m"),
        actor("b", 1, "write m 0 1; wait m"),
        actor("c", 2, "write m 8 1; wait m"),
        members.concat(),
    ));
    session.see("[b] m: rung");
    session.see("[c] m: rung");
    session.finish(0);
}

fn a_member_without_notify_is_rung_but_cannot_ring(platform: Platform) {
    let a = actor("a", 0, "until m 0 1; listen m; ring m");
    let b = actor("b", 1, "ring m; write m 0 1; wait m");
    let mut session = platform.boot(&[a, b, shared(r#"perms="rw" notify="false""#)].concat());
    session.see("[a] m: silent");
    session.see("[b] m: rung");
    session.finish(0);
}

fn a_read_only_member_reads_but_cannot_write(platform: Platform) {
    let a = actor("a", 0, "write m 8 aa; key; read m 8");
    let b = actor("b", 1, "describe; until m 8 aa; say reading; write m 8 bb");
    let address = address(platform);
    let memory = shared(&format!(r#"perms="r" vaddr="{address}""#));
    let mut session = platform.boot(&[a, b, memory].concat());
    session.see(&format!("[b] m: 0x10000 bytes, r, at {address:#x}"));
    session.see("[b] reading");
    assert!(
        session
            .line_after("[septum] b: fault: ")
            .contains(&format!("{:x}", address + 8))
    );
    session.send("k");
    session.see("[a] read 0xaa");
    session.see("[septum] a: powered off");
    session.console('x');
    assert!(!session.finish(1).contains("[b] done"));
}

fn linux_user_space_is_a_member(platform: Platform) {
    let mut session = platform.boot(&format!(
        r#"<partition name="linux" cpus="1" memory="256MiB">
             <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/>
           </partition>
           {}
           <shared_memory name="m" size="4KiB" cached="false">
             <member partition="linux" perms="rw"/>
             <member partition="peer" perms="rw"/>
           </shared_memory>
           <shared_memory name="news" size="4KiB" cached="false">
             <member partition="linux" perms="r" notify="false"/>
             <member partition="peer" perms="rw"/>
           </shared_memory>"#,
        actor(
            "peer",
            0,
            "write news 0 cc; wait m; read m 8; listen m; listen news; key; ring m"
        ),
    ));
    session.expect("linux# ");
    for (command, answer) in [
        ("list", "m: 4096 bytes, rw"),
        ("list", "news: 4096 bytes, r,"),
        ("read news 0", "0xcc"),
        ("write news 0 1", "news is read-only"),
        ("read m 4088", "0x0"),
        ("read m 4096", "offset 4096 is past the end"),
        ("read m 4", "not a multiple of 8"),
        ("write m 0 many", "many is not a 64-bit number"),
        ("telemetry", "no shared memory holds telemetry"),
        ("read m", "usage: "),
    ] {
        let output = session.shell(&format!("septum-shm {command}"));
        assert!(output.contains(answer), "{command}: {output}");
    }

    session.shell("septum-shm write m 8 0x1122334455667788; septum-shm ring news");
    session.send("septum-shm ring m; septum-shm wait m\n");
    for text in [
        "m: rung",
        "read 0x1122334455667788",
        "m: silent",
        "news: silent",
    ] {
        session.see(&format!("[peer] {text}"));
    }
    session.see("[linux] m: waiting");
    session.console('1');
    session.send("k");
    session.expect("[linux] m: rung");
    session.console('x');
    session.finish(0);
}

on_each_architecture!(
    data_and_rings_go_both_ways,
    a_ring_reaches_every_other_member,
    a_member_without_notify_is_rung_but_cannot_ring,
    a_read_only_member_reads_but_cannot_write,
);
on_platforms!([gicv2, gicv3, sel4, riscv, aia]: linux_user_space_is_a_member);
