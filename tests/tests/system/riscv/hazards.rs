//! What `septum check` says of addresses through which a partition could harm its neighbours.

use septum_tests::{Platform, Session};

use super::with_puppet;
use crate::actor;

const TRUST: &str = "so the whole system must trust whoever has it";
const ZCU102: Platform = Platform::ZCU102;

fn say(platform: Platform, subcommand: &str, body: &str) -> String {
    let project = platform.project(body);
    Session::start(&mut platform.septum(subcommand, &project.path("system.xml"))).finish(0)
}

fn owning(device: &str) -> String {
    let guest =
        r#"<partition name="g" cpus="1" memory="16MiB"><kernel path="builtin:control-loop"/>"#;
    format!("{guest}<device {device}/></partition>")
}

fn at(address: u64) -> String {
    format!("name='d' phys_addr='{address:#x}' size='256'")
}

/// The addresses are those of the vendors' headers, and of QEMU's maps.
#[test]
fn a_device_that_reaches_the_neighbours_draws_a_warning() {
    for (platform, address, what) in [
        (Platform::ICICLE, 0x2000_2000, "the system registers"),
        (Platform::ICICLE, 0x2000_3f00, "the system registers"),
        (Platform::ICICLE, 0x2000_4000, "the AXI switch"),
        (Platform::ICICLE, 0x2008_0000, "the RAM's controller"),
        (Platform::ICICLE, 0x2010_7000, "a watchdog"),
        (Platform::ICICLE, 0x2022_0000, "the eNVM"),
        (Platform::ICICLE, 0x2810_0000, "the second addresses"),
        (Platform::ICICLE, 0x3e00_1000, "the system controller's bus"),
        (Platform::ICICLE, 0x2020_1000, "the USB controller"),
        (Platform::RISCV, 0x1010_0000, "fw_cfg"),
        (Platform::RISCV, 0x1000_8000, "the virtio transports"),
        (Platform::GICV2, 0x0802_0000, "the GIC's frame for MSIs"),
        (Platform::GICV3, 0x0808_0000, "the GIC's ITS"),
        (Platform::GICV3, 0x0902_0000, "fw_cfg"),
        (ZCU102, 0xff15_0000, "a watchdog"),
        (
            ZCU102,
            0xfd07_0000,
            "the RAM's protection units, controller",
        ),
        (ZCU102, 0xfec1_0000, "CoreSight"),
    ] {
        let said = say(platform, "check", &owning(&at(address)));
        let warning = format!("warning: `d` of partition `g` covers {what}");
        assert!(said.contains(&warning) && said.contains(TRUST), "{said}");
    }
    let said = say(ZCU102, "check", &owning("name='i2c0'"));
    assert!(said.contains("`i2c0` of partition `g` covers an I2C bus"));
}

#[test]
fn other_devices_draw_none() {
    for (platform, device) in [
        (Platform::ICICLE, at(0x2010_8000)),
        (Platform::ICICLE, "name='uart4'".into()),
        (Platform::ICICLE, "name='eth0'".into()),
        (Platform::RISCV, "name='rtc0'".into()),
        (ZCU102, at(0xa000_0000)),
        // It has the warning for that instead.
        (Platform::RISCV, at(0x1000_8000) + " dma='unprotected'"),
    ] {
        assert!(
            !say(platform, "check", &owning(&device)).contains(TRUST),
            "{device}"
        );
    }
}

#[test]
fn a_plain_pds_region_draws_one() {
    for (address, warns) in [
        ("0x2000_2000", true),
        ("0x0800_0000", true),
        ("0x2010_8000", false),
    ] {
        let region = format!("<memory_region name='r' size='0x1000' phys_addr='{address}'/>");
        let project = with_puppet(&region, "cpu='1'", "");
        let mut check = Platform::ICICLE.septum("check", &project.path("system.xml"));
        let said = Session::start(&mut check).finish(0);
        assert_eq!(said.contains("warning: region `r` covers"), warns, "{said}");
    }
}

/// HSS keeps 0xbfc0_0000 to 0xc000_0000.
#[test]
fn the_payloads_ram_is_taken_only_on_request() {
    let guest = actor("g", 0, "");
    let map = say(Platform::ICICLE, "map", &guest);
    let mut top = map.lines().filter(|line| line.contains("..0xc0000000"));
    assert!(
        top.next()
            .is_some_and(|line| line.contains("0xbfc00000") && line.contains("HSS"))
    );
    assert!(top.next().is_none() && !map.contains(TRUST), "{map}");

    let warning = "warning: the RAM of `g` covers HSS's copy of the payload";
    let fixed = guest.replace("cpus=", "ram_base='0xbf00_0000' cpus=");
    assert!(say(Platform::ICICLE, "check", &fixed).contains(warning));
    // It fits nowhere else.
    let below = "<shared_memory name='s' size='4KiB' phys_addr='0xbeff_f000'>
                   <member partition='g'/><member partition='h'/>
                 </shared_memory>";
    let large =
        actor("h", 1, "").replace("memory=\"16MiB\"", "ram_base='0x8100_0000' memory='990MiB'");
    let low = actor("i", 2, "").replace("memory=\"16MiB\"", "ram_base='0x8000_0000' memory='4MiB'");
    assert!(say(Platform::ICICLE, "check", &(guest + &large + &low + below)).contains(warning));
}
