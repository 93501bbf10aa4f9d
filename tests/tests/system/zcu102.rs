//! The ZCU102, on QEMU's model of it.

use septum_tests::{Platform, Session, built, on_platforms, repository};

use crate::calls::{Callers, caller};
use crate::{actor, await_alarms};

/// The rate that the SDK's kernel assumes, in place of the one for counting.
const SDK_COUNTER: &str = "--qemu-arg=cortex-a53,cntfrq=100000000";

fn zcu102(platform: Platform) -> Platform {
    Platform {
        board: "zcu102",
        ..platform
    }
}

fn the_example_runs_linux_beside_the_control_loop(platform: Platform) {
    let example = repository("examples/zcu102.xml");
    let mut session = Session::start(&mut zcu102(platform).septum_run(&example));
    session.expect("is up; CPUs: 2");
    session.expect("linux# ");
    assert!(session.shell("cat /proc/interrupts").contains("xuartps"));
    assert!(session.shell("septum-shm telemetry").contains("periods "));
    session.send("poweroff\n");
    session.expect("[septum] linux: powered off");

    // The alarms are the TTC's.
    session.console('0');
    session.send(" ");
    await_alarms(&mut session);
    session.send("q");
    for partition in ["control", "linux"] {
        assert_eq!(session.counts(partition).refused, 0);
    }
    session.finish(0);
}

/// Each page of the CPU interface is there 16 times, and the second bank is RAM like the first.
fn aliases_of_the_gic_and_the_second_bank_answer(platform: Platform) {
    let steps = "load f9020004; load f902f004; write high 0 5a; read high 0; load f9040000";
    let system = actor("a", 0, steps)
        + r#"<shared_memory name="high" size="4KiB" phys_addr="0x8_0000_0000">
               <member partition="a" perms="rw"/>
             </shared_memory>"#;
    let mut session = zcu102(platform).project(&system).boot(platform.one_core());
    // GICV_PMR, as the guest's library has set it
    session.expect("[a] loaded 0xf8\n[a] loaded 0xf8\n[a] read 0x5a");
    session.expect("a: fault: stray read at 0xf9040000");
    session.finish(1);
}

/// Both the guest's TTC and, on seL4, health's. QEMU's model hangs at some counts in virtual time.
fn the_ttc_interrupts_in_virtual_time(platform: Platform) {
    let system = r#"<partition name="a" cpus="0" memory="16MiB">
                      <kernel path="builtin:control-loop"/><device name="ttc0"/>
                    </partition>"#;
    let arguments = [
        "--cores",
        "1",
        "--count-instructions",
        "--qemu-arg=-cpu",
        SDK_COUNTER,
    ];
    let mut session = zcu102(platform).project(system).boot(&arguments);
    await_alarms(&mut session);
}

