//! `<disk>`, `<network>` and `<vsock>`, with Debian's Linux and U-Boot and with a bare-metal guest.

use septum_tests::{Platform, Session, on_platforms, repository};

use crate::bystander;
use crate::figures::{Table, keeps_its_record, run};

pub fn client(name: &str, cpu: u32, attributes: &str, scenarios: &str) -> String {
    format!(
        r#"<partition name="{name}" cpus="{cpu}" memory="8MiB" {attributes}>
             <kernel path="client.elf" cmdline="{scenarios}"/>
           </partition>"#
    )
}

fn disk(name: &str, children: &str) -> String {
    format!("<disk name='{name}' size='1MiB'><member partition='a'/>{children}</disk>")
}

pub const SABOTEUR: &str = "<back_end path='saboteur.elf'/>";
pub const FRAIL: &str = "<back_end path='frail.elf'/>";

fn a_disk_keeps_what_is_written_and_survives_broken_chains(platform: Platform) {
    let choices: &[_] = match (platform.is_riscv(), platform.portable) {
        (true, _) => &["delivery='direct'", "delivery='checked' critical='true'"],
        (_, true) => &["delivery='checked'", "delivery='fast' colors='0-7'"],
        _ => &[
            "",
            "delivery='fast' critical='true' colors='0-7'",
            "delivery='direct'",
        ],
    };
    for attributes in choices {
        let body = client("a", 1, attributes, "unruly; disk") + &disk("d", "");
        let output = platform.boot(&body).finish(0);
        assert!(output.contains("disk: ok") && output.contains("refused 0"));
    }
}

fn a_read_only_member_reads_the_first_contents(platform: Platform) {
    let disk = "<disk name='d' size='8KiB' path='first'><member partition='a' perms='r'/></disk>";
    let project = platform.project(&(client("a", 1, "", "read_only") + disk));
    project.write("first", "hello");
    assert!(project.boot(&[]).finish(0).contains("it starts with hello"));
}

fn a_hostile_back_end_reaches_only_what_is_offered(platform: Platform) {
    let body = client("a", 1, "", "wary") + &disk("hostile", SABOTEUR);
    let output = platform
        .project(&body)
        .boot(platform.virtual_time())
        .finish(0);
    assert!(output.contains("wary: ok") && output.contains("refused 0"));
}

fn a_back_end_that_fails_is_restarted_under_its_client(platform: Platform) {
    for (name, how) in [
        ("snoop", "crashed"),
        ("forger", "crashed"),
        ("spinner", "stalled"),
    ] {
        let output = platform
            .boot(&(client("a", 1, "", "disk") + &disk(name, SABOTEUR)))
            .finish(1);
        assert_eq!(output.matches(": fault: ").count(), 1);
        assert!(output.contains(&format!("[septum] {name}: fault: back end {how}")));
        assert!(output.contains("disk: ok"));
    }
}

fn frames_go_only_where_they_may(platform: Platform) {
    // Of five each: honest, in another's name, in a stranger's name, to a stranger, and to all.
    for ([sender, third], addressed, other) in [
        (["", ""], "[5, 0, 0, 0, 5]", "[0, 0, 0, 0, 5]"),
        (["bridge='true'"; 2], "[5, 0, 5, 0, 5]", "[0, 0, 0, 5, 5]"),
        (["rate='4/1s'", ""], "[4, 0, 0, 0, 0]", "[0, 0, 0, 0, 0]"),
    ] {
        let guests = [
            ("a", 1, "sender"),
            ("b", 2, "receiver"),
            ("c", 3, "receiver"),
        ];
        let body = guests
            .map(|(name, cpu, role)| client(name, cpu, "", role))
            .concat()
            + &format!(
                "<network name='lan'>
                   <member partition='a' mac='02:00:00:00:00:01' {sender}/>
                   <member partition='b' mac='02:00:00:00:00:02'/>
                   <member partition='c' mac='02:00:00:00:00:03' {third}/>
                 </network>"
            );
        let output = platform
            .project(&body)
            .boot(platform.virtual_time())
            .finish(0);
        assert!(output.contains(&format!("[b] got {addressed}")), "{output}");
        assert!(output.contains(&format!("[c] got {other}")), "{output}");
    }
}

fn a_flood_and_a_deaf_member_take_nothing_from_others(platform: Platform) {
    let guests = [("a", 1, "flood"), ("b", 2, "count"), ("c", 3, "talk")];
    let member =
        |(name, number, _)| format!("<member partition='{name}' mac='02:00:00:00:00:0{number}'/>");
    let body = (guests.map(|(name, cpu, role)| client(name, cpu, "", role))).concat()
        + &format!(
            "<network name='lan'>{}</network>",
            guests.map(member).concat()
        );
    let mut session = platform.project(&body).boot(platform.virtual_time());
    // The flood goes on, though half of it is for a member that reads nothing.
    assert!(session.number_after("the flood got ") > 500);
    session.see("count: ok");
}

fn sockets(back_end: &str) -> String {
    client("a", 1, "", "stream")
        + &client("b", 2, "critical='true'", "echo")
        + &format!(
            "<vsock name='bus'><member partition='a'/><member partition='b'/>{back_end}</vsock>"
        )
}

fn two_bare_guests_stream_over_vsock(platform: Platform) {
    let output = platform.boot(&sockets("")).finish(0);
    assert!(output.contains("stream: ok") && output.contains("echo: ok"));
}

