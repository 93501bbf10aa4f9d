//! Attribute values and child elements, as each dialect reads them.

use septum_source::{Diagnostics, Element, Severity, Span, value};

use super::Dialect;
use crate::{Perms, SearchPath, Trigger};

pub(super) struct Reader<'a> {
    pub dialect: Dialect,
    pub search: &'a SearchPath,
    pub report: &'a mut Diagnostics,
}

type Parser<T> = fn(Dialect, &str) -> Result<T, String>;

impl Reader<'_> {
    pub fn optional<T>(&mut self, element: Element, name: &str, parser: Parser<T>) -> Option<T> {
        let dialect = self.dialect;
        Some(
            element
                .optional(name, |text| parser(dialect, text), self.report)?
                .value,
        )
    }

    pub fn required<T>(&mut self, element: Element, name: &str, parser: Parser<T>) -> Option<T> {
        let dialect = self.dialect;
        Some(
            element
                .required(name, |text| parser(dialect, text), self.report)?
                .value,
        )
    }

    pub fn children<'a>(&mut self, element: Element<'a>, names: &[&str]) -> Vec<Element<'a>> {
        self.no_text(element);
        element.known_children(names, self.report)
    }

    /// Checks the attributes' names of an element that has no children.
    pub fn leaf(&mut self, element: Element, attributes: &[&str]) {
        element.allow(attributes, self.report);
        self.no_text(element);
        for child in element.elements() {
            self.overlooked(
                child.span(),
                format!(
                    "<{}> has no effect inside <{}>",
                    child.name(),
                    element.name()
                ),
            );
        }
    }

    /// Reports a mistake that Microkit's tool lets pass.
    pub fn overlooked(&mut self, span: Span, message: String) {
        let severity = match self.dialect {
            Dialect::Microkit => Severity::Warning,
            Dialect::Septum => Severity::Error,
        };
        self.report.push(severity, span, message);
    }

    pub fn x86_only(&mut self, element: Element) {
        self.report.error(
            element.span(),
            format!("Microkit has <{}> on x86 only", element.name()),
        );
    }

    fn no_text(&mut self, element: Element) {
        for text in element.texts() {
            self.overlooked(
                text,
                format!("text has no effect inside <{}>", element.name()),
            );
        }
    }
}

/// The place of an attribute, or else of its element.
pub(super) fn place(element: Element, attribute: &str) -> Span {
    element
        .attribute(attribute)
        .map_or(element.span(), |attribute| attribute.span)
}

impl Dialect {
    pub(super) fn text(self, text: &str) -> Result<String, String> {
        match self {
            Self::Microkit => Ok(text.to_owned()),
            Self::Septum => value::non_empty(text),
        }
    }

    pub(super) fn number(self, text: &str) -> Result<u64, String> {
        if self == Self::Septum {
            return value::number(text);
        }
        let digits = text.replace('_', "");
        let (digits, radix) = digits
            .strip_prefix("0x")
            .map_or((&*digits, 10), |hex| (hex, 16));
        u64::from_str_radix(digits, radix).map_err(|_| match value::size(text) {
            Ok(meant) => format!("a plain Microkit file must write this as `{meant:#x}`"),
            Err(_) => "expected a 64-bit number, such as `4096` or `0x1000`".to_owned(),
        })
    }

    /// Microkit reads ids and line numbers in decimal only.
    pub(super) fn decimal(self, text: &str) -> Result<u64, String> {
        match self {
            Self::Microkit => text
                .parse()
                .map_err(|_| "expected a decimal number, 0 or more".to_owned()),
            Self::Septum => value::number(text),
        }
    }

    pub(super) fn size(self, text: &str) -> Result<u64, String> {
        match self {
            Self::Microkit => self.number(text),
            Self::Septum => value::size(text),
        }
    }

    pub(super) fn cpu(self, text: &str) -> Result<u32, String> {
        self.number(text)?
            .try_into()
            .map_err(|_| "no board has that many cores".to_owned())
    }

    pub(super) fn boolean(self, text: &str) -> Result<bool, String> {
        value::boolean(self.word(text)?)
    }

    pub(super) fn trigger(self, text: &str) -> Result<Trigger, String> {
        value::choice(&[("level", Trigger::Level), ("edge", Trigger::Edge)])(self.word(text)?)
    }

    pub(super) fn perms(self, text: &str) -> Result<Perms, String> {
        let letters = self.word(text)?;
        if letters.contains(|letter| !"rwx".contains(letter)) {
            return Err("expected some of the letters `r`, `w` and `x`".to_owned());
        }
        Ok(Perms {
            read: letters.contains('r'),
            write: letters.contains('w'),
            execute: letters.contains('x'),
        })
    }

    pub(super) fn word(self, text: &str) -> Result<&str, String> {
        if self == Self::Microkit && text != text.trim() {
            return Err("a plain Microkit file may not have spaces round a value".to_owned());
        }
        Ok(text.trim())
    }
}
