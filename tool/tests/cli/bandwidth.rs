//! `bandwidth`: what is refused.

use crate::{Project, partition};

fn regulated(cpus: &str, bandwidth: &str) -> String {
    partition("a", cpus, &format!("bandwidth='{bandwidth}'"), "")
}

#[test]
fn a_budget_has_limits() {
    let project = Project::new();
    for (cpus, good, bad, complaint) in [
        ("0", "20000 / 1ms", "20000", "such as `20000/1ms`"),
        ("0", "1000/1ms", "999/1ms", "gives each 999"),
        ("0-2", "3000/1ms", "2999/1ms", "gives each 999"),
        (
            "0",
            "1000000000/1ms",
            "1000000001/1ms",
            "each core must get",
        ),
        ("0", "1000/100ms", "1000/101ms", "10us to 100ms"),
        ("0", "1000/10us", "1000/9us", "10us to 100ms"),
    ] {
        project.check(&regulated(cpus, good)).passes();
        project
            .check(&regulated(cpus, bad))
            .fails_with(&[complaint, "system.xml:2:"]);
    }
}

#[test]
fn it_needs_the_embedded_kernel_and_the_pmu() {
    let project = Project::new();
    let system = regulated("0", "20000/1ms");
    let check = |more: &[&str]| project.septum(&[&["check", "system.xml"], more].concat());
    project.system(&system);
    check(&["--kernel", "sel4"]).fails_with(&["`bandwidth` is not supported on seL4"]);
    check(&["--portable"]).fails_with(&["`bandwidth` is not supported with `--portable`"]);

    let board = include_str!("../../../boards/qemu_virt_aarch64.toml");
    let with = |pmu: &str| {
        let own = "[pmu]\nevent = 0x11\nirqs = [23, 23, 23, 23]";
        project.write("b.toml", board.replace(own, pmu));
        check(&["--board", "b.toml"])
    };
    with("").fails_with(&["`bandwidth` is not supported on `b`", "[pmu]"]);
    let irqs = |irqs: &str| with(&format!("[pmu]\nevent = 0x19\nirqs = [{irqs}]"));
    irqs("23, 23, 23").fails_with(&["an interrupt for each core"]);
    for taken in ["27", "34", "208", "151"] {
        irqs(&format!("{taken}, 151, 152, 153"))
            .fails_with(&[&format!("interrupt {taken} of `pmu`")]);
    }
    irqs("150, 151, 152, 153").passes();

    let device = "<device name='d' phys_addr='0xc000000' size='4K'><irq irq='150' trigger='level'/></device>";
    project.system(&(system + &partition("b", "1", "", device)));
    check(&[]).passes();
    check(&["--board", "b.toml"]).fails_with(&["needs interrupt 150"]);
}
