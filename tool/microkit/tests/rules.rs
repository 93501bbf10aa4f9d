//! Each of Microkit's rules, with a value that keeps it and a value that breaks it.

mod support;

use septum_microkit::{Arch, Dialect, Target, check, check_programs};
use septum_source::Diagnostics;
use support::{Files, errors};

/// A system with a `$` in it, a good and a bad text for the `$`, and part of the bad one's error.
type Rule = (&'static str, &'static str, &'static str, &'static str);

const PD: &str = "<pd name='p' $/>";
const IN_PD: &str = "<memory_region name='m' size='0x2000'/><pd name='p'>$</pd>";
const REGION: &str = "<memory_region name='m' $/><pd name='p'/>";
const MAP: &str = "<memory_region name='m' size='0x2000'/><pd name='p'><map mr='m' $/></pd>";
const IN_VM: &str = "<memory_region name='m' size='0x2000'/><pd name='p'><virtual_machine name='v'><vcpu id='0'/>$</virtual_machine></pd>";
const END: &str = "<pd name='p' priority='1'><irq irq='40' id='9'/></pd><pd name='q' priority='2'/><pd name='r' priority='2'/><channel><end pd='q' id='0'/><end $/></channel>";
const DOMAINS: &str = "<domains><domain name='d' id='0'/>$</domains><pd name='p' domain='d'/>";
const SCHEDULE: &str = "<domains><domain name='d'/><domain_schedule $><schedule_end_marker/></domain_schedule></domains><pd name='p' domain='d'/>";
const ENTRY: &str = "<domains><domain name='d'/><domain_schedule><schedule_entry $/></domain_schedule></domains><pd name='p' domain='d'/>";
const SCHEDULED: &str = "<domains><domain name='d'/><domain_schedule><schedule_end_marker/></domain_schedule></domains><pd name='p' $/>";

