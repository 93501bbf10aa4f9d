//! What the embedded kernel lacks is refused by name, and the same file passes for seL4.

use septum_tests::{Platform, Session, on_each_platform};

const DOMAINS: &str = r#"<domains><domain name="d"/><domain_schedule>
    <schedule_entry domain="d" duration="1000 us"/></domain_schedule></domains>"#;
const BOOT_INFO: &str = r#"<memory_region name="m" prefill_bootinfo="fdt"/>"#;
const CSPACE: &str = r#"<cspace><cap_tcb slot="1" pd="p"/></cspace>"#;
const TWO_VCPUS: &str =
    r#"<virtual_machine name="v"><vcpu id="0"/><vcpu id="1"/></virtual_machine>"#;

fn what_only_sel4_has_is_refused_by_name(platform: Platform) {
    for (before, attribute, inside, name) in [
        (
            DOMAINS,
            r#"domain="d""#,
            "",
            "does not support scheduling <domains>",
        ),
        (BOOT_INFO, "", "", "does not support `prefill_bootinfo`"),
        (
            "",
            "",
            CSPACE,
            "does not support capabilities in a <cspace>",
        ),
        ("", "", TWO_VCPUS, "runs one vCPU a core"),
    ] {
        let project = platform.project(&format!(
            r#"{before}<protection_domain name="p" priority="1" {attribute}>
                 <program_image path="echo.elf"/>{inside}
               </protection_domain>"#
        ));
        let mut check = Session::start(&mut platform.septum("check", &project.path("system.xml")));
        if !platform.is_sel4() {
            check.expect(name);
            check.expect("system.xml:");
            check.expect("--kernel sel4");
        }
        check.finish(if platform.is_sel4() { 0 } else { 1 });
    }
}

on_each_platform!(what_only_sel4_has_is_refused_by_name);
