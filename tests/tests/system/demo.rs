//! What `make run` does with no terminal.

use septum_tests::{Platform, Session, on_platforms, repository};

fn default_system_runs_its_script(platform: Platform) {
    let mut septum = platform.septum_run(&repository("system.xml"));
    let mut session = Session::start(septum.arg("--script").arg(repository("system.script")));
    session.close_input();
    session.see("[control] jitter ");
    session.expect("is up; CPUs: 2");
    session.expect("[linux] telemetry: jitter ");
    assert!(session.number_after("periods ") > 0);

    session.expect("[septum] linux: powered off");
    for partition in ["control", "linux"] {
        let counts = session.counts(partition);
        assert!(
            counts.delivered > 0 && counts.refused == 0,
            "{partition}: {counts:?}"
        );
    }
    session.see("[septum] control: powered off");
    session.finish(0);
}

on_platforms!([gicv2, gicv3, portable, sel4]: default_system_runs_its_script);
