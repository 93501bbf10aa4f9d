//! Confidential VMs. `tests/vms` has the hostile hypervisor, `jailer`, and its VM, `tenant`.

use septum_tests::{Platform, Session, repository};
use sha2::{Digest, Sha384};

use crate::bystander::{alone_on_its_core, system};
use crate::figures::Table;

const AIA: Platform = Platform::AIA;

#[test]
fn the_example_keeps_its_vm_to_itself() {
    let output =
        Session::start(&mut AIA.septum_run(&repository("examples/confidential.xml"))).finish(0);
    for line in [
        "the hypervisor can read it: false",
        "the shared page holds 42",
        "a forged interrupt is refused: true",
        "vm: the clock has interrupted, as source 11",
        "reclaimed; 0 words are left",
        "1 refused: never raised",
    ] {
        assert!(output.contains(line), "no {line:?}");
    }
}

/// By the recipe in docs/confidential.md.
fn measurement() -> String {
    const CLOCK: u64 = 0x10_1000;
    const BASE: u64 = 0x8000_0000;
    let (image, mut hash) = (
        std::fs::read(AIA.test_guests().join("tenant.bin")).unwrap(),
        Sha384::new(),
    );
    let add = |hash: &mut Sha384, words: &[u64]| {
        words.iter().for_each(|it| hash.update(it.to_le_bytes()))
    };
    add(&mut hash, &[CLOCK, CLOCK]);
    for (address, page) in (BASE..).step_by(0x1000).zip(image.chunks(0x1000)) {
        add(&mut hash, &[address, u64::MAX]);
        hash.update(page);
    }
    let mut registers = [0; 40];
    (registers[0], registers[11], registers[12]) = (BASE, CLOCK, 11);
    add(&mut hash, &registers);
    String::from_iter(
        hash.finalize()[..8]
            .iter()
            .map(|byte| format!("{byte:02x}")),
    )
}

fn withstands(tries: usize) {
    let jailer = format!(
        r#"<partition name="victim" cpus="1-2" memory="16MiB">
             <firmware path="rogue.elf" policy="confidential"/>
             <kernel path="jailer.elf" cmdline="{tries}"/><initrd path="tenant.bin"/>
             <device name="rtc0" confidential="true"/>
           </partition>"#
    );
    // The neighbour makes do with its emulated UART.
    let system = system(AIA, "0", "", "", &jailer).replacen(AIA.device().0, "", 1);
    let mut session = alone_on_its_core(AIA, &system).boot(&[]);
    assert_eq!(session.line_after("[victim] measured "), measurement());
    for _ in 0..9 {
        session.expect(&format!("[victim] refused {tries} times: "));
    }
    session.expect("reclaimed nothing but zeros");
    assert_eq!(session.counts("victim").refused, 3 * tries as u64);
    let output = session.finish(0);
    assert!(output.contains("undisturbed: ") && !output.contains("fault"));
}

#[test]
fn a_vm_withstands_its_hypervisor_and_its_firmware() {
    withstands(400);
}

#[test]
#[ignore = "`make soak` runs it"]
fn a_vm_withstands_ten_thousand_tries_of_each_kind() {
    withstands(10_000);
}

#[test]
fn an_exit_is_counted_beside_a_plain_one() {
    let table = Table::measure(AIA, "confidential", &[]);
    assert!(table.row::<1>("plain_exit") < table.row("confidential_exit"));
    table.keeps_its_records(&["plain_exit", "confidential_exit"]);
}
