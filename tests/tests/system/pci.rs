//! PCI functions that a system file names: behind bridges, beside others, and with 64-bit BARs.

use septum_tests::{Platform, Session, on_platforms};

use crate::dma::{courier, notes};

// QEMU's RISC-V IOMMU takes every function to be on bus 0.
on_platforms!([gicv2, gicv3]: functions_behind_bridges_are_confined);
on_platforms!([riscv]: a_second_function_is_confined);
on_platforms!([gicv3]: linux_uses_each_kind_of_function, a_bridge_that_hides_its_functions_stays_shut);

const EDU: &str = "edu,dma_mask=0xffffffffffff";

fn boot(platform: Platform, body: &str, qemu: &[&str], more: &[&str]) -> Session {
    let words = qemu.iter().flat_map(|it| match it.split_once(' ') {
        Some((option, value)) => [option, value],
        None => ["-device", it],
    });
    let arguments = Vec::from_iter(words.map(|word| format!("--qemu-arg={word}")));
    let all = arguments
        .iter()
        .map(String::as_str)
        .chain(more.iter().copied());
    platform.project(body).boot(&Vec::from_iter(all))
}

fn functions_behind_bridges_are_confined(platform: Platform) {
    let edu = |name, path| format!(r#"<device name="{name}" pci="{path}" id="1234:11e8"/>"#);
    let body = courier(
        "deep",
        0,
        "",
        &edu("a", "08.0/00.0/01.0/00.0"),
        "scan; copy; hide; pass 1; await 2; audit",
    ) + &courier(
        "second",
        1,
        "",
        &edu("b", "0a.1"),
        "scan; copy; await 1; pass 2",
    ) + &courier(
        "rogue",
        2,
        "",
        &edu("c", "0b.0/00.0"),
        "copy; write a0000000; hang",
    ) + &notes(&["deep", "second", "rogue"]);
    let devices = [
        "pcie-root-port,id=root,addr=8,chassis=1",
        "x3130-upstream,id=up,bus=root",
        "xio3130-downstream,id=down,bus=up,addr=1,chassis=2",
        &format!("{EDU},bus=down"),
        &format!("{EDU},addr=a.0,multifunction=on"),
        &format!("{EDU},addr=a.1"),
        "pcie-root-port,id=other,addr=b,chassis=3",
        &format!("{EDU},bus=other"),
    ];
    let mut session = boot(platform, &body, &devices, platform.virtual_time());
    session.see("rogue: fault: stray DMA write at 0xa0000000 by c");
    let output = session.finish(1);
    for name in ["deep", "second", "rogue"] {
        assert!(output.contains(&format!("[{name}] copied")));
    }
    assert!(output.contains("[deep] memory unchanged"));
    assert_eq!(
        output.matches("] slot 1.0: 11e81234, 0x100000 at ").count(),
        2
    );
    assert_eq!(output.matches("] slot ").count(), 2);
}

fn a_second_function_is_confined(platform: Platform) {
    let device = r#"<device name="d" pci="0a.1" id="1234:11e8"/>"#;
    let body = courier("a", 0, "", device, "copy; write f0000000; hang") + &notes(&["a"]);
    let devices = ["a.0,multifunction=on", "a.1"].map(|place| format!("{EDU},addr={place}"));
    let mut session = boot(
        platform,
        &body,
        &devices.each_ref().map(String::as_str),
        platform.virtual_time(),
    );
    session.expect("[a] copied");
    session.expect("a: fault: stray DMA write at 0xf0000000 by d");
    session.finish(1);
}

fn a_bridge_that_hides_its_functions_stays_shut(platform: Platform) {
    let body = courier(
        "a",
        0,
        "",
        r#"<device name="d" pci="08.0/01.0" id="1234:11e8"/>"#,
        "copy",
    ) + &notes(&["a"]);
    let devices = [
        "pcie-pci-bridge,id=old,addr=8",
        &format!("{EDU},bus=old,addr=1"),
    ];
    let output = boot(platform, &body, &devices, platform.virtual_time()).finish(1);
    assert!(
        output.contains("a: fault: ") && !output.contains("copied"),
        "{output}"
    );
}

fn linux_uses_each_kind_of_function(platform: Platform) {
    let body = r#"<partition name="linux" cpus="1" memory="192MiB">
                    <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests iomem=relaxed"/>
                    <device name="ssd" pci="08.0/00.0" id="1b36:0010" msi="2"/>
                    <device name="window" pci="09.0/00.0" id="1af4:1110" bars="0:256 2:8GiB:high" pin="none"/>
                  </partition>"#;
    let devices = [
        "pcie-root-port,id=first,addr=8,chassis=1",
        "-drive if=none,id=blank,file=null-co://,file.read-zeroes=on,format=raw",
        "nvme,bus=first,serial=behind-a-bridge,drive=blank",
        "pcie-root-port,id=second,addr=9,chassis=2",
        "-object memory-backend-ram,id=large,size=8G,reserve=off",
        "ivshmem-plain,bus=second,memdev=large",
    ];
    let mut session = boot(platform, body, &devices, &[]);
    session.expect("linux# ");
    session.shell("until [ -b /dev/nvme0n1 ]; do sleep 1; done");
    assert!(
        session
            .shell("cat /sys/class/nvme/nvme0/serial")
            .contains("behind-a-bridge")
    );
    let bars = session.shell("cat /sys/bus/pci/devices/*02.0/resource");
    assert!(
        bars.contains("0x0000008000000000 0x00000081ffffffff"),
        "{bars}"
    );
    session.shell("devmem 0x81fffffff0 32 0x5e97");
    assert!(session.shell("devmem 0x81fffffff0").contains("0x00005E97"));
    session.console('x');
    session.finish(0);
}
