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
        "interrupts = [0, 3, 1, 0, 3, 1]",
        "may depend on them:\n#   /soc/clocks@3000",
        "main controller:\n#   /soc/rtc@5000",
    ] {
        assert!(board.contains(text), "no `{text}` in:\n{board}");
    }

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
        ("\"psci\"", "\"spin-table\"", "no `cpu-release-addr`"),
        ("\"psci\"", "\"our,way\"", "started by `our,way`"),
        ("enable-method", "method", "no PSCI firmware"),
        ("reg = <0x100>", "reg = <0x100 0>", "more than an MPIDR"),
        ("cortex-a53", "cortex-a15", "32 bits"),
        ("reg = <0x100>", "reg = <0>", "names a core twice"),
        ("arm,gic-400", "our,intc", "no GICv2"),
        (", <0x104000 0x2000>", "", "frames for virtualization"),
        ("\"memory\"", "\"ram\"", "no RAM"),
        ("<1 0 0 0x4", "<0xffffffff 0 1 0x4", "beyond 40"),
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

/// Imports the tree with some `changes`, and expects each of `texts` in the board file, on which a system passes.
#[track_caller]
fn becomes(changes: &[(&str, &str)], texts: &[&str]) -> Project {
    let project = Project::new();
    let tree = changes
        .iter()
        .fold(TREE.to_owned(), |tree, (old, new)| tree.replace(old, new));
    let board = import(&project, &tree).passes().out;
    for text in texts {
        assert!(board.contains(text), "no `{text}` in:\n{board}");
    }
    project.write("board.toml", board);
    project.system(&partition("a", "1", "", ""));
    project
        .septum(&["check", "system.xml", "--board", "board.toml"])
        .passes();
    project
}

#[test]
fn a_uart_is_described_as_data_or_left_alone() {
    let wide = "snps,dw-apb-uart\"; reg-shift = <2>; reg-io-width = <4>; model = \"";
    becomes(
        &[("arm,pl011", wide)],
        &[
            "console = \"uart1\"",
            "room = { offset = 0x14, set = 0x20 }",
        ],
    );
    becomes(
        &[("arm,pl011", "fsl,imx6q-uart")],
        &["[devices.uart1.uart]\nwidth = 4\nsend = 0x40"],
    );
    becomes(&[("arm,pl011", "our,uart")], &["console = \"none\""]);
}

#[test]
fn a_uart_table_is_checked() {
    let project = becomes(&[("arm,pl011", "fsl,imx6q-uart")], &[]);
    let board = String::from_utf8(project.read("board.toml")).unwrap();
    for (good, bad, complaint) in [
        ("width = 4", "width = 2", "1 or 4"),
        ("send = 0x40", "send = 0x1000", "0x1000 is no register"),
        ("send = 0x40", "send = 0x42", "0x42 is no register"),
        ("clear = 0x10", "clear = 0", "each need bits"),
    ] {
        project.write("bad.toml", board.replace(good, bad));
        project
            .septum(&["boards", "bad.toml"])
            .fails_with(&["bad `uart` of `uart0`", complaint]);
    }
}

