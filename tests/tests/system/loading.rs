//! Where a guest is put, the device tree that it gets, and what it waits for.

use septum_tests::{Platform, on_each_platform, on_platforms};

use crate::actor;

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

/// Each bank is its own memory, and ends where the file says.
fn further_banks_are_ram(platform: Platform) {
    let colors = if platform.gic == 3 {
        "colors='0-3'"
    } else {
        ""
    };
    let (low, high) = match platform.is_riscv() {
        true => (0x9000_0000_u64, 0xa000_0000_u64),
        false => (0x1000_0000, 0x8_0000_0000),
    };
    let (last, end) = (high + 0x1f_fffc, high + 0x20_0000);
    let steps = format!("store {low:x}; load {low:x}; load {high:x}; store {last:x}; load {end:x}");
    let banks = format!("<ram base='{low}' size='4KiB'/><ram base='{high}' size='2MiB'/><kernel");
    let body = actor("a", 0, &steps).replace("<kernel", &banks);
    let project = platform.project(&body.replace("memory=", &format!("{colors} memory=")));
    let mut session = project.boot(platform.one_core());
    session.expect("[a] loaded 0xbad\n[a] loaded 0x0\n");
    session.expect(&format!("a: fault: stray read at {end:#x}"));
    session.finish(1);
}

/// QEMU stands in for a boot loader that has filled the RAM. The guest's own zeros must still be there.
fn only_a_first_life_with_clear_off_finds_what_was_left(platform: Platform) {
    let (base, place) = match platform.is_riscv() {
        true => (0x9000_0000_u64, "ram_base='0x9000_0000'"),
        false => (0x4000_0000, ""),
    };
    for (clear, first) in [(false, "0xa5a5a5a5"), (true, "0x0")] {
        let project = platform.project(&format!(
            "<partition name='a' cpus='0' memory='8MiB' {place} clear='{clear}' on_fault='restart'>
               <kernel path='actor.elf' cmdline='load {:x}; store 50000000'/>
             </partition>",
            base + 0x7f_fffc
        ));
        let mut map = platform.septum("map", &project.path("system.xml"));
        let map = map.args(["--format", "json"]).output().unwrap();
        let warnings = String::from_utf8(map.stderr).unwrap();
        assert_eq!(warnings.contains("`a` can read what its RAM held"), !clear);
        let map = jzon::parse(str::from_utf8(&map.stdout).unwrap()).unwrap();
        let ram = map["memory"].members().find(|it| it["name"] == "a_ram");
        let litter = project.path("litter");
        std::fs::write(&litter, vec![0xa5; 8 << 20]).unwrap();
        let (file, start) = (litter.display(), &ram.unwrap()["start"]);
        let loader = format!("--qemu-arg=loader,file={file},addr={start},force-raw=on");
        let mut session = project.boot(&["--qemu-arg=-device", &loader]);
        session.expect(&format!("[a] loaded {first}\n"));
        session.expect("a: restarting");
        session.expect("[a] loaded 0x0\n");
    }
}

on_platforms!([gicv2, riscv]: only_a_first_life_with_clear_off_finds_what_was_left);

fn linux_uses_every_bank(platform: Platform) {
    let mut session = platform.boot(
        r#"<partition name="linux" cpus="1" memory="128MiB">
             <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/>
             <ram base="0xa000_0000" size="256MiB"/>
           </partition>"#,
    );
    session.expect("linux# ");
    session.shell("head -c 135000000 /dev/zero >/big");
    assert!(session.shell("wc -c /big").contains("135000000 /big"));
    assert!(
        session
            .shell("cat /proc/iomem")
            .contains("a0000000-afffffff : System RAM")
    );
}

on_platforms!([gicv2, gicv3, sel4, riscv]: further_banks_are_ram);
on_platforms!([gicv3]: linux_uses_every_bank);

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

/// 64 MiB that `first` and `second` share, at [`large_base`].
fn large_memory(platform: Platform, [first, second]: [&str; 2]) -> String {
    format!(
        r#"<shared_memory name="large" size="64MiB" phys_addr="{:#x}">
             <member partition="{first}" perms="rw"/><member partition="{second}" perms="r"/>
           </shared_memory>"#,
        large_base(platform)
    )
}

fn large_base(platform: Platform) -> u64 {
    platform.ram() + 0x2000_0000
}

fn a_critical_guest_waits_only_for_its_own_memory(platform: Platform) {
    let entry = |members| {
        let system = format!(
            r#"<partition name="c" cpus="3" memory="16MiB" ram_base="0x4000_0000" critical="true">
                 <kernel path="builtin:bench" cmdline="entry"/>
               </partition>
               <memory_region name="plain" size="0x400_0000"/>
               <protection_domain name="echo" cpu="3" priority="5">
                 <program_image path="echo.elf"/><map mr="plain" vaddr="0x2000_0000" perms="rw"/>
               </protection_domain>
               {}{}{}"#,
            actor("a", 0, ""),
            actor("b", 1, ""),
            large_memory(platform, members)
        );
        let mut session = platform.project(&system).boot(&["--count-instructions"]);
        session.number_after("[c] probe entry ")
    };
    assert!(entry(["a", "b"]) < 1_000_000);
    assert!(entry(["a", "c"]) > 3_000_000);
}

/// The readers have less RAM of their own to wait for, so they would come to the last word first.
fn no_member_sees_what_its_memory_held_before(platform: Platform) {
    let last_word = large_base(platform) + 0x3ff_fff8;
    let stain = format!("--qemu-arg=loader,addr={last_word:#x},data=0xbad,data-len=8");
    let critical = |steps| actor("c", 0, steps).replace("memory=", r#"critical="true" memory="#);
    let read = "read large 3fffff8";
    for (other, steps) in [("b", ["", read]), ("c", [read, ""])] {
        let partitions = [
            critical(steps[0]),
            actor("a", 1, read),
            actor("b", 2, steps[1]),
        ];
        let system = partitions.concat() + &large_memory(platform, ["a", other]);
        let mut session = (platform.project(&system)).boot(&["--qemu-arg=-device", &stain]);
        session.see("[a] read 0x0");
        session.see(&format!("[{other}] read 0x0"));
        session.finish(0);
    }
}

on_platforms!([gicv2]: a_critical_guest_waits_only_for_its_own_memory);
on_platforms!([gicv3, riscv]: no_member_sees_what_its_memory_held_before);
on_each_platform!(
    an_elf_decides_where_its_ram_is,
    ram_base_places_the_ram,
    an_image_runs_at_its_load_address,
    the_users_tree_gets_memory_cores_and_arguments,
);
