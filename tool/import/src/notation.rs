//! Values, as the built-in board files write them.

use septum_board::extent::Extent;

/// Starts a comment on something that was assumed.
pub const CHECK: &str = "# Check: ";

/// A number as the built-in board files write it.
pub fn hex(number: u64) -> String {
    let digits = format!("{number:x}");
    let groups = digits
        .as_bytes()
        .rchunks(4)
        .rev()
        .map(String::from_utf8_lossy);
    match number {
        ..10 => digits,
        _ => format!("0x{}", Vec::from_iter(groups).join("_")),
    }
}

pub fn range(place: Extent) -> String {
    format!(
        "{{ base = {}, size = {} }}",
        hex(place.base),
        hex(place.size)
    )
}

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

/// A name that a system file can hold.
pub fn identifier(text: &str) -> String {
    let text = text.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let clean = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    match String::from_iter(text.chars().map(clean).take(24)) {
        name if name.is_empty() => "device".into(),
        name => name.to_lowercase(),
    }
}

/// A comment of several lines that lists `items` after its first, or nothing if there are none.
pub fn listing(first: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|it| it.as_ref().to_owned())).join(", ");
    let options = textwrap::Options::new(110)
        .initial_indent("#   ")
        .subsequent_indent("#   ");
    let options = options
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    match items.is_empty() {
        true => items,
        false => format!("{first}:\n{}\n", textwrap::fill(&items, options)),
    }
}

/// The same, as one thing to check.
pub fn note(what: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    listing(&format!("{CHECK}{what}"), items)
}
