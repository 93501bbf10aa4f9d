//! Stock Linux on shared devices, beside the same on QEMU's own virtio.

use std::ffi::OsString;

use anyhow::{Context, Result};
use septum_host::files;

use super::bare;
use super::columns::{BARE, DEFAULT};
use super::group::Group;
use super::linux::archive;
use super::rig::Rig;
use super::table::{Figures, Table};

pub const IO: Group = Group {
    name: "io",
    title: "instructions on all cores for Linux to use a disk, and to send a UDP packet of 1,400 bytes \
            to another; and MB/s at one instruction a nanosecond",
    cores: 4,
    lacks: |rig| {
        let machine = rig.board.qemu.as_ref().map(|qemu| &qemu.machine);
        let is_virt = machine.is_some_and(|it| it.split(',').next() == Some("virt"));
        (!is_virt).then_some("QEMU's `virt`, for its own virtio")
    },
    measure: io,
};

/// With the board's usual delivery, a third member of each device, and 64 times the disk.
const LARGER: &str = "larger";

/// What each end runs. With no IPv6 and no ARP, nothing else is on the wire.
fn script(card: &str, [own, other]: [u8; 2]) -> String {
    format!(
        "ip link set {card} address 02:00:00:00:00:0{own} up; ip address add 10.0.0.{own}/24 dev {card}; \
         arp -s 10.0.0.{other} 02:00:00:00:00:0{other}; /traffic"
    )
}

fn cmdline(script: &str) -> String {
    format!("quiet cryptomgr.notests ipv6.disable=1 septum.run=\"{script}\"")
}

/// One Linux is both ends, with two cards on a hub. They send by the guest's clock, and not the host's.
fn alone(rig: &Rig) -> Result<Figures> {
    let other = format!("sleep 1; {} answer", script("eth1", [2, 1]));
    let own = script("eth0", [1, 2]);
    let script =
        format!("unshare -n sh -c '{other}' & sleep 0.5; ip link set eth1 netns $!; {own}");
    let mut arguments = vec!["-initrd".into(), rig.path("initrd").into()];
    arguments.extend(["-append".into(), cmdline(&script).into()]);
    let devices = "-global virtio-mmio.force-legacy=false \
        -drive if=none,id=disk,driver=null-co,size=8M,read-zeroes=on -device virtio-blk-device,drive=disk \
        -netdev hubport,id=a,hubid=1 -device virtio-net-device,netdev=a,tx=timer,x-txtimer=1 \
        -netdev hubport,id=b,hubid=1 -device virtio-net-device,netdev=b,tx=timer,x-txtimer=1";
    arguments.extend(devices.split_whitespace().map(OsString::from));
    bare::linux(&rig.board, &rig.install, arguments)
}

fn shared(rig: &Rig, column: &str) -> Result<Figures> {
    let is_larger = column == LARGER;
    let delivery = if is_larger { DEFAULT } else { column };
    let linux = |name, place: usize, script: String, devices| {
        let kernel = format!(
            "<kernel path='builtin:linux' cmdline='{}'/>",
            cmdline(&script)
        );
        let children = format!("{kernel}<initrd path='initrd'/>{devices}");
        rig.element(
            delivery,
            name,
            place..place + 1,
            "memory='256MiB'",
            &children,
        )
    };
    let mut system = linux("a", 1, script("eth0", [1, 2]), rig.uart())
        + &linux("b", 2, script("eth0", [2, 1]) + " answer", String::new());
    let (mut size, mut reader, mut station) = ("8MiB", "", "");
    if is_larger {
        system += &rig.partition(delivery, "c", 3..4, "", "idle", "");
        (size, reader) = ("512MiB", "<member partition='c' perms='r'/>");
        station = "<member partition='c'/>";
    }
    system += &format!(
        "<disk name='disk' size='{size}'>{reader}<member partition='a'/></disk>\n\
         <network name='lan'>{station}<member partition='a' mac='02:00:00:00:00:01'/>\
         <member partition='b' mac='02:00:00:00:00:02'/></network>\n"
    );
    rig.run(column, &system)
}

fn io(rig: &Rig) -> Result<Table> {
    let read = |file| files::read(&rig.install.require(file)?, u64::MAX);
    let program = archive("traffic", &read("guests/traffic.elf")?);
    let initrd = [read("guests/linux/initrd.cpio")?, program].concat();
    std::fs::write(rig.path("initrd"), initrd).context("cannot write the initramfs")?;
    let columns: &[_] = match (rig.board.injects_interrupts(), rig.has_extensions()) {
        (false, _) => &[BARE, "direct", "checked", LARGER],
        (true, true) => &[BARE, "fast", "checked", "direct", LARGER],
        (true, false) => &[BARE, "fast", "checked", LARGER],
    };
    let tick = rig
        .board
        .timebase()
        .map_or(1, |hertz| 1_000_000_000 / i64::from(hertz));
    let mut table = rig.each(columns, |column| {
        let mut figures = match column {
            BARE => alone(rig)?,
            _ => shared(rig, column)?,
        };
        (figures.0.iter_mut()).for_each(|(_, count)| *count = count.map(|it| it * tick));
        for (name, source, bytes) in [
            ("disk_mb_per_second", "read_1mib", 1 << 20),
            ("udp_mb_per_second", "udp_in_a_burst", 1400),
        ] {
            figures.push(name, figures.get(source).map(|it| bytes * 1000 / it));
        }
        Ok(figures)
    })?;
    table.compare(["udp"]);
    Ok(table)
}
