//! `septum new`: a project that builds without Septum's repository.

mod c;
mod rust;

use std::fs;
use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use septum_board::{BUILT_IN, Board};
use septum_host::files;
use septum_install::Install;

use crate::cli::{Language, NewArgs};

pub fn new(args: &NewArgs) -> Result<()> {
    let (folder, shown) = (&args.folder, args.folder.display());
    let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        is_empty || !folder.exists(),
        "{shown} exists, and is not an empty folder; choose another name"
    );
    let mut board_name = args.board.as_deref().unwrap_or(BUILT_IN[0].0);
    let board = Board::find(board_name, Path::new(""))?;

    // Everything is found before anything is written.
    let (mut contents, crates, steps) = match args.lang {
        Language::Rust => {
            let install = Install::locate(&board)?;
            let crates = install.crates()?;
            let and_pd = if args.pd { " or pd/src/main.rs" } else { "" };
            let steps = format!(
                "septum run system.xml   boots it\n\
                 \x20 make run                does so after a change to guest/src/main.rs{and_pd}; it needs Rust"
            );
            (
                rust::files(&board, &install, &crates, args.pd)?,
                Some(crates),
                steps,
            )
        }
        Language::C => {
            ensure!(
                !args.pd,
                "the PD's example needs the guest in Rust; leave out `--pd` or `--lang c`"
            );
            let steps = format!(
                "make run   compiles guest/main.c with {}-linux-gnu-gcc, and boots it",
                board.arch.name()
            );
            (c::files(&board)?, None, steps)
        }
    };
    if BUILT_IN.iter().all(|(name, _)| *name != board_name) {
        contents.push(("board.toml".into(), fs::read(board_name)?));
        board_name = "board.toml";
    }
    let schema = septum_source::schema(&septum_model::SYSTEM);
    contents.push(("septum.xsd".into(), schema.into()));
    contents.push((
        "system.xml".into(),
        system(&board, board_name, args.pd)?.into(),
    ));

    let draft = files::Draft::new(folder)?;
    let write = |folder: &Path| -> std::io::Result<()> {
        if let Some(crates) = &crates {
            let copy = folder.join(rust::COPY);
            files::copy_tree(crates, &copy)?;
            fs::rename(copy.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        }
        contents.iter().try_for_each(|(name, bytes)| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, bytes)
        })
    };
    (draft.write(write)).with_context(|| format!("cannot write in {shown}"))?;
    draft.finish()?;
    Ok(writeln!(
        stdout(),
        "Made {shown}. In that folder:\n  {steps}"
    )?)
}

fn system(board: &Board, board_name: &str, has_pd: bool) -> Result<String> {
    let mut cores = board.usable_cores();
    let first = cores
        .next()
        .context("no core of this board can run a guest")?;
    let pd = if has_pd { include_str!("pd.xml") } else { "" };
    Ok(include_str!("system.xml")
        .replace("@PD@", pd)
        .replace("@BOARD@", board_name)
        .replace("@GUEST_CORE@", &first.to_string())
        .replace("@PD_CORE@", &cores.next().unwrap_or(first).to_string()))
}
