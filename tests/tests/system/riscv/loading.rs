//! Where guests' files go when RAM is physical, and the user's own device tree.

use std::process::Command;

use septum_tests::{Platform, Session};

use super::surveyor;

/// QEMU's own tree has all the harts, a CLINT, and its devices under `/soc`.
#[test]
fn the_users_tree_is_cut_down_to_the_partition() {
    let platform = Platform::RISCV;
    let children = r#"<device name="rtc0"/><device_tree path="virt.dtb"/>"#;
    let project = platform.project(&surveyor(
        "guest",
        "2-3",
        "direct",
        "harts;routing",
        children,
    ));
    let mut qemu = platform.bare(&platform.builtin("probe-plic.bin"));
    let tree = project.path("virt.dtb");
    let dump = format!("dumpdtb={}", tree.display());
    Session::start(qemu.args(["-smp", "4", "-M", &dump])).finish(0);
    // A tree may not enable what the partition lacks.
    let mut remove = Command::new("fdtput");
    remove
        .arg("-r")
        .arg(tree)
        .args(["/flash", "/fw-cfg", "/soc/pci", "/soc/test"]);
    Session::start(remove.args(["/soc/virtio_mmio"; 8])).finish(0);
    let mut session = project.boot(&[]);
    session.expect("[guest] routing: ok");
    session.finish(0);
}

#[test]
fn a_flat_binary_gets_the_start_of_ram() {
    let body = crate::actor("flat", 0, "").replace("actor.elf", "flat.bin");
    let project = Platform::RISCV.project(&body);
    // It loads from 0x8020_0000, and then from 0.
    let code = [0x4010_0537u32, 0x0015_1513, 0x0005_2503, 0x0000_2503];
    std::fs::write(
        project.path("flat.bin"),
        code.map(u32::to_le_bytes).concat(),
    )
    .unwrap();
    let mut session = project.boot(&[]);
    session.expect("flat: fault: stray read at 0x0, vCPU 0, pc 0x8020000c");
}

/// The same file with `ET_EXEC` for its type stays at its own addresses, and takes its RAM there.
#[test]
fn only_a_position_independent_elf_is_moved() {
    let platform = Platform::RISCV;
    let partition = |name, cpu| {
        crate::actor(name, cpu, "describe").replace("actor.elf", &format!("{name}.elf"))
    };
    let project = platform.project(&(partition("fixed", 0) + &partition("moved", 1)));
    let mut elf = std::fs::read(platform.test_guests().join("actor.elf")).unwrap();
    std::fs::write(project.path("moved.elf"), &elf).unwrap();
    elf[16] = 2;
    std::fs::write(project.path("fixed.elf"), &elf).unwrap();
    let mut session = project.boot(&[]);
    for (name, ram) in [("fixed", 0x8000_0000u64), ("moved", 0xff00_0000)] {
        session.see(&format!(
            "[{name}] cpus 1, ram {ram:#x} + 0x1000000, sbi 2.0"
        ));
        session.see(&format!(
            "[{name}] running in the MiB at {:#x}",
            ram + 0x20_0000
        ));
    }
    session.finish(0);
}
