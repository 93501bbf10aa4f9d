//! No extension carries a guest's state into a PD, or into the guest's next start.

use septum_tests::{Platform, Project, Session};

use super::{run_on, surveyor, with_puppet};
use crate::edited_board;

/// All but Zama16b, under which no access traps for its alignment.
const WITH_ALL: &str = "max,smdbltrp=true,smrnmi=true,zama16b=false";
/// All that QEMU has and Septum can clear, with no Smstateen to turn it off.
const UNGUARDED: &str = "max,smstateen=false,smctr=false,ssctr=false";
/// No FPU, but an `fcsr` and a `jvt` that U-mode can read.
const EMBEDDED: &str = "rv64,f=false,d=false,zfa=false,zfinx=true,zcmt=true";

fn run(project: &Project, cpu: &str) -> Session {
    let edits = [("rv64imafdc", "rv64imac")];
    let board = edited_board(Platform::RISCV, project, &edits);
    run_on(board, project, &["-cpu", cpu])
}

#[test]
fn a_hart_starts_with_nothing_of_its_last_life() {
    let project = Platform::RISCV.project(&surveyor("guest", "1-2", "direct", "restart", ""));
    for (cpu, least, vectors) in [
        ("rv64,h=false", 5, false),
        ("rv64", 25, false),
        (WITH_ALL, 25, true),
        (UNGUARDED, 35, true),
        (EMBEDDED, 25, false),
    ] {
        let mut session = run(&project, cpu);
        assert!(session.number_after("[guest] reaches ") >= least, "{cpu}");
        session.expect(&format!("vectors {vectors}\n"));
        session.finish(0);
    }
}

/// With Smdbltrp, a fault in an access that the kernel makes for a guest could halt the hart.
#[test]
fn guests_are_served_on_a_hart_with_every_extension() {
    let scenarios = "base;timer;harts;fences;registers;paged;misaligned;exceptions;floats";
    let guest = surveyor(
        "guest",
        "1-2",
        "direct",
        scenarios,
        Platform::RISCV.device().0,
    );
    let output = run(&Platform::RISCV.project(&guest), WITH_ALL).finish(0);
    assert!(output.contains("floats: ok"));
}

/// A guest, and a PD on its hart that takes `step` when the guest rings.
fn beside_a_pd(scenarios: &str, step: &str) -> Project {
    let memory = r#"<shared_memory name="page" size="4KiB" phys_addr="0x9000_0000">
                      <member partition="guest"/><member pd="puppet" vaddr="0x2000_0000" id="0"/>
                    </shared_memory>"#;
    with_puppet(
        &(surveyor("guest", "1", "direct", scenarios, "") + memory),
        r#"cpu="1" priority="100""#,
        &format!("notified 0: {step} 0x20000008; store 0x20000000 1"),
    )
}

#[test]
fn a_guest_cannot_give_a_pd_the_hypervisors_loads() {
    let project = beside_a_pd("hypervisor_load;lend 600 300", "hypervisor-load 0x90000000");
    let output = run(&project, "rv64").finish(1);
    assert!(output.contains("puppet: fault: illegal instruction") && !output.contains("PD found"));
    // The guest keeps its own `hstatus` while PDs run.
    let project = beside_a_pd("lend 600 300;hypervisor_load", "load");
    assert!(
        run(&project, "rv64")
            .finish(0)
            .contains("hypervisor_load: ok")
    );
}

#[test]
fn a_pd_finds_nothing_in_the_csrs_of_u_mode() {
    for (number, set) in [(0x3, "0xff"), (0x17, "0xfc0")] {
        let project = beside_a_pd(
            &format!("lend {number:x} fc0ff"),
            &format!("user-csr {number}"),
        );
        let mut session = run(&project, EMBEDDED);
        session.expect(&format!("[guest] set {set}"));
        session.expect(", and the PD found 0x0\n");
        session.finish(0);
    }
}

/// Ssctr could record a PD's branches. The other is a vendor's.
#[test]
fn a_csr_that_cannot_be_dealt_with_starts_nothing() {
    let project = Platform::RISCV.project(&surveyor("guest", "1", "direct", "base", ""));
    let output = run(&project, "max,smstateen=false").finish(1);
    assert!(output.contains("lets a guest reach CSR 0x14e") && !output.contains("base: ok"));

    let on_c906 = |mmu| {
        let edits = [("_zba_zbb", ""), ("mmu = \"sv48\"", mmu)];
        let board = edited_board(Platform::RISCV, &project, &edits);
        run_on(board, &project, &["-cpu", "thead-c906"])
    };
    let output = on_c906("mmu = 'sv39'").finish(1);
    assert!(output.contains("lets a guest reach CSR 0x5c0"));
    let output = on_c906("mmu = 'sv39'\nharmless_csrs = [0x5c0]").finish(0);
    assert!(output.contains("base: ok"));
}

/// Few harts let `misa` be written, as this one does.
#[test]
fn an_extension_is_turned_off_unless_guests_are_told_of_it() {
    let project = Platform::RISCV.project(&surveyor("guest", "1-2", "direct", "restart", ""));
    for (isa, vectors) in [("rv64imafdc", false), ("rv64imafdcv", true)] {
        let board = edited_board(Platform::RISCV, &project, &[("rv64imafdc", isa)]);
        let mut session = run_on(board, &project, &["-cpu", "rv64,v=true,x-misa-w=true"]);
        assert!(
            session.number_after("[guest] reaches ") < 20,
            "H is still on"
        );
        session.expect(&format!("vectors {vectors}\n"));
        session.finish(0);
    }
}
