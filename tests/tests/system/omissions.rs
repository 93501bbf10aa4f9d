//! The command goes on after an error, to find further ones. No stage may trip over what is then missing.

use std::fs;
use std::path::Path;
use std::process::Command;

use septum_tests::{built, files, repository};

/// Each copy of `text` that lacks one attribute, with that attribute's name.
fn omissions(text: &str) -> impl Iterator<Item = (&str, String)> {
    text.match_indices("=\"").filter_map(|(equals, _)| {
        let (before, name) = text[..equals].rsplit_once(char::is_whitespace)?;
        let (_, after) = text[equals + 2..].split_once('"')?;
        Some((name, format!("{before}{after}")))
    })
}

fn check_reports_each_omission(example: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("system.xml");
    for (name, text) in omissions(&fs::read_to_string(example).unwrap()) {
        fs::write(&file, &text).unwrap();
        let mut check = Command::new(built("release/septum"));
        check.arg("check").arg(&file).arg("--search-path");
        let output = check.arg(repository("examples")).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        let is_right = match name {
            "cpus" => output.status.code() == Some(1) && errors.contains("`cpus`"),
            _ => matches!(output.status.code(), Some(0 | 1)),
        };
        assert!(is_right, "{text}\n{errors}");
    }
}

/// Both kinds of system need a partition's first core early.
#[test]
fn with_firmware_or_an_aplic() {
    for example in ["examples/enclave.xml", "examples/confidential.xml"] {
        check_reports_each_omission(&repository(example));
    }
}

#[test]
fn in_every_example() {
    let examples = files(&repository("examples"), "xml");
    assert!(examples.len() > 10);
    for example in examples {
        check_reports_each_omission(&example);
    }
}
