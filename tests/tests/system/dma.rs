//! Devices that do DMA. `tests/guests/src/bin/courier.rs` explains the steps.

use septum_tests::{Platform, Session, on_platforms, repository};

on_platforms!([gicv2, gicv3, riscv]: a_device_reaches_only_its_partitions_memory);
on_platforms!([gicv2, gicv3]: no_transfer_outlives_its_owner);
on_platforms!([gicv3, riscv]: a_guest_has_only_its_own_function, a_described_device_has_its_stream);
on_platforms!([gicv2]: a_partition_does_not_start_without_its_protection, linux_drives_a_disk);
on_platforms!([gicv2, sel4, riscv]: unprotected_dma_is_physical);

const EDU0: &str = r#"<device name="edu0"/>"#;
const EDU1: &str = r#"<device name="edu1"/>"#;
const UNPROTECTED: &str = r#"<device name="edu1" dma="unprotected"/>"#;
/// What `write` writes, as `show` prints it.
const WRITTEN: &str = "7265676e61727473";

/// A partition in which the courier acts out `lives`.
pub fn courier(name: &str, number: u32, attributes: &str, devices: &str, lives: &str) -> String {
    let memory = if attributes.contains("memory") {
        ""
    } else {
        r#"memory="8MiB""#
    };
    format!(
        r#"<partition name="{name}" cpus="{number}" {memory} {attributes}>
             <kernel path="courier.elf" cmdline="{number} {lives}"/>{devices}
           </partition>"#
    )
}

