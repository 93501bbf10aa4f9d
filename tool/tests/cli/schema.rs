//! The schema for editors, against the parser and against a real validator.

use std::collections::BTreeSet;
use std::process::Command;

use septum_source::{Diagnostics, Element, Source};

use crate::{Project, ROOT, partition};

fn text<'a>(element: Element<'a>, attribute: &str) -> &'a str {
    element.attribute(attribute).map_or("", |found| found.text)
}

/// What the parser offers in place of an unknown `kind` of name in the element `tag`.
fn choices(errors: &str, kind: &str, tag: &str) -> BTreeSet<String> {
    let title = match kind {
        "attribute" => format!("unknown attribute `zzzzzzzz` on <{tag}>"),
        _ => format!("unknown element <zzzzzzzz> in <{tag}>"),
    };
    let helps = errors.split(&title).skip(1);
    let helps = helps.filter_map(|rest| rest.split_once("help: ")?.1.lines().next());
    let names = helps.flat_map(|help| help.split('`').skip(1).step_by(2));
    names.map(Into::into).collect()
}

/// Each element of the schema is given an unknown attribute and child, to hear the known ones.
#[test]
fn the_schema_and_the_parser_know_the_same_names() {
    let project = Project::new();
    let source = Source::new("xsd", project.septum(&["schema"]).passes().out);
    let document = source.parse(&mut Diagnostics::new()).unwrap();
    let mut waiting = vec![(vec!["system"], "System")];
    while let Some((path, kind)) = waiting.pop() {
        let mut all = document.root().elements();
        let definition = all.find(|each| text(*each, "name") == kind).unwrap();
        let parts = |name| {
            definition
                .elements()
                .filter(move |part| part.name() == name)
        };
        let children: Vec<_> = parts("choice").flat_map(Element::elements).collect();
        let tag = path[path.len() - 1];

        // Some names are known only in a child PD, in a PD's map, or in a member or window that is a PD's.
        let probe = match tag {
            "member" => "<member zzzzzzzz=''/><member pd='p' zzzzzzzz=''/>".into(),
            "window" => "<window partition='' zzzzzzzz=''/><window pd='' zzzzzzzz=''/>".into(),
            "protection_domain" => format!("<{tag}><zzzzzzzz/><{tag} zzzzzzzz=''/></{tag}>"),
            "sddf_rx" | "sddf_tx" => ["sddf_rx", "sddf_tx"]
                .map(|it| format!("<{it} zzzzzzzz=''><zzzzzzzz/></{it}>"))
                .concat(),
            "end" => "<end zzzzzzzz=''/><end/>".into(),
            _ => format!("<{tag} zzzzzzzz=''><zzzzzzzz/></{tag}>"),
        };
        let outside = path[..path.len() - 1].iter().rev();
        let xml = outside.fold(probe, |inner, &tag| match tag {
            // Septum's elements are read only in a PD that has a name.
            "protection_domain" => format!("<{tag} name='{}'>{inner}</{tag}>", inner.len()),
            "schedule" => format!("<{tag} cpu='0' period='1s'>{inner}</{tag}>"),
            _ => format!("<{tag}>{inner}</{tag}>"),
        });
        project.write(
            "system.xml",
            xml.replace("</system>", "<partition/></system>"),
        );
        let errors = (project.septum(&["check", "system.xml", "--board", "qemu_virt_riscv64"])).err;

        let name = |part| text(part, "name").to_owned();
        let attributes: BTreeSet<_> = parts("attribute").map(name).collect();
        let known = choices(&errors, "attribute", tag);
        if path.ends_with(&["virtual_machine", "map"]) {
            assert!(known.is_subset(&attributes) && !known.is_empty());
        } else {
            assert_eq!(known, attributes, "{path:?}\n{errors}");
        }
        let names: BTreeSet<_> = children.iter().copied().map(name).collect();
        assert_eq!(
            choices(&errors, "element", tag),
            names,
            "{path:?}\n{errors}"
        );
        for child in children
            .into_iter()
            .filter(|&child| text(child, "type") != kind)
        {
            let path = [&path[..], &[text(child, "name")]].concat();
            waiting.push((path, text(child, "type")));
        }
    }
}

#[test]
fn the_schema_in_the_repository_is_current() {
    let kept = std::fs::read_to_string(format!("{ROOT}/tool/septum.xsd")).unwrap();
    assert!(
        Project::new().septum(&["schema"]).passes().out == kept,
        "run `septum schema >tool/septum.xsd`"
    );
}

#[test]
fn a_validator_agrees_with_the_parser() {
    let project = Project::new();
    let is_valid = |file: &str| {
        let schema = format!("{ROOT}/tool/septum.xsd");
        let mut xmllint = Command::new("xmllint");
        project
            .run(xmllint.args(["--noout", "--schema", &schema, file]))
            .code
            == 0
    };
    let examples = std::fs::read_dir(format!("{ROOT}/examples")).unwrap();
    let examples = examples.map(|entry| entry.unwrap().path().display().to_string());
    for file in examples.chain([format!("{ROOT}/system.xml")]) {
        assert!(!file.ends_with(".xml") || is_valid(&file), "{file}");
    }
    for (good, other, passes) in [
        ("'16M'", "' 16 MiB '", true),
        ("'16M'", "'0X100_0000'", true),
        ("'16M'", "'16MB'", false),
        ("'0'", "'0, 2-3'", true),
        ("'0'", "'0;1'", false),
        ("'a'", "'a b'", false),
        ("'1s'", "'250 ms'", true),
        ("'1s'", "'1.5s'", false),
        ("'stop'", "'halt'", false),
        ("cpus='0'", "", false),
        ("'rw'", "'rx'", true),
        ("'rw'", "'status'", false),
    ] {
        let body = partition("a", "0", "watchdog='1s' on_fault='stop'", "")
            + "<memory_region name='m' size='0x1000'/>
               <protection_domain name='p' cpu='1'>
                 <program_image path='pd.elf'/><map mr='m' vaddr='0x20000000' perms='rw'/>
               </protection_domain>";
        let checked = project.check(&body.replace(good, other)).code == 0;
        assert_eq!(
            (checked, is_valid("system.xml")),
            (passes, passes),
            "{other}"
        );
    }
}
