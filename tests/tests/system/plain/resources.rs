//! Interrupts, variables, prefilled regions and the FPU.

use septum_tests::{Platform, on_each_platform};

use super::{channel, pd, prints, project};

/// `gpio0` is set to interrupt while its inputs are low, as they are. GPIOIE is at 0x410.
fn a_level_interrupt_comes_again_only_after_its_ack(platform: Platform) {
    let driver = "start: store 0x20000404 0xff; store 0x20000410 0xff
                  notified 3: notify 0
                  notified 3: store 0x20000410 0; ack 3; notify 0
                  notified 0: ack 3
                  notified 0: say end";
    let gpio = r#"<memory_region name="gpio" size="0x1000" phys_addr="0x903_0000"/>"#;
    for cpu in [0, 2] {
        let pds = [
            pd("driver", &format!("priority=2 cpu={cpu}"), driver)
                .with("map", "mr=gpio vaddr=0x20000000 perms=rw cached=false")
                .with("irq", "irq=39 id=3 trigger=level"),
            pd(
                "idle",
                &format!("priority=1 cpu={cpu}"),
                "notified 0: notify 0",
            ),
        ];
        prints(
            project(platform, &pds, &[gpio, &channel(0, "driver", "idle", "")]),
            "<driver> notified 3
             <idle> notified 0
             <driver> notified 0
             <driver> notified 3
             <idle> notified 0
             <driver> notified 0",
        );
    }
}

fn the_timer_interrupts_a_spinning_pd(platform: Platform) {
    let timer = "notified 0: alarm 2000\nnotified 1: alarm 2000; ack 1\nnotified 1: say end";
    let pds = [
        pd("timer", "priority=2", timer).with("irq", "irq=30 id=1"),
        pd("spinner", "priority=1", "start: notify 0; count 0x20000000").map("rw"),
    ];
    prints(
        project(
            platform,
            &pds,
            &[super::PAGE, &channel(0, "spinner", "timer", "")],
        ),
        "<timer> notified 0
         <timer> notified 1
         <timer> notified 1",
    );
}

fn variables_are_set_and_regions_prefilled(platform: Platform) {
    let regions = r#"<memory_region name="data" size="0x2000" prefill_path="data.bin"/>
                     <memory_region name="fixed" size="0x1000" phys_addr="0x9000_0000"/>"#;
    let map = "mr=data vaddr=0x20000000 perms=r setvar_vaddr=variable_0 setvar_size=variable_1 \
               setvar_prefill_size=variable_2";
    let loads = "start: variables; load 0x20000000; load 0x20001000; load 0x20001ffc";
    let pds = [
        pd("a", "priority=3", loads)
            .with("map", map)
            .with("setvar", "symbol=variable_3 region_paddr=fixed"),
        pd("b", "priority=2", "start: variables")
            .with("irq", "irq=39 id=5 setvar_id=variable_0")
            .child(pd(
                "c",
                "priority=1 id=6 setvar_id=variable_1",
                "start: variables; say end",
            )),
    ];
    let channel = channel(7, "b", "a", "setvar_id=variable_2");
    let project = project(platform, &pds, &[regions, &channel]);
    project.write("data.bin", &("a".repeat(0x1000) + "bc"));
    prints(
        project,
        "<a> variables [20000000, 2000, 1002, 90000000]
         <a> loaded 0x61616161
         <a> loaded 0x6362
         <a> loaded 0x0
         <b> variables [5, 6, 7, 0]
         <c> variables [0, 0, 0, 0]",
    );
}

pub fn each_pd_has_its_own_fpu_or_none(platform: Platform) {
    let client = "start: set-fpu 101; call 1 0 0; check-fpu 101; notify 1; check-fpu 101; \
                         check-fpu 202";
    let server =
        "called 1: check-fpu 101; set-fpu 202\nnotified 1: check-fpu 202\nfault 2: say end";
    let without = pd(
        "without",
        "id=2 priority=1 fpu=false",
        "start: check-fpu 101",
    );
    let pds = [
        pd("server", "priority=3", server).child(without),
        pd("client", "priority=2", client),
    ];
    prints(
        project(
            platform,
            &pds,
            &[&channel(1, "client", "server", "pp=true")],
        ),
        "<server> called 1, label 0, 0 words
         <server> fpu 0 of 33
         <client> reply, label 1, 0 words
         <client> fpu 33 of 33
         <server> notified 1
         <server> fpu 33 of 33
         <client> fpu 33 of 33
         <client> fpu 0 of 33
         <server> fault 2: trap",
    );
}

on_each_platform!(
    a_level_interrupt_comes_again_only_after_its_ack,
    the_timer_interrupts_a_spinning_pd,
    variables_are_set_and_regions_prefilled,
    each_pd_has_its_own_fpu_or_none,
);
