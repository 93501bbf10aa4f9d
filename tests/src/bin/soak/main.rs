//! `make soak`: boots one random hostile system after another.

#![forbid(unsafe_code)]

mod systems;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use systems::System;

const USAGE: &str = "usage: soak SECONDS FIRST_SEED";
/// Reports that none of a hostile partition's acts may bring about.
const HARM: [&str; 5] = [
    "broker crashed",
    "crashed, pc",
    "monitor crashed",
    "cannot be started",
    "neighbour: fault",
];

/// Each instruction takes 4 ns, so that a run has more of health's time in it for the same work.
const IN_TURNS: [&str; 3] = [
    "--count-instructions",
    "--qemu-arg=-icount",
    "--qemu-arg=shift=2",
];

type Counts = BTreeMap<String, usize>;

/// Panics if the seed's system comes to harm. Gives nothing if the tool refuses it.
fn run(seed: u64) -> Option<Counts> {
    let System {
        platform,
        body,
        is_parallel,
    } = System::of(seed);
    let project = platform.project(&body);
    let check = platform
        .septum("check", &project.path("system.xml"))
        .output();
    let check = check.expect("cannot run septum");
    if !check.status.success() {
        assert_eq!(check.status.code(), Some(1), "{check:?}");
        return None;
    }
    let mut session = project.boot(if is_parallel { &[] } else { &IN_TURNS });
    let verdict = session.sentence_before("neighbour", " interrupts through ");
    // A console on the neighbour's core is slow, and their text would hold its reports up for minutes.
    for key in ('1'..).take(body.matches("<partition ").count() - 1) {
        session.console(key);
        session.console('s');
    }
    session.see("\n[septum] neighbour: powered off");
    session.console('c');
    let counts = session.line_after("\n[septum] neighbour: recorded ");
    let count = verdict.rsplit(' ').next().unwrap_or_default();
    // On RISC-V the broker sees only the device's, and of a `direct` guest's it sees none.
    let recorded = if platform.is_riscv() || systems::is_direct_only(platform) {
        counts.split(',').next().unwrap_or_default()
    } else {
        count
    };
    assert_eq!(
        counts,
        format!("{recorded}, delivered {recorded}, refused 0")
    );

    let output = session.so_far();
    let reports = || output.lines().filter(|it| it.starts_with("[septum] "));
    let trusted = || reports().filter(|it| !it.starts_with("[septum] wild: "));
    let harm = trusted().find(|it| HARM.iter().any(|harm| it.contains(harm)));
    assert_eq!(harm, None);
    let has = |text| usize::from(body.contains(text));
    let counts = [
        ("systems", 1),
        (&format!("systems on {}", platform.board), 1),
        ("systems whose cores ran in parallel", is_parallel.into()),
        ("systems with a hostile VMM", has("wild-vmm")),
        ("systems with a hostile back end", has("saboteur")),
        ("systems with hostile firmware", has("rogue")),
        ("systems with time windows", has("<schedule")),
        (
            "restarts",
            reports().filter(|it| it.contains(": restarting")).count(),
        ),
        (
            "thousands of acts in a row by one core",
            output.matches("another thousand").count(),
        ),
        (
            "interrupts that the neighbour took",
            count.parse().expect("no count"),
        ),
    ];
    Some(counts.map(|(name, count)| (name.to_owned(), count)).into())
}

fn main() -> ExitCode {
    let numbers: Option<Vec<u64>> = std::env::args().skip(1).map(|it| it.parse().ok()).collect();
    let Some(&[seconds, first]) = numbers.as_deref() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let (end, mut totals, mut failures) = (
        Instant::now() + Duration::from_secs(seconds),
        Counts::new(),
        0,
    );
    for seed in first.. {
        match std::panic::catch_unwind(|| run(seed)) {
            Ok(Some(counts)) => counts
                .into_iter()
                .for_each(|(name, count)| *totals.entry(name).or_default() += count),
            Ok(None) => {
                *totals
                    .entry("seeds that the tool refused".into())
                    .or_default() += 1
            }
            Err(_) => {
                println!("seed {seed} fails; to repeat it: make soak-systems TIME=0 SEED={seed}");
                failures += 1;
            }
        }
        if Instant::now() >= end {
            println!("seeds {first} to {seed}, of which {failures} failed");
            break;
        }
    }
    totals
        .iter()
        .for_each(|(name, count)| println!("{count:10} {name}"));
    ExitCode::from(u8::from(failures != 0))
}