#[rustfmt::skip]
const RULES: &[Rule] = &[
    ("$", "<pd name='p'/>", "", "at least one"),
    ("$", "<pd name='p'/>", "<protection_domain name='p'/>", "missing its <program_image>"),
    ("<pd name='p'/>$", "", "<io_address_space/>", "x86 only"),
    ("<pd name='p'/><pd name='$'/>", "q", "p", "two protection domains"),
    ("<pd name='$'/>", "monitor2", "monitor", "reserved"),
    ("<pd name='p'/><pd name='$'/>", "q_root", "p_root", "capability space of `p`"),
    ("<pd name='p'><virtual_machine name='$'><vcpu id='0'/></virtual_machine></pd>", "v", "p", "cannot tell virtual machine"),
    ("<pd name='v_1'><virtual_machine name='v'><vcpu id='$'/></virtual_machine></pd>", "0", "1", "cannot tell vCPU 1"),
    (IN_PD, "<pd name='c' id='309'/>", "<pd name='c' id='310'/>", "out of range"),
    (PD, "priority='254'", "priority='255'", "from 0 to 254"),
    (PD, "period='1000'", "period='999'", "longer than the period"),
    (PD, "stack_size='0x100_0000'", "stack_size='0x100_1000'", "stack_size"),
    (PD, "stack_size='0x1000'", "stack_size='0'", "stack_size"),
    (PD, "stack_size='0x3000'", "stack_size='0x2800'", "stack_size"),
    (PD, "stack_size='4096'", "stack_size='4KiB'", "`0x1000`"),
    (PD, "cpu='3'", "cpu='4'", "no cpu 4"),
    (PD, "passive='true'", "passive=' true'", "spaces"),
    (PD, "fpu='false'", "fpu='0'", "`true` or `false`"),
    (PD, "", "id='1'", "unknown attribute `id`"),
    (PD, "", "domain='d'", "no <domains>"),
    (IN_PD, "", "<program_image path='pd.elf'/>", "only one"),
    (IN_PD, "", "<ioport id='0' addr='1' size='1'/>", "x86 only"),
    (IN_PD, "<pd name='c' id='1'/>", "<pd name='c'/>", "missing its `id`"),
    (IN_PD, "<pd name='c' id='1'/><pd name='d' id='2'/>", "<pd name='c' id='1'/><pd name='d' id='1'/>", "have id 1"),
    (IN_PD, "<irq irq='40' id='61'/>", "<irq irq='40' id='62'/>", "out of range"),
    (IN_PD, "<irq irq='40' id='0'/>", "<irq irq='0x28' id='0'/>", "decimal"),
    (IN_PD, "<irq irq='40' id='0' trigger='edge'/>", "<irq irq='40' id='0' trigger='high'/>", "`edge`"),
    (IN_PD, "<irq irq='40' id='0'/><irq irq='41' id='1'/>", "<irq irq='40' id='0'/><irq irq='40' id='1'/>", "two owners"),
    (IN_PD, "<setvar symbol='a' region_paddr='m'/>", "<setvar symbol='a' region_paddr='n'/>", "no memory region"),
    (IN_PD, "<map mr='m' vaddr='0'/><map mr='m' vaddr='0x2000'/>", "<map mr='m' vaddr='0'/><map mr='m' vaddr='0x1000'/>", "overlaps"),
    (IN_PD, "<map mr='m' vaddr='0'/>", "<map mr='n' vaddr='0'/>", "no memory region"),
    (IN_PD, "<cspace><cap_sc slot='1' pd='p'/></cspace>", "<cspace><cap_sc slot='0' pd='p'/></cspace>", "out of range"),
    (IN_PD, "<cspace/>", "<cspace><cap_tcb slot='1' pd='q'/></cspace>", "no protection domain"),
    (IN_PD, "<cspace/>", "<cspace><cap_tcb slot='1' pd='p'/><cap_sc slot='1' pd='p'/></cspace>", "filled twice"),
    (IN_PD, "", "<virtual_machine name='v'/>", "no <vcpu>"),
    (IN_VM, "<vcpu id='1' cpu='3'/>", "<vcpu id='1' cpu='4'/>", "no cpu 4"),
    (IN_VM, "<vcpu id='61'/>", "<vcpu id='62'/>", "out of range"),
    (IN_VM, "<vcpu id='1'/>", "<vcpu id='0'/>", "have id 0"),
    (IN_VM, "<map mr='m' vaddr='0xff_ffff_e000'/>", "<map mr='m' vaddr='0xff_ffff_f000'/>", "past the address space"),
    (IN_VM, "<map mr='m' vaddr='0'/>", "<map mr='m' vaddr='0' setvar_vaddr='a'/>", "unknown attribute"),
    ("<pd name='p'><virtual_machine name='v'><vcpu id='0'/></virtual_machine><pd name='c' id='$'/></pd>", "1", "0", "have id 0"),
    ("<pd name='p'><virtual_machine name='v'><vcpu id='0'/></virtual_machine></pd><pd name='q'><virtual_machine name='$'><vcpu id='0'/></virtual_machine></pd>", "w", "v", "two virtual machines"),
    (REGION, "size='0x1000'", "size='0x1001'", "not a multiple"),
    (REGION, "prefill_path='data.bin'", "", "missing its `size`"),
    (REGION, "prefill_path='data.bin'", "prefill_path='empty.bin'", "is empty"),
    (REGION, "prefill_path='data.bin'", "prefill_path='none.bin'", "cannot find"),
    (REGION, "prefill_path='data.bin' size='0x2000'", "prefill_path='data.bin' size='0x1000'", "region only"),
    (REGION, "prefill_bootinfo='fdt'", "prefill_bootinfo='dtb'", "`fdt`"),
    (REGION, "prefill_bootinfo='fdt'", "prefill_bootinfo='fdt' prefill_path='data.bin'", "only one source"),
    (REGION, "size='0x200000' page_size='0x200000'", "size='0x200000' page_size='0x2000'", "page_size"),
    (REGION, "size='0x200000' phys_addr='0x50001000'", "size='0x200000' phys_addr='0x50001000' page_size='0x200000'", "not aligned"),
    (REGION, "size='0x2000' phys_addr='0'", "size='0x2000' phys_addr='0xfffffffffffff000'", "past the end"),
    ("<memory_region name='m' size='0x1000'/><memory_region name='$' size='0x1000'/><pd name='p'/>", "n", "m", "two memory regions"),
    ("<memory_region name='m' size='0x2000' phys_addr='0'/><memory_region name='n' size='0x1000' phys_addr='$'/><pd name='p'/>", "0x2000", "0x1000", "overlaps"),
    ("<memory_region name='m' size='$'/><pd name='p'><map mr='m' vaddr='0'/></pd>", "0x1000", "0", "its size is 0"),
    (MAP, "vaddr='0x1000'", "vaddr='0x1800'", "not aligned"),
    (MAP, "vaddr='0' perms='wx'", "vaddr='0' perms='w'", "write-only"),
    (MAP, "vaddr='0' perms='xrr'", "vaddr='0' perms='ro'", "letters"),
    (MAP, "vaddr='0xff_ffff_a000'", "vaddr='0xff_ffff_b000'", "stack or IPC buffer"),
    (MAP, "vaddr='0'", "vaddr='0xffff_ffff_ffff_f000'", "past the address space"),
    (MAP, "vaddr='0x1fe000'", "vaddr='0x1ff000'", "covers the program"),
    (MAP, "vaddr='0x240000'", "vaddr='0x23f000'", "covers the program"),
    (MAP, "vaddr='0' setvar_vaddr='a' setvar_size='b'", "vaddr='0' setvar_vaddr='a' setvar_size='a'", "set twice"),
    (MAP, "vaddr='0' setvar_size='a'", "vaddr='0' setvar_prefill_size='a'", "prefill_path"),
    (MAP, "vaddr='0' setvar_size='a'", "vaddr='0' setvar_size='z'", "no such symbol"),
    (MAP, "vaddr='0' setvar_size='a'", "vaddr='0' setvar_size='short'", "it has 4 bytes"),
    (MAP, "vaddr='0' setvar_size='a'", "vaddr='0' setvar_size='twice'", "several symbols"),
    (END, "pd='p' id='0'", "pd='s' id='0'", "no protection domain"),
    (END, "pd='p' id='61'", "pd='p' id='62'", "out of range"),
    (END, "pd='p' id='8'", "pd='p' id='9'", "have id 9"),
    (END, "pd='p' id='0' pp='true'", "pd='r' id='0' pp='true'", "may not call"),
    (END, "pd='p' id='0'", "pd='p' id='0'/><end pd='r' id='0'", "exactly two"),
    ("<pd name='p'/><pd name='q' priority='1'/><channel><end pd='p' id='0' pp='true'/><end pd='q' id='0' pp='$'/></channel>", "false", "true", "one way"),
    (DOMAINS, "<domain_schedule><schedule_end_marker/></domain_schedule>", "", "missing its <domain_schedule>"),
    (DOMAINS, "<domain name='e' id='15'/><domain_schedule><schedule_end_marker/></domain_schedule>", "<domain name='e' id='16'/>", "below 16"),
    (DOMAINS, "<domain name='e'/><domain_schedule><schedule_end_marker/></domain_schedule>", "<domain name='e' id='0'/>", "same name or id"),
    (SCHEDULE, "start_index='0'", "start_index='1'", "starts at index 1"),
    (SCHEDULE, "index_shift='98'", "index_shift='99'", "does not fit"),
    (ENTRY, "domain='d' duration='5 us'", "domain='e' duration='5 us'", "no domain"),
    (ENTRY, "domain='d' duration='5 ticks'", "domain='d' duration='5 ms'", "`us` or `ticks`"),
    (ENTRY, "domain='d' duration='1 us'", "domain='d' duration='0 us'", "empty"),
    (SCHEDULED, "domain='d'", "", "missing its `domain`"),
    (SCHEDULED, "domain='d'", "domain='e'", "no domain"),
    (SCHEDULED, "domain='d' cpu='0'", "domain='d' cpu='1'", "core 0 alone"),
];

