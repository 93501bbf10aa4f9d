//! The console's keys, and the brokers' counts.

use septum_tests::{Platform, on_each_architecture, on_each_platform, on_platforms};

use crate::{actor, await_alarms};

fn keys_go_to_the_chosen_partition(platform: Platform) {
    let listener = |name, cpu| actor(name, cpu, "say ready; key; key; key");
    let first = listener("a", 0).replace("<partition ", r#"<partition critical="true" "#);
    let mut session = platform.boot(&[first, listener("b", 1), listener("c", 2)].concat());
    for name in ["a", "b", "c"] {
        session.see(&format!("[{name}] ready"));
    }
    // Input starts at the first partition that is not critical.
    session.send("u");
    session.expect("[b] key u");
    for (command, key, name) in [
        ('n', 'v', 'c'),
        ('n', 'w', 'a'),
        ('2', 'x', 'c'),
        ('0', 'y', 'a'),
    ] {
        session.console(command);
        session.send(&key.to_string());
        session.expect(&format!("[{name}] key {key}"));
    }
    session.console('x');
    assert_eq!(
        session.finish(0).matches("] key ").count(),
        5,
        "a key went to two partitions"
    );
}

fn counts_follow_the_interrupts(platform: Platform) {
    for delivery in ["checked", "fast"] {
        let mut session = platform.boot(&format!(
            r#"<partition name="control" cpus="0" memory="16MiB" delivery="{delivery}">
                 <kernel path="builtin:control-loop"/>
                 <device name="rtc0"/>
               </partition>"#
        ));
        await_alarms(&mut session);
        session.send(" ");
        let periods = session.number_after("periods ");
        session.console('c');
        let counts = session.counts("control");
        assert!(
            counts.recorded >= periods && counts.delivered >= periods,
            "{counts:?}"
        );
        assert_eq!(counts.refused, 0);

        session.send("q");
        session.expect("[septum] control: powered off");
        assert!(session.counts("control").delivered >= counts.delivered);
        session.finish(0);
    }
}

fn control_loop_needs_no_device(platform: Platform) {
    let mut session = platform.boot(
        r#"<partition name="control" cpus="2" memory="16MiB">
             <kernel path="builtin:control-loop"/>
           </partition>"#,
    );
    assert!(session.number_after("periods ") > 0);
    assert_eq!(session.number_after("alarms "), 0);
    session.send("q");
    session.finish(0);
}

/// On RISC-V the timer never passes the broker, and a device does so only when it is `checked`.
fn counts_follow_the_plic(platform: Platform) {
    for delivery in ["checked", "direct"] {
        let mut session = platform.boot(&format!(
            r#"<partition name="control" cpus="0" memory="16MiB" delivery="{delivery}">
                 <kernel path="builtin:control-loop"/>
                 <device name="rtc0"/><device name="uart0"/>
               </partition>"#
        ));
        await_alarms(&mut session);
        session.send("q");
        session.expect("[septum] control: powered off");
        let counts = session.counts("control");
        assert_eq!(counts.delivered >= 3, delivery == "checked", "{counts:?}");
        assert_eq!((counts.recorded, counts.refused), (counts.delivered, 0));
        session.finish(0);
    }
}

on_each_architecture!(
    keys_go_to_the_chosen_partition,
    control_loop_needs_no_device
);
on_each_platform!(counts_follow_the_interrupts);
on_platforms!([riscv]: counts_follow_the_plic);
