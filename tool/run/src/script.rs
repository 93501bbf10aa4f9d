//! Scripts: what to wait for on the UART, and what to type.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use septum_source::Source;

use super::watch::Watch;

enum Step {
    Expect(Watch),
    Send(Vec<u8>),
}

/// The steps that are still to be played, each with its line number.
pub struct Script {
    steps: VecDeque<(usize, Step)>,
    /// The number of faults that it brings about on purpose, which do not fail the run.
    pub faults: u32,
}

impl Script {
    /// Reads a script file.
    pub fn load(path: &Path) -> Result<Self> {
        septum_host::files::note_input(path);
        let source = Source::load(path).context("cannot use the script")?;
        Self::parse(source.text())
            .map_err(|(line, why)| anyhow!("{}:{line}: {why}", path.display()))
    }

    fn parse(text: &str) -> Result<Self, (usize, String)> {
        let (mut steps, mut faults) = (VecDeque::new(), 0);
        for (line, number) in text.lines().zip(1..) {
            let line = line.trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (verb, argument) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            let bytes = unescape(argument.trim_start()).map_err(|why| (number, why))?;
            let step = match verb {
                "expect" | "send" if bytes.is_empty() => {
                    return Err((number, format!("`{verb}` needs some text")));
                }
                "expect" => Step::Expect(Watch::new(bytes)),
                "send" => Step::Send(bytes),
                "faults" => {
                    let count = argument.trim().parse();
                    faults = count.map_err(|_| (number, "`faults` needs a number".into()))?;
                    continue;
                }
                _ => {
                    return Err((
                        number,
                        format!("`{verb}` is neither `expect` nor `send`, nor `faults`"),
                    ));
                }
            };
            steps.push_back((number, step));
        }
        Ok(Self { steps, faults })
    }

    /// Takes the UART's next output, and returns what to type in answer.
    pub fn advance(&mut self, mut output: &[u8]) -> Vec<u8> {
        let mut keys = Vec::new();
        while let Some((_, step)) = self.steps.front_mut() {
            match step {
                Step::Send(bytes) => keys.append(bytes),
                Step::Expect(watch) => match watch.find(output) {
                    Some(end) => output = &output[end..],
                    None => break,
                },
            }
            self.steps.pop_front();
        }
        keys
    }

    /// The line and the text that the script is waiting for, unless it has finished.
    pub fn waiting_for(&self) -> Option<(usize, String)> {
        self.steps.iter().find_map(|(line, step)| match step {
            Step::Expect(watch) => Some((*line, watch.to_string())),
            Step::Send(_) => None,
        })
    }
}

fn unescape(text: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let mut rest = text.bytes();
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        bytes.push(match rest.next() {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(b'e') => 0x1b,
            Some(b's') => b' ',
            Some(b'\\') => b'\\',
            Some(b'x') => {
                let mut digit = || rest.next().and_then(|digit| char::from(digit).to_digit(16));
                let (high, low) = digit().zip(digit()).ok_or(r"`\x` needs two hex digits")?;
                (high * 16 + low) as u8
            }
            _ => return Err(r"unknown escape; there are \n \r \t \e \s \\ and \xNN".into()),
        });
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_wait_for_their_text_in_order() {
        let text = "# note\r\nsend \\x01n\nexpect a#\\s\nsend ls\\n\nexpect a\nsend q\n";
        let mut script = Script::parse(text).unwrap();
        assert_eq!(script.advance(b""), b"\x01n");
        assert_eq!(script.advance(b"xa#"), b"");
        assert_eq!(script.advance(b" "), b"ls\n");
        assert_eq!(script.waiting_for(), Some((5, "a".into())));
        assert_eq!(script.advance(b"a"), b"q");
        assert_eq!(script.waiting_for(), None);
    }

    #[test]
    fn mistakes_name_their_line() {
        for bad in ["type x", "send", "expect ", "send \\q", "send \\x1"] {
            let error = Script::parse(&format!("send ok\n{bad}")).err();
            assert_eq!(error.map(|(line, _)| line), Some(2), "{bad}");
        }
    }
}