fn report(files: &Files, body: &str, dialect: Dialect, arch: Arch) -> Diagnostics {
    let (mut report, target) = (Diagnostics::new(), Target::new(arch, 4));
    let system = files.read(body, dialect, &mut report);
    check(&system, &target, &mut report);
    if arch == Arch::Aarch64 {
        check_programs(&system, &target, &files.search, &mut report);
    }
    report
}

#[test]
fn each_rule_passes_one_value_and_refuses_the_other() {
    let files = Files::new();
    for (system, good, bad, message) in RULES {
        let errors = |text| {
            errors(&report(
                &files,
                &system.replace('$', text),
                Dialect::Microkit,
                Arch::Aarch64,
            ))
        };
        assert_eq!(errors(good), "", "{system} with {good}");
        assert!(
            errors(bad).contains(message),
            "{system} with {bad}: {}",
            errors(bad)
        );
    }
}

#[test]
fn there_are_at_most_63_pds() {
    let files = Files::new();
    let errors = |count| {
        let body: String = (0..count)
            .map(|n| format!("<pd name='p{n}' id='0'>"))
            .collect();
        let body = body.replacen(" id='0'", "", 1) + &"</pd>".repeat(count);
        errors(&report(&files, &body, Dialect::Microkit, Arch::Aarch64))
    };
    assert_eq!(errors(63), "");
    assert!(errors(64).contains("the limit is 63"));
}

