//! `septum run`: boots an image in QEMU, and judges what happened.

#![forbid(unsafe_code)]

mod backing;
mod cores;
mod display;
mod gdb;
mod input;
mod logs;
mod machine;
mod options;
mod outcome;
mod qemu;
mod qmp;
mod script;
mod session;
mod terminal;
mod tether;
mod transcript;
mod turns;
mod verdict;
mod version;
mod watch;

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use display::Display;
use input::Input;
use logs::Logs;
pub use machine::{Machine, quoted};
pub use options::RunArgs;
use qemu::Qemu;
pub use script::Script;
use septum_compile::{Config, Image, Job, Kernel, Planned, SystemArgs, TargetArgs};
use septum_host::cleanup::Scratch;
use septum_host::{cleanup, outlet};
use septum_model::Model;
use session::{Ending, Session};
use terminal::RawMode;
pub use tether::tether;
use transcript::SEL4_CRASHES;
pub use turns::short_turns;
use verdict::{FAILED, TIMED_OUT, judge};

/// How long a run has to put its logs in order after a signal, and a trace to be written.
const GRACE: Duration = Duration::from_secs(2);
const TRACE_GRACE: Duration = Duration::from_secs(15);

/// Builds and boots a system, and returns the exit code.
pub fn run(system: &SystemArgs, options: &RunArgs) -> Result<u8> {
    outlet::give_up_after(options.timeout);
    let job = Job::open(system)?;
    let (planned, image) = job.build()?;
    deliver(boot(&job, (&planned, &image), system, options)?)
}

/// Boots what `job` has built.
pub fn boot(
    job: &Job,
    (planned, image): (&Planned, &Image),
    system: &SystemArgs,
    options: &RunArgs,
) -> Result<u8> {
    let model = &planned.model;
    let input = Input::detect();
    let beside = Some(system.file.with_extension("script"))
        .filter(|path| input != Input::Terminal && path.is_file());
    let script_path = options.script.clone().or(beside);
    let script = script_path.as_deref().map(Script::load).transpose()?;
    version::check(model)?;
    warn_of_unseen_faults(model, &system.target);
    let names = Vec::from_iter(model.partitions.iter().map(|it| it.name.value.as_str()));
    let logs = options
        .log_dir
        .as_ref()
        .map(|folder| Logs::create(folder, &names, model.console.is_some()))
        .transpose()?;

    (options.log_dir.iter()).try_for_each(|folder| cores::clear(image, folder))?;

    let qemu = Qemu::start(&Machine::of(model), image, options)?;
    let scratch = options.gdb.map(|_| Scratch::new()).transpose()?;
    if let Some((port, scratch)) = options.gdb.zip(scratch.as_ref()) {
        gdb::prepare(
            (planned, job.search()),
            image,
            port,
            options.log_dir.as_deref().unwrap_or(scratch.path()),
        )?;
    }
    let raw = (input == Input::Terminal).then(|| {
        let keys = if model.console.is_some() {
            "Ctrl-A ? lists the console's keys; "
        } else {
            ""
        };
        say(format_args!("{keys}Ctrl-] quits"));
        RawMode::enter().context("cannot put the terminal in raw mode")
    });
    let raw = raw.transpose()?;
    let mut session = Session {
        image,
        options,
        out: &mut &outlet::OUT,
        input,
        script,
        script_waits: options.script.is_none(),
        show_log: model.console.is_none(),
        cuts_lines: true,
        logs,
        // A plain system has no guests to keep apart.
        display: (!options.raw && !names.is_empty()).then(|| Display::new(uart_owner(model))),
        signs: match (system.target.kernel, system.target.config) {
            (Kernel::Embedded, _) => &[],
            (Kernel::Sel4, Config::Release) => &SEL4_CRASHES[..1],
            (Kernel::Sel4, Config::Debug) => &SEL4_CRASHES,
        },
    };
    outlet::give_up_after(options.timeout);
    cleanup::allow(options.save.as_ref().map_or(GRACE, |_| TRACE_GRACE));
    let result = session.run(qemu);
    drop(raw);
    if let Ok((Ending::Quit, _)) = result {
        outlet::give_up_after(Some(Duration::ZERO));
    }
    // The output comes before any word on how it ended.
    outlet::OUT.drain()?;
    let (ending, mut outcome) = result?;
    outcome.cores.iter().for_each(say);

    let planned_faults =
        (session.script.as_ref().filter(|_| !session.script_waits)).map_or(0, |it| it.faults);
    outcome.faults = outcome.faults.saturating_sub(planned_faults);
    let (mut code, complaint) = judge(&ending, &outcome, image.log.is_some(), options);
    if let Some(complaint) = complaint {
        say(complaint);
    }
    let unmet = session
        .script
        .filter(|_| !session.script_waits)
        .and_then(|script| script.waiting_for());
    if let (Some((path, (line, text))), Ending::PoweredOff | Ending::Timeout) =
        (script_path.zip(unmet), ending)
    {
        say(format_args!(
            "{}:{line}: still waiting for `{text}`",
            path.display()
        ));
        if code == 0 && options.script.is_some() {
            code = FAILED;
        }
    }
    Ok(code)
}

/// Waits for standard output to be read, and returns the exit code of a run that ended with `code`.
pub fn deliver(code: u8) -> Result<u8> {
    if outlet::OUT.drain()? || cleanup::signal().is_some() {
        return Ok(code);
    }
    say("standard output is not being read; the rest of it is dropped");
    Ok(if code == 0 { TIMED_OUT } else { code })
}

/// Prints a line that may quote a guest.
fn say(line: impl fmt::Display) {
    let width = display::width_of(rustix::stdio::stderr());
    let line =
        Display::new(Some("quoted".into())).uart(format!("septum: {line}").as_bytes(), width);
    outlet::say(String::from_utf8_lossy(&line));
}

/// Who can write to the UART directly, if there is no console.
fn uart_owner(model: &Model) -> Option<String> {
    let uart = model.board.default_uart().regs[0];
    let owner = model.partitions.iter().find(|partition| {
        let mut regs = partition.devices.iter().flat_map(|it| &it.device.regs);
        regs.any(|regs| regs.overlaps(uart))
    });
    let name = owner.map_or("uart", |partition| &partition.name.value);
    model.console.is_none().then(|| name.into())
}

/// seL4's release build keeps no record of a fault that no PD handles, and prints nothing.
fn warn_of_unseen_faults(model: &Model, target: &TargetArgs) {
    let is_silent = target.kernel == Kernel::Sel4 && target.config == Config::Release;
    if let Some(pd) = model.plain.pds.first().filter(|_| is_silent) {
        say(format_args!(
            "seL4's release build would not report a crash of `{}`; `--config debug` does",
            pd.name.escape_debug()
        ));
    }
}

/// Boots an image with no input, and returns what it prints before the `--until` text.
pub fn capture(machine: &Machine, image: &Image, options: &RunArgs) -> Result<String> {
    let mut output = Vec::new();
    let mut session = Session {
        image,
        options,
        out: &mut output,
        input: Input::None,
        script: None,
        script_waits: false,
        show_log: true,
        cuts_lines: false,
        logs: None,
        display: None,
        signs: &SEL4_CRASHES,
    };
    let (ending, outcome) = session.run(Qemu::start(machine, image, options)?)?;
    let output = String::from_utf8_lossy(&output).into_owned();
    match judge(&ending, &outcome, image.log.is_some(), options) {
        (_, Some(complaint)) => bail!("{complaint}; it printed:\n{output}"),
        (_, None) => Ok(output),
    }
}
