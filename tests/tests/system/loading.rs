//! Where a guest is put, and the device tree that it gets.

use septum_tests::{Platform, on_each_platform};

fn an_elf_decides_where_its_ram_is(platform: Platform) {
    let mut session = platform.boot(
        r#"<partition name="high" cpus="1-2" memory="16MiB">
             <kernel path="actor-high.elf" cmdline="describe"/>
           </partition>"#,
    );
    session.expect("[high] cpus 2, ram 0x60000000 + 0x1000000, psci 1.1");
    session.expect("[high] running in the MiB at 0x60000000");
    session.finish(0);
}

fn ram_base_places_the_ram(platform: Platform) {
    let mut session = platform.boot(
        r#"<partition name="high" cpus="3" memory="32MiB" ram_base="0x5f00_0000">
             <kernel path="actor-high.elf" cmdline="describe; load 0x5f800000"/>
           </partition>"#,
    );
    session.expect("[high] cpus 1, ram 0x5f000000 + 0x2000000");
    session.expect("[high] loaded 0x0");
    session.finish(0);
}

fn an_image_runs_at_its_load_address(platform: Platform) {
    let mut session = platform.boot(
        r#"<partition name="probe" cpus="0" memory="16MiB" ram_base="0x8000_0000">
             <kernel path="builtin:probe" load_addr="0x8060_0000"/>
             <device name="rtc0"/>
           </partition>"#,
    );
    session.expect("probe done");
    assert!(!session.finish(0).contains("lost"));
}

fn the_users_tree_gets_memory_cores_and_arguments(platform: Platform) {
    let project = platform.project(
        r#"<partition name="own" cpus="1-2" memory="16MiB">
             <kernel path="actor.elf" cmdline="describe; property mine note; property added note"/>
             <device_tree path="own.dts"/>
             <overlay path="more.dtso"/>
           </partition>"#,
    );
    let gic = match platform.gic {
        2 => {
            r#"compatible = "arm,cortex-a15-gic"; reg = <0 0x8000000 0 0x10000>, <0 0x8010000 0 0x10000>;"#
        }
        _ => {
            r#"compatible = "arm,gic-v3"; reg = <0 0x8000000 0 0x10000>, <0 0x80a0000 0 0x40000>;"#
        }
    };
    project.write(
        "own.dts",
        &format!(
            r#"/dts-v1/;
            / {{
                #address-cells = <2>;
                #size-cells = <2>;
                interrupt-parent = <&gic>;
                chosen {{ bootargs = "say stale"; }};
                memory@80000000 {{ device_type = "memory"; reg = <0 0x80000000 0 0x1000>; }};
                psci {{ compatible = "arm,psci-1.0"; method = "smc"; }};
                gic: intc@8000000 {{ {gic} interrupt-controller; #interrupt-cells = <3>; }};
                serial@9000000 {{
                    compatible = "arm,pl011";
                    reg = <0 0x9000000 0 0x1000>;
                    interrupts = <0 1 4>;
                }};
                mine {{ note = "from the tree"; }};
            }};"#
        ),
    );
    project.write(
        "more.dtso",
        r#"/dts-v1/; /plugin/; &{/} { added { note = "from the overlay"; }; };"#,
    );
    let mut session = project.boot(&[]);
    session.expect("[own] cpus 2, ram 0x40000000 + 0x1000000");
    session.expect("[own] mine/note = from the tree");
    session.expect("[own] added/note = from the overlay");
    session.finish(0);
}

on_each_platform!(
    an_elf_decides_where_its_ram_is,
    ram_base_places_the_ram,
    an_image_runs_at_its_load_address,
    the_users_tree_gets_memory_cores_and_arguments,
);