fn sockets_are_reset_when_their_back_end_crashes(platform: Platform) {
    let output = platform.boot(&sockets(FRAIL)).finish(1);
    assert_eq!(output.matches(": fault: ").count(), 2);
    assert!(output.contains("stream: ok") && output.contains("echo: ok"));
}

fn a_critical_neighbour_is_undisturbed_at_full_load(platform: Platform) {
    let loaded = client("victim", 1, "", "meet; disk; arp; stream; part")
        + &client("b", 2, "", "echo")
        + "<disk name='d' device='disk0' size='1MiB'><member partition='victim'/></disk>
           <network name='lan' device='eth0'><member partition='victim'/></network>
           <vsock name='bus'><member partition='victim' cid='3'/><member partition='b' cid='4'/></vsock>";
    let output = bystander::boot_beside(platform, &loaded).finish(0);
    assert!(output.contains("part: ok"));
    bystander::assert_undisturbed(&output);
}

fn linux_pings_the_control_loop_and_keeps_its_telemetry(platform: Platform) {
    assert!(run_example(platform, "vehicle").contains("kept: jitter"));
}

fn requests_keep_to_their_targets_in_a_larger_system(platform: Platform) {
    let table = Table::measure(platform, "io", &["--column=bare", "--column=larger"]);
    for figure in ["read_64kib", "udp"] {
        let [_, larger] = table.row(figure);
        keeps_its_record(run(platform, "io").at(figure, "checked"), larger as u64);
    }
}

fn run_example(platform: Platform, name: &str) -> String {
    let [system, script] = ["xml", "script"].map(|it| repository(&format!("examples/{name}.{it}")));
    Session::start(platform.septum_run(&system).arg("--script").arg(script)).finish(0)
}

fn example(platform: Platform, name: &str) {
    assert!(run_example(platform, name).contains("file: OK"));
}

fn linux_mounts_its_root_after_a_restart(platform: Platform) {
    example(platform, "disk");
}

fn linux_moves_a_file_over_tcp(platform: Platform) {
    example(platform, "network");
}

fn linux_streams_over_vsock_until_its_peer_restarts(platform: Platform) {
    let linux = |(name, cpu)| {
        format!(
            r#"<partition name="{name}" cpus="{cpu}" memory="192MiB">
                 <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/>
               </partition>"#
        )
    };
    let bus = "<vsock name='bus'><member partition='a'/><member partition='b' cid='77'/></vsock>";
    let mut session = platform.boot(&([("a", 1), ("b", 2)].map(linux).concat() + bus));
    session.see("[a] linux# ");
    session.see("[b] linux# ");
    session.send("septum-vsock connect 77 5 </dev/null; septum-vsock connect 78 5 </dev/null\n");
    session.expect("refused, or reset");
    session.expect("refused, or reset");
    session.send("seq 100000 | septum-vsock listen 1; sleep 999 | { septum-vsock listen 2; echo e''nded; }\n");
    session.console('1');
    let connect = |port| format!("until septum-vsock connect 3 {port}; do sleep 0.2; done");
    session.send(&format!(
        "{} </dev/null >got; seq 100000 | cmp - got && echo s''ame\n",
        connect(1)
    ));
    session.expect("[b] same");
    session.send(&format!(
        "{{ while echo he''re; do sleep 1; done; }} | {}\n",
        connect(2)
    ));
    session.expect("[a] here");
    session.console('r');
    session.expect("[septum] b: restarting");
    session.expect("[a] ended");
}

fn u_boot_reads_a_disk_in_one_request(platform: Platform) {
    let project = platform.project(
        r#"<partition name="a" cpus="1" memory="128MiB">
             <kernel path="builtin:u-boot"/><device name="flash1"/>
           </partition>
           <disk name="d" size="2MiB" path="first"><member partition="a"/></disk>"#,
    );
    project.write("first", &"septum!\n".repeat(1 << 18));
    let mut session = project.boot(&[]);
    session.expect("Hit any key");
    session.send("\n");
    session.expect("=> ");
    session.send("virtio read 0x41000000 0 0x1000; md.b 0x411ffff8 8\n");
    session.expect("4096 blocks read: OK");
    session.expect("septum!.");
}

on_platforms!(
    [gicv2, gicv3, sel4, riscv, icicle]: a_disk_keeps_what_is_written_and_survives_broken_chains,
);
on_platforms!([gicv2, gicv3, zcu102, sel4, riscv, aia, icicle]: two_bare_guests_stream_over_vsock);
on_platforms!([gicv3, riscv]: a_flood_and_a_deaf_member_take_nothing_from_others);
on_platforms!([gicv2, riscv]: a_critical_neighbour_is_undisturbed_at_full_load);
on_platforms!([gicv2, sel4]: sockets_are_reset_when_their_back_end_crashes);
on_platforms!([gicv2]: requests_keep_to_their_targets_in_a_larger_system);
on_platforms!([gicv2]: linux_pings_the_control_loop_and_keeps_its_telemetry);
on_platforms!([gicv2, sel4, riscv]: a_read_only_member_reads_the_first_contents);
on_platforms!([gicv3, riscv]: a_hostile_back_end_reaches_only_what_is_offered);
on_platforms!([gicv2, sel4]: a_back_end_that_fails_is_restarted_under_its_client);
on_platforms!([gicv2]: frames_go_only_where_they_may, u_boot_reads_a_disk_in_one_request);
on_platforms!([gicv2, aia]: linux_mounts_its_root_after_a_restart);
on_platforms!([gicv3]: linux_moves_a_file_over_tcp, linux_streams_over_vsock_until_its_peer_restarts);
