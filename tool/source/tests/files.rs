//! Loading, limits, reading elements, and what the user is shown.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use septum_source::{
    Child, Diagnostics, Field, LoadError, Shape, Source, Span, kind, limits, value,
};

static SYSTEM: Shape = Shape {
    name: "System",
    children: &[Child::new("ram", &RAM), Child::refused("rom")],
    ..Shape::EMPTY
};
static RAM: Shape = Shape {
    name: "Ram",
    about: "RAM & <more>",
    attributes: &[Field::required("size", kind::SIZE)],
    ..Shape::EMPTY
};

/// Reads `<system>`s that hold `<ram size>`s and one `<rom>`, and gives the sizes and the report.
fn read(source: &Source) -> (Vec<u64>, String) {
    let mut report = Diagnostics::new();
    let mut sizes = Vec::new();
    if let Some(document) = source.parse(&mut report)
        && let Some(root) = document.system(&SYSTEM, &mut report)
    {
        root.at_most_one("rom", &mut report);
        for child in root.children(&mut report) {
            if child.name() == "ram" {
                child.check_attributes(&mut report);
                sizes.extend(
                    child
                        .get("size", value::size, &mut report)
                        .map(|size| size.value),
                );
            }
        }
    }
    (sizes, report.render(source, false))
}

fn report(text: &str) -> String {
    read(&Source::new("s.xml", text)).1
}

#[test]
fn every_way_of_saving_a_file_reads_the_same() {
    let text = "<?xml version='1.0' encoding='UTF-16'?>\n<system>\n  <!-- é <a> -->\n  <ram size = ' 4 KiB '/><ram/>\n</system>\n";
    let marked = format!("\u{feff}{text}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    for bytes in [
        text.into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        marked.clone().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(text, u16::to_le_bytes),
        utf16(text, u16::to_be_bytes),
    ] {
        let (sizes, report) = read(&Source::from_bytes("s.xml", &bytes).unwrap());
        assert_eq!(sizes, [4096]);
        assert!(report.contains("s.xml:4:26"), "{report}");
    }
}

#[test]
fn what_is_not_text_is_located() {
    let error = Source::from_bytes("s.xml", b"<system>\n  caf\xe9").unwrap_err();
    assert!(
        error.to_string().starts_with("s.xml:2:6: this is neither"),
        "{error}"
    );
    assert!(matches!(
        Source::from_bytes("s.xml", b"\xff\xfe<\0s"),
        Err(LoadError::NotText(..))
    ));
    assert!(matches!(
        Source::load("no/such/file.xml"),
        Err(LoadError::Unreadable(..))
    ));
}

#[test]
fn each_limit_admits_its_value_and_refuses_one_more() {
    let nested = |n| {
        format!(
            "<system><rom>{}{}</rom></system>",
            "<a b='/>'>".repeat(n - 2),
            "</a>".repeat(n - 2)
        )
    };
    let elements = |n| format!("<system><rom>{}</rom></system>", "<a/>".repeat(n - 2));
    let attributes = |n| {
        format!(
            "<system{}/>",
            (0..n).map(|i| format!(" a{i}=''")).collect::<String>()
        )
    };
    let long = |n| format!("<system a='{}'/>", "x".repeat(n));
    let cases: [(fn(usize) -> _, _, _); 4] = [
        (nested, limits::DEPTH, "nested more than"),
        (elements, limits::ELEMENTS, "elements"),
        (attributes, limits::ATTRIBUTES, "attributes"),
        (long, limits::VALUE_SIZE, "longer than"),
    ];
    for (file, limit, message) in cases {
        assert_eq!(report(&file(limit)), "");
        assert!(report(&file(limit + 1)).contains(message), "{message}");
    }
    assert_eq!(
        report(&format!("<system><!-- {} --></system>", "<a>".repeat(1000))),
        ""
    );
    assert!(Source::from_bytes("s.xml", &vec![b' '; limits::FILE_SIZE]).is_ok());
    assert!(matches!(
        Source::from_bytes("s.xml", &vec![b' '; limits::FILE_SIZE + 1]),
        Err(LoadError::TooLarge(_))
    ));
}

