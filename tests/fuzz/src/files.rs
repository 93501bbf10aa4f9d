//! The files that the command reads. Each input is written to the current folder, beside sound files.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use septum_compile::{Config, Job, Kernel, SystemArgs, TargetArgs};

const INPUT: &str = "input";

fn put(bytes: &[u8]) -> &'static Path {
    fs::write(INPUT, bytes).expect("cannot write the input");
    Path::new(INPUT)
}

fn job(file: &Path) -> Option<Job> {
    let target = TargetArgs {
        board: None,
        cores: None,
        kernel: Kernel::Embedded,
        config: Config::Release,
        portable: false,
    };
    let (file, search_path, key) = (file.into(), Vec::new(), None);
    Job::open(&SystemArgs {
        file,
        target,
        search_path,
        key,
    })
    .ok()
}

/// A system of one partition, with these attributes and children.
fn with(system: &str, children: &str) -> Option<Job> {
    let partition = format!("<partition name='a' cpus='1' memory='16MiB'>{children}</partition>");
    fs::write(
        "system.xml",
        format!("<system {system}>{partition}</system>"),
    )
    .ok()?;
    job(Path::new("system.xml"))
}

const ON_ARM: &str = "board='qemu_virt_aarch64'";
const GUEST: &str = "<kernel path='builtin:probe'/>";

fn check(job: Option<Job>) {
    job.inspect(|it| _ = it.check());
}

pub fn system(bytes: &[u8]) {
    check(job(put(bytes)));
}

pub fn board(bytes: &[u8]) {
    fs::write("board.toml", bytes).expect("cannot write the input");
    check(with("board='board.toml'", GUEST));
}

pub fn guest(bytes: &[u8]) {
    put(bytes);
    check(with(ON_ARM, "<kernel path='input'/>"));
}

fn beside_the_guest(element: &str, bytes: &[u8]) {
    put(bytes);
    check(with(ON_ARM, &format!("{GUEST}<{element} path='input'/>")));
}

pub fn tree(bytes: &[u8]) {
    beside_the_guest("device_tree", bytes);
}

pub fn overlay(bytes: &[u8]) {
    beside_the_guest("overlay", bytes);
}

pub fn pd(bytes: &[u8]) {
    beside_the_guest("vmm", bytes);
}

pub fn import(bytes: &[u8]) {
    _ = septum_import::import(put(bytes), &[], None);
}

/// The input is a row of changes to a sound image, which is too large to mutate whole.
pub fn image(bytes: &[u8]) {
    static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let (planned, image) = with(ON_ARM, GUEST)
            .and_then(|it| it.build().ok())
            .expect("no image");
        let mut file = Vec::new();
        let (contents, _) = septum_compile::loader::file(image, &planned.model.board);
        contents.write_to(&mut file).expect("it is in memory");
        file
    });
    /// Where it has a word that is not zero.
    static WORDS: LazyLock<Vec<usize>> = LazyLock::new(|| {
        let offsets = (0..SOUND.len() - 8).step_by(8);
        offsets.filter(|&at| SOUND[at..at + 8] != [0; 8]).collect()
    });
    let (mut image, mut input) = (SOUND.clone(), crate::Input(bytes));
    while !input.0.is_empty() {
        let (at, flipped) = (
            WORDS[input.take::<u32>() as usize % WORDS.len()],
            input.take::<[u8; 8]>(),
        );
        (image[at..].iter_mut().zip(flipped)).for_each(|(byte, bits)| *byte ^= bits);
    }
    with(ON_ARM, GUEST).inspect(|it| _ = it.audit(Some(put(&image))));
}

pub fn script(bytes: &[u8]) {
    if let Ok(mut script) = septum_run::Script::load(put(bytes)) {
        script.advance(bytes);
    }
}

pub fn report(bytes: &[u8]) {
    _ = septum_attestation::read_report(put(bytes));
    _ = septum_attestation::read_secret(Path::new(INPUT));
}

pub fn log(bytes: &[u8]) {
    _ = septum_benchmark::read_trial(put(bytes));
}