#[test]
fn interrupt_maps_and_long_ranges_are_followed() {
    let rows = Vec::from_iter((0..500).map(|row| {
        format!(
            "<{:#x} 0 {:#x} 0x1000>",
            0x200_0000 + row * 0x1000,
            0x2000_0000 + row * 0x2000
        )
    }));
    let bus = format!(
        "bus {{ #address-cells = <1>; #size-cells = <1>; #interrupt-cells = <1>; ranges = {};
                interrupt-map-mask = <0 7>; interrupt-map = <0 1 &gic 0 20 4>, <0 2 &gic 0 21 1>;
                can@21f3000 {{ compatible = \"our,can\"; reg = <0x21f3000 0x100>; interrupts = <10>; }}; }}; soc {{",
        rows.join(", ")
    );
    becomes(
        &[("soc {", &bus)],
        &["base = 0x203e_6000, size = 0x100 }]\nirqs = [{ irq = 53, trigger = \"edge\" }]"],
    );
}

#[test]
fn cores_and_their_gic_are_taken_as_they_are() {
    let spins = |core: &str, word: &str| {
        format!("reg = <{core}>; enable-method = \"spin-table\"; cpu-release-addr = <0 {word}>")
    };
    becomes(
        &[
            (
                "reg = <0>; enable-method = \"psci\"",
                &spins("0", "0x900000d8"),
            ),
            (
                "a53\"; reg = <0x100>; enable-method = \"psci\"",
                &format!("a76\"; {}", spins("0x100", "0x900000e0")),
            ),
        ],
        &[
            "release = [0x9000_00d8, 0x9000_00e0]",
            "{ base = 0x9000_0000, size = 0x1000, holder = \"the spin table\" }",
            "models = [\"arm,cortex-a53\", \"arm,cortex-a76\"]",
        ],
    );
    let project = becomes(
        &[
            (
                "arm,gic-400\";",
                "arm,gic-v3\"; #redistributor-regions = <2>; redistributor-stride = <0 0x40000>;",
            ),
            (
                "<0x102000 0x100>, <0x104000 0x2000>, <0x106000 0x2000>",
                "<0x200000 0x40000>, <0x300000 0x40000>, <0x106000 0x2000>",
            ),
            (
                "soc {",
                "timer { compatible = \"arm,armv8-timer\"; interrupts = <1 1 8>, <1 2 8>, <1 3 8>, <1 0 8>; }; soc {",
            ),
        ],
        &[
            "more_redistributors = [{ base = 0x1030_0000, size = 0x4_0000 }]\nredistributor_stride = 0x4_0000",
            "{ base = 0x1010_6000, size = 0x2000, holder = \"the GIC\" }",
            "hypervisor_timer = 16\nvirtual_timer = 19\nphysical_timer = 18",
        ],
    );
    project.system(&partition("a", "1", "delivery='direct'", ""));
    (project.septum(&["check", "system.xml", "--board", "board.toml"]))
        .fails_with(&["not on the usual lines"]);
}

#[test]
fn memory_takes_the_place_of_the_trees() {
    let project = Project::new();
    project.write(
        "board.dts",
        TREE.replace("0 0x40000000>, <1 0 0 0x40000000>", "0 0>"),
    );
    let with =
        |memory: &[&str]| project.septum(&[&["boards", "import", "board.dts"], memory].concat());
    with(&[]).fails_with(&["--memory BASE:SIZE"]);
    assert!(
        with(&["--memory", "2GiB"])
            .passes()
            .out
            .contains("memory = { base = 0x8000_0000, size = 0x8000_0000 }")
    );
    let both = with(&[
        "--memory",
        "0x4000_0000:1G",
        "--memory",
        "0x100000000:512MiB",
    ])
    .passes()
    .out;
    assert!(both.contains("more_memory = [{ base = 0x1_0000_0000, size = 0x2000_0000 }]"));
    with(&["--memory", "0:1GiB"]).fails_with(&["covers /soc/serial@1000"]);
    with(&["--memory", "0x4000_0001:1GiB"]).fails_with(&["whole pages"]);
}

#[test]
fn a_guests_node_has_what_its_driver_looks_for() {
    let card = "iommus = <&smmu 9>; clocks = <&pll 2>; phy-handle = <&phy>; phy-supply = <&rail>;
        local-mac-address = [02 00 00 00 00 01]; our,delays = <1 2 3>; dmas = <&pll 1>; dma-names = \"rx\";
        mdio { #address-cells = <1>; #size-cells = <0>; phy: phy@1 { reg = <1>; reset-gpios = <&gpio 5 1>; }; };";
    let rail =
        "rail: rail { regulator-name = \"3v3\"; regulator-max-microvolt = <3300000>; }; soc {";
    let changes = [
        ("iommus = <&smmu 9>;", card),
        ("soc {", rail),
        (
            "vcc-supply = <&osc>;",
            "gpio-controller; #gpio-cells = <2>;",
        ),
    ];
    let project = becomes(&changes, &["dropped too:\n#   dmas\n"]);
    let tree = |devices: &str| {
        project.system(
            &partition(
                "a",
                "1",
                "",
                &format!("<device name='eth0' dma='unprotected'/>{devices}"),
            )
            .replace("memory=", "ram_base='0x90000000' memory="),
        );
        project
            .septum(&["expand", "system.xml", "--board", "board.toml", "-o", "out"])
            .passes();
        let mut dtc = Command::new("dtc");
        project
            .run(dtc.args(["-q", "-I", "dtb", "-O", "dts", "out/a.dtb"]))
            .passes()
            .out
    };
    let (alone, with_gpio) = (tree(""), tree("<device name='gpio0'/>"));
    for text in [
        "phy-handle = <",
        "phy-supply = <",
        "regulator-fixed",
        "[02 00 00 00 00 01]",
        "<0x01 0x02 0x03>",
        "phy@1 {",
    ] {
        assert!(alone.contains(text), "no `{text}` in:\n{alone}");
    }
    assert!(
        !alone.contains("dma-names")
            && !alone.contains("reset-gpios")
            && with_gpio.contains("reset-gpios")
    );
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
