//! A system file's text, however an editor saved it.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Diagnostics, Document, Span, limits};

/// The text of a system file, in UTF-8 with `\n` line ends.
#[derive(Clone, Debug)]
pub struct Source {
    path: PathBuf,
    text: String,
}

/// Why a file gave no text. Displays as a sentence that names the file.
#[derive(Debug)]
pub enum LoadError {
    /// The operating system would not read it.
    Unreadable(PathBuf, io::Error),
    /// It is larger than [`limits::FILE_SIZE`].
    TooLarge(PathBuf),
    /// It stops being UTF-8 or UTF-16 at this line and column.
    NotText(PathBuf, usize, usize),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(path, cause) => write!(f, "cannot read {}: {cause}", path.display()),
            Self::TooLarge(path) => write!(
                f,
                "{} is larger than {} MiB, the limit for a text file",
                path.display(),
                limits::FILE_SIZE >> 20
            ),
            Self::NotText(path, line, column) => write!(
                f,
                "{}:{line}:{column}: this is neither UTF-8 nor UTF-16 text; save the file as UTF-8",
                path.display()
            ),
        }
    }
}

impl std::error::Error for LoadError {}

impl Source {
    /// Reads a file or a pipe, and stops at the size limit.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| {
                file.take(limits::FILE_SIZE as u64 + 1)
                    .read_to_end(&mut bytes)
            })
            .map_err(|cause| LoadError::Unreadable(path.into(), cause))?;
        Self::from_bytes(path, &bytes)
    }

    /// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
    pub fn from_bytes(path: impl Into<PathBuf>, bytes: &[u8]) -> Result<Self, LoadError> {
        let path = path.into();
        if bytes.len() > limits::FILE_SIZE {
            return Err(LoadError::TooLarge(path));
        }
        // XML starts with an ASCII character, so a zero byte gives unmarked UTF-16 away.
        let (text, complete) = match bytes {
            [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
            [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
            _ => {
                let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                (text.to_owned(), text.len() == bytes.len())
            }
        };
        let source = Self::new(path, text);
        if complete {
            return Ok(source);
        }
        let (line, column) = source.line_and_column(source.text.len());
        Err(LoadError::NotText(source.path, line, column))
    }

    /// Text that is already in memory. `path` names it in messages.
    pub fn new(path: impl Into<PathBuf>, text: impl AsRef<str>) -> Self {
        let text = text.as_ref().trim_start_matches('\u{feff}');
        Self {
            path: path.into(),
            text: text.replace("\r\n", "\n").replace('\r', "\n"),
        }
    }

    /// The path, as the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that paths in the file are relative to.
    pub fn folder(&self) -> &Path {
        let parent = self
            .path
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty());
        parent.unwrap_or(Path::new("."))
    }

    /// The text that spans refer to.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// `file:line:column` of a span's start.
    pub fn locate(&self, span: Span) -> String {
        let (line, column) = self.line_and_column(span.start);
        format!("{}:{line}:{column}", self.path.display())
    }

    /// Parses the XML, or reports why it cannot be.
    pub fn parse(&self, report: &mut Diagnostics) -> Option<Document<'_>> {
        use roxmltree::Error;

        limits::check(&self.text, report)?;
        let error = match roxmltree::Document::parse(&self.text) {
            Ok(tree) => return Some(Document::new(tree)),
            Err(error) => error,
        };
        let position = error.pos();
        let (start, cause) = match error {
            Error::NoRootNode => (0, "there is no <system> element".to_owned()),
            Error::DtdDetected => (
                self.text.find("<!DOCTYPE").unwrap_or(0),
                "a system file may not have a DOCTYPE".to_owned(),
            ),
            Error::UnclosedRootNode | Error::UnexpectedEndOfStream => (
                self.text.trim_end().len(),
                "the file ends before its elements are closed".to_owned(),
            ),
            other => (
                self.offset(position.row as usize, position.col as usize),
                other.to_string().replace(&format!(" at {position}"), ""),
            ),
        };
        let width = self.text[start..].chars().next().map_or(0, char::len_utf8);
        report.error(
            Span::from(start..start + width),
            format!("malformed XML: {cause}"),
        );
        None
    }

    fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let before = self.text.get(..offset).unwrap_or(&self.text);
        let line = before.rsplit('\n').next().unwrap_or(before);
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }

    fn offset(&self, line: usize, column: usize) -> usize {
        let lines = self.text.split_inclusive('\n');
        let start: usize = lines.take(line.saturating_sub(1)).map(str::len).sum();
        let characters = self.text[start..].chars().take(column.saturating_sub(1));
        start + characters.map(char::len_utf8).sum::<usize>()
    }
}

/// As much of `bytes` as is UTF-16, and whether that is all of it.
fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let units = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
    let text: String = char::decode_utf16(units).map_while(Result::ok).collect();
    let complete = text.encode_utf16().count() * 2 == bytes.len();
    (text, complete)
}
