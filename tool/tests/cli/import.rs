//! `septum boards import`, on a small tree and on damaged ones.

use std::process::Command;

use crate::{Project, Run, partition};

const TREE: &str = r#"/dts-v1/;
/memreserve/ 0x80000000 0x1800;
/ {
    model = "A \"board\" ''' # of ours";
    #address-cells = <2>; #size-cells = <2>; interrupt-parent = <&gic>;
    chosen { stdout-path = "serial7:115200n8"; };
    aliases { serial7 = "/soc/serial@2000"; };
    memory@80000000 { device_type = "memory"; reg = <0 0x80000000 0 0x40000000>, <1 0 0 0x40000000>; };
    reserved-memory {
        #address-cells = <2>; #size-cells = <2>; ranges;
        tee@bf000000 { reg = <0 0xbf000000 0 0x2000000>; };
    };
    cpus {
        #address-cells = <1>; #size-cells = <0>;
        cpu@0 { device_type = "cpu"; compatible = "arm,cortex-a53"; reg = <0>; enable-method = "psci"; };
        cpu@100 { device_type = "cpu"; compatible = "arm,cortex-a53"; reg = <0x100>; enable-method = "psci"; };
        l2 { cache-level = <2>; cache-size = <0x80000>; cache-sets = <512>; cache-line-size = <64>; };
    };
    osc: osc { compatible = "fixed-clock"; #clock-cells = <0>; clock-frequency = <24000000>; };
    soc {
        compatible = "simple-bus"; #address-cells = <1>; #size-cells = <1>;
        ranges = <0 0 0x10000000 0x1000000>;
        serial@1000 { compatible = "arm,pl011"; reg = <0x1000 0x1000>; interrupts = <0 1 4>; clocks = <&pll 1>; };
        serial@2000 { compatible = "arm,pl011"; reg = <0x2000 0x1000>; interrupts = <0 2 4>; clocks = <&osc>; };
        pll: clocks@3000 { compatible = "our,pll"; reg = <0x3000 0x1000>; #clock-cells = <1>; };
        gpio: gpio@4000 {
            compatible = "our,gpio"; reg = <0x4000 0x100>; interrupts = <0 3 1>, <0 3 1>;
            interrupt-controller; #interrupt-cells = <1>; vcc-supply = <&osc>;
            our,property-with-a-name-of-over-31-characters; status = "disabled";
        };
        rtc@5000 { compatible = "our,rtc"; reg = <0x5000 0x100>; interrupts-extended = <&gpio 1>; };
        ethernet@6000 { compatible = "our,mac"; reg = <0x6000 0x1000>; iommus = <&smmu 9>; };
        crypto@7000 { compatible = "our,crypto"; reg = <0x7000 0x1000>; };
        smmu: iommu@20000 { compatible = "arm,mmu-500"; reg = <0x20000 0x20000>; #iommu-cells = <1>; interrupts = <0 9 4>; };
        gic: gic@100000 {
            compatible = "arm,gic-400"; interrupt-controller; #interrupt-cells = <3>;
            reg = <0x101000 0x1000>, <0x102000 0x100>, <0x104000 0x2000>, <0x106000 0x2000>;
        };
    };
};"#;

fn import(project: &Project, tree: &str) -> Run {
    project.write("board.dts", tree);
    project.septum(&["boards", "import", "board.dts"])
}

#[test]
fn a_tree_becomes_a_board_that_systems_pass_on() {
    let project = Project::new();
    let board = import(&project, TREE).passes().out;
    for text in [
        "console = \"uart1\"",
        "more_memory = [{ base = 0x1_0000_0000, size = 0x4000_0000 }]",
        "{ base = 0x8000_0000, size = 0x2000, holder = \"/memreserve/\" }",
        "{ base = 0xbf00_0000, size = 0x100_0000, holder",
        "ids = [0, 0x100]",
        "cpu_interface = { base = 0x1010_2000, size = 0x2000 }",
        "size = 0x8_0000\nways = 16",
        "irqs = { first = 42, count = 22 }",
        "clocks = [\"osc_24000000\"]",
        "irqs = [{ irq = 35, trigger = \"edge\" }]",
        "Left out: /soc/clocks@3000",
        "Left out: /soc/rtc@5000",
    ] {
        assert!(board.contains(text), "no `{text}` in:\n{board}");
    }
    assert!(!board.contains("supply"));

    project.write("board.toml", board);
    project.write("home/aarch64/iommu.elf", crate::elf::program());
    let check = |devices| {
        project.system(&partition("a", "1", "colors='0-3'", devices));
        project.septum(&["check", "system.xml", "--board", "board.toml"])
    };
    check("<device name='uart0'/><device name='gpio0'/><device name='eth0'/>").passes();
    check("<device name='crypto0'/>").fails_with(&["no IOMMU covers it"]);
}

#[test]
fn what_septum_cannot_use_is_named() {
    let project = Project::new();
    let crowd = String::from_iter((0..90).map(|bus| {
        let nodes = String::from_iter((0..100).map(|node| format!("n{node} {{}};")));
        format!("b{bus} {{ {nodes} }};")
    }));
    for (good, bad, complaint) in [
        ("\"cpu\"", "\"core\"", "no cores"),
        ("\"psci\"", "\"spin-table\"", "PSCI"),
        ("cortex-a53", "cortex-a15", "32 bits"),
        ("reg = <0x100>", "reg = <0>", "names a core twice"),
        ("arm,gic-400", "our,intc", "no GICv2"),
        (", <0x104000 0x2000>", "", "frames for virtualization"),
        ("\"memory\"", "\"ram\"", "no RAM"),
        ("<1 0 0 0x4", "<0xffffffff 0 1 0x4", "beyond 40"),
        ("arm,pl011", "our,uart", "for the console"),
        ("cells = <3>", "cells = <0>", "for the console"),
        ("osc: osc", &format!("osc: {}", "o".repeat(200)), "longer"),
        ("osc: osc", &format!("{crowd} osc: osc"), "8192 nodes"),
        (
            "osc: osc {",
            &format!("{}{} osc: osc {{", "a {".repeat(70), "};".repeat(70)),
            "64 nodes deep",
        ),
    ] {
        import(&project, &TREE.replace(good, bad)).fails_with(&["board.dts", complaint]);
    }
    project.write("empty.dtb", "");
    (project.septum(&["boards", "import", "empty.dtb"])).fails_with(&["not a compiled"]);
    (project.septum(&["boards", "import", "board.dts", "-o", "board.dts"]))
        .fails_with(&["overwrite"]);
}

/// A panic would end with 101.
#[test]
fn a_damaged_tree_is_imported_or_refused() {
    let project = Project::new();
    project.write("board.dts", TREE);
    let mut dtc = Command::new("dtc");
    let tree = (dtc.arg("-q").arg(project.path("board.dts")).output())
        .unwrap()
        .stdout;
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(1), [0; 2]);
    for _ in 0..100 {
        let mut tree = tree.clone();
        let (words, _) = tree.as_chunks_mut();
        let values = [0, 1, 3, 0x1000, 0x8000_0000, u32::MAX];
        words[random.usize(..words.len())] = random.choice(values).unwrap().to_be_bytes();
        project.write("board.dtb", tree);
        let run = project.septum(&["boards", "import", "board.dtb"]);
        assert!(
            run.code == 0 || run.code == 1 && run.err.contains("board.dtb"),
            "{}",
            run.err
        );
        outcomes[run.code as usize] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}
