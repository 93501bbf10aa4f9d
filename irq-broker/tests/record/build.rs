//! Writes copies of the broker's `record.rs`, each without one check, and a test for each.

use std::path::PathBuf;
use std::{env, fs};

const SOURCE: &str = "../../src/record.rs";

/// A name, the check's text, what replaces it, and the breach that must follow.
const MUTANTS: &[[&str; 4]] = &[
    [
        "origin",
        "self.irq == VirtIrq(intid.into()) && ",
        "",
        "Origin",
    ],
    [
        "origin_of_unasked_events",
        " && self.needs_request",
        "",
        "Origin",
    ],
    ["naming_a_line_once", "later == intid", "false", "Origin"],
    [
        "using_up_the_event",
        "self.remove(0)",
        "self.clone().remove(0)",
        "Bookkeeping",
    ],
    ["room", "count > room", "false", "Room"],
    ["looking_for_gaps", "span > count", "false", "Bookkeeping"],
    [
        "bringing_events_forward",
        "(*front, *event) = (*event, *front);",
        "",
        "Bookkeeping",
    ],
    [
        "priority",
        "first_left.priority < last.priority",
        "false",
        "Priority",
    ],
    ["order", "first_left.moment < last.moment", "false", "Order"],
];

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let source = fs::read_to_string(SOURCE).expect("cannot read the record's source");
    let (mut mutants, mut tests) = (String::new(), String::new());
    for [name, check, replacement, breach] in MUTANTS {
        let (places, mutant) = (
            source.matches(check).count(),
            source.replace(check, replacement),
        );
        mutants +=
            &format!("#[allow(warnings, clippy::all)] pub mod without_{name} {{ {mutant} }}");
        // A check that has been reworded fails its test, and not the whole workspace's build.
        tests += &format!(
            "use septum_record_check::without_{name};
             subject!(without_{name});
             #[test] fn fails_without_{name}() {{
                 assert_eq!({places}, 1, \"build.rs must quote the check as it stands\");
                 assert_caught::<without_{name}::Record>(Breach::{breach});
             }}"
        );
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(folder.join("mutants.rs"), mutants).expect("cannot write the mutants");
    fs::write(folder.join("tests.rs"), tests).expect("cannot write their tests");
}
