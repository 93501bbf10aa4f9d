//! The tool asks a board what it can do. Only code for one architecture's formats asks which it has.

use std::fs;
use std::path::{Path, PathBuf};

use crate::ROOT;

/// The crates that describe the hardware, lay it out, or read that layout.
const EXEMPT: [&str; 4] = ["audit", "board", "link", "microkit"];

const FORMATS: [&str; 11] = [
    // Wraps a guest in an arm64 `Image`.
    "bench/src/bare.rs",
    // Writes that header.
    "compile/src/loader/mod.rs",
    // Fills the linker's description of a RISC-V board in.
    "compile/src/machine.rs",
    // Compares the SDK's kernel with the board.
    "compile/src/sel4/hardware.rs",
    // Read ELF files, and Linux's headers.
    "placement/src/elf.rs",
    "placement/src/image.rs",
    // Writes the cores' and the controller's nodes.
    "placement/src/nodes/mod.rs",
    // Write the tables of a firmware monitor, and of a broker on RISC-V.
    "plan/src/extensions.rs",
    "plan/src/firmware.rs",
    "plan/src/plic.rs",
    // Decodes each kernel's fault labels.
    "trace/src/events.rs",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let inside = |path: PathBuf| match path.extension() {
        Some(kind) if kind == "rs" => vec![path],
        _ => sources(&path),
    };
    (entries.flat_map(|entry| inside(entry.unwrap().path()))).collect()
}

fn asks_for_the_architecture(file: &Path) -> bool {
    let text = fs::read_to_string(file).unwrap();
    let code = text.replace(char::is_whitespace, "");
    let signs = ["Arch::Aarch64", "Arch::Riscv64", "board.riscv"];
    signs.iter().any(|sign| code.contains(sign))
}

#[test]
fn only_code_for_one_architectures_formats_asks_for_the_architecture() {
    let tool = Path::new(ROOT).join("tool");
    let folders = fs::read_dir(&tool).unwrap().map(|it| it.unwrap().path());
    let folders = folders.filter(|it| !EXEMPT.iter().any(|name| it.ends_with(name)));
    let files = (folders.chain([tool.clone()])).flat_map(|it| sources(&it.join("src")));
    let mut asking = Vec::from_iter(files.filter(|file| asks_for_the_architecture(file)));
    asking.sort();
    assert_eq!(
        asking,
        FORMATS.map(|file| tool.join(file)),
        "add a question to tool/board/src/abilities.rs, and ask that"
    );
}
