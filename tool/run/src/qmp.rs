//! QEMU's machine protocol, for what no guest can forge: the machine's state and its memory.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use septum_link::Frames;
use serde_json::{Value, json};

/// Long enough for a busy host to load a large image.
const PATIENCE: Duration = Duration::from_secs(60);

/// A connection to QEMU's monitor.
pub struct Qmp {
    stream: BufReader<UnixStream>,
}

impl Qmp {
    /// Waits for QEMU's greeting, and opens the session.
    pub fn connect(stream: UnixStream) -> Result<Self> {
        stream.set_read_timeout(Some(PATIENCE))?;
        let mut qmp = Self {
            stream: BufReader::new(stream),
        };
        qmp.receive()?;
        qmp.execute("qmp_capabilities", json!({}))?;
        Ok(qmp)
    }

    /// Lets the cores run.
    pub fn resume(&mut self) -> Result<()> {
        self.execute("cont", json!({})).map(drop)
    }

    /// Stops the cores.
    pub fn pause(&mut self) -> Result<()> {
        self.execute("stop", json!({})).map(drop)
    }

    /// Stops the cores if they are running, and says whether they were. GDB may have stopped them.
    pub fn pause_if_running(&mut self) -> Result<bool> {
        let is_running = self.execute("query-status", json!({}))?["running"] == true;
        if is_running {
            self.pause()?;
        }
        Ok(is_running)
    }

    /// Whether the machine has switched itself off.
    pub fn is_off(&mut self) -> Result<bool> {
        let answer = self.execute("query-status", json!({}))?;
        match answer["status"].as_str().unwrap_or_default() {
            state @ ("internal-error" | "io-error" | "guest-panicked" | "watchdog") => {
                bail!("QEMU has stopped the board: {state}")
            }
            state => Ok(state == "shutdown"),
        }
    }

    /// Reads physical memory, from an address that is a multiple of eight.
    pub fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>> {
        let command = format!("xp /{}xg {address:#x}", length.div_ceil(8));
        let dump = self.execute("human-monitor-command", json!({ "command-line": command }))?;
        let dump = dump.as_str().unwrap_or_default();
        let mut bytes: Vec<u8> = dump
            .lines()
            .flat_map(|line| line.split_whitespace().skip(1))
            .filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok())
            .flat_map(u64::to_le_bytes)
            .collect();
        ensure!(
            bytes.len() >= length,
            "QEMU cannot read memory at {address:#x}: {dump}"
        );
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Reads the first `size` bytes of some pages.
    pub fn read_pages(&mut self, pages: &Frames, size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for (offset, run) in pages.at(0).take_while(|&(offset, _)| offset < size) {
            bytes.extend(self.read(run.start, (run.end - run.start).min(size - offset) as usize)?);
        }
        Ok(bytes)
    }

    /// Writes some physical memory to a file, if that is wanted.
    pub fn save(
        &mut self,
        wanted: Option<&(std::ops::Range<u64>, std::path::PathBuf)>,
    ) -> Result<()> {
        let Some((range, path)) = wanted else {
            return Ok(());
        };
        let (size, path) = (range.end - range.start, path.to_string_lossy());
        let arguments = json!({ "val": range.start, "size": size, "filename": path });
        self.execute("pmemsave", arguments).map(drop)
    }

    /// Asks QEMU to exit, which lets it finish any file that it is writing.
    pub fn quit(&mut self) -> Result<()> {
        self.execute("quit", json!({})).map(drop)
    }

    fn execute(&mut self, command: &str, arguments: Value) -> Result<Value> {
        let request = format!(
            "{}\n",
            json!({ "execute": command, "arguments": arguments })
        );
        self.stream.get_mut().write_all(request.as_bytes())?;
        loop {
            let mut message = self.receive()?;
            if let Some(result) = message.get_mut("return") {
                return Ok(result.take());
            }
            if let Some(error) = message.get("error") {
                bail!("QEMU refused `{command}`: {}", error["desc"]);
            }
        }
    }

    fn receive(&mut self) -> Result<Value> {
        let mut line = String::new();
        let length = self
            .stream
            .read_line(&mut line)
            .context("QEMU does not answer")?;
        ensure!(length > 0, "QEMU has exited");
        serde_json::from_str(&line).context("QEMU's monitor sent something other than JSON")
    }
}
