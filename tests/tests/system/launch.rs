//! How vCPUs start without the embedded kernel's calls. QEMU would forgive a stale TLB, so this looks
//! at which cores run the instruction that empties it.

use septum_tests::{Platform, on_platforms};

use crate::{actor, bystander};

const LAUNCH: &str = "0xffffffe000";
const TLBI_VMALLE1: &str = "0xd508871f";

fn each_start_of_a_vcpu_empties_its_tlb(platform: Platform) {
    const DEATHS: usize = 3;
    let victim = format!(
        r#"<partition name="victim" cpus="1-2" memory="5MiB" ram_base="0x40000000" on_fault="restart">
             <kernel path="phoenix.elf" cmdline="{DEATHS}"/><device name="gpio0"/>
           </partition>"#
    );
    let project = platform.project(&bystander::system(platform, "0", "", "", &victim));
    let folder = tempfile::tempdir().unwrap();
    let (log, filter) = (folder.path().join("log"), format!("{LAUNCH}+4"));
    let file = log.to_str().unwrap();
    let arguments = ["-d", "exec,nochain", "-dfilter", &filter, "-D", file];
    let arguments = arguments.map(|argument| format!("--qemu-arg={argument}"));
    let mut session = project.boot(&arguments.each_ref().map(String::as_str));
    session.expect(&format!("[victim] life {DEATHS}"));
    session.finish(1);

    // QEMU logs a block again if an interrupt has kept it from running.
    let log = std::fs::read_to_string(log).unwrap();
    let runs = |core| log.matches(&format!("Trace {core}:")).count();
    assert!(runs(1) > DEATHS && runs(2) >= DEATHS, "{log}");
    assert!(runs(0) > 0 && runs(3) == 0, "{log}");
}

fn a_guest_cannot_change_that_code(platform: Platform) {
    let system = actor("a", 0, &format!("load {LAUNCH}; store {LAUNCH}"));
    let mut session = platform.project(&system).boot(platform.one_core());
    session.expect(&format!("[a] loaded {TLBI_VMALLE1}"));
    assert!(session.line_after("a: fault: ").contains(LAUNCH));
    session.finish(1);
}

fn that_code_gives_way_to_the_guests_memory(platform: Platform) {
    let steps = format!("store {LAUNCH}; load 0xffffffd000");
    let system = actor("a", 0, &steps)
        + &format!(
            r#"<shared_memory name="top" size="4KiB">
                 <member partition="a" perms="rw" vaddr="{LAUNCH}"/>
               </shared_memory>"#
        );
    let mut session = platform.project(&system).boot(platform.one_core());
    session.expect(&format!("[a] loaded {TLBI_VMALLE1}"));
    session.finish(0);
}

on_platforms!(
    [portable, sel4]: each_start_of_a_vcpu_empties_its_tlb,
    a_guest_cannot_change_that_code,
    that_code_gives_way_to_the_guests_memory,
);
