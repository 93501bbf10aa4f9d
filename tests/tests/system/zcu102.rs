//! The ZCU102, on QEMU's model of it.

use septum_tests::{Platform, Session, on_platforms, repository};

use crate::{actor, await_alarms};

fn zcu102(platform: Platform) -> Platform {
    Platform {
        board: "zcu102",
        ..platform
    }
}

fn the_example_runs_linux_beside_the_control_loop(platform: Platform) {
    let example = repository("examples/zcu102.xml");
    let mut session = Session::start(&mut zcu102(platform).septum_run(&example));
    session.expect("is up; CPUs: 2");
    session.expect("linux# ");
    assert!(session.shell("cat /proc/interrupts").contains("xuartps"));
    assert!(session.shell("septum-shm telemetry").contains("periods "));
    session.send("poweroff\n");
    session.expect("[septum] linux: powered off");

    // The alarms are the TTC's.
    session.console('0');
    session.send(" ");
    await_alarms(&mut session);
    session.send("q");
    for partition in ["control", "linux"] {
        assert_eq!(session.counts(partition).refused, 0);
    }
    session.finish(0);
}

/// Each page of the CPU interface is there 16 times, and the second bank is RAM like the first.
fn aliases_of_the_gic_and_the_second_bank_answer(platform: Platform) {
    let steps = "load f9020004; load f902f004; write high 0 5a; read high 0; load f9040000";
    let system = actor("a", 0, steps)
        + r#"<shared_memory name="high" size="4KiB" phys_addr="0x8_0000_0000">
               <member partition="a" perms="rw"/>
             </shared_memory>"#;
    let mut session = zcu102(platform).project(&system).boot(platform.one_core());
    // GICV_PMR, as the guest's library has set it
    session.expect("[a] loaded 0xf8\n[a] loaded 0xf8\n[a] read 0x5a");
    session.expect("a: fault: stray read at 0xf9040000");
    session.finish(1);
}

on_platforms!([gicv2, sel4]: the_example_runs_linux_beside_the_control_loop);
on_platforms!([gicv2, portable, sel4]: aliases_of_the_gic_and_the_second_bank_answer);
