//! Starting QEMU, and making sure that it ends.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use septum_compile::Image;
use septum_host::cleanup::{Held, Scratch, lock};
use septum_host::{cleanup, outlet};

use super::qmp::Qmp;
use crate::backing;
use crate::machine::Machine;
use crate::options::RunArgs;
use crate::tether::tethered;

/// A QEMU process whose cores have not started yet.
pub struct Qemu {
    pub monitor: Qmp,
    pub uart: UnixStream,
    process: Process,
}

struct Process {
    child: Arc<Mutex<Child>>,
    life: Option<Held>,
    /// Closes once all of the process's standard error has been passed on.
    closed: Receiver<()>,
}

/// Ends a process when it is dropped.
struct Life(Arc<Mutex<Child>>);

impl Drop for Life {
    fn drop(&mut self) {
        let mut child = lock(&self.0);
        // These fail only if it has been reaped already.
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Process {
    fn spawn(command: &mut Command) -> std::io::Result<Self> {
        /// What QEMU says of options that are meant.
        const NOISE: [&str; 5] = [
            "is not connected to host network",
            "nic cadence_gem.",
            "nic imx.enet.",
            "icount sleep disabled and no active timers",
            "septum-metronome has no peer",
        ];
        let (life, child) = cleanup::hold(|| {
            let child = Arc::new(Mutex::new(command.stderr(Stdio::piped()).spawn()?));
            Ok((Life(child.clone()), child))
        })?;
        let (errors, (open, closed)) = (lock(&child).stderr.take(), mpsc::channel());
        thread::spawn(move || {
            let lines = errors
                .into_iter()
                .flat_map(|e| BufReader::new(e).split(b'\n'));
            for line in lines.map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                if !NOISE.iter().any(|noise| line.contains(noise)) {
                    let _ = writeln!(&outlet::ERR, "{line}");
                }
            }
            drop(open);
        });
        let life = Some(life);
        Ok(Self {
            child,
            life,
            closed,
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.life = None;
        let _ = self.closed.recv_timeout(Duration::from_secs(1));
    }
}

impl Qemu {
    /// Loads `image`.
    pub fn start(machine: &Machine, image: &Image, options: &RunArgs) -> Result<Self> {
        let qemu = machine.qemu()?;
        let scratch = Scratch::new()?;

        let mut command = tethered(&qemu.program)?;
        machine.describe(&mut command, image, options.count_instructions)?;
        // After a power-off QEMU must stay, so that the outcome can be read from its memory.
        command.args([
            "-S",
            "-no-shutdown",
            "-no-reboot",
            "-nodefaults",
            "-nic",
            "none",
            "-display",
            "none",
        ]);
        machine.load(&mut command, image, scratch.path())?;
        if let Some(path) = &options.secret {
            let address = machine
                .board
                .secret
                .context("--secret needs a board file that has `secret`")?;
            // On the command line, other users could read it.
            let copy = scratch.path().join("secret");
            std::fs::write(&copy, septum_attestation::read_secret(path)?)?;
            let loader = format!(
                "loader,file={},addr={address:#x},force-raw=on",
                crate::quoted(&copy)
            );
            command.args(["-device", &loader]);
        }
        if let Some(port) = options.gdb {
            command.args(["-gdb", &format!("tcp:127.0.0.1:{port}")]);
        }

        // Socket pairs have no name, so no other process can reach the monitor.
        let (monitor, their_monitor) = UnixStream::pair()?;
        let (uart, their_uart) = UnixStream::pair()?;
        command
            .stdin(OwnedFd::from(their_monitor))
            .stdout(OwnedFd::from(their_uart));
        command.args([
            "-chardev",
            "socket,id=monitor,fd=0",
            "-mon",
            "monitor,mode=control",
        ]);
        command.args(["-serial", "null"].repeat(machine.console_port));
        command.args(["-chardev", "socket,id=uart,fd=1", "-serial", "chardev:uart"]);
        command
            .args(&qemu.args)
            .args(backing::arguments(
                &machine.sockets,
                options,
                scratch.path(),
            )?)
            .args(&machine.plugged_in)
            .args(&options.qemu_arg);
        let process = Process::spawn(&mut command).context("cannot start QEMU")?;
        // It holds QEMU's ends of the sockets, which would hide QEMU's exit.
        drop(command);

        // QEMU answers once it has loaded the image, so the file can go.
        let monitor =
            Qmp::connect(monitor).with_context(|| format!("{} did not start", qemu.program))?;
        Ok(Self {
            monitor,
            uart,
            process,
        })
    }

    /// Ends QEMU, after giving it a moment to finish its own files.
    pub fn end(mut self) {
        // It may exit before it has answered.
        let _ = self.monitor.quit();
        for _ in 0..500 {
            if !matches!(lock(&self.process.child).try_wait(), Ok(None)) {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}
