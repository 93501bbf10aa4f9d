//! A hostile guest, beside a neighbour that must stay undisturbed.

use septum_tests::{Platform, on_platforms};

use super::surveyor;
use crate::bystander::{alone_on_its_core, assert_undisturbed, system, unbroken};

/// QEMU runs the same code on all boards, so the others get enough to meet each of their addresses.
fn tries(platform: Platform) -> usize {
    if platform.board != Platform::RISCV.board {
        500
    } else {
        10_000
    }
}

/// The source of [`Platform::device`].
fn source(platform: Platform) -> u32 {
    if platform.is_icicle() { 91 } else { 11 }
}

fn plic_and_sbi_reach_no_neighbour(platform: Platform) {
    let (tries, hart, source) = (tries(platform), platform.core(0), source(platform));
    let context = if platform.is_icicle() { 2 } else { 1 };
    let orders = format!("intrude {tries:x} {source:x} {hart:x} {context:x}");
    let intruder = surveyor("victim", "2-3", "direct", &orders, "");
    let project = alone_on_its_core(platform, &system(platform, "0-1", "", "", &intruder));
    let mut session = project.boot(platform.virtual_time());
    for act in [
        "its priority",
        "its enable bit here",
        "its pending bit",
        "its context's enables",
        "its context's threshold",
        "its context's claim",
        "IPIs",
        "fences",
        "hart starts",
        "hart stops",
        "its memory by SBI",
    ] {
        session.expect(&format!("refused {tries} times: {act}\n"));
    }
    assert_undisturbed(&session.finish(0));
}

/// Each try stops the guest. With no console, the reports cost next to nothing.
fn memory_and_the_clint_are_out_of_reach(platform: Platform) {
    let tries = tries(platform);
    let burglar = r#"<partition name="victim" cpus="1" memory="16KiB" on_fault="restart">
                       <kernel path="burglar.elf"/>
                     </partition>"#;
    let uart = r#"<device name="uart0"/>"#;
    let project = alone_on_its_core(
        platform,
        &system(platform, "0", &tries.to_string(), uart, burglar),
    );
    let mut session = project.boot(platform.virtual_time());
    let output = session.finish(1);
    // The neighbour's RAM, the CLINT, and Septum's own RAM.
    let lives = tries + tries + tries / 10;
    assert!(unbroken(&output).contains(&format!("allowed {lives}, breaches 0undisturbed")));
    assert!(output.contains("victim: fault: stray "));
    assert_undisturbed(&output);
}

/// The PLIC's specification has it ignore such a completion. QEMU's does not.
fn only_checked_delivery_stops_a_foreign_completion(platform: Platform) {
    for (delivery, verdict) in [("direct", "another"), ("checked", "its owner alone")] {
        let orders = format!("complete {:x}", source(platform));
        let mut session = platform.boot(&format!(
            r#"{}{}<shared_memory name="signals" size="4KiB">
                 <member partition="owner"/><member partition="other"/>
               </shared_memory>"#,
            surveyor("owner", "0", "direct", "hold", platform.device().0),
            surveyor("other", "1", delivery, &orders, ""),
        ));
        assert_eq!(session.line_after("[owner] completed by "), verdict);
        session.finish(0);
    }
}

on_platforms!([riscv, icicle]:
    plic_and_sbi_reach_no_neighbour,
    only_checked_delivery_stops_a_foreign_completion,
);
on_platforms!([riscv, aia, icicle]: memory_and_the_clint_are_out_of_reach);