#[test]
fn riscv_lacks_some_of_what_arm_has() {
    let files = Files::new();
    for (body, message) in [
        (PD.replace('$', "smc='true'"), "SMC"),
        (IN_VM.replace('$', ""), "not a hypervisor"),
        (
            MAP.replace('$', "vaddr='0x40_0000_0000'"),
            "past the address space",
        ),
    ] {
        assert_eq!(
            errors(&report(&files, &body, Dialect::Microkit, Arch::Aarch64)),
            ""
        );
        assert!(errors(&report(&files, &body, Dialect::Microkit, Arch::Riscv64)).contains(message));
    }
    assert_eq!(
        errors(&report(
            &files,
            &MAP.replace('$', "vaddr='0x3f_ffff_9000'"),
            Dialect::Microkit,
            Arch::Riscv64
        )),
        ""
    );
}

#[test]
fn septums_dialect_takes_units_and_overlooks_nothing() {
    let files = Files::new();
    let roomy = "<memory_region name=' m ' size='16 KiB'/><pd name='p'><map mr='m' vaddr=' 0 ' perms='r '/></pd>";
    assert!(report(&files, roomy, Dialect::Septum, Arch::Aarch64).is_empty());
    for body in [
        "<pd name='p'>text</pd>",
        "<pd name='p'><irq irq='40' id='0'><map/></irq></pd>",
        "<pd name='p'><virtual_machine name='v' priority='256'><vcpu id='0'/></virtual_machine></pd>",
        "<pd name='p'><virtual_machine name='v'><vcpu id='0' setvar_id='a'/></virtual_machine></pd>",
    ] {
        let plain = report(&files, body, Dialect::Microkit, Arch::Aarch64);
        assert!(!plain.has_errors() && !plain.is_empty(), "{body}");
        assert!(
            report(&files, body, Dialect::Septum, Arch::Aarch64).has_errors(),
            "{body}"
        );
    }
}

#[test]
fn an_unusable_program_is_described() {
    use support::elf::{CODE, SYMBOLS, build, program};
    let files = Files::new();
    let with = |at: usize, byte| {
        let mut bytes = program();
        bytes[at] = byte;
        bytes
    };
    for (bytes, message) in [
        (b"#!/bin/sh".to_vec(), "not an ELF file"),
        (with(4, 1), "not a 64-bit"),
        (with(18, 62), "not AArch64"),
        (program()[..program().len() - 1].to_vec(), "cut short"),
        (build(&[(CODE, b"", 0, 5)], &SYMBOLS), "nothing to load"),
        (
            build(&[(CODE, b"", u64::MAX, 5)], &SYMBOLS),
            "impossible size",
        ),
        (
            build(&[(CODE, b"", 8, 5), (CODE + 8, b"", 8, 6)], &SYMBOLS),
            "share the page",
        ),
        (build(&[(CODE, b"", 8, 5)], &[]), "no symbol table"),
        (build(&[(CODE, b"", 8, 5)], &SYMBOLS), "no loaded segment"),
        (
            build(&[(CODE, b"", 0x8000, 7)], &SYMBOLS[1..]),
            "`microkit_name`",
        ),
        (
            build(&[(0xff_ffff_c000, b"", 8, 5)], &SYMBOLS),
            "reaches the stack",
        ),
    ] {
        std::fs::write(files.folder.path().join("pd.elf"), bytes).unwrap();
        let errors = errors(&report(
            &files,
            "<pd name='p'/>",
            Dialect::Microkit,
            Arch::Aarch64,
        ));
        assert!(errors.contains(message), "{message}: {errors}");
    }
}