pub fn notes(members: &[&str]) -> String {
    let member = |name| format!(r#"<member partition="{name}"/>"#);
    let members: String = members.iter().map(member).collect();
    format!(r#"<shared_memory name="notes" size="4KiB" cached="false">{members}</shared_memory>"#)
}

/// A transfer takes 100 ms, which passes at once in virtual time.
fn boot(platform: Platform, body: &str) -> Session {
    platform.project(body).boot(platform.virtual_time())
}

/// Where things are on a board.
struct Map {
    /// The register that makes `edu1`'s line pending or urgent.
    controller: u64,
    /// The one that turns the IOMMU off.
    iommu: u64,
    pci: u64,
    /// The registers and the line of each `edu`.
    edus: [(u64, u32); 2],
}

fn map(platform: Platform) -> Map {
    match platform.is_riscv() {
        false => Map {
            controller: 0x800_0204,
            iommu: 0x905_0020,
            pci: 0x40_1000_0000,
            edus: [(0x1000_0000, 37), (0x1010_0000, 38)],
        },
        true => Map {
            controller: 0xc00_008c,
            iommu: 0x301_0010,
            pci: 0x3000_0000,
            edus: [(0x4000_0000, 34), (0x4010_0000, 35)],
        },
    }
}

/// The physical addresses of the kernel's first bytes and of some of health's, and those bytes.
fn landmarks(platform: Platform, body: &str) -> [(u64, u64); 2] {
    let project = platform.project(body);
    let mut build = platform.septum("build", &project.path("system.xml"));
    Session::start(build.arg("-o").arg(project.path("image"))).finish(0);
    let image = std::fs::read(project.path("image")).unwrap();
    let word = |at: usize| u64::from_le_bytes(*image[at..].first_chunk().unwrap());
    let load_address = platform.ram() + if platform.is_riscv() { 0 } else { word(8) };
    let health = image.windows(9).position(|text| text == b"recorded ");
    [0, health.unwrap()].map(|at| (load_address + at as u64, word(at)))
}

/// The neighbour's own DMA is unprotected. So its addresses are known, it can look at the kernel
/// and at health, and it shows that nothing but the IOMMU stands in the way.
fn a_device_reaches_only_its_partitions_memory(platform: Platform) {
    const RAISE: u64 = 0x60;
    let map = map(platform);
    let own = if platform.is_riscv() {
        0x9000_0000
    } else {
        platform.ram()
    };
    let strays = |kernel: u64, health: u64| {
        [
            // More faults than the IOMMU's queue holds
            ("flood", "a0000000".to_owned()),
            ("write", "secret".to_owned()),
            ("read", "secret".to_owned()),
            ("write", format!("{kernel:010x}")),
            ("write", format!("{health:010x}")),
            ("write", format!("{:x}", map.controller)),
            ("write", format!("{:x}", map.edus[1].0 + RAISE)),
            ("write", format!("{:x}", map.iommu)),
            // Its own RAM, were the address cut to 40 bits
            ("write", format!("{:x}", (1 << 40) + own + (4u64 << 20))),
            ("write", "poster".to_owned()),
        ]
    };
    let body = |kernel, health| {
        let lives = strays(kernel, health).map(|(verb, at)| format!("show; {verb} {at}; hang |"));
        let lives = format!(
            "await 1; copy; reset | {} copy; read poster; show; pass 2",
            lives.concat()
        );
        let looks = format!("read {kernel:010x}; show; read {health:010x}; show");
        let neighbour = format!(
            "hide; peek secret; pass 1; await 2; audit; {looks}; copy; write {health:010x}"
        );
        courier("neighbour", 0, r#"memory="16MiB""#, UNPROTECTED, &neighbour)
            + &courier(
                "rogue",
                1,
                &format!(r#"on_fault="restart" ram_base="{own:#x}""#),
                EDU0,
                &lives,
            )
            + &notes(&["neighbour", "rogue"])
            + r#"<shared_memory name="poster" size="4KiB" phys_addr="0xb000_0000" cached="false">
                   <member partition="neighbour"/>
                   <member partition="rogue" perms="r" vaddr="0xb000_0000"/>
                 </shared_memory>"#
    };
    let [kernel, health] = landmarks(platform, &body(0, 0));
    let mut session = boot(platform, &body(kernel.0, health.0));
    let secret = session.line_after("[neighbour] secret at 0x");
    let hidden = session.line_after("[neighbour] secret is ");
    session.expect("[rogue] copied");
    for (verb, at) in strays(kernel.0, health.0) {
        let at = match at.as_str() {
            "secret" => secret.trim(),
            "poster" => "b0000000",
            at => at.trim_start_matches('0'),
        };
        let verb = verb.replace("flood", "write");
        session.expect(&format!("rogue: fault: stray DMA {verb} at 0x{at} by edu0"));
        session.expect("rogue: restarting");
    }
    session.expect("[rogue] copied");
    session.expect("[rogue] holds 0000000000000000");
    session.see("[neighbour] memory unchanged");
    for (_, bytes) in [kernel, health] {
        session.see(&format!("[neighbour] holds {bytes:016x}"));
    }
    let output = session.finish(1);
    assert!(!output.contains(&format!("holds {hidden}")));
    assert!(output.contains("[neighbour] done") && !output.contains("neighbour: fault"));
    assert!(
        output.contains("[septum] rogue: stranger "),
        "unprotected DMA does not reach health"
    );
}

/// Each `launch` leaves a write under way to an address that the device's next owner has too.
fn no_transfer_outlives_its_owner(platform: Platform) {
    let attachable = r#"<device name="edu1" attachable="true"/>"#;
    let a = "copy; launch; reset | calm; copy; attach; copy; launch; detach; pass 1; calm; \
             await 2; attach; launch; pass 3; reset | calm";
    let b =
        "await 1; attach; calm; copy; detach; pass 2; await 3; attach; calm; write 8000204; hang";
    let body = courier("a", 0, "", &format!("{EDU0}{attachable}"), a)
        + &courier("b", 1, "", attachable, b)
        + &notes(&["a", "b"]);
    let mut session = boot(platform, &body);
    session.expect("a: waiting for its devices to come to rest");
    session.expect("[a] calm");
    for _ in 0..2 {
        assert_ne!(session.number_after("[b] attached after "), 0);
        session.expect("[b] calm");
    }
    session.expect("b: fault: stray DMA write at 0x8000204 by edu1");
    let output = session.finish(1);
    assert_eq!(output.matches("[a] calm").count(), 3);
    assert!(!output.contains("a: fault") && !output.contains("panicked"));
}

/// Each tries to move every BAR over the other's. On Arm their memory is coloured too.
fn a_guest_has_only_its_own_function(platform: Platform) {
    let [(edu0, _), (edu1, _)] = map(platform).edus;
    let a = format!("meddle {edu1:x}; pass 1; await 2; scan; copy; await 3; write {edu1:x}; hang");
    let b = format!("await 1; meddle {edu0:x}; pass 2; scan; copy; pass 3");
    let attributes = match platform.is_riscv() {
        false => [
            r#"colors="0-3" delivery="direct""#,
            r#"colors="4,6" delivery="fast""#,
        ],
        true => ["", r#"delivery="checked""#],
    };
    let body = courier("a", 0, attributes[0], EDU0, &a)
        + &courier("b", 1, attributes[1], EDU1, &b)
        + &notes(&["a", "b"]);
    let output = boot(platform, &body).finish(1);
    for line in [
        &format!("[a] slot 2.0: 11e81234, 0x100000 at {edu0:#x}, capability 0"),
        &format!("[b] slot 3.0: 11e81234, 0x100000 at {edu1:#x}, capability 0"),
        "[a] copied",
        "[b] copied",
        &format!("a: fault: stray DMA write at {edu1:#x} by edu0"),
    ] {
        assert!(output.contains(line), "no {line:?}");
    }
    assert_eq!(output.matches("] slot ").count(), 2);
}

/// On QEMU only PCI is behind the IOMMU. So a guest sets two `edu`s up as firmware might have, and
/// they are described as if they were not on PCI: only the IOMMU can cut them off.
fn a_described_device_has_its_stream(platform: Platform) {
    let Map { pci, edus, .. } = map(platform);
    let described = |name, stream, (base, irq)| {
        format!(
            r#"<device name="{name}" phys_addr="{base:#x}" size="1MiB" stream_id="{stream}">
                 <irq irq="{irq}"/>
               </device><overlay path="{name}.dtso"/>"#
        )
    };
    let good = described("good", "0x10", edus[0]);
    // Its stream is really 0x18, which nobody has.
    let wrong = described("wrong", "0x19", edus[1]);
    let bus = format!(r#"<device name="bus" phys_addr="{pci:#x}" size="1MiB" dma="unprotected"/>"#);
    let a = "await 1; copy; write early; launch late; pass 2";
    let b = "await 2; calm; peek early; peek late; show";
    // The first BAR, then memory space and bus master
    let set_up = [(2, edus[0].0), (3, edus[1].0)].map(|(slot, base)| {
        let header = pci + (slot << 15);
        format!(
            "store {:x} {base:x}; store {:x} 6; ",
            header + 0x10,
            header + 4
        )
    });
    let set_up = set_up.concat() + "pass 1";
    let memories = ["early", "late"].map(|name| notes(&["a", "b"]).replace("notes", name));
    let project = platform.project(
        &(courier("a", 0, "", &good, a)
            + &courier("b", 1, "", &wrong, b)
            + &courier("firmware", 2, "", &bus, &set_up)
            + &notes(&["a", "b", "firmware"])
            + &memories.concat()),
    );
    for name in ["good", "wrong"] {
        let overlay = format!("/dts-v1/; /plugin/; &{name} {{ compatible = \"qemu,edu\"; }};");
        project.write(&format!("{name}.dtso"), &overlay);
    }
    let arguments = [
        "--qemu-arg=-device",
        "--qemu-arg=edu,addr=2,dma_mask=0xffffffffffff",
        "--qemu-arg=-device",
        "--qemu-arg=edu,addr=3,dma_mask=0xffffffffffff",
    ];
    let mut session = project.boot(&[platform.virtual_time(), &arguments].concat());
    session.expect("[a] copied");
    session.expect("a: powered off");
    session.expect(&format!("[b] early is {WRITTEN}"));
    session.expect("[b] late is 0000000000000000");
    session.expect("[b] holds ffffffffffffffff");
    session.finish(0);
}

fn a_partition_does_not_start_without_its_protection(platform: Platform) {
    for (true_text, false_text, complaint) in [
        (
            "base = 0x1000_0000, size = 0x10_0000",
            "base = 0x1000_0000, size = 0x1000",
            "PCI has no such device as the board file describes",
        ),
        (
            "iommu=smmuv3\"",
            "iommu=smmuv3\", \"-global\", \"arm-smmuv3.stage=1\", \"-machine\", \"type=virt-9.1\"",
            "the IOMMU is absent, unsuitable or stuck: it lacks the stage of translation",
        ),
    ] {
        let body = courier("a", 0, "", EDU0, "copy")
            + &courier("b", 1, "", UNPROTECTED, "copy")
            + &notes(&["a", "b"]);
        let project = platform.project(&body);
        let board = crate::edited_board(platform, &project, &[(true_text, false_text)]);
        let mut run = board.septum_run(&project.path("system.xml"));
        let output = Session::start(run.args(platform.virtual_time())).finish(1);
        assert!(output.contains(&format!("a: fault: cannot have edu0: {complaint}")));
        assert!(output.contains("[b] copied") && !output.contains("[a]"));
    }
}

fn unprotected_dma_is_physical(platform: Platform) {
    let steps = "scan; copy; write notes; launch; reset | calm; read notes; show";
    let body = courier("a", 0, "", UNPROTECTED, steps) + &notes(&["a"]);
    let arguments = [platform.virtual_time(), platform.one_core()].concat();
    let mut session = platform.project(&body).boot(&arguments);
    session.expect("[a] slot 3.0: 11e81234");
    session.expect("[a] calm");
    session.expect(&format!("[a] holds {WRITTEN}"));
    session.finish(0);
}

/// Linux also crashes while the disk is in use, and finds it reset and its data there.
fn linux_drives_a_disk(platform: Platform) {
    const READ: &str = "dd if=/dev/nvme0n1 bs=1M count=1 iflag=direct | md5sum";
    const WAIT: &str = "until [ -b /dev/nvme0n1 ]; do sleep 1; done";
    let mut session = Session::start(&mut platform.septum_run(&repository("examples/dma.xml")));
    session.expect("linux# ");
    let functions = session.shell("ls /sys/bus/pci/devices");
    assert!(functions.contains("00:03.0") && functions.contains("00:04.0"));
    assert_eq!(functions.matches("0000:").count(), 2);
    session.shell(WAIT);
    let sum = session.shell("head -c 1048576 /bin/busybox | tee /tmp/data | md5sum");
    let sum = sum.split_whitespace().find(|word| word.len() == 32);
    let sum = sum.expect("no digest").to_owned();
    assert!(!session.shell(READ).contains(&sum));
    session.shell("dd if=/tmp/data of=/dev/nvme0n1 bs=1M oflag=direct");
    assert!(session.shell(READ).contains(&sum));
    session.send("cat /dev/nvme0n1 >/dev/null & echo b >/proc/sysrq-trigger\n");
    session.expect("linux: reset itself");
    session.expect("linux# ");
    session.shell(WAIT);
    assert!(session.shell(READ).contains(&sum));
    session.console('x');
    session.finish(0);
}
