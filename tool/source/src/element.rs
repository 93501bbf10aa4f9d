//! Elements and attributes, read with their places.

use roxmltree::Node;

use crate::grammar::{Field, Shape};
use crate::{Diagnostics, Span, Spanned, suggest};

const SCHEMA_INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// A well-formed XML file.
#[derive(Debug)]
pub struct Document<'a> {
    tree: roxmltree::Document<'a>,
}

impl<'a> Document<'a> {
    pub(crate) fn new(tree: roxmltree::Document<'a>) -> Self {
        Self { tree }
    }

    /// The outermost element, whatever its name, for a file that has no grammar.
    pub fn root(&self) -> Element<'_> {
        Element {
            node: self.tree.root_element(),
            shape: &Shape::EMPTY,
        }
    }

    /// The outermost element, if it is `<system>`.
    pub fn system(&self, shape: &'static Shape, report: &mut Diagnostics) -> Option<Element<'_>> {
        let root = Element {
            shape,
            ..self.root()
        };
        if root.name() != "system" {
            let message = format!(
                "the outermost element is <{}>, but must be <system>",
                root.name()
            );
            report.error(root.span(), message);
            return None;
        }
        Some(root)
    }
}

/// One attribute of an element.
#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its value, with any spaces round it.
    pub text: &'a str,
    /// From its name to its closing quote.
    pub span: Span,
}

impl<'a> Attribute<'a> {
    /// Reads the value with one of the parsers in [`value`](crate::value), or one like them.
    /// The parser's error says what it expected.
    pub fn parse<T>(
        self,
        parser: impl FnOnce(&'a str) -> Result<T, String>,
        report: &mut Diagnostics,
    ) -> Option<Spanned<T>> {
        match parser(self.text) {
            Ok(value) => Some(Spanned {
                value,
                span: self.span,
            }),
            Err(cause) => {
                report.error(
                    self.span,
                    format!("invalid `{}` value `{}`: {cause}", self.name, self.text),
                );
                None
            }
        }
    }
}

/// One element, and what the grammar lets it hold.
#[derive(Clone, Copy, Debug)]
pub struct Element<'a> {
    node: Node<'a, 'a>,
    shape: &'static Shape,
}