#[test]
fn mistakes_are_named_and_located() {
    for (text, expected) in [
        ("", ["no <system>", "s.xml:1:1"]),
        ("<sys/>", ["must be <system>", "s.xml:1:1"]),
        (
            "<system>\n<ram size='1'>\n</system>",
            ["malformed XML", "s.xml:3:1"],
        ),
        ("<system>\n<rom/>\n", ["ends before", "s.xml:2:7"]),
        (
            "\n<!DOCTYPE x [<!ENTITY a 'b'>]><system/>",
            ["DOCTYPE", "s.xml:2:1"],
        ),
        (
            "<system>\n <rma/></system>",
            ["did you mean `ram`?", "s.xml:2:2"],
        ),
        (
            "<system><flash/></system>",
            ["the only choice is `ram`", "s.xml:1:9"],
        ),
        (
            "<system><ram size='1' Size='1'/></system>",
            ["did you mean `size`?", "s.xml:1:23"],
        ),
        (
            "<system><!--é--><ram size='big'/></system>",
            ["invalid `size` value `big`", "s.xml:1:22"],
        ),
        (
            "<system>\n  stray\n</system>",
            ["unexpected text", "s.xml:2:3"],
        ),
    ] {
        let report = report(text);
        assert!(
            expected.iter().all(|part| report.contains(part)),
            "{text}: {report}"
        );
    }
}

#[test]
fn the_schema_has_what_the_reader_takes_and_nothing_that_it_refuses() {
    let schema = septum_source::schema(&SYSTEM);
    assert!(
        Source::new("xsd", &schema)
            .parse(&mut Diagnostics::new())
            .is_some()
    );
    assert!(schema.contains(r#"<xs:element name="ram" type="Ram"/>"#));
    assert!(schema.contains(r#"<xs:attribute name="size" type="size" use="required"/>"#));
    assert!(schema.contains(r#"<xs:simpleType name="size">"#));
    assert!(!schema.contains("rom"));
}

#[test]
#[should_panic = "the shape `System` lacks `size`"]
fn a_reader_cannot_take_an_attribute_that_the_schema_lacks() {
    let (source, report) = (Source::new("s.xml", "<system/>"), &mut Diagnostics::new());
    let document = source.parse(report).unwrap();
    document
        .system(&SYSTEM, report)
        .unwrap()
        .get("size", value::size, report);
}

#[test]
fn a_conflict_shows_both_places() {
    let expected = "\
error: <system> may have only one <rom>
 --> s.xml:3:3
  |
3 |   <rom/>
  |   ^^^^
  |
note: the first is here
 --> s.xml:2:3
  |
2 |   <rom/>
  |   ^^^^

";
    assert_eq!(report("<system>\n  <rom/>\n  <rom/>\n</system>"), expected);
}

#[test]
fn a_flood_of_errors_is_counted_but_not_shown() {
    let report = report(&format!("<system>{}</system>", "<ram/>".repeat(5000)));
    assert_eq!(report.matches("error: ").count(), limits::DIAGNOSTICS);
    assert!(
        report.contains("s.xml:1:15\n") && report.contains("4900 more"),
        "{report}"
    );
}

#[test]
fn only_errors_fail_a_stage() {
    let mut report = Diagnostics::new();
    let run = |report: &mut Diagnostics, severity| {
        report.stage(|report| {
            report.push(severity, Span::default(), "\u{1b}[2J");
            Some(())
        })
    };
    assert_eq!(run(&mut report, septum_source::Severity::Error), None);
    assert_eq!(run(&mut report, septum_source::Severity::Warning), Some(()));
    assert!(
        !report
            .render(&Source::new("s.xml", "<a/>"), false)
            .contains('\u{1b}')
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn any_damage_is_read_or_located(at in 0usize..70, cut in 0usize..4, junk in "[<>/'\"&;!?\\[\\]é\u{301}\t\n a-]{0,4}") {
        let text = "<system>\n<!--c--><ram size='1K'/>\n<rom><![CDATA[x]]></rom>&#32;\n</system>    ";
        let (sizes, report) = read(&Source::new("s.xml", format!("{}{junk}{}", &text[..at], &text[at + cut..])));
        prop_assert!(sizes.len() == 1 || report.contains("s.xml:"), "{report}");
    }
}
