//! A running program's console.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// How long to wait for any one thing. It only ends a hang: no test measures time.
fn patience() -> Duration {
    let seconds = std::env::var("SEPTUM_TEST_PATIENCE").ok();
    Duration::from_secs(seconds.and_then(|text| text.parse().ok()).unwrap_or(300))
}

/// A running program. Dropping it ends the program, and shows its output if the test has failed.
pub struct Session {
    child: Child,
    command: String,
    pieces: Receiver<String>,
    /// Standard output and error so far, without carriage returns.
    output: String,
    /// Where the last `expect` left off.
    cursor: usize,
    pub(crate) folder: Option<TempDir>,
}

/// A broker's counts of interrupts.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names are the console's")]
pub struct Counts {
    pub recorded: u64,
    pub delivered: u64,
    pub refused: u64,
}

impl Session {
    /// Starts `command` with pipes for its input and output.
    pub fn start(command: &mut Command) -> Self {
        let (mut reader, writer) = std::io::pipe().expect("cannot make a pipe");
        let errors = writer.try_clone().expect("cannot share the pipe");
        let child = command
            .stdin(Stdio::piped())
            .stdout(writer)
            .stderr(errors)
            .spawn();
        // Until the command lets go of the pipe, the reader would never see its end.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let command = format!("{command:?}");
        let child = child.unwrap_or_else(|error| panic!("cannot run {command}: {error}"));

        let (sender, pieces) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                sender.send(String::from_utf8_lossy(&buffer[..length]).replace('\r', ""))?;
            }
            Ok::<_, mpsc::SendError<_>>(())
        });
        Self {
            child,
            command,
            pieces,
            output: String::new(),
            cursor: 0,
            folder: None,
        }
    }

    /// Takes more output, unless the program has ended.
    #[track_caller]
    fn read(&mut self, since: Instant, awaited: &str) -> bool {
        let left = patience().checked_sub(since.elapsed());
        match left.map(|left| self.pieces.recv_timeout(left)) {
            Some(Ok(piece)) => self.output.push_str(&piece),
            Some(Err(RecvTimeoutError::Disconnected)) => return false,
            _ => panic!("timed out waiting for {awaited:?}"),
        }
        true
    }

    /// Waits for `text` to appear from the offset `from` on, and returns its offset.
    #[track_caller]
    fn find(&mut self, from: usize, text: &str) -> usize {
        let since = Instant::now();
        loop {
            if let Some(at) = self.output[from..].find(text) {
                return from + at;
            }
            assert!(
                self.read(since, text),
                "the program ended without printing {text:?}"
            );
        }
    }

    /// Waits for `text` to follow what was expected last, and returns what came between.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let at = self.find(self.cursor, text);
        let between = self.output[self.cursor..at].to_owned();
        self.cursor = at + text.len();
        between
    }

    /// Waits until `text` has appeared anywhere: the order of two partitions' lines is not fixed.
    #[track_caller]
    pub fn see(&mut self, text: &str) {
        self.find(0, text);
    }

    /// Like [`see`](Self::see), and returns the rest of the line.
    #[track_caller]
    pub fn line_after(&mut self, text: &str) -> String {
        let start = self.find(0, text) + text.len();
        let end = self.find(start, "\n");
        self.output[start..end].to_owned()
    }

    /// Waits for a sentence of a partition's that starts with `text`, and returns its rest, without
    /// the full stop. Neighbours' lines may have cut it into pieces.
    #[track_caller]
    pub fn sentence_after(&mut self, partition: &str, text: &str) -> String {
        self.hear(partition, text, |said| {
            Some(said.split_once(text)?.1.split_once('.')?.0)
        })
    }

    /// Waits for a partition to print `text`, and returns all that it printed before, without its line ends.
    #[track_caller]
    pub fn sentence_before(&mut self, partition: &str, text: &str) -> String {
        self.hear(partition, text, |said| Some(said.split_once(text)?.0))
    }

    /// Waits until `pick` finds something in all that a partition has printed.
    #[track_caller]
    fn hear(&mut self, partition: &str, text: &str, pick: impl Fn(&str) -> Option<&str>) -> String {
        let since = Instant::now();
        loop {
            if let Some(found) = pick(&self.said_by(partition)) {
                return found.to_owned();
            }
            assert!(
                self.read(since, text),
                "the program ended without printing {text:?}"
            );
        }
    }

    fn said_by(&self, partition: &str) -> String {
        let prefix = format!("[{partition}] ");
        String::from_iter(
            self.output
                .lines()
                .filter_map(|line| line.strip_prefix(&prefix)),
        )
    }

    /// The output that has been read.
    pub fn so_far(&self) -> &str {
        &self.output
    }

    /// Expects `text`, and returns the decimal number that follows it.
    #[track_caller]
    pub fn number_after(&mut self, text: &str) -> u64 {
        self.expect(text);
        let end = self.find(self.cursor, "\n");
        let mut digits = self.output[self.cursor..end].split(|c: char| !c.is_ascii_digit());
        let number = digits.next().and_then(|digits| digits.parse().ok());
        number.unwrap_or_else(|| panic!("no number follows {text:?}"))
    }

    /// Expects the counts of `partition`.
    #[track_caller]
    pub fn counts(&mut self, partition: &str) -> Counts {
        Counts {
            recorded: self.number_after(&format!("[septum] {partition}: recorded ")),
            delivered: self.number_after("delivered "),
            refused: self.number_after("refused "),
        }
    }

    /// Types `text`. If the program has ended, the next expectation says so.
    pub fn send(&mut self, text: &str) {
        let input = self.child.stdin.as_mut().expect("the input is closed");
        let _ = input.write_all(text.as_bytes());
    }

    /// Gives the console a command: Ctrl-A, then `key`.
    pub fn console(&mut self, key: char) {
        self.send(&format!("\x01{key}"));
    }

    /// Runs `command` at Linux's prompt, and returns all that is printed up to the next prompt.
    #[track_caller]
    pub fn shell(&mut self, command: &str) -> String {
        self.send(&format!("{command}; echo o''ver.\n"));
        self.expect("\n");
        let output = self.expect("over.");
        self.expect("linux# ");
        output
    }

    /// Closes the program's input.
    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// Waits for the program to exit with `code`, and returns all its output.
    #[track_caller]
    pub fn finish(&mut self, code: i32) -> String {
        let since = Instant::now();
        while self.read(since, "the end of the program") {}
        let status = self.child.wait().expect("cannot wait for the program");
        assert_eq!(status.code(), Some(code), "the program ended with {status}");
        self.output.clone()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // These fail only if the program has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            self.output.extend(self.pieces.try_iter());
            eprintln!(
                "--- {}\n{}\n---",
                self.command,
                self.output.replace('\x1b', "^[")
            );
            if let Some(folder) = self.folder.take() {
                eprintln!("the system's files are kept in {}", folder.keep().display());
            }
        }
    }
}
