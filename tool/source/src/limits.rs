//! How large a system file may be.
//!
//! The XML parser recurses into elements and compares each attribute with every other, so these
//! limits are enforced by one pass over the text before it starts.

use crate::{Diagnostics, Span};

/// The most bytes in a file.
pub const FILE_SIZE: usize = 16 << 20;
/// The deepest nesting. Microkit's 63 protection domains, each the parent of the next, fit.
pub const DEPTH: usize = 80;
/// The most elements in a file.
pub const ELEMENTS: usize = 65_536;
/// The most attributes on one element.
pub const ATTRIBUTES: usize = 64;
/// The most bytes in one attribute's value.
pub const VALUE_SIZE: usize = 16 << 10;
/// The most numbers in a list such as `0,2-3`.
pub const LIST_LENGTH: usize = 4096;
/// The most errors, and the most warnings, that are shown. The rest are counted.
pub const DIAGNOSTICS: usize = 100;

/// Reports the first limit that `text` breaks. Malformed XML is left for the parser to describe.
pub(crate) fn check(text: &str, report: &mut Diagnostics) -> Option<()> {
    let (mut depth, mut elements, mut next) = (0usize, 0, 0);
    while let Some(offset) = text[next..].find('<') {
        let start = next + offset;
        let rest = &text[start..];
        let opaque = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
        if let Some((open, close)) = opaque.iter().find(|(open, _)| rest.starts_with(open)) {
            let body = start + open.len();
            next = text[body..]
                .find(close)
                .map_or(text.len(), |end| body + end);
            continue;
        }
        let tag = Tag::scan(rest.as_bytes());
        next = start + tag.length;
        if rest.starts_with("</") {
            depth = depth.saturating_sub(1);
            continue;
        }
        elements += 1;
        let broken = if depth == DEPTH {
            format!("elements are nested more than {DEPTH} deep")
        } else if elements > ELEMENTS {
            format!("the file has more than {ELEMENTS} elements")
        } else if tag.attributes > ATTRIBUTES {
            format!("an element has more than {ATTRIBUTES} attributes")
        } else if tag.longest_value > VALUE_SIZE {
            format!("an attribute's value is longer than {VALUE_SIZE} bytes")
        } else {
            depth += usize::from(!text[..next].ends_with("/>"));
            continue;
        };
        report.error(Span::from(start..start + 1), broken);
        return None;
    }
    Some(())
}

#[derive(Default)]
struct Tag {
    length: usize,
    attributes: usize,
    longest_value: usize,
}

impl Tag {
    /// Measures the tag at the start of `text`. A `>` in quotes does not end it.
    fn scan(text: &[u8]) -> Self {
        let mut tag = Self::default();
        let mut open_quote = None;
        for (at, &byte) in text.iter().enumerate() {
            tag.length = at + 1;
            match (open_quote, byte) {
                (None, b'>') => break,
                (None, b'"' | b'\'') => open_quote = Some(at),
                (Some(open), _) if byte == text[open] => {
                    tag.attributes += 1;
                    tag.longest_value = tag.longest_value.max(at - open - 1);
                    open_quote = None;
                }
                _ => {}
            }
        }
        tag
    }
}
