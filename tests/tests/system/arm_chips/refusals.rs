//! Hardware that is not what the image was built for starts nothing, and says why.

use septum_tests::{Platform, on_platforms};

use super::{Chip, IDS};
use crate::actor;

const HELLO: &str = "[a] hello";

/// Its guest is on the core that boots, and so would be the first to speak.
fn greeter(attributes: &str, children: &str) -> String {
    actor("a", 0, "say hello")
        .replace("memory=", &format!("{attributes} memory="))
        .replace("</partition>", &format!("{children}</partition>"))
}

fn plain(platform: Platform) -> Chip {
    Chip::new(platform, &greeter("", ""))
}

#[test]
fn the_image_must_be_entered_at_el2() {
    let entered = |machine| {
        plain(Platform::GICV2)
            .through_rom(None)
            .0
            .with("-machine", machine)
    };
    entered("secure=off").says(HELLO);
    entered("virtualization=off").refuses("entered at EL1, and needs EL2");
    entered("secure=on")
        .with("-smp", "1")
        .refuses("entered at EL3, and needs non-secure EL2");
}

#[test]
fn the_image_must_be_at_its_address() {
    let changes = [(
        "base = 0x4000_0000, size = 0x8000_0000",
        "base = 0x5000_0000, size = 0x7000_0000",
    )];
    Chip::altered(Platform::GICV2, &greeter("", ""), &changes)
        .refuses("the image is not at the address for which it was built");
}

/// The first reason comes with the MMU off, and the second with it on.
#[test]
fn the_reason_is_given_on_a_uart_that_a_partition_owns() {
    for board in ["qemu_virt_aarch64", "zcu102"] {
        let platform = Platform {
            board,
            ..Platform::GICV2
        };
        let body = greeter("", r#"<device name="uart0"/>"#);
        let owning = || Chip::new(platform, &body);
        owning().says("hello");
        owning()
            .with("-machine", "virtualization=off")
            .refuses("entered at EL1");
        Chip::altered(platform, &body, &[(IDS, "ids = [0, 9, 10, 11]")])
            .refuses("did not start core");
    }
}

fn the_cores_must_be_those_of_the_board_file(platform: Platform) {
    let body = greeter("", "") + &actor("b", 3, "");
    let with_ids = |ids| Chip::altered(platform, &body, &[(IDS, ids)]);
    with_ids("ids = [1, 2, 3, 4]").refuses("entered on a core that is not in `cpus.ids`");
    with_ids("ids = [0, 1, 2, 4]").refuses("did not start core 3, MPIDR 0x4: PSCI error -2");
    with_ids("ids = [0, 1, 2, 4]").with("-smp", "5").says(HELLO);
}

fn the_gic_must_have_the_lines_in_use(platform: Platform) {
    let using = |line: u32| {
        let device = format!(
            r#"<device name="x" phys_addr="0x0c00_0000" size="0x1000"><irq irq="{line}"/></device>"#
        );
        Chip::altered(
            platform,
            &greeter("", &device),
            &[("lines = 288", "lines = 320")],
        )
    };
    using(200).says(HELLO);
    using(288).refuses("the system uses line 288, and the GIC has 288 lines");
}

fn the_gic_must_be_where_the_board_file_has_it(platform: Platform) {
    let changes = [("base = 0x0800_0000", "base = 0x0b00_0000")];
    Chip::altered(platform, &greeter("", ""), &changes).refuses("nothing answers at 0xb00");
}

on_platforms!([gicv2, gicv3]:
    the_cores_must_be_those_of_the_board_file,
    the_gic_must_have_the_lines_in_use,
    the_gic_must_be_where_the_board_file_has_it,
);

#[test]
fn the_gic_must_have_the_board_files_version() {
    plain(Platform::GICV2)
        .with("-machine", "gic-version=3")
        .refuses("the board file has a GICv2, and the GIC is not one");
    plain(Platform::GICV3)
        .with("-machine", "gic-version=2")
        .refuses("the board file has a GICv3, and the core has no interface to one");
}

#[test]
fn each_core_must_have_a_redistributor() {
    let body = greeter("", "") + &actor("b", 3, "");
    let sized = |size| Chip::altered(Platform::GICV3, &body, &[("size = 0xf6_0000", size)]);
    sized("size = 0x8_0000").says(HELLO);
    sized("size = 0x6_0000").refuses("core 3: none of the GIC's redistributors is this core's");
}

#[test]
fn the_ram_in_use_must_be_there() {
    // Regions are placed from the top of RAM down.
    let half = [("size = 0x8000_0000", "size = 0x4000_0000")];
    let honest = Chip::altered(Platform::GICV2, &greeter("", ""), &half);
    honest.with("-m", "1G").says(HELLO);
    plain(Platform::GICV2)
        .with("-m", "1G")
        .refuses("nothing answers at 0xbffffff8");
}

#[test]
fn the_core_must_have_what_the_kernel_assumes() {
    let on = |cpu| plain(Platform::GICV3).with("-cpu", cpu);
    on("cortex-a72").says(HELLO);
    on("a64fx").refuses("it cleans 256 and zeroes 256 bytes at a time");
    on("cortex-a53,cntfrq=32768").refuses("CNTFRQ_EL0 says 32768 Hz");
}

#[test]
fn colours_need_the_cache_of_the_board_file() {
    let twice_as_large = [("size = 0x10_0000\nways", "size = 0x20_0000\nways")];
    let with =
        |attributes| Chip::altered(Platform::GICV2, &greeter(attributes, ""), &twice_as_large);
    with("").says(HELLO);
    with(r#"colors="0-7""#).refuses("has 65536 bytes, and the board file's colours need 131072");
    with(r#"colors="0-7""#)
        .with("-cpu", "cortex-a57")
        .says(HELLO);
}

#[test]
fn a_32_bit_guest_needs_a_core_that_runs_one() {
    let body = r#"<partition name="a" cpus="0" memory="16MiB">
                    <kernel path="off.bin" state="aarch32"/>
                  </partition>"#;
    // ldr r0, [pc]; hvc #0; and PSCI's `SYSTEM_OFF`
    let code = [0xe59f_0000_u32, 0xe140_0070, 0x8400_0008];
    let on = |cpu| {
        let chip = Chip::new(Platform::GICV2, body).with("-cpu", cpu);
        let bytes = code.map(u32::to_le_bytes).concat();
        std::fs::write(chip.project.path("off.bin"), bytes).unwrap();
        chip
    };
    on("cortex-a53").says("a: powered off");
    on("cortex-a76").refuses("it cannot run a 32-bit guest");
}

#[test]
fn bandwidth_needs_a_pmu() {
    let with = |attributes| Chip::new(Platform::GICV2, &greeter(attributes, ""));
    let (limit, without) = (r#"bandwidth="900000/1ms""#, "cortex-a53,pmu=off");
    with(limit).says(HELLO);
    with("").with("-cpu", without).says(HELLO);
    with(limit)
        .with("-cpu", without)
        .refuses("`bandwidth` and `pmu` need a PMU");
}
