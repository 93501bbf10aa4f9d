//! The grammar as an XML Schema.

use crate::grammar::{Field, Shape};
use crate::kind::{Kind, Values};

const START: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!-- Septum's system files, for an editor to complete and underline. `septum check` has the rules that span elements. -->
<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
"#;

/// The schema of files whose `<system>` has this shape.
///
/// # Panics
///
/// If two different kinds have one name.
pub fn schema(system: &'static Shape) -> String {
    let mut shapes = Vec::new();
    collect(system, &mut shapes);
    let mut kinds: Vec<Kind> = Vec::new();
    for field in shapes.iter().flat_map(|shape| shape.attributes) {
        match kinds.iter().find(|kind| kind.name == field.kind.name) {
            Some(&known) => assert_eq!(simple_type(known), simple_type(field.kind)),
            None => kinds.push(field.kind),
        }
    }

    let root = system.name;
    let mut text = format!("{START}  <xs:element name=\"system\" type=\"{root}\"/>\n\n");
    text.extend(shapes.into_iter().map(complex_type));
    text.extend(kinds.into_iter().filter_map(simple_type));
    text + "</xs:schema>\n"
}

/// Adds `shape` and all that it can hold, each once.
fn collect(shape: &'static Shape, shapes: &mut Vec<&'static Shape>) {
    if !shapes.iter().any(|&known| std::ptr::eq(known, shape)) {
        shapes.push(shape);
        for inner in shape.all_children().filter_map(|child| child.shape) {
            collect(inner, shapes);
        }
    }
}

fn complex_type(shape: &'static Shape) -> String {
    let children = String::from_iter(shape.all_children().filter_map(|child| {
        let (name, kind) = (child.name, child.shape?.name);
        Some(format!(
            "      <xs:element name=\"{name}\" type=\"{kind}\"/>\n"
        ))
    }));
    let mut text = format!("  <xs:complexType name=\"{}\">\n", shape.name);
    if !shape.about.is_empty() {
        text += &format!("    {}\n", annotation(shape.about));
    }
    if !children.is_empty() {
        text += "    <xs:choice minOccurs=\"0\" maxOccurs=\"unbounded\">\n";
        text += &children;
        text += "    </xs:choice>\n";
    }
    text.extend(shape.attributes.iter().map(attribute));
    text + "  </xs:complexType>\n\n"
}

fn attribute(field: &Field) -> String {
    let (name, kind) = (field.name, field.kind.name);
    let need = if field.is_required {
        " use=\"required\""
    } else {
        ""
    };
    let start = format!("    <xs:attribute name=\"{name}\" type=\"{kind}\"{need}");
    match field.about {
        "" => start + "/>\n",
        about => format!(
            "{start}>\n      {}\n    </xs:attribute>\n",
            annotation(about)
        ),
    }
}

fn annotation(about: &str) -> String {
    let about = about.replace('&', "&amp;").replace('<', "&lt;");
    format!("<xs:annotation><xs:documentation>{about}</xs:documentation></xs:annotation>")
}

/// `None` for a kind that XML Schema has built in.
fn simple_type(Kind { name, values }: Kind) -> Option<String> {
    let word = |word| format!("<xs:enumeration value=\"{word}\"/>");
    let facets = match values {
        Values::Any => return None,
        Values::Matching(pattern) => format!("<xs:pattern value=\"{pattern}\"/>"),
        Values::OneOf(table) => table.words().into_iter().map(word).collect(),
    };
    Some(format!(
        "  <xs:simpleType name=\"{name}\">\n    <xs:restriction base=\"xs:token\">\n      \
         {facets}\n    </xs:restriction>\n  </xs:simpleType>\n"
    ))
}
