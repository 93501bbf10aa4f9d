//! The board with an APLIC, IMSICs and H.

use std::fs;
use std::process::Command;

use septum_tests::{Platform, Session};

use super::surveyor;
use crate::bystander::{alone_on_its_core, assert_undisturbed, boot_beside, dismiss, system};
use crate::figures::Table;
use crate::stock_guests::{archive, interrupts};

const AIA: Platform = Platform::AIA;
const OPENSBI: &str = r#"<firmware path="builtin:opensbi" policy="sandbox"/>"#;

#[test]
fn the_aplic_and_the_files_reach_no_neighbour() {
    let uart = r#"<device name="uart0"/>"#;
    let intruder = surveyor("victim", "2-3", "direct", "intrude_aia 2710 b 0", uart)
        .replace("cpus=", "on_stray='abort' cpus=");
    let project = alone_on_its_core(AIA, &system(AIA, "0-1", "", "", &intruder));
    let output = project.boot(AIA.virtual_time()).finish(0);
    assert_eq!(output.matches("refused 10000 times: ").count(), 12);
    // The intruder has the only UART.
    assert!(output.contains("the neighbour says that it was undisturbed"));
}

#[test]
fn no_device_sends_a_message_to_another_partition() {
    let edu = r#"<device name="edu0" msi="1"/>"#;
    let forger = surveyor("victim", "1", "direct", "forge 6 0", edu)
        .replace("cpus=", "on_fault='restart' cpus=");
    let output = boot_beside(AIA, &forger).finish(1);
    for file in ["0x28000000", "0x28001000"] {
        assert_eq!(
            output
                .matches(&format!("stray DMA write at {file} by edu0"))
                .count(),
            3,
            "{output}"
        );
    }
    assert!(output.contains("took its own message in 6 more lives"));
    assert_undisturbed(&output);
}

/// The counts are those of the bare board, where there is nothing to trap to.
#[test]
fn a_timer_a_device_and_an_ipi_take_no_trap() {
    let table = Table::measure(AIA, "interrupts", &["--column=bare", "--column=direct"]);
    for name in [
        "timer_latency_max",
        "device_latency_max",
        "device_claim_max",
    ] {
        let [bare, direct] = table.row(name);
        assert_eq!(bare, direct, "{name}");
    }
    let table = Table::measure(AIA, "ipi", &["--column=bare", "--column=direct"]);
    let [bare, direct] = table.row("latency_max");
    assert!(direct <= bare);
}

/// A partition with Linux, whose initrd also has `/kvm`, a `guest` for that, and the guest's tree.
fn boot_with_kvm(firmware: &str, guest: &str) -> Session {
    const TREE: &str = r#"/dts-v1/; / {
        #address-cells = <2>; #size-cells = <2>; compatible = "riscv-virtio"; model = "KVM guest";
        chosen { stdout-path = "/serial@10000000"; bootargs = "panic=-1 cryptomgr.notests"; };
        memory@80000000 { device_type = "memory"; reg = <0 0x80000000 0 0x8000000>; };
        serial@10000000 { compatible = "ns16550a"; reg = <0 0x10000000 0 8>; clock-frequency = <3686400>; };
        cpus { #address-cells = <1>; #size-cells = <0>; timebase-frequency = <10000000>;
            cpu@0 { device_type = "cpu"; reg = <0>; compatible = "riscv"; mmu-type = "riscv,sv39";
                riscv,isa = "rv64imafdc_sstc";
                interrupt-controller { compatible = "riscv,cpu-intc"; interrupt-controller; #interrupt-cells = <1>; };
            };
        };
    };"#;
    let linux = format!(
        r#"<partition name="victim" cpus="1-2" memory="384MiB">{firmware}
             <kernel path="builtin:linux" cmdline="quiet cryptomgr.notests"/><initrd path="initrd"/>
             <device name="nvme0" msi="4"/>
           </partition>"#
    );
    let project = AIA.project(&system(AIA, "0", "", "", &linux));
    let mut dtc = Command::new("dtc");
    dtc.arg(project.write("tree.dts", TREE))
        .arg("-qo")
        .arg(project.path("tree"));
    Session::start(&mut dtc).finish(0);
    let initrd = fs::read(AIA.builtin("linux/initrd.cpio")).unwrap();
    let files = [
        ("kvm", AIA.test_guests().join("kvm")),
        ("guest", AIA.builtin(guest)),
        ("tree", project.path("tree")),
    ];
    let files = files.map(|(name, path)| (name, fs::read(path).unwrap()));
    fs::write(project.path("initrd"), archive(initrd, files)).unwrap();
    let mut session = project.boot(&[]);
    session.expect("is up; CPUs: 2");
    session.console('1');
    session.send("\n");
    session.expect("linux# ");
    session.shell(". /etc/drivers; load kvm");
    session
}

fn end_beside_the_neighbour(mut session: Session) {
    session.send("poweroff\n");
    session.expect("[septum] victim: powered off");
    dismiss(&mut session);
    assert_undisturbed(&session.finish(0));
}

#[test]
fn linux_has_a_queue_for_each_hart_and_runs_u_boot_under_kvm() {
    let mut session = boot_with_kvm("", "u-boot.bin");
    session.shell("until [ -b /dev/nvme0n1 ]; do sleep 1; done");
    for hart in 0..2 {
        let read = "dd if=/dev/nvme0n1 of=/dev/null bs=4k count=50 iflag=direct";
        assert!(
            session
                .shell(&format!("taskset {} {read}", 1 << hart))
                .contains("50+0 records out")
        );
        assert!(interrupts(&mut session, &format!("nvme0q{}", hart + 1))[hart] > 0);
    }
    let output = session.shell("/kvm /guest /tree");
    assert!(output.contains("Model: KVM guest") && output.contains("kvm: the guest has shut down"));
    end_beside_the_neighbour(session);
}

/// The inner Linux has no root, so it ends with a panic.
#[test]
#[ignore = "`make soak` runs it"]
fn linux_on_opensbi_runs_linux_under_kvm() {
    let mut session = boot_with_kvm(OPENSBI, "linux/Image");
    let output = session.shell("/kvm /guest /tree | grep -e Sstc -e sstc -e 'implementation ID' -e 'kvm: ' -e 'mount root' | cut -d: -f2-");
    for line in ["Unable to mount root", "the guest has shut down"] {
        assert!(output.contains(line), "{output}");
    }
    end_beside_the_neighbour(session);
}
