//! The key, and `verify` on reports that the attestation PD's code signs from an expansion's tables.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ed25519_dalek::SigningKey;
use septum_protocols::attestation::{Evidence, Registration, Report, Table};
use septum_protocols::config::{self, source};
use sha2::{Digest, Sha256};
use zerocopy::{FromZeros, IntoBytes};

use crate::{Project, Run, elf, partition};

const NONCE: [u8; 32] = [7; 32];

fn measured(project: &Project, body: &str) {
    let text = format!("<system board='qemu_virt_aarch64' measure='true'>{body}</system>");
    project.write("system.xml", text);
}

fn system() -> String {
    partition(
        "a",
        "0",
        "",
        "<initrd path='rd'/><vmm path='pd.elf'/><device name='rtc0'/>",
    ) + &partition("b", "1", "", "")
        + "<disk name='d' device='disk0' dma='unprotected' offset='4K' size='4K'><member partition='b'/></disk>"
}

/// A project, and the report that its partition `a` would get after `change`.
fn attested(change: impl FnOnce(&mut Evidence)) -> (Project, Report) {
    let project = Project::new();
    project.write("rd", "initrd");
    measured(&project, &system());
    project
        .septum(&["expand", "system.xml", "-o", "out"])
        .passes();
    let mut evidence = Evidence::new_zeroed();
    evidence.nonce = NONCE;
    evidence.measured.images =
        ["g.bin", "rd", "out/a.dtb"].map(|file| Sha256::digest(project.read(file)).into());
    let broker: config::Broker = project.table("a_broker");
    evidence.measured.table = Sha256::digest(broker.as_bytes()).into();
    evidence.lines[0] = Registration {
        intid: 34,
        physical: 34,
        source: source::DEVICE,
        priority: 0x80,
        device: 0,
        function: 0,
    };
    change(&mut evidence);
    let table: Table = project.table("a_attest");
    let key = SigningKey::from_bytes(&table.key);
    (project, septum_attest::sign(&key, table.declared, evidence))
}

fn verify(project: &Project, report: &[u8], more: &[&str]) -> Run {
    project.write("report", report);
    let nonce = hex::encode(NONCE);
    let args = [
        "verify",
        "system.xml",
        "report",
        "--kernel",
        "sel4",
        "--nonce",
        &nonce,
    ];
    project.septum(&[&args, more].concat())
}

#[test]
fn a_true_report_passes_in_either_form_and_in_any_folder() {
    let (project, report) = attested(|_| {});
    let run = verify(&project, report.as_bytes(), &[]).passes();
    assert!(run.out.contains("interrupt 34: rtc0, priority 0x80"));

    let verifier = Project::new();
    for file in ["system.xml", "system.pub", "rd"] {
        verifier.write(file, project.read(file));
    }
    let digits = hex::encode(report.as_bytes()) + "\n";
    verify(&verifier, digits.as_bytes(), &[]).passes();
    assert!(!verifier.path("system.key").exists());
}

#[test]
fn each_difference_is_named_alone() {
    let (project, report) = attested(|_| {});
    let differs_in = |what: &str| {
        verify(&project, report.as_bytes(), &[]).fails_with(&[&format!("differs in: {what}\n")]);
    };
    let mut program = elf::program();
    // The low byte of the entry point.
    program[24] ^= 4;
    for (file, bytes, what) in [
        ("g.bin", &b"flaT"[..], "kernel"),
        ("rd", b"initrD", "initrd"),
        ("home/aarch64/health.elf", &program, "other PDs"),
        ("pd.elf", &program, "partition configuration, VMM"),
    ] {
        let old = project.read(file);
        project.write(file, bytes);
        differs_in(what);
        project.write(file, old);
    }
    for (old, new, what) in [
        (
            "name='rtc0'",
            "name='rtc0' delivery='fast'",
            "partition configuration",
        ),
        ("cpus='1'", "cpus='2'", "system configuration"),
        ("offset='4K'", "offset='8K'", "system configuration"),
        (
            "partition='b'",
            "partition='b' perms='r'",
            "system configuration",
        ),
        (
            "cpus='0'",
            "cpus='0' on_fault='restart'",
            "system configuration",
        ),
    ] {
        measured(&project, &system().replace(old, new));
        differs_in(what);
    }
    measured(&project, &system().replace("name='a'", "name='c'"));
    verify(&project, report.as_bytes(), &[]).fails_with(&["partition `a`, which system.xml lacks"]);
}

#[test]
fn what_the_guest_should_not_hold_is_named() {
    let (project, report) = attested(|evidence| {
        evidence.nonce[31] ^= 1;
        evidence.measured.images[2][0] ^= 1;
        evidence.attached = 2;
        evidence.lines[0].physical = 39;
    });
    verify(&project, report.as_bytes(), &[])
        .fails_with(&["differs in: nonce, device tree, device 1, interrupt 34\n"]);
}

#[test]
fn altered_foreign_and_malformed_reports_are_refused() {
    let (project, report) = attested(|_| {});
    let bytes = report.as_bytes();
    let flipped = |at: usize| {
        let mut bytes = bytes.to_vec();
        bytes[at] ^= 2;
        bytes
    };
    for at in (16..bytes.len()).step_by(97) {
        let run = verify(&project, &flipped(at), &[]).fails_with(&["bad signature"]);
        assert_eq!(run.out, "");
    }
    verify(&project, &flipped(8), &[]).fails_with(&["version 3"]);
    verify(&project, &bytes[..100], &[]).fails_with(&["it has 100 bytes"]);
    verify(&project, b"", &[]).fails_with(&["not an attestation report"]);

    project.write("other.pub", attested(|_| {}).0.read("system.pub"));
    verify(&project, bytes, &["--key", "other.pub"]).fails_with(&["bad signature"]);
    verify(&project, bytes, &["--key", "rd"]).fails_with(&["rd is not an Ed25519 key"]);
    verify(&project, bytes, &["--key", "system.key"]).passes();
}

#[test]
fn the_key_is_made_once_and_in_the_open() {
    let project = Project::new();
    let build =
        |more: &[&str]| project.septum(&[&["build", "system.xml", "-o", "image"], more].concat());
    project.system(&partition("a", "0", "", ""));
    build(&[]).passes();
    measured(&project, &partition("a", "0", "", ""));
    project.septum(&["check", "system.xml"]).passes();
    build(&["--key", "typo.key"]).fails_with(&["cannot read typo.key"]);
    assert!(!project.path("system.key").exists());

    assert!(
        build(&[])
            .passes()
            .err
            .contains("made the signing key system.key")
    );
    let mode = fs::metadata(project.path("system.key"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    let image = project.read("image");
    assert!(!build(&[]).passes().err.contains("made"));
    assert!(image == project.read("image"));

    build(&["--key", "system.pub"]).fails_with(&["not a private Ed25519 key"]);
    fs::rename(project.path("system.key"), project.path("moved")).unwrap();
    build(&["--key", "moved"]).passes();
    assert!(image == project.read("image"));
}

#[test]
fn ram_that_is_not_zeroed_cannot_be_measured() {
    let project = Project::new();
    let check = |attribute| {
        measured(&project, &partition("a", "0", attribute, ""));
        project.septum(&["check", "system.xml"])
    };
    check("clear='true'").passes();
    check("clear='false'").fails_with(&["`clear=\"false\"` cannot go with `measure`"]);
}