/// QEMU has no platform firmware, so a call that gets through comes back as an unknown one.
fn a_guest_gates_only_its_own_clocks(platform: Platform) {
    const REACHED: &str = "Err(NotSupported)";
    const REFUSED: &str = "Ok(7d2)";
    let fpga = |name, clocks| {
        format!(r#"<device name="{name}" phys_addr="0xa{name}00_0000" size="4K" {clocks}/>"#)
    };
    let a = fpga("a", r#"clocks="71,72" resets="116""#) + r#"<device name="uart1"/>"#;
    let system = caller("a", "0", "", &a) + &caller("b", "1", "", &fpga("b", r#"clocks="72""#));
    let mut callers = Callers::ready(zcu102(platform).boot(&system));
    for (who, own) in [("a", REACHED), ("b", REFUSED)] {
        callers.ask(
            who,
            &[
                // Gate `uart1`'s clock, and the first block's; reset that block; move a pin.
                ("call c2000025 39", own),
                ("call c2000025 47", own),
                ("call c2000011 10000045c", own),
                ("call c200001f 2a00000014", own),
                // The clock of both blocks stays on, as does the console's. Anyone may look.
                ("call c2000025 48", REFUSED),
                ("call c2000024 48", "Ok(0)"),
                ("call c2000025 38", REFUSED),
                ("call c2000026 47", REACHED),
                // Write a register; shut the chip down.
                ("call c2000013 ff5e0078", REFUSED),
                ("call c200000c", REFUSED),
            ],
        );
    }
    callers.finish(0);
}

/// With no SMMU there, the driver fails, and only what needs no protection may start.
fn dma_that_cannot_be_confined_does_not_start(platform: Platform) {
    let with = |partition: String, device: &str| {
        partition.replace("</partition>", &format!("<device {device}/></partition>"))
    };
    let system = with(actor("a", 0, "say started"), r#"name="dma0""#)
        + &with(
            actor("b", 1, "load fd51011c"),
            r#"name="dma1" dma="unprotected""#,
        );
    let mut session = zcu102(platform).boot(&system);
    session.see("[b] loaded 0x0");
    assert!(session.line_after("[septum] a: ").contains("IOMMU"));
    assert!(!session.finish(1).contains("started"));
}

/// Linux's driver gives up unless each of the controller's two queues has one.
#[test]
fn the_ethernet_controllers_node_names_its_line_twice() {
    let device = r#"<device name="eth3" dma="unprotected"/></partition>"#;
    let system = actor("a", 0, "").replace("</partition>", device);
    let platform = zcu102(Platform::GICV2);
    let project = platform.project(&system);
    let mut septum = platform.septum("expand", &project.path("system.xml"));
    Session::start(septum.arg("-o").arg(project.path("out"))).finish(0);
    let tree = std::fs::read(project.path("out/a.dtb")).unwrap();
    let line = [0, 63, 4].map(u32::to_be_bytes).concat();
    assert_eq!(tree.windows(12).filter(|&cells| cells == line).count(), 2);
}

/// For its cores' erratum 1530924. `SCTLR_EL2.WXN` keeps what is writable from being executed.
#[test]
fn the_kernels_at_instructions_are_all_in_its_writable_page() {
    const WRITABLE: u32 = 2;
    for name in ["kernel-gicv2", "kernel-gicv3"] {
        let elf = std::fs::read(built(&format!("lib/septum/aarch64/{name}.elf"))).unwrap();
        let word = |at: usize| u32::from_le_bytes(*elf[at..].first_chunk().unwrap());
        let headers = (0..usize::from(elf[56])).map(|index| word(32) as usize + 56 * index);
        let segments = headers.map(|header| {
            let (start, size) = (word(header + 8) as usize, word(header + 32) as usize);
            let mut words = (start..start + size).step_by(4).map(word);
            let has_at = words.any(|word| word & 0xfff8_fe00 == 0xd508_7800);
            (word(header + 4) & WRITABLE != 0, has_at)
        });
        assert_eq!(Vec::from_iter(segments), [(false, false), (true, true)]);
    }
}

on_platforms!([gicv2]: dma_that_cannot_be_confined_does_not_start);
on_platforms!([gicv2, sel4]: a_guest_gates_only_its_own_clocks, the_ttc_interrupts_in_virtual_time);
on_platforms!([gicv2, sel4]: the_example_runs_linux_beside_the_control_loop);
on_platforms!([gicv2, portable, sel4]: aliases_of_the_gic_and_the_second_bank_answer);

/// The guest sleeps until its UART interrupts, and that line is the board's own.
#[test]
fn a_direct_guest_keeps_the_uarts_line_if_the_console_has_another() {
    let platform = Platform::ZCU102;
    let project = platform.project("");
    project.write(
        "system.xml",
        r#"<system board="zcu102" console="uart1">
             <partition name="a" cpus="1" memory="16MiB" delivery="direct"><kernel path="caller.elf"/></partition>
           </system>"#,
    );
    let mut session = project.boot(&[]);
    session.expect("[a] ready");
    session.send("off\n");
    assert!(!session.finish(0).contains("emulated UART"));
}
