//! The manual's examples, and the archive that its reader starts from.

use std::fs;
use std::path::Path;
use std::process::Command;

use septum_tests::{Session, built, files, repository};
use tempfile::TempDir;

/// The first words of a fenced block, and its lines.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(page).unwrap();
    let blocks = text.split("\n```").skip(1).step_by(2);
    let blocks = blocks.filter_map(|block| block.split_once('\n'));
    blocks
        .map(|(kind, body)| (kind.into(), format!("{body}\n")))
        .collect()
}

/// The values that follow `start`, up to their closing quotes.
fn values<'a>(xml: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    xml.split(start)
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
}

/// Its `sh` blocks are run in one shell, outside the checkout, and must print its `text` blocks.
#[test]
fn the_tutorial_runs_from_the_archive() {
    let folder = TempDir::with_prefix("où l'on ").unwrap();
    let mut script = String::from(
        r#"tar -xzf "$("$0" .)"; archive=$(echo "$PWD"/septum-*/); PATH=$archive/bin:$PATH
           test -s "$archive/LICENSE"; grep -q ^linux= "$archive/licenses/debian/SOURCES"
           for example in "$archive"/examples/*.xml; do septum check "$example"; done
           septum new riscv --pd --board qemu_virt_riscv64; septum run riscv/system.xml
        "#,
    );
    let mut expected = String::from("the meter reads 42\n");
    for (kind, body) in blocks(&repository("docs/tutorial.md")) {
        match kind.split_once(' ') {
            Some((_, name)) => script += &format!("cat >{name} <<'END'\n{body}END\n"),
            None if kind == "sh" => script += &body,
            None => expected += &body,
        }
    }
    let mut shell = Command::new("bash");
    shell.args(["-ec", &script]).arg(repository("scripts/dist"));
    shell.env("CARGO_TARGET_DIR", crate::PROJECTS_TARGET);
    shell.current_dir(folder.path()).env_remove("SEPTUM_HOME");
    let mut session = Session::start(&mut shell);
    session.close_input();
    for line in expected.lines() {
        session.expect(line);
    }
    session.finish(0);
}

/// Puts what a fragment leaves out round it.
fn complete(fragment: &str) -> String {
    if fragment.contains("<system") {
        return fragment.into();
    }
    if fragment.starts_with("<partition") && !fragment.contains("</partition>") {
        return format!("<system>{fragment}<kernel path=\"k\"/></partition></system>");
    }
    if fragment.starts_with("<member") {
        let members = format!("{fragment}<member partition=\"other\"/>");
        return complete(&format!(
            "<shared_memory name=\"m\" size=\"4K\">{members}</shared_memory>"
        ));
    }
    let partition = |name: &str, cpu: usize, inside: &str| {
        let has_guest = ["<kernel", "<firmware"]
            .iter()
            .any(|tag| inside.contains(tag));
        let kernel = if has_guest {
            ""
        } else {
            "<kernel path=\"builtin:control-loop\"/>"
        };
        format!(
            "<partition name=\"{name}\" cpus=\"{cpu}\" memory=\"128M\">{kernel}{inside}</partition>"
        )
    };
    let outer = [
        "<partition",
        "<shared_memory",
        "<network",
        "<protection_domain",
        "<memory_region",
    ];
    if !outer.iter().any(|tag| fragment.contains(tag)) {
        return format!("<system>{}</system>", partition("a", 1, fragment));
    }
    let members =
        std::collections::BTreeSet::from_iter(values(fragment, " partition=\"")).into_iter();
    let absent = members.filter(|name| !fragment.contains(&format!("<partition name=\"{name}\"")));
    let added = absent.zip(2..).map(|(name, cpu)| partition(name, cpu, ""));
    format!("<system>{}{fragment}</system>", added.collect::<String>())
}

/// Whether `xml` passes on `board`, with stand-ins for the files that it names.
fn check(xml: &str, board: &str) -> Result<(), String> {
    let is_riscv = board.contains("riscv") || board == "icicle";
    let installed = built("lib/septum").join(if is_riscv { "riscv64" } else { "aarch64" });
    let folder = TempDir::new().unwrap();
    let [flat, tree, overlay] = ["flat", "t.dts", "o.dtso"].map(|name| folder.path().join(name));
    fs::write(&flat, "flat").unwrap();
    fs::write(&tree, "/dts-v1/; / { interrupt-parent = <1>; };").unwrap();
    fs::write(&overlay, "/dts-v1/; /plugin/; &{/} { note; };").unwrap();
    let mut whole = xml.to_owned();
    for (tag, file) in [
        ("kernel", &flat),
        ("initrd", &flat),
        ("firmware", &flat),
        ("device_tree", &tree),
        ("overlay", &overlay),
        ("vmm", &installed.join("vmm.elf")),
        ("program_image", &installed.join("examples/user-pd.elf")),
    ] {
        let start = format!("<{tag} path=\"");
        for path in values(xml, &start).filter(|path| !path.starts_with("builtin:")) {
            let stand_in = format!("{start}{}\"", file.display());
            whole = whole.replace(&format!("{start}{path}\""), &stand_in);
        }
    }
    let key = repository("tests/released/attestation/public.pem");
    let whole = whole.replace("update.pub", &key.display().to_string());
    let file = folder.path().join("system.xml");
    fs::write(&file, whole).unwrap();
    let mut septum = Command::new(built("release/septum"));
    septum.arg("check").arg(file).args(["--board", board]);
    let output = septum.env_remove("SEPTUM_HOME").output().unwrap();
    let errors = format!("on {board}:\n{}", String::from_utf8_lossy(&output.stderr));
    output.status.success().then_some(()).ok_or(errors)
}

/// An example that names no board must suit one of the built-in ones.
#[test]
fn every_xml_example_passes_check() {
    let built_in = files(&repository("boards"), "toml");
    let built_in = built_in
        .iter()
        .filter_map(|file| file.file_stem()?.to_str());
    let (mut count, mut failures) = (0, String::new());
    for page in files(&repository("docs"), "md")
        .into_iter()
        .chain([repository("README.md")])
    {
        for (_, fragment) in blocks(&page)
            .iter()
            .filter(|(kind, _)| kind.starts_with("xml"))
        {
            let named = values(fragment, "<system board=\"").next();
            let boards = built_in
                .clone()
                .filter(|board| named.is_none_or(|n| n == *board));
            let xml = complete(fragment);
            let errors = boards.map(|board| check(&xml, board).err());
            if let Some(errors) = errors.collect::<Option<String>>() {
                failures += &format!("{}:\n{fragment}{errors}\n", page.display());
            }
            count += 1;
        }
    }
    assert!(
        failures.is_empty() && count >= 5,
        "{count} examples\n{failures}"
    );
}
