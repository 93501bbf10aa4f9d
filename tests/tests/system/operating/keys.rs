//! Attestation of updates, keys from a device's secret, and signed images.

use std::fs;
use std::process::Command;

use septum_tests::{Platform, Session, builtin, on_platforms, repository};

use super::{UPDATE, Works, manager, patient};

fn measured(platform: Platform, body: &str) -> Works {
    let works = Works::new(platform, body);
    let text = fs::read_to_string(works.project.path("system.xml")).unwrap();
    works.project.write(
        "system.xml",
        &text.replace("<system", r#"<system measure="true""#),
    );
    works
}

/// The digits of the next report.
fn report(session: &mut Session) -> String {
    session.expect(" is up\n");
    let text = session.expect("[victim] attested");
    text.lines()
        .filter_map(|line| line.strip_prefix("[victim] "))
        .collect()
}

fn verify(works: &Works, report: &str, arguments: &[&str], code: i32) -> String {
    works.project.write("report", report);
    let mut verify = works.septum("verify", "system.xml");
    verify.args(["report", "--nonce", &"11".repeat(32)]);
    Session::start(verify.args(arguments)).finish(code)
}

fn attestation_reports_the_update_that_runs(platform: Platform) {
    let manager = manager("manager", 1, "status,update", "faults 1; install 0");
    let works = measured(
        platform,
        &(patient(platform, "0", "", "attest; crash", UPDATE) + &manager),
    );
    works.project.write("extra", "a new initrd");
    let arguments = [
        "--partition=victim",
        "--key=update.key",
        "--initrd=extra",
        "--cmdline=attest; confirm",
    ];
    let payload = works.pack_from("system.xml", 1, &arguments);
    works.give(&[payload]);
    let mut session = works.boot(&[]);
    let [old, new] = [(); 2].map(|()| report(&mut session));
    session.console('x');
    session.finish(1);

    verify(&works, &old, &[], 0);
    assert!(verify(&works, &new, &["--payload=payload"], 0).contains("updated to version 1"));
    assert!(
        verify(&works, &new, &[], 1)
            .contains("differs in: initrd, device tree\nif the guest has been updated")
    );
    assert!(
        verify(&works, &old, &["--payload=payload"], 1).contains("differs in: initrd, device tree")
    );
}

/// Each pair is a neighbour's setting, and another for which Microkit's XML is the same.
#[test]
fn a_report_covers_what_the_expansions_xml_cannot_say() {
    let other = |attributes: &str, children: &str| {
        format!(
            "<partition name='other' cpus=\"2\" memory='16MiB' {attributes}>
               <kernel path='builtin:control-loop'/>{children}
             </partition>"
        )
    };
    let firmware = other("", "<firmware path='builtin:rustsbi' policy='open'/>");
    let windows = other("", "")
        + "<schedule cpu='2' period='1ms' flush='false'><window partition='other' duration='500us'/></schedule>";
    let ways = other("cache_ways='4-7'", "");
    for (platform, neighbour, changes) in [
        (Platform::RISCV, firmware, &[("open", "sandbox")][..]),
        (
            Platform::GICV2,
            windows,
            &[("false", "true"), ("500us", "600us")],
        ),
        (Platform::ICICLE, ways, &[("4-7", "4-11")]),
    ] {
        let victim = patient(platform, "1", "", "attest; off", "");
        let works = measured(platform, &(victim + &neighbour));
        let report = report(&mut works.boot(&[]));
        verify(&works, &report, &[], 0);
        let text = fs::read_to_string(works.project.path("system.xml")).unwrap();
        for (old, new) in changes {
            let [old, new] = [old, new].map(|it| format!("'{it}'"));
            works.project.write("system.xml", &text.replace(&old, &new));
            let said = verify(&works, &report, &[], 1);
            assert!(
                said.contains("differs in: system configuration\n"),
                "{said}"
            );
        }
    }
}

fn each_device_has_keys_of_its_own(platform: Platform) {
    let folder = tempfile::tempdir().unwrap();
    let board = fs::read_to_string(repository(&format!("boards/{}.toml", platform.board))).unwrap();
    let page = platform.ram() + 0x1800_0000;
    let secret = format!(
        "secret = {page}\nreserved = [{{ base = {page}, size = 4096, holder = 'the loader' }}]\n"
    );
    let file = folder.path().join("board.toml");
    fs::write(&file, secret + &board).unwrap();
    let board = file.display().to_string().leak();
    let platform = Platform { board, ..platform };

    let works = measured(platform, &patient(platform, "0", "", "attest; off", ""));
    works.project.write("first", &"1f".repeat(32));
    works.project.write("second", &"s".repeat(32));
    let report_with = |arguments: &[&str]| report(&mut works.boot(arguments));
    let (first, second) = (
        report_with(&["--secret=first"]),
        report_with(&["--secret=second"]),
    );
    verify(&works, &first, &["--secret=first"], 0);
    verify(&works, &second, &["--secret=second"], 0);
    assert!(verify(&works, &first, &["--secret=second"], 1).contains("from another device"));
    assert!(verify(&works, &first, &[], 1).contains("give the device's with --secret"));
    assert!(
        verify(&works, &report_with(&[]), &["--secret=first"], 1).contains("has left no secret")
    );
    assert!(!works.project.path("system.key").exists());
}

/// U-Boot finds the public key in its own device tree, which on this board QEMU gives it.
fn u_boot_starts_a_signed_fit_and_refuses_any_other(platform: Platform) {
    let works = Works::new(platform, &crate::actor("a", 0, "say booted"));
    let run = |line: &str| {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        Session::start(command.args(words).current_dir(works.project.path(""))).finish(0);
    };
    for folder in ["ours", "theirs"] {
        fs::create_dir(works.project.path(folder)).unwrap();
        run(&format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=k -keyout {folder}/k.key -out {folder}/k.crt"
        ));
        let mut build = works.septum("build", "system.xml");
        build.args([
            "--fit",
            &format!("{folder}/k.key"),
            "-o",
            &format!("{folder}.fit"),
        ]);
        Session::start(build.args(platform.one_core())).finish(0);
    }
    let mut altered = fs::read(works.project.path("ours.fit")).unwrap();
    let at = altered
        .windows(10)
        .position(|it| it == b"say booted")
        .unwrap();
    altered[at + 4] = b'r';
    fs::write(works.project.path("altered.fit"), altered).unwrap();

    const QEMU: &str = "-M virt,virtualization=on -cpu cortex-a53 -smp 2 -m 2G -nic none -display none -monitor none";
    let u_boot = builtin("u-boot.bin");
    fs::copy(u_boot, works.project.path("u-boot.bin")).unwrap();
    run(&format!(
        "qemu-system-aarch64 {QEMU} -bios u-boot.bin -M dumpdtb=u-boot.dtb"
    ));
    run("dtc -q -I dtb -O dtb -p 8192 -o u-boot.dtb u-boot.dtb");
    fs::copy(
        works.project.path("ours.fit"),
        works.project.path("spare.fit"),
    )
    .unwrap();
    run("mkimage -F -k ours -K u-boot.dtb -r spare.fit");
    for (file, text) in [
        ("ours", "[a] booted"),
        ("altered", "Bad Data Hash"),
        ("theirs", "Failed to verify required signature"),
    ] {
        let mut qemu = Command::new("qemu-system-aarch64");
        qemu.args(QEMU.split(' '))
            .current_dir(works.project.path(""));
        qemu.args([
            "-serial",
            "stdio",
            "-bios",
            "u-boot.bin",
            "-dtb",
            "u-boot.dtb",
            "-device",
        ]);
        let mut session = Session::start(qemu.arg(format!(
            "loader,file={file}.fit,addr=0x50000000,force-raw=on"
        )));
        session.expect("Hit any key");
        session.send(" ");
        session.expect("=> ");
        session.send("bootm 0x50000000#system - ${fdtcontroladdr}\n");
        session.expect(text);
        if file != "ours" {
            assert!(!session.expect("=> ").contains("Starting kernel"));
        }
    }
}

on_platforms!([gicv2, sel4, riscv]: attestation_reports_the_update_that_runs, each_device_has_keys_of_its_own);
on_platforms!([gicv2, sel4]: u_boot_starts_a_signed_fit_and_refuses_any_other);
