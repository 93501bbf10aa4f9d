//! The Icicle's MPUs. QEMU only logs what is written to them, so nothing here shows that they
//! enforce it. The layout is that of `mss_mpu.h` and `mss_sysreg.h` in Microchip's HAL.

use std::collections::BTreeMap;

use septum_tests::{Platform, Session, on_platforms};

on_platforms!([icicle]: each_master_gets_its_partitions_memory, a_violation_stops_the_owner);

/// `num_pmp_lut`
const ENTRIES: [u64; 10] = [16, 16, 8, 4, 8, 8, 4, 4, 8, 2];
const GEM0: u64 = 4;
const GEM1: u64 = 5;
const MMC: u64 = 7;

fn partition(name: &str, attributes: &str, steps: &str, devices: &str) -> String {
    format!(
        r#"<partition name="{name}" {attributes}>
             <kernel path="actor.elf" cmdline="{steps}"/>{devices}
           </partition>"#
    )
}

/// The master, the entry and the value of each write in QEMU's log.
fn writes(log: &str) -> Vec<(u64, u64, u64)> {
    let prefix = "microchip.pfsoc.mpucfg: unimplemented device write (";
    let lines = log.lines().filter_map(|line| line.strip_prefix(prefix));
    let write = |line: &str| {
        let fields = line.strip_prefix("size 8, offset 0x").expect("not 64 bits");
        let (offset, value) = fields
            .trim_end_matches(')')
            .split_once(", value 0x")
            .unwrap();
        let [offset, value] = [offset, value].map(|text| u64::from_str_radix(text, 16).unwrap());
        let (master, entry) = (offset >> 8, offset % 256 / 8);
        assert!(offset % 8 == 0 && entry < ENTRIES[master as usize]);
        (master, entry, value)
    };
    lines.map(write).collect()
}

/// What an entry that is on grants: the first address, the size, and the rights.
fn decode(value: u64) -> (u64, u64, &'static str) {
    let (pmp, reserved, mode) = (value % (1 << 38), value << 8 >> 46, value >> 56);
    let rights = match (reserved, mode) {
        (0, 0x19) => "r",
        (0, 0x1b) => "rw",
        _ => panic!("{value:#x} is not an unlocked NAPOT entry for data"),
    };
    let size = 8 << pmp.trailing_ones();
    (pmp * 4 / size * size, size, rights)
}

