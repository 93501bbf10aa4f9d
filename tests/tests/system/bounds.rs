//! What `septum map` reads off the compiled programs: stacks, masked paths and latencies.

use std::fs;
use std::path::Path;
use std::process::Command;

use jzon::JsonValue;
use septum_bounds::{Program, Scale};
use septum_tests::{Platform, Session, on_platforms, repository};
use xtask::artefacts::{self, Tag};

use crate::figure;
use crate::figures::FIGURES;

fn map(platform: Platform, file: &Path) -> JsonValue {
    let mut septum = platform.septum("map", file);
    let output = septum.args(["--format", "json"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let map = jzon::parse(str::from_utf8(&output.stdout).unwrap()).unwrap();
    assert!(map["unbounded"].is_empty(), "{}", map["unbounded"]);
    map
}

#[test]
fn every_loop_of_each_kernel_has_a_stated_bound() {
    let everything = Scale {
        has_direct: true,
        has_firmware: true,
        has_windows: true,
        flushes: true,
        ..Scale::default()
    };
    for kernel in artefacts::all().iter().filter(|it| it.part == "kernel") {
        let file = fs::read(repository("").join(&kernel.path)).unwrap();
        let program = Program::read(&file).unwrap();
        assert_eq!(program.unstated_loops(), [].into(), "{kernel:?}");
        assert!(program.masked(&everything).unwrap().longest > 0);
    }
}

#[test]
fn every_trusted_program_fits_its_stack() {
    let examples = [
        (Platform::GICV3, "vehicle.xml"),
        (Platform::GICV2, "update.xml"),
        (Platform::AIA, "confidential.xml"),
    ];
    let rest = r#"<partition name="a" cpus="0" memory="16MiB" bandwidth="20000/1ms">
          <kernel path="builtin:control-loop"/><device name="edu0"/>
        </partition>
        <protection_domain name="plain" priority="9" cpu="1"><program_image path="echo.elf"/></protection_domain>
        <shared_memory name="m" size="4KiB">
          <member partition="a" interval="1ms"/><member pd="plain" vaddr="0x2000_0000" id="1"/>
        </shared_memory>"#;
    let rest = Platform::GICV2.project(rest);
    let measured = fs::read_to_string(rest.path("system.xml")).unwrap();
    let measured = rest.write(
        "system.xml",
        &measured.replace("<system", "<system measure='true'"),
    );
    let examples = examples.map(|(platform, name)| (platform, repository("examples").join(name)));
    let maps = examples.into_iter().chain([(Platform::GICV2, measured)]);
    let stacks = maps.flat_map(|(platform, file)| {
        map(platform, &file)["stacks"]
            .members()
            .cloned()
            .collect::<Vec<_>>()
    });
    let stacks = Vec::from_iter(stacks);

    // A program has the same size of stack on each architecture, and in each of its builds.
    for artefact in artefacts::all()
        .iter()
        .filter(|it| it.tags.contains(&Tag::Trusted))
    {
        let file = fs::read(repository("").join(&artefact.path)).unwrap();
        let (program, binary) = (
            Program::read(&file).unwrap(),
            artefact.program().unwrap().1.binary,
        );
        let short = binary.rsplit('-').next().unwrap();
        let own = stacks
            .iter()
            .filter(|it| it["program"].as_str().unwrap().contains(short));
        let size = match binary {
            "kernel" => program.kernel_stack(),
            _ => own
                .filter_map(|it| it["size"].as_u64())
                .min()
                .expect(binary),
        };
        let deepest = program.deepest_stack().unwrap();
        assert!(
            0 < deepest && deepest <= size,
            "{artefact:?}: {deepest} of {size}"
        );
    }
}

/// The probe's system is the smallest that there is, and so has the least bounds.
fn no_measured_latency_exceeds_its_bound(platform: Platform) {
    let deliveries: &[_] = match platform.is_riscv() {
        true => &["direct", "checked"],
        false => &["direct", "fast", "checked"],
    };
    for &delivery in deliveries {
        let project = platform.project(&crate::speed::probe(delivery));
        let map = map(platform, &project.path("system.xml"));
        let bound = |source: &str| {
            let line = map["interrupts"]
                .members()
                .find(|it| it["source"] == source);
            line.and_then(|it| it["worst_latency"].as_u64())
                .expect(source)
        };
        let output = project.boot(&["--count-instructions"]).finish(0);
        let live = match platform.is_riscv() {
            true => [("device_round_trip", "rtc0"), ("set_timer", "timer")],
            false => [
                ("device_latency_max", "rtc0"),
                ("timer_latency_max", "timer"),
            ],
        };
        for (name, source) in live {
            assert!(figure(&output, name) <= bound(source), "{delivery}: {name}");
        }

        let mut runs = FIGURES.runs();
        runs.retain(|it| (it.kernel, it.board) == (platform.kernel, platform.board));
        let keys = runs.into_iter().flat_map(|run| FIGURES.measured(run));
        let latencies = keys.filter(|it| it.column == delivery && it.figure.contains("late"));
        let worst = latencies.filter_map(|key| FIGURES.get(key)).max().unwrap();
        assert!(
            worst as u64 <= bound("rtc0").min(bound("timer")),
            "{delivery}: {worst}"
        );
    }
}

on_platforms!([gicv2, gicv3, riscv]: no_measured_latency_exceeds_its_bound);

#[test]
fn a_line_has_no_bound_through_a_vmm_that_is_not_septums() {
    let usual = crate::speed::probe("checked");
    let own = usual.replace("<kernel", r#"<vmm path="hostile-vmm.elf"/><kernel"#);
    let has_bound = |system: &str| {
        let project = Platform::GICV2.project(system);
        map(Platform::GICV2, &project.path("system.xml"))["interrupts"][0]["worst_latency"]
            .is_number()
    };
    assert_eq!([has_bound(&usual), has_bound(&own)], [true, false]);
}

/// Each of its functions has one frame, and the deepest way goes through a pointer.
const IN_C: &str = "
#define FRAME(bytes) volatile char frame[bytes]; frame[choice] = 1
volatile int choice;
__attribute__((noinline)) int small(void) { FRAME(40); return frame[1]; }
__attribute__((noinline)) int large(void) { FRAME(3000); return frame[1] + RECURSION; }
int (*volatile pointer)(void) = large;
__attribute__((noinline)) int middle(void) { FRAME(200); while (choice) small(); return pointer() + frame[2]; }
void _start(void) { FRAME(100); choice = small() + middle() + frame[3]; }
";

/// GCC says what each function's frame takes.
fn another_compiler_agrees_on_the_stack(platform: Platform) {
    let project = platform.project("");
    let compile = |recursion: &str| {
        let mut gcc = Command::new(format!("{}-linux-gnu-gcc", platform.arch()));
        gcc.args("-g -O2 -static -nostdlib -fno-pie -fstack-usage -o program".split(' '));
        gcc.arg(format!("-DRECURSION={recursion}"))
            .arg(project.write("program.c", IN_C));
        Session::start(gcc.current_dir(project.path(""))).finish(0);
        fs::read(project.path("program")).unwrap()
    };
    let file = compile("0");
    let usage = fs::read_to_string(project.path("program.su")).unwrap();
    let frames = usage.lines().filter(|it| !it.contains(":small"));
    let frames = frames.map(|it| it.split('\t').nth(1).unwrap().parse::<u64>().unwrap());
    let program = Program::read(&file).unwrap();
    assert_eq!(program.deepest_stack().unwrap(), frames.sum::<u64>());
    assert!(
        program
            .unstated_loops()
            .iter()
            .any(|it| it.contains("`middle`"))
    );

    let file = compile("(choice ? large() * frame[4] : 0)");
    let error = Program::read(&file).unwrap().deepest_stack().unwrap_err();
    assert!(error.to_string().contains("calls itself"), "{error}");
}

on_platforms!([gicv2, riscv]: another_compiler_agrees_on_the_stack);
