//! The Icicle's L2 way masks. QEMU only logs the writes, so nothing here shows that they are enforced.

use std::collections::BTreeMap;

use septum_tests::Platform;

use crate::actor;

/// The registers from offset 0x800 on, 8 bytes apart, as the `CACHE_CTRL_typedef` of Microchip's
/// PolarFire SoC HAL has them.
const MASTERS: [&str; 15] = [
    "DMA",
    "AXI4_SLAVE_PORT_0",
    "AXI4_SLAVE_PORT_1",
    "AXI4_SLAVE_PORT_2",
    "AXI4_SLAVE_PORT_3",
    "E51_DCACHE",
    "E51_ICACHE",
    "U54_1_DCACHE",
    "U54_1_ICACHE",
    "U54_2_DCACHE",
    "U54_2_ICACHE",
    "U54_3_DCACHE",
    "U54_3_ICACHE",
    "U54_4_DCACHE",
    "U54_4_ICACHE",
];

/// What each master's register is written, once, when `a` has hart 1 and `b` harts 2 and 3.
fn masks(a: &str, b: &str, devices_of_b: &str) -> BTreeMap<&'static str, u64> {
    let partition =
        |name, attributes: &str| actor(name, 0, "say up").replace(r#"cpus="0""#, attributes);
    let a = partition("a", &format!(r#"cpus="0" critical="true" {a}"#));
    let b = partition("b", &format!(r#"cpus="1-2" {b}"#));
    let b = b.replace("</partition>", &format!("{devices_of_b}</partition>"));
    let project = Platform::ICICLE.project(&(a + &b));
    let log = project.path("qemu.log");
    let file = format!("--qemu-arg={}", log.display());
    let mut session = project.boot(&["--qemu-arg=-d", "--qemu-arg=unimp", "--qemu-arg=-D", &file]);
    session.finish(0);

    let mut masks = BTreeMap::new();
    let log = std::fs::read_to_string(log).unwrap();
    for line in log.lines().filter(|line| line.contains("pfsoc.l2cc")) {
        let (_, fields) = line.split_once("write (size 4, offset 0x").expect(line);
        let fields = fields.trim_end_matches(')').split_once(", value 0x");
        let fields: [_; 2] = fields.expect(line).into();
        let [offset, value] = fields.map(|text| u64::from_str_radix(text, 16).unwrap());
        assert_eq!(offset % 8, 0);
        let master = MASTERS[(offset as usize - 0x800) / 8];
        assert_eq!(masks.insert(master, value), None, "{master} twice");
    }
    masks
}

/// The same mask for all DMA, and for both masters of each hart.
fn expected(dma: u64, harts: [u64; 5]) -> BTreeMap<&'static str, u64> {
    let harts = harts.into_iter().flat_map(|mask| [mask; 2]);
    MASTERS
        .into_iter()
        .zip([dma; 5].into_iter().chain(harts))
        .collect()
}

#[test]
fn each_master_gets_its_partitions_ways_or_the_spare_ones() {
    assert_eq!(
        masks(r#"cache_ways="0-2""#, r#"cache_ways="3,5""#, ""),
        expected(0xd0, [0xd0, 0x07, 0x28, 0x28, 0xd0])
    );
    assert_eq!(
        masks(r#"cache_ways="0-2""#, "", ""),
        expected(0xf8, [0xf8, 0x07, 0xf8, 0xf8, 0xf8])
    );
}

#[test]
fn dma_gets_its_owners_ways() {
    assert_eq!(
        masks(
            r#"cache_ways="0""#,
            r#"cache_ways="4-5""#,
            r#"<device name="eth0"/>"#
        ),
        expected(0x30, [0xce, 0x01, 0x30, 0x30, 0xce])
    );
}

#[test]
fn with_none_spare_the_critical_partition_still_has_its_own() {
    assert_eq!(
        masks(r#"cache_ways="0-3""#, r#"cache_ways="4-15""#, ""),
        expected(0xfff0, [0xfff0, 0x0f, 0xfff0, 0xfff0, 0xfff0])
    );
}

#[test]
fn without_cache_ways_the_firmwares_masks_stay() {
    assert!(masks("", "", "").is_empty());
}
