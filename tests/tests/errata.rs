//! The Cortex-A53's errata. QEMU has none of them, so these tests read the built programs. They share
//! no code with the linker that mends those.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSection, SectionKind};
use septum_tests::{Platform, Session, built, files};
use tempfile::TempDir;

/// That of erratum 835769, by the tables of A64's encodings in Arm's manual.
fn is_the_sequence(first: u32, second: u32) -> bool {
    let bits = |word: u32, high: u32, low: u32| word >> low & ((2 << (high - low)) - 1);
    let is_load_or_store = bits(first, 27, 27) == 1 && bits(first, 25, 25) == 0;
    let has_three_sources = bits(second, 31, 31) == 1 && bits(second, 30, 24) == 0b00_11011;
    let accumulates = [0b000, 0b001, 0b101].contains(&bits(second, 23, 21));
    is_load_or_store && has_three_sources && accumulates && bits(second, 14, 10) != 31
}

/// The words of an ELF file's code, or of all of a flat file.
fn code(path: &Path) -> Vec<u32> {
    let bytes = fs::read(path).unwrap();
    let sections = match object::File::parse(&*bytes) {
        Ok(file) => (file.sections())
            .filter(|section| section.kind() == SectionKind::Text)
            .map(|section| section.data().unwrap())
            .collect(),
        Err(_) => vec![&*bytes],
    };
    let words = sections.iter().flat_map(|bytes| bytes.as_chunks().0);
    words.copied().map(u32::from_le_bytes).collect()
}

fn sequences(path: &Path) -> usize {
    let is_found = |pair: &&[u32]| is_the_sequence(pair[0], pair[1]);
    code(path).windows(2).filter(is_found).count()
}

/// The installed folders that have kernels and PDs.
const OWN: [&str; 5] = ["", "portable", "wide", "traced", "traced/portable"];

/// Errata 819472, 824069, 826319, 827319 and 855873 all have this workaround.
#[test]
fn the_kernel_and_the_pds_clean_no_line_without_invalidating_it() {
    const DC_CIVAC: u32 = 0xd50b_7e20;
    // DC CVAC, DC CVAU and DC CSW
    const CLEAN_ONLY: [u32; 3] = [0xd50b_7a20, 0xd50b_7b20, 0xd508_7a40];
    let programs = (OWN.iter()).flat_map(|it| files(&built("lib/septum/aarch64").join(it), "elf"));
    let any_register = |word: u32| word & !31;
    let all = Vec::from_iter(programs.flat_map(|path| code(&path)).map(any_register));
    assert!(all.contains(&DC_CIVAC));
    assert!(!all.iter().any(|word| CLEAN_ONLY.contains(word)));
}

#[test]
fn nothing_that_septum_builds_has_the_sequence() {
    let folders = OWN.into_iter().chain(["guests", "examples"]);
    let folders = folders.map(|folder| built("lib/septum/aarch64").join(folder));
    let entries = (folders.chain([built("test-guests")]))
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path());
    let is_ours = |path: &PathBuf| {
        let kind = path.extension().unwrap_or_default();
        (kind == "elf" || kind == "bin") && !path.ends_with("u-boot.bin")
    };
    let mut programs: Vec<_> = entries.filter(is_ours).collect();
    assert!(programs.iter().any(|path| path.ends_with("irq-broker.elf")));
    programs.retain(|path| sequences(path) != 0);
    assert!(programs.is_empty(), "{programs:?}");
}

/// It has the sequence once for each of the six instructions, and prints `ok` if all their results
/// are right. `core`'s parser of numbers brings more.
const PLANTED: &str = r#"
#![no_std]
#![no_main]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[unsafe(no_mangle)]
fn parse(text: &str) -> f64 { text.parse().unwrap_or(0.0) }
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn _start() -> ! {
    core::arch::naked_asm!(
        "adr x9, parse; adr x9, 3f; mov x1, #3; mov x2, #5; mov x3, #100",
        "ldr x8, [x9]; madd x3, x1, x2, x3",
        "ldrb w8, [x9]; msub x3, x1, x1, x3",
        "ldp w7, w8, [x9]; smaddl x3, w2, w2, x3",
        "str x8, [x9, #8]; smsubl x3, w1, w2, x3",
        "prfm pldl1keep, [x9]; umaddl x3, w2, w2, x3",
        "ldr w8, 3f; umsubl x3, w1, w1, x3",
        "mov x9, #0x9000000; cmp x3, #132; b.ne 2f",
        "mov w0, #'o'; str w0, [x9]; mov w0, #'k'; str w0, [x9]",
        "2: mov w0, #8; movk w0, #0x8400, lsl #16; hvc #0",
        ".balign 8; 3: .quad 0, 0",
    )
}
"#;

/// Builds that as a user's project would be, with more arguments for the linker and for Cargo.
fn build_planted(folder: &TempDir, linker: &[&str], cargo: &[&str]) -> PathBuf {
    const MANIFEST: &str = "package = { name = 'planted', edition = '2024' }
        bin = [{ name = 'planted', path = 'main.rs' }]
        profile.board = { inherits = 'release', lto = true, panic = 'abort' }
        [workspace]";
    fs::write(folder.path().join("Cargo.toml"), MANIFEST).unwrap();
    fs::write(folder.path().join("main.rs"), PLANTED).unwrap();
    // The script is the copy that `septum new` puts in a project.
    let mut build = Command::new(built("lib/septum/crates/scripts/cargo-board"));
    build
        .current_dir(folder)
        .env_remove("BOARD_TARGET")
        .args(["rustc", "--target-dir", "target"])
        .args(cargo)
        .args(["--", "-Clink-arg=--image-base=0x40200000"])
        .args(linker.iter().map(|option| format!("-Clink-arg={option}")));
    let said = Session::start(&mut build).finish(0);
    assert!(!said.contains("warning"), "{said}");
    (folder.path()).join("target/aarch64-unknown-none-softfloat/board/planted")
}

#[test]
fn the_linker_breaks_up_planted_sequences_and_keeps_their_results() {
    const FLAT: &[&str] = &["--oformat=binary"];
    let folder = TempDir::new().unwrap();
    let plain = "target.aarch64-unknown-none-softfloat.linker='rust-lld'";
    let unmended = |options| sequences(&build_planted(&folder, options, &["--config", plain]));
    let (planted, in_flat_file) = (unmended(&[]), unmended(FLAT));
    assert!(planted >= 6);

    for options in [&[][..], &["--strip-all"]] {
        let program = build_planted(&folder, options, &[]);
        assert_eq!(sequences(&program), 0);
        let mut session = Session::start(&mut Platform::GICV2.bare(&program));
        assert_eq!(session.finish(0), "ok");
    }
    // Constants that only look like the sequence stay as they are.
    let left = sequences(&build_planted(&folder, FLAT, &[]));
    assert_eq!(left, in_flat_file - planted);
}