fn each_master_gets_its_partitions_memory(platform: Platform) {
    let devices = r#"<device name="eth0"/><device name="mmc0"/>"#;
    let a = r#"cpus="1" memory="24MiB" ram_base="0x9000_0000""#;
    let b = r#"cpus="2" memory="16MiB" ram_base="0xa000_0000""#;
    let project = platform.project(
        &(partition("a", a, "say up", devices)
            + &partition("b", b, "say up", r#"<device name="eth1"/>"#)
            + r#"<shared_memory name="frames" size="1MiB" phys_addr="0xb000_0000">
                   <member partition="a" perms="r"/><member partition="b"/>
                 </shared_memory>"#),
    );
    let log = project.path("qemu.log");
    let file = format!("--qemu-arg={}", log.display());
    let mut session = project.boot(&["--qemu-arg=-d", "--qemu-arg=unimp", "--qemu-arg=-D", &file]);
    session.finish(0);
    let writes = writes(&std::fs::read_to_string(log).unwrap());

    let every = (0..10).flat_map(|m| (0..ENTRIES[m as usize]).map(move |entry| (m, entry, 0)));
    let every: Vec<_> = every.collect();
    assert_eq!(writes[..every.len()], every, "all start blocked");
    let (mut granted, mut last) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for (master, entry, value) in writes {
        last.insert((master, entry), value);
        if value != 0 {
            granted.entry(master).or_default().push(decode(value));
        }
    }
    let of_a = vec![
        (0x9000_0000, 16 << 20, "rw"),
        (0x9100_0000, 8 << 20, "rw"),
        (0xb000_0000, 1 << 20, "r"),
    ];
    let of_b = vec![(0xa000_0000, 16 << 20, "rw"), (0xb000_0000, 1 << 20, "rw")];
    let expected = [(GEM0, of_a.clone()), (GEM1, of_b), (MMC, of_a)];
    assert_eq!(granted, expected.into());
    assert!(last.values().all(|&value| value == 0), "all end blocked");
}

fn a_card_s_phy_is_on_its_bus_if_the_guest_has_that(platform: Platform) {
    for (devices, phys, is_fixed) in [
        ("eth0", 0, true),
        ("eth1", 1, false),
        ("eth0 eth1", 2, false),
    ] {
        let devices = String::from_iter(
            devices
                .split(' ')
                .map(|it| format!("<device name='{it}'/>")),
        );
        let project =
            platform.project(&crate::actor("a", 1, "").replace("</p", &(devices + "</p")));
        let mut expand = platform.septum("expand", &project.path("system.xml"));
        expand.arg("-o").arg(project.path("out"));
        septum_tests::Session::start(&mut expand).finish(0);
        let tree = String::from_utf8_lossy(&std::fs::read(project.path("out/a.dtb")).unwrap())
            .into_owned();
        assert_eq!(tree.matches("ethernet-phy@").count(), phys);
        assert_eq!(
            (tree.contains("fixed-link"), tree.contains("phy-handle")),
            (is_fixed, !is_fixed)
        );
    }
}

/// QEMU's registers read as zero, so the board file moves them to on-chip RAM. There the write that
/// clears GEM0's bit in `MPU_VIOLATION_SR` sets it, and the loader leaves its `STATUS`.
fn a_violation_stops_the_owner(platform: Platform) {
    const STATUS: u64 = 0x0810_5080 + (GEM0 << 8);
    const FAILED_WRITE: u64 = 1 << 43 | 1 << 38 | 0x8000_1234;
    let eth0 = r#"<device name="eth0"/>"#;
    let project = platform.project(
        &(partition("a", r#"cpus="1" memory="16MiB""#, "key", eth0)
            + &partition("b", r#"cpus="2" memory="16MiB""#, "key", "")),
    );
    let edits = [
        ("0x2000_5000", "0x0810_5000"),
        ("0x2000_20f0", "0x0810_20f0"),
        // The RAM that stands in is where HSS lives on the kit.
        (
            "0x0800_0000, size = 0x400_0000",
            "0x0800_0000, size = 0x10_0000",
        ),
    ];
    let mut run =
        crate::edited_board(platform, &project, &edits).septum_run(&project.path("system.xml"));
    let loader = format!("--qemu-arg=loader,addr={STATUS:#x},data={FAILED_WRITE:#x},data-len=8");
    run.args(["--qemu-arg=-device", &loader]);
    let mut session = Session::start(&mut run);
    session.expect("a: fault: stray DMA write at 0x80001234 by eth0");
    session.expect("a: stopped");
    session.console('1');
    session.send("k");
    session.expect("[b] key k");
    assert!(!session.finish(1).contains("b: fault"));
}
on_platforms!([icicle]: a_card_s_phy_is_on_its_bus_if_the_guest_has_that);

/// QEMU has no maintenance interrupt, so the E51's timer stands in, which is always due. Health's
/// polls alone would look at the MPUs some ten times a second.
fn the_monitor_core_passes_its_interrupt_on(platform: Platform) {
    let looks = |bit: &str| {
        let guest = partition(
            "a",
            r#"cpus="1" memory="16MiB""#,
            "say up",
            r#"<device name="eth0"/>"#,
        );
        let project = platform.project(&guest);
        let board = crate::edited_board(platform, &project, &[("bit = 16", bit)]);
        let log = project.path("qemu.log");
        let mut run = board.septum_run(&project.path("system.xml"));
        run.args(["--qemu-arg=-d", "--qemu-arg=unimp", "--qemu-arg=-D"]);
        Session::start(run.arg(format!("--qemu-arg={}", log.display()))).finish(0);
        let log = std::fs::read_to_string(log).unwrap();
        log.lines()
            .filter(|it| it.contains("read") && it.contains("offset 0xf0"))
            .count()
    };
    let (quiet, raised) = (looks("bit = 16"), looks("bit = 7"));
    assert!(raised > quiet + 20, "{raised} against {quiet}");
}
on_platforms!([icicle]: the_monitor_core_passes_its_interrupt_on);
