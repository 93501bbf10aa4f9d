//! Shared devices on the board's cards and media, and plain PDs that own a device.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use septum_tests::{Platform, Project, Session, on_platforms};

use crate::shared_devices::{FRAIL, SABOTEUR, client};

const MIB: usize = 1 << 20;
/// What a medium holds at first.
const FILL: u8 = b'.';

/// The attributes for the board's card and for its medium, and the name of that.
fn hardware(platform: Platform) -> (String, String, &'static str) {
    let (card, medium) = match platform.board {
        "zcu102" => ("eth3", "mmc1"),
        "icicle" => ("eth1", "mmc0"),
        _ => ("eth0", "disk0"),
    };
    // QEMU's ZCU102 has no IOMMU, and seL4 drives none.
    let dma = match platform.board == "zcu102" || platform.is_sel4() {
        true => "dma='unprotected'",
        false => "",
    };
    let [card, disk] = [card, medium].map(|name| format!("device='{name}' {dma}"));
    (card, disk, medium)
}

fn network(platform: Platform, children: &str) -> String {
    let (card, ..) = hardware(platform);
    format!("<network name='lan' {card}><member partition='a'/>{children}</network>")
}

/// A disk on the second MiB of the medium.
fn disk(platform: Platform, name: &str, children: &str) -> String {
    let (_, medium, _) = hardware(platform);
    format!(
        "<disk name='{name}' {medium} offset='1MiB' size='1MiB'><member partition='a'/>{children}</disk>"
    )
}

/// Boots on a medium of 4 MiB.
fn boot(platform: Platform, project: &Project, home: bool) -> Session {
    let file = project.path("me,dium");
    let mut bytes = vec![FILL; 4 * MIB];
    bytes[2 * MIB..][..5].copy_from_slice(b"hello");
    std::fs::write(&file, bytes).unwrap();
    let mut septum = platform.septum_run(&project.path("system.xml"));
    septum.args([
        "--disk",
        &format!("{}={}", hardware(platform).2, file.display()),
    ]);
    if home {
        let folder = project.path(platform.arch());
        std::fs::create_dir(&folder).unwrap();
        let frail = platform.test_guests().join("frail-driver.elf");
        std::fs::copy(frail, folder.join("driver.elf")).unwrap();
        platform.complete_home(&project.path(""));
        septum.env("SEPTUM_HOME", project.path(""));
    }
    Session::start(&mut septum)
}

/// The second MiB of the medium. The rest must be as it was.
#[track_caller]
fn range(project: &Project) -> Vec<u8> {
    let bytes = std::fs::read(project.path("me,dium")).unwrap();
    let mut rest = bytes[..MIB].iter().chain(&bytes[2 * MIB + 5..]);
    assert!(rest.all(|&byte| byte == FILL) && bytes[2 * MIB..].starts_with(b"hello"));
    bytes[MIB..2 * MIB].to_vec()
}

/// The guest's last write, which it has flushed, is of the last sector alone.
#[track_caller]
fn holds_the_last_write(project: &Project) {
    let range = range(project);
    assert!(range.ends_with(&[[FILL; 512], [b'z'; 512]].concat()));
}

fn a_card_and_a_medium_serve_their_members(platform: Platform) {
    let (_, medium, _) = hardware(platform);
    let project = platform.project(
        &(client("a", 1, "", "disk; arp")
            + &client("b", 2, "", "read_only")
            + &disk(platform, "disk", "")
            + &network(platform, "")
            + &format!(
                "<disk name='other' {medium} offset='2MiB' size='4KiB'><member partition='b' perms='r'/></disk>"
            )),
    );
    let output = boot(platform, &project, false).finish(0);
    assert!(output.contains("arp: ok") && output.contains("it starts with hello"));
    holds_the_last_write(&project);
}

fn members_go_on_after_a_driver_or_its_client_crashes(platform: Platform) {
    for (back_end, crashed) in [
        ("", [hardware(platform).2, "eth"]),
        (FRAIL, ["disk", "lan"]),
    ] {
        let devices = disk(platform, "disk", back_end) + &network(platform, back_end);
        let project = platform.project(&(client("a", 1, "", "disk; arp") + &devices));
        let output = boot(platform, &project, back_end.is_empty()).finish(1);
        for name in crashed {
            let lines = output
                .lines()
                .filter(|it| it.starts_with(&format!("[septum] {name}")));
            assert_eq!(
                lines.filter(|it| it.contains("back end crashed")).count(),
                2
            );
        }
        assert!(output.contains("arp: ok") && output.matches(": fault: ").count() == 4);
        holds_the_last_write(&project);
    }
}

fn a_hostile_back_end_writes_only_its_own_range(platform: Platform) {
    let body = client("a", 1, "", "knock") + &disk(platform, "trespasser", SABOTEUR);
    let project = platform.project(&body);
    boot(platform, &project, false).finish(0);
    assert!(range(&project) == [vec![FILL; MIB - 4096], vec![b'!'; 4096]].concat());
}

