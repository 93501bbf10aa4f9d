//! Debian's PREEMPT_RT kernel runs `cyclictest`. It comes as people often have it: compressed, in a FIT image.

use std::fs;
use std::path::Path;
use std::process::Command;

use septum_tests::{Platform, on_platforms};

use crate::stock_guests::{archive, fetch};

const LOOPS: u64 = 500;

/// The built-in initrd, and a second archive after it with `cyclictest`.
fn initrd(platform: Platform, stock: &Path) -> Vec<u8> {
    let files = [
        "bin/cyclictest",
        "lib/ld-linux-aarch64.so.1",
        "lib/libc.so.6",
        "lib/libnuma.so.1",
    ];
    let files = files.map(|path| (path, fs::read(stock.join(&path["lib/".len()..])).unwrap()));
    archive(
        fs::read(platform.builtin("linux/initrd.cpio")).unwrap(),
        files,
    )
}

fn cyclictest(platform: Platform, delivery: &str) {
    let stock = &fetch("real-time");
    let project = platform.project(&format!(
        r#"<partition name="linux" cpus="1-2" memory="256MiB" delivery="{delivery}">
             <kernel path="linux.itb" cmdline="quiet cryptomgr.notests cma=0"/>
           </partition>"#
    ));
    fs::write(project.path("initrd"), initrd(platform, stock)).unwrap();
    let script = r#"zstd -1 <"$0" >Image.zst
        mkimage -f auto -A arm64 -O linux -T kernel -C zstd -a 0 -e 0 -d Image.zst -i initrd linux.itb"#;
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).arg(stock.join("Image"));
    assert!(
        shell
            .current_dir(project.path(""))
            .output()
            .unwrap()
            .status
            .success()
    );

    let mut session = project.boot(&[]);
    session.expect("linux# ");
    assert!(session.shell("uname -v").contains("PREEMPT_RT"));
    let report = session.shell(&format!(
        "mkdir /dev/shm; cyclictest --smp --priority 90 --distance 0 --loops {LOOPS} --quiet"
    ));
    // The run ends when the first thread is done. The latencies are mostly the host's.
    let count = |line: &str| {
        line.split_once(" C:")?
            .1
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    };
    let counts = Vec::from_iter(report.lines().filter_map(count));
    assert!(
        counts.len() == 2 && counts.contains(&LOOPS) && !counts.contains(&0),
        "{report}"
    );
    session.send("poweroff\n");
    assert!(session.finish(0).contains("refused 0"));
}

fn checked(platform: Platform) {
    cyclictest(platform, "checked");
}

fn fast(platform: Platform) {
    cyclictest(platform, "fast");
}

fn direct(platform: Platform) {
    cyclictest(platform, "direct");
}

on_platforms!([gicv2]: checked, direct);
on_platforms!([gicv3]: fast);
