//! The largest systems, and the smallest that are refused.

use crate::{Project, ROOT, partition};

/// QEMU's board with a GICv3, so many cores, and more lines.
fn project(cores: u32) -> Project {
    let project = Project::new();
    let board =
        std::fs::read_to_string(format!("{ROOT}/boards/qemu_virt_aarch64_gicv3.toml")).unwrap();
    let board = board.replace(
        "ids = [0, 1, 2, 3]",
        &format!("ids = {:?}", Vec::from_iter(0..cores)),
    );
    let board = board.replace(
        "[23, 23, 23, 23]",
        &format!("{:?}", vec![23; cores as usize]),
    );
    project.write("board.toml", board.replace("lines = 288", "lines = 992"));
    project
}

fn check(project: &Project, body: &str, more: &[&str]) -> crate::Run {
    project
        .system(body)
        .septum(&[&["check", "system.xml", "--board", "board.toml"], more].concat())
}

#[test]
fn there_are_at_most_32_cores_and_16_partitions() {
    let many = |count: u32| {
        String::from_iter(
            (0..count).map(|it| partition(&format!("p{it}"), &(31 - it).to_string(), "", "")),
        )
    };
    check(&project(32), &many(16), &[]).passes();
    check(&project(32), &many(17), &[]).fails_with(&["at most 16 of <partition>"]);
    check(&project(33), &many(1), &[]).fails_with(&["the kernel takes 1 to 32"]);
}

#[test]
fn a_partition_has_at_most_256_lines() {
    let project = project(4);
    // Its UART has one too.
    let with = |count: u32| {
        let lines = String::from_iter((1..count).map(|it| format!("<irq irq='{}'/>", 300 + it)));
        partition(
            "a",
            "1",
            "",
            &format!("<device name='d' phys_addr='0xc000000' size='4KiB'>{lines}</device>"),
        )
    };
    check(&project, &with(256), &[]).passes();
    check(&project, &with(257), &[]).fails_with(&["257 interrupt lines; the most is 256"]);
    check(&project, &with(60), &["--portable"]).passes();
    check(&project, &with(65), &["--portable"]).fails_with(&["the most with `--portable` is 64"]);
}
