//! `septum bench --image` and `--read`, with a QEMU that Septum has not set up for a board.

use std::process::Command;

use septum_tests::{Platform, Session, built, on_platforms};

fn bench(arguments: &[&str]) -> Session {
    let mut septum = Command::new(built("release/septum"));
    Session::start(
        septum
            .arg("bench")
            .args(arguments)
            .env_remove("SEPTUM_HOME"),
    )
}

fn a_board_reports_its_isolation_and_its_cycles(platform: Platform) {
    let folder = tempfile::tempdir().unwrap();
    let [image, log] = ["image", "log"].map(|it| folder.path().join(it).display().to_string());
    bench(&["--image", &image, "--board", platform.board]).finish(0);

    let machine = match platform.is_riscv() {
        true => "-M virt -cpu rv64,h=false,sstc=false -bios",
        false => "-M virt,virtualization=on -cpu cortex-a53 -kernel",
    };
    let rest = "-m 2G -smp 4 -nic none -display none -monitor none -serial stdio -icount shift=0,sleep=off";
    let mut qemu = Command::new(format!("qemu-system-{}", platform.arch()));
    qemu.args(machine.split(' '))
        .arg(&image)
        .args(rest.split(' '));
    let text = Session::start(&mut qemu).expect("trial ends") + "trial ends\n";

    // As Windows saves a terminal's log.
    let wide = format!("\u{feff}{text}").replace('\n', "\r\n");
    std::fs::write(
        &log,
        Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    let table = bench(&["--read", &log]).finish(0);
    let last = |row: &str| -> u64 {
        let line = table.lines().find(|it| it.starts_with(&format!("{row} ")));
        line.expect(row)
            .split(' ')
            .next_back()
            .unwrap()
            .trim()
            .parse()
            .unwrap()
    };
    assert!(last("foreign_stores_tried") > 400);
    // A cycle is an instruction here, and Arm's counter has a tick for 16.
    for row in ["timer_warm_alone", "timer_cold_beside_hog"] {
        assert!((15..120).contains(&last(row)), "{row}");
    }
    assert!(last("doorbells_warm_beside_hog") > last("ipi_warm_beside_hog"));

    std::fs::write(&log, text.replace("stores_made 0", "stores_made 2")).unwrap();
    assert!(
        bench(&["--read", &log])
            .finish(1)
            .contains("foreign_stores_made")
    );
}

on_platforms!([gicv2, riscv]: a_board_reports_its_isolation_and_its_cycles);

#[test]
fn a_trial_that_the_board_cannot_hold_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let image = folder.path().join("image").display().to_string();
    let start = ["--image", &image, "--board", "qemu_virt_aarch64"];
    for more in ["--cores=1", "--column=quick"] {
        bench(&[&start[..], &[more]].concat()).finish(1);
        assert!(!std::path::Path::new(&image).exists());
    }
    bench(&[&start[..], &["--cores=2"]].concat()).finish(0);
}