fn a_medium_that_is_too_short_is_reported(platform: Platform) {
    let body = crate::actor("a", 1, "key") + &disk(platform, "disk", "");
    let project = platform.project(&body);
    let file = project.write("short", "short");
    let mut septum = platform.septum_run(&project.path("system.xml"));
    let output =
        Session::start(septum.args(["--disk", &format!("disk0={}", file.display())])).finish(1);
    assert!(output.contains("and the system needs 2 MiB of `disk0`"));
    // On a real board only the driver can tell.
    let mut session = project.boot(&["--qemu-arg=-set", "--qemu-arg=drive.disk0.size=1048576"]);
    session.see("[septum] disk0: fault: a disk's range goes past the end of its medium");
}

fn a_driver_does_not_run_without_its_iommu(platform: Platform) {
    let disk = "<disk name='d' device='mmc1' size='1MiB'><member partition='a' perms='r'/></disk>";
    let project = platform.project(&(client("a", 1, "", "read_only") + disk));
    let mut session = project.boot(&["--count-instructions"]);
    session.expect("[septum] mmc1: fault: cannot have mmc1: the IOMMU is absent");
    // Its request fails after ten seconds.
    session.expect("IoError");
}

fn a_loopback_port_reaches_a_guest(platform: Platform) {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let body = r#"<partition name="a" cpus="1" memory="192MiB">
                    <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/>
                  </partition>"#;
    let project = platform.project(&(body.to_owned() + &network(platform, "")));
    let mut session = project.boot(&["--forward", &format!("{port}:80")]);
    session.expect("linux# ");
    session.shell("ip address add 10.0.2.15/24 dev eth0; ip link set eth0 up; seq 200000 >/tmp/f; httpd -h /tmp");
    let (mut stream, mut reply) = (
        TcpStream::connect(("127.0.0.1", port)).unwrap(),
        String::new(),
    );
    stream.write_all(b"GET /f HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.ends_with(&String::from_iter(
        (1..=200_000).map(|it| format!("{it}\n"))
    )));
}

/// A PD with `edu0`, which copies a word from one of its pages to `target`. Beside `a`, or alone.
fn a_plain_pd_s_dma_reaches_only_its_regions(platform: Platform) {
    let [own, readable, foreign] =
        [0, 1, 2].map(|page| platform.ram() + 0x3000_0000 + page * 0x1000);
    let uart = if platform.is_riscv() {
        0x1000_0000
    } else {
        0x900_0000
    };
    let partition = crate::actor("a", 1, "key");
    for (target, beside) in [
        (own + 8, &*partition),
        (own + 8, ""),
        (readable, ""),
        (foreign, &*partition),
    ] {
        let project = platform.project(&format!(
            r#"{beside}
            <memory_region name="uart" size="0x1000" phys_addr="{uart:#x}"/>
            <memory_region name="script" size="0x1000" prefill_path="script"/>
            <memory_region name="own" size="0x1000" phys_addr="{own:#x}"/>
            <memory_region name="readable" size="0x1000" phys_addr="{readable:#x}"/>
            <memory_region name="foreign" size="0x1000" phys_addr="{foreign:#x}"/>
            <protection_domain name="driver" cpu="2">
              <program_image path="puppet.elf"/>
              <map mr="script" vaddr="0x1000_0000" perms="r"/>
              <map mr="uart" vaddr="0x1100_0000" perms="rw" cached="false"/>
              <map mr="own" vaddr="0x2000_0000" perms="rw"/>
              <map mr="readable" vaddr="0x2000_1000" perms="r"/>
              <device name="edu0" vaddr="0x3000_0000" id="3"/>
            </protection_domain>"#
        ));
        // Source, destination, count and command; its own buffer is at 0x40000.
        let copy = |from: u64, to: u64, command| {
            format!(
                "store 0x30000080 {from}; store 0x30000088 {to}; store 0x30000090 4; store 0x30000098 {command}"
            )
        };
        let (fetch, put) = (copy(own, 0x4_0000, 5), copy(0x4_0000, target, 7));
        let script = format!(
            "start: store 0x20000000 0x1234; {fetch}\n\
             notified 3: store 0x30000064 0x100; ack 3; {put}\n\
             notified 3: load 0x20000008\n"
        );
        project.write("script", &script);
        project.boot(&[]).see(&match target == own + 8 {
            true => "<driver> loaded 0x1234".into(),
            false => format!("driver: fault: stray DMA write at {target:#x} by edu0"),
        });
    }
}

on_platforms!([gicv2, gicv3, zcu102, sel4, riscv, icicle]: a_card_and_a_medium_serve_their_members);
on_platforms!([gicv3, sel4, icicle]: members_go_on_after_a_driver_or_its_client_crashes);
on_platforms!([gicv2]: a_hostile_back_end_writes_only_its_own_range, a_medium_that_is_too_short_is_reported);
on_platforms!([gicv2]: a_loopback_port_reaches_a_guest);
on_platforms!([zcu102]: a_driver_does_not_run_without_its_iommu);
on_platforms!([gicv2, riscv]: a_plain_pd_s_dma_reaches_only_its_regions);
