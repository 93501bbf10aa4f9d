//! What a guest's cores have, and who else may have it.

use crate::{Project, partition};

#[test]
fn a_pd_may_have_the_physical_timer_of_a_core_with_no_guest() {
    let (project, guest) = (Project::new(), partition("a", "1", "", ""));
    let driver = |cpu| {
        format!(
            "{guest}<protection_domain name='timer' cpu='{cpu}'>
               <program_image path='pd.elf'/><irq irq='30' id='0'/>
             </protection_domain>"
        )
    };
    for cpu in [0, 2] {
        project.check(&driver(cpu)).passes();
    }
    (project.check(&driver(1))).fails_with(&["the physical timer of partition `a`"]);
}

#[test]
fn what_needs_the_embedded_kernels_calls_is_refused_without_them() {
    let project = Project::new();
    for (body, what) in [
        (partition("a", "1", "pmu='true'", ""), "`pmu`"),
        (
            partition("a", "1-2", "on_stray='abort'", ""),
            "with several cores",
        ),
        (
            partition("a", "1", "", "").replace("<kernel", "<kernel state='aarch32'"),
            "a 32-bit guest",
        ),
    ] {
        project.check(&body).passes();
        (project.septum(&["check", "system.xml", "--portable"]))
            .fails_with(&[what, "not supported"]);
    }
}

#[test]
fn banks_are_few_and_apart() {
    let project = Project::new();
    let banks = |bases: &[u64]| {
        let each = bases
            .iter()
            .map(|base| format!("<ram base='{}' size='1M'/>", base << 28));
        project.check(&partition("a", "1", "", &String::from_iter(each)))
    };
    banks(&[5, 6, 7, 8, 9, 10, 11]).passes();
    banks(&[5, 6, 7, 8, 9, 10, 11, 12]).fails_with(&["at most 7 <ram>"]);
    for bases in [&[5, 5][..], &[4]] {
        banks(bases).fails_with(&["overlaps"]);
    }
}