impl<'a> Element<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    /// The `<name` that opens it.
    pub fn span(self) -> Span {
        let start = self.node.range().start;
        let text = &self.node.document().input_text()[start..];
        let length = text.find([' ', '\t', '\n', '/', '>']).unwrap_or(1);
        (start..start + length).into()
    }

    /// Its attributes, in the file's order, but for those that point an editor at a schema.
    pub fn attributes(self) -> impl Iterator<Item = Attribute<'a>> {
        let all = self.node.attributes();
        let own = all.filter(|attribute| attribute.namespace() != Some(SCHEMA_INSTANCE));
        own.map(|attribute| Attribute {
            name: attribute.name(),
            text: attribute.value(),
            span: attribute.range().into(),
        })
    }

    /// The attribute called `name`.
    pub fn attribute(self, name: &str) -> Option<Attribute<'a>> {
        self.attributes().find(|attribute| attribute.name == name)
    }

    /// Reports each attribute that its shape lacks.
    pub fn check_attributes(self, report: &mut Diagnostics) {
        self.check_attributes_without(&[], report);
    }

    /// The same, where some of its shape's attributes make no sense.
    pub fn check_attributes_without(self, left_out: &[&str], report: &mut Diagnostics) {
        let names = self.shape.attributes.iter().map(|field| field.name);
        let names = Vec::from_iter(names.filter(|name| !left_out.contains(name)));
        for unknown in self
            .attributes()
            .filter(|attribute| !names.contains(&attribute.name))
        {
            let help = match names[..] {
                [] => format!("<{}> takes no attributes", self.name()),
                _ => suggest(unknown.name, names.iter().copied()),
            };
            let message = format!("unknown attribute `{}` on <{}>", unknown.name, self.name());
            report.error(unknown.span, message).help(help);
        }
    }

    /// Reads an attribute. It is reported if it is invalid, and then reads as absent; or if it is
    /// absent and its shape requires it.
    ///
    /// # Panics
    ///
    /// If its shape has no such attribute, which no file can bring about.
    pub fn get<T>(
        self,
        name: &str,
        parser: impl FnOnce(&'a str) -> Result<T, String>,
        report: &mut Diagnostics,
    ) -> Option<Spanned<T>> {
        if self.field(name).is_required {
            self.expect_attribute(name, report);
        }
        self.attribute(name)?.parse(parser, report)
    }

    /// Like [`get`](Self::get), for an attribute that only some elements of its shape need.
    pub fn need<T>(
        self,
        name: &str,
        parser: impl FnOnce(&'a str) -> Result<T, String>,
        report: &mut Diagnostics,
    ) -> Option<Spanned<T>> {
        if !self.field(name).is_required {
            self.expect_attribute(name, report);
        }
        self.get(name, parser, report)
    }

    fn field(self, name: &str) -> &'static Field {
        let field = self
            .shape
            .attributes
            .iter()
            .find(|field| field.name == name);
        field.unwrap_or_else(|| panic!("the shape `{}` lacks `{name}`", self.shape.name))
    }

    fn expect_attribute(self, name: &str, report: &mut Diagnostics) {
        if self.attribute(name).is_none() {
            let message = format!("<{}> is missing its `{name}` attribute", self.name());
            report.error(self.span(), message);
        }
    }

    /// The children that its shape has. Any other child, and any text, is reported.
    pub fn children(self, report: &mut Diagnostics) -> Vec<Self> {
        for text in self.texts() {
            report
                .error(text, format!("unexpected text in <{}>", self.name()))
                .help("values go in attributes, and remarks in <!-- comments -->");
        }
        self.known_children(report)
    }

    /// Like [`children`](Self::children), but leaves text to the caller.
    pub fn known_children(self, report: &mut Diagnostics) -> Vec<Self> {
        let all = || self.shape.all_children();
        let (known, unknown): (Vec<_>, Vec<_>) = self
            .elements()
            .partition(|child| all().any(|it| it.name == child.name()));
        let names = Vec::from_iter(all().filter(|it| it.shape.is_some()).map(|it| it.name));
        for child in unknown {
            let help = match names[..] {
                [] => format!("<{}> takes no elements", self.name()),
                _ => suggest(child.name(), names.iter().copied()),
            };
            let message = format!("unknown element <{}> in <{}>", child.name(), self.name());
            report.error(child.span(), message).help(help);
        }
        known
    }

    /// The first child called `name`. Any further one is reported.
    pub fn at_most_one(self, name: &str, report: &mut Diagnostics) -> Option<Self> {
        let mut found = self.elements().filter(|child| child.name() == name);
        let first = found.next()?;
        for extra in found {
            report
                .error(
                    extra.span(),
                    format!("<{}> may have only one <{name}>", self.name()),
                )
                .also(first.span(), "the first is here");
        }
        Some(first)
    }

    /// Every child element, unchecked. One that the grammar lacks has an empty shape.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        let with_shape = move |node: Node<'a, 'a>| {
            let name = node.tag_name().name();
            let child = self.shape.all_children().find(|child| child.name == name);
            let shape = child.and_then(|child| child.shape).unwrap_or(&Shape::EMPTY);
            Self { node, shape }
        };
        self.node
            .children()
            .filter(Node::is_element)
            .map(with_shape)
    }

    /// Where it holds text other than white space.
    pub fn texts(self) -> impl Iterator<Item = Span> {
        let input = self.node.document().input_text();
        let is_visible =
            |node: &Node| node.is_text() && node.text().is_some_and(|text| !text.trim().is_empty());
        self.node.children().filter(is_visible).map(move |node| {
            let raw = &input[node.range()];
            let start = node.range().end - raw.trim_start().len();
            (start..start + raw.trim().len()).into()
        })
    }
}
