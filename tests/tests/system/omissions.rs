//! The command goes on after an error, to find further ones. No stage may trip over what is then missing.

use std::fs;
use std::process::Command;

use septum_tests::{built, repository};

/// Each copy of `text` that lacks one attribute, with that attribute's name.
fn omissions(text: &str) -> impl Iterator<Item = (&str, String)> {
    text.match_indices("=\"").filter_map(|(equals, _)| {
        let (before, name) = text[..equals].rsplit_once(char::is_whitespace)?;
        let (_, after) = text[equals + 2..].split_once('"')?;
        Some((name, format!("{before}{after}")))
    })
}

#[test]
fn no_example_crashes_the_check_when_it_lacks_an_attribute() {
    let folder = tempfile::tempdir().unwrap();
    let (examples, file) = (repository("examples"), folder.path().join("system.xml"));
    let paths = examples.read_dir().unwrap().map(|it| it.unwrap().path());
    let mut without_cores = 0;
    for example in paths.filter(|it| it.extension().is_some_and(|it| it == "xml")) {
        for (name, text) in omissions(&fs::read_to_string(&example).unwrap()) {
            fs::write(&file, &text).unwrap();
            let mut check = Command::new(built("release/septum"));
            check.arg("check").arg(&file);
            let output = check.arg("--search-path").arg(&examples).output().unwrap();
            let errors = String::from_utf8_lossy(&output.stderr);
            let is_named = name != "cpus" || errors.contains("`cpus`");
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && is_named,
                "{text}\n{errors}"
            );
            without_cores += u32::from(name == "cpus");
        }
    }
    assert!(without_cores > 20);
}
