//! MSI and MSI-X. `tests/guests/src/bin/messenger.rs` explains the steps.

use septum_tests::{Platform, Session, on_platforms};

use crate::dma::{courier, notes};
use crate::stock_guests::interrupts;

on_platforms!([gicv2, gicv3]:
    no_device_raises_a_line_of_another_partition,
    a_message_takes_the_route_of_a_wired_line,
    linux_has_a_queue_for_each_vcpu,
);
on_platforms!([gicv2, gicv3]: a_device_without_messages_cannot_reach_the_doorbell);
on_platforms!([gicv3]: messages_are_set_up_in_a_sliver_of_a_critical_core);
on_platforms!([sel4]: a_v2m_frame_needs_no_calls_of_the_embedded_kernel);

fn messenger(name: &str, core: u32, delivery: &str, device: &str, steps: &str) -> String {
    format!(
        r#"<partition name="{name}" cpus="{core}" memory="8MiB" delivery="{delivery}">
             <kernel path="messenger.elf" cmdline="{steps}"/><device {device}/>
           </partition>"#
    )
}

fn boot(platform: Platform, body: &str) -> Session {
    platform.project(body).boot(platform.virtual_time())
}

/// With a v2m frame only one partition has messages, so the victim's line is a wired one.
fn no_device_raises_a_line_of_another_partition(platform: Platform) {
    let (victim, line) = match platform.gic {
        2 => (r#"name="edu0""#, 37),
        _ => (r#"name="edu0" msi="1""#, 128),
    };
    for delivery in ["checked", "fast"] {
        let attack = format!("await; take 1; write; forge 10000 {line}; take 1; done");
        let body = messenger("victim", 1, delivery, victim, "take 100; listen; take 1")
            + &messenger("rogue", 2, delivery, r#"name="edu1" msi="1""#, &attack)
            + &notes(&["victim", "rogue"]);
        let mut session = boot(platform, &body);
        session.expect(&format!("[victim] line {line} takes "));
        // QEMU gives `edu`'s DMA no sender, so its ITS drops even that of a partition's own line.
        assert_eq!(
            session.number_after("[rogue] a write brings "),
            u64::from(platform.gic == 2)
        );
        session.expect("[rogue] forged 10000, and took 0");
        session.expect("[victim] heard 0");
        session.expect(&format!("[victim] line {line} takes "));
        assert!(!session.finish(0).contains("fault"));
    }
}

fn a_device_without_messages_cannot_reach_the_doorbell(platform: Platform) {
    let doorbell = if platform.gic == 2 {
        "8020040"
    } else {
        "8090040"
    };
    let body = messenger("victim", 1, "fast", r#"name="edu0" msi="1""#, "take 1")
        + &courier(
            "rogue",
            2,
            "",
            r#"<device name="edu1"/>"#,
            &format!("scan; write {doorbell}; hang"),
        )
        + &courier("direct", 3, "", "", &format!("store {doorbell} 50"))
        + &notes(&["victim", "rogue", "direct"]);
    let mut session = boot(platform, &body);
    session.see("[victim] line ");
    session.see("capability 0");
    session.see(&format!(
        "rogue: fault: stray DMA write at 0x{doorbell} by edu1"
    ));
    session.see(&format!("direct: fault: stray write at 0x{doorbell}"));
    session.finish(1);
}

/// Under `--count-instructions` a tick is an instruction.
fn a_message_takes_the_route_of_a_wired_line(platform: Platform) {
    let cost = |delivery, device| {
        let body = messenger("a", 1, delivery, device, "take 20") + &notes(&["a"]);
        let mut session = platform.project(&body).boot(&["--count-instructions"]);
        let cost = session.number_after(" takes ");
        session.finish(0);
        cost
    };
    let (pin, message) = (r#"name="edu0""#, r#"name="edu0" msi="1""#);
    let [wired, fast, checked] = [
        cost("fast", pin),
        cost("fast", message),
        cost("checked", message),
    ];
    println!("fast: {wired} wired, {fast} by message; checked: {checked}");
    // An edge is deactivated at once, which a level is not.
    assert!(fast <= wired + 12, "{fast} against {wired}");
    assert!(checked > fast + 400, "{checked} against {fast}");
}

fn linux_has_a_queue_for_each_vcpu(platform: Platform) {
    let delivery = if platform.gic == 2 { "checked" } else { "fast" };
    let mut session = platform.boot(&format!(
        r#"<partition name="linux" cpus="1-3" memory="192MiB" delivery="{delivery}">
             <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/><device name="nvme0" msi="4"/>
           </partition>"#
    ));
    for life in 0..2 {
        session.expect("linux# ");
        session.shell("until [ -b /dev/nvme0n1 ]; do sleep 1; done");
        for vcpu in 0..3 {
            let read = "dd if=/dev/nvme0n1 of=/dev/null bs=4k count=50 iflag=direct";
            assert!(
                session
                    .shell(&format!("taskset {} {read}", 1 << vcpu))
                    .contains("50+0 records out")
            );
            let counts = interrupts(&mut session, &format!("nvme0q{}", vcpu + 1));
            assert!(
                counts[vcpu] > 0 && counts[vcpu] == counts[..3].iter().sum::<u64>(),
                "{counts:?}"
            );
        }
        if life == 0 {
            session.send("cat /dev/nvme0n1 >/dev/null & echo b >/proc/sysrq-trigger\n");
            session.expect("linux: reset itself");
        }
    }
    session.console('x');
    assert_eq!(session.counts("linux").refused, 0);
    session.finish(0);
}

fn messages_are_set_up_in_a_sliver_of_a_critical_core(platform: Platform) {
    let others = String::from_iter((1..4).map(|it| crate::actor(&format!("p{it}"), it, "say up")));
    let body = messenger("a", 0, "checked", r#"name="edu0" msi="1""#, "take 100") + &others;
    let body = body.replace(" cpus=", r#" critical="true" cpus="#) + &notes(&["a"]);
    let mut session = boot(platform, &body);
    session.expect("[a] line 128 takes ");
    session.finish(0);
}

fn a_v2m_frame_needs_no_calls_of_the_embedded_kernel(platform: Platform) {
    let device = r#"name="edu0" msi="1" dma="unprotected""#;
    let mut session =
        platform.boot(&(messenger("a", 1, "checked", device, "take 100") + &notes(&["a"])));
    session.expect("[a] line 80 takes ");
    session.finish(0);
}
