//! Systems as large as Septum takes.

use septum_tests::{Platform, Session, on_platforms};

use crate::dma::{courier, notes};
use crate::imported::board_of_qemu;

on_platforms!([gicv3, riscv]: sixteen_partitions_run_on_32_cores);
on_platforms!([gicv2, gicv3, riscv]: a_partition_has_more_lines_than_channels);

fn sixteen_partitions_run_on_32_cores(platform: Platform) {
    // Each rings the next once it has been rung, and the last faults.
    let partition = |number: u32| {
        let (first, before) = (2 * number, number.saturating_sub(1));
        let steps = match number {
            0 => "ring s0".into(),
            15 => "wait s14; store 0x50000000".into(),
            _ => format!("wait s{before}; ring s{number}"),
        };
        format!(
            "<partition name='p{number}' cpus='{first}-{}' memory='8MiB'>
               <kernel path='actor.elf' cmdline='{steps}'/>
             </partition>",
            first + 1
        )
    };
    let link = |number: u32| {
        let members = [number, number + 1].map(|it| format!("<member partition='p{it}'/>"));
        format!(
            "<shared_memory name='s{number}' size='4KiB'>{}</shared_memory>",
            members.concat()
        )
    };
    let project = platform.project(&String::from_iter(
        (0..16).map(partition).chain((0..15).map(link)),
    ));
    let board = board_of_qemu(platform, &project, 32);
    let mut run = Platform { board, ..platform }.septum_run(&project.path("system.xml"));
    let mut session = Session::start(run.args(platform.virtual_time()));
    session.see("[p15] s14: rung");
    session.see("p15: fault: stray write at 0x50000000");
    assert_eq!(session.finish(1).matches(": rung").count(), 15);
}

/// The device that interrupts comes last, so its line is one of those that share a channel.
fn a_partition_has_more_lines_than_channels(platform: Platform) {
    let (unused, deliveries): (Vec<u32>, &[_]) = match platform.is_riscv() {
        true => (
            (1..10).chain(11..32).chain(40..90).collect(),
            &["checked", "direct"],
        ),
        false => (
            (39..106).chain(110..280).collect(),
            &["checked", "fast", "direct"],
        ),
    };
    let lines = String::from_iter(unused.iter().map(|irq| format!(r#"<irq irq="{irq}"/>"#)));
    let place = if platform.is_riscv() {
        0x500_0000
    } else {
        0xc00_0000
    };
    let devices = format!(
        r#"<device name="fpga" phys_addr="{place:#x}" size="4KiB">{lines}</device><device name="edu0"/>"#
    );
    for delivery in deliveries {
        let attributes = format!(r#"delivery="{delivery}" on_reset="restart""#);
        let body = courier(
            "a",
            1,
            &attributes,
            &devices,
            "copy; launch; reset | calm; copy",
        ) + &notes(&["a"]);
        let output = platform
            .project(&body)
            .boot(platform.virtual_time())
            .finish(0);
        assert_eq!(output.matches("[a] copied").count(), 2);
    }
}
