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

/// Three guests print at once, in fits and starts, and one redraws its line.
fn no_line_is_repeated_or_has_a_prefix_in_its_middle(platform: Platform) {
    let pause = "listen m";
    let steps = [
        format!("emit 41 20; {pause}; emit 42 20; {pause}; emit 0d43 20; say ."),
        format!("emit 44440a 40; {pause}; emit 44440a 40; {pause}; emit 44440a 40"),
        format!("emit 45 300; {pause}; emit 46 300; say ."),
    ];
    let names = ["a", "b", "c"];
    let members = names
        .map(|name| format!(r#"<member partition="{name}"/>"#))
        .concat();
    let guests = String::from_iter((0..3).map(|at| actor(names[at], at as u32, &steps[at])));
    let system =
        format!(r#"{guests}<shared_memory name="m" size="4KiB">{members}</shared_memory>"#);
    let output = platform.boot(&system).finish(0);
    let lines = || output.lines().filter(|line| !line.starts_with("[septum] "));
    assert!(lines().all(|line| line.starts_with('[') && line.matches('[').count() == 1));
    let count = |letter| {
        lines()
            .map(|line| line.matches(letter).count())
            .sum::<usize>()
    };
    assert_eq!(
        ['A', 'B', 'C', 'D', 'E', 'F'].map(count),
        [32, 32, 32, 384, 768, 768]
    );
    assert_eq!(output.matches("[b] DD\n").count(), 192);
}

on_platforms!([gicv2, riscv, sel4]: no_line_is_repeated_or_has_a_prefix_in_its_middle);
on_each_architecture!(
    keys_go_to_the_chosen_partition,
    control_loop_needs_no_device
);
on_each_platform!(counts_follow_the_interrupts);
on_platforms!([riscv]: counts_follow_the_plic);
