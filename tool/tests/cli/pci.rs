//! PCI functions in a system file, and their messages.

use crate::{Project, Run, partition};

const SSD: &str =
    "<device name='ssd' pci='08.0/00.0' id='144d:a808' bars='0:16KiB 2:1GiB:high' msi='4'/>";

fn check(project: &Project, board: &str, body: &str) -> Run {
    project
        .system(body)
        .septum(&["check", "system.xml", "--board", board])
}

#[test]
fn each_mistake_is_named_and_its_correction_passes() {
    let project = Project::new();
    let with = |devices: &str| {
        check(
            &project,
            "qemu_virt_aarch64_gicv3",
            &partition("a", "1", "", devices),
        )
    };
    with(SSD).passes();
    with(&SSD.replace("08.0/00.0", "0000:00:08.3")).passes();
    for (good, bad, complaint) in [
        ("08.0/00.0", "20.0", "SLOT.FUNCTION"),
        ("08.0/00.0", "01:00.0", "SLOT.FUNCTION"),
        ("08.0/00.0", "1.0/0.0/0.0/0.0/0.0/0.0", "up to 4 bridges"),
        ("144d:a808", "144d", "VENDOR:DEVICE"),
        (" bars='0:16KiB 2:1GiB:high'", "", "`bars`"),
        ("0:16KiB", "3:16KiB", "rising order"),
        ("16KiB", "12KiB", "power of two"),
        (":high", "", "does not fit in the board's `pci.window`"),
        ("msi='4'", "msi='0'", "1 to 256"),
        ("msi='4'", "msi='49'", "no run of 49 lines"),
        (
            "msi='4'",
            "attachable='true'",
            "does not go with `attachable`",
        ),
        ("msi='4'", "size='4KiB'", "does not go with `pci`"),
        ("'ssd'", "'edu0'", "already describes"),
    ] {
        with(&SSD.replace(good, bad)).fails_with(&[complaint]);
    }
    with("<device name='rtc0' msi='1'/>").fails_with(&["only a PCI function"]);
    with("<device name='edu0' id='1:2'/>").fails_with(&["`id` needs `pci`"]);
    for path in ["02.0", "02.0/00.0"] {
        with(&format!(
            "<device name='edu0'/>{}",
            SSD.replace("08.0/00.0", path)
        ))
        .fails_with(&["one PCI function"]);
    }
    check(&project, "zcu102", &partition("a", "1", "", SSD)).fails_with(&["no `pci.window`"]);
}

#[test]
fn messages_are_refused_where_they_could_not_be_kept_apart() {
    let project = Project::new();
    let sender = |name, core, attributes| {
        partition(
            name,
            core,
            attributes,
            &format!("<device name='edu{core}' msi='1'/>"),
        )
    };
    let both = sender("a", "0", "") + &sender("b", "1", "");
    check(&project, "qemu_virt_aarch64_gicv3", &both).passes();
    check(&project, "qemu_virt_aarch64", &both).fails_with(&["only one partition can have `msi`"]);
    let direct = sender("a", "1", "delivery='direct'");
    check(&project, "qemu_virt_aarch64", &direct).passes();
    check(&project, "qemu_virt_aarch64_gicv3", &direct).fails_with(&["through an ITS"]);

    let beside = |place, irq| {
        let device =
            format!("<device name='d' phys_addr='{place}' size='4KiB'><irq irq='{irq}'/></device>");
        check(
            &project,
            "qemu_virt_aarch64",
            &(sender("a", "0", "") + &partition("b", "1", "", &device)),
        )
    };
    beside("0xc000000", 144).passes();
    beside("0xc000000", 143).fails_with(&["the controller of MSIs"]);
    beside("0x8020000", 144).fails_with(&["the controller of MSIs"]);
}

#[test]
fn functions_that_can_reach_each_other_draw_a_warning() {
    let project = Project::new();
    let warns = |paths: [&str; 2]| {
        let [a, b] = [0, 1].map(|at| {
            let device = format!(
                "<device name='d{at}' pci='{}' id='1234:11e8' msi='1'/>",
                paths[at]
            );
            partition(&format!("p{at}"), &at.to_string(), "", &device)
        });
        check(&project, "qemu_virt_aarch64_gicv3", &(a + &b))
            .passes()
            .err
            .contains("must trust each other")
    };
    assert!(warns(["08.0", "08.1"]) && warns(["08.0/00.0/00.0/00.0", "08.0/00.0/01.0/00.0"]));
    assert!(!warns(["08.0", "09.0"]) && !warns(["08.0/00.0", "08.1/00.0"]));
}

#[test]
fn setting_messages_up_takes_only_a_sliver_of_a_critical_core() {
    let project = Project::new();
    for (attributes, share) in [("", r#"budget="2500""#), ("msi='1'", r#"budget="8""#)] {
        let device = format!("<device name='edu0' dma='unprotected' {attributes}/>");
        let body = partition("a", "1-3", "critical='true'", "")
            + &partition("b", "0", "critical='true'", &device);
        let xml = project.expand(&body);
        let iommu = xml.lines().find(|it| it.contains(r#"name="iommu""#));
        assert!(iommu.unwrap().contains(share), "{iommu:?}");
    }
}
