//! Runs a system on one board and kernel, while QEMU counts instructions.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use septum_board::Board;
use septum_compile::{Image, Job, Kernel, TargetArgs};
use septum_host::cleanup::Scratch;
use septum_install::Install;
use septum_run::Machine;
use septum_source::Source;

use super::bare;
use super::columns::{BARE, is_bare};
use super::counted::boot;
use super::table::{Figures, Table};

/// Where the benchmark's guests see their RAM on Arm.
pub const RAM_BASE: u64 = 0x4000_0000;

pub struct Rig {
    pub board: Board,
    pub target: TargetArgs,
    pub install: Install,
    /// The columns to measure, unless it is empty.
    only: Vec<String>,
    /// For files that a system names, or that QEMU writes.
    folder: Scratch,
}

impl Rig {
    pub fn new(board: Board, target: TargetArgs, only: &[String]) -> Result<Self> {
        Ok(Self {
            install: Install::locate(&board)?,
            folder: Scratch::new()?,
            board,
            target,
            only: only.to_vec(),
        })
    }

    /// A path in the folder where a system's files are looked for.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Whether the guests drive a PLIC or an APLIC. They have other workloads and devices for a GIC.
    pub fn has_plic(&self) -> bool {
        !self.board.injects_interrupts()
    }

    /// Whether it is an APLIC, with which `checked` delivery is `direct`.
    pub fn has_aplic(&self) -> bool {
        self.board.interrupt_controller.aplic().is_some()
    }

    /// The cores that can run a guest.
    pub fn cores(&self) -> Vec<usize> {
        self.board.usable_cores().collect()
    }

    /// Whether the embedded kernel's own calls are there.
    pub fn has_extensions(&self) -> bool {
        self.target.kernel == Kernel::Embedded && !self.target.portable
    }

    /// Whether the board has a device called `name` that is compatible with `model`.
    pub fn has(&self, name: &str, model: &str) -> bool {
        let device = self.board.devices.get(name);
        device.is_some_and(|device| device.compatible.iter().any(|each| each == model))
    }

    /// The element that gives a partition the UART on which figures are printed.
    pub fn uart(&self) -> String {
        format!("<device name='{}'/>", self.board.console)
    }

    /// The columns for bare QEMU, and for each kind of delivery that there is beside `busy` cores.
    pub fn deliveries(&self, busy: usize) -> Vec<&'static str> {
        if self.has_aplic() {
            return vec![BARE, "direct"];
        } else if self.has_plic() {
            return vec![BARE, "direct", "checked"];
        }
        let mut columns = vec![BARE, "fast", "checked"];
        // Health cannot share a core with a direct guest.
        if self.has_extensions() && busy < self.board.cpus.ids.len() {
            columns.push("direct");
        }
        columns
    }

    /// Measures those.
    pub fn each_delivery(
        &self,
        busy: usize,
        measure: impl Fn(&str) -> Result<Figures> + Sync,
    ) -> Result<Table> {
        self.each(&self.deliveries(busy), measure)
    }

    /// Measures the columns side by side. The counts do not depend on the host's load.
    pub fn each(
        &self,
        columns: &[&str],
        measure: impl Fn(&str) -> Result<Figures> + Sync,
    ) -> Result<Table> {
        let is_wanted = |&&name: &&&str| {
            let means = |only: &String| only == name || (is_bare(only) && is_bare(name));
            self.only.is_empty() || self.only.iter().any(means)
        };
        let wanted: Vec<_> = columns.iter().filter(is_wanted).copied().collect();
        let all = columns.join(", ");
        ensure!(!wanted.is_empty(), "it has no such column; it has {all}");
        let columns = thread::scope(|scope| {
            let runs = wanted
                .iter()
                .map(|&name| (name, scope.spawn(|| measure(name))));
            let finish = |(name, run): (&str, thread::ScopedJoinHandle<_>)| {
                let figures: Result<_> = run.join().unwrap_or(Err(anyhow!("it panicked")));
                let figures = figures.with_context(|| format!("in the `{name}` run"))?;
                Ok((name.to_owned(), figures))
            };
            Vec::from_iter(runs)
                .into_iter()
                .map(finish)
                .collect::<Result<_>>()
        })?;
        Ok(Table {
            columns,
            ..Table::default()
        })
    }

    /// Runs the system with these elements. For the bare `column`, runs its first guest alone.
    pub fn run(&self, column: &str, elements: &str) -> Result<Figures> {
        self.run_with(column, elements, |_| Vec::new())
    }

    /// The same, for a figure that spans cores.
    pub fn run_across_cores(&self, column: &str, elements: &str) -> Result<Figures> {
        self.run_with(column, elements, septum_run::short_turns)
    }

    fn run_with(
        &self,
        column: &str,
        elements: &str,
        qemu_arguments: fn(&Image) -> Vec<OsString>,
    ) -> Result<Figures> {
        let job = self.job(elements);
        if is_bare(column) {
            return bare::run(&job);
        }
        let (planned, image) = job.build()?;
        boot(&Machine::of(&planned.model), &image, qemu_arguments(&image))
    }

    pub fn job(&self, elements: &str) -> Job {
        let source = Source::new("bench.xml", format!("<system>\n{elements}</system>\n"));
        let folders = [self.folder.path().into()];
        let mut job = Job::new(source, &self.target, &folders);
        job.quiet = true;
        // It ticks once for each instruction.
        job.counter_hertz = Some(1_000_000_000);
        job
    }

    /// A `<partition>` on those of [`Self::cores`] that are at `places`.
    pub fn element(
        &self,
        column: &str,
        name: &str,
        places: Range<usize>,
        attributes: &str,
        children: &str,
    ) -> String {
        let cpus = Vec::from_iter(self.cores()[places].iter().map(usize::to_string)).join(",");
        let (own, firmware) = match column {
            "direct" | "fast" | "checked" => (format!("delivery='{column}'"), ""),
            // That lays it out as on the bare board, and puts the CLINT in its tree.
            _ if self.board.kernel_is_firmware() && is_bare(column) => (
                format!("ram_base='{:#x}'", self.board.memory.base),
                "<firmware path='builtin:opensbi'/>",
            ),
            _ => (String::new(), ""),
        };
        format!(
            "<partition name='{name}' cpus='{cpus}' {own} {attributes}>\n\
             {firmware}{children}\n</partition>\n"
        )
    }

    /// One of 16 MiB, in which `guests/bench` runs its `workloads`.
    pub fn partition(
        &self,
        column: &str,
        name: &str,
        places: Range<usize>,
        attributes: &str,
        workloads: &str,
        devices: &str,
    ) -> String {
        let mut attributes = format!("memory='16MiB' {attributes}");
        if self.board.translates_guests() {
            attributes += &format!(" ram_base='{RAM_BASE:#x}'");
        }
        let children = format!("<kernel path='builtin:bench' cmdline='{workloads}'/>{devices}");
        self.element(column, name, places, &attributes, &children)
    }
}
