//! The commands that are too short for a module of their own.

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use clap_complete::Shell;
use septum_attestation::Signer;
use septum_board::{Arch, BUILT_IN, Board};
use septum_compile::{Job, PackArgs, Purpose, SystemArgs, loader};
use septum_host::{Size, files};
use septum_install::Install;

use crate::cli::{Command, VerifyArgs};

pub fn check(args: &SystemArgs) -> Result<()> {
    let job = Job::open(args)?;
    (job.build_with_sdk_alone()).map_or_else(|| job.check().map(drop), |built| built.map(drop))?;
    Ok(writeln!(stdout(), "{}: ok", args.file.display())?)
}

pub fn build(args: &SystemArgs, output: &Path, fit: Option<&Path>) -> Result<()> {
    files::keep_apart(output, &args.file)?;
    let job = Job::open(args)?;
    let (bytes, how) = match job.build_with_sdk_alone().transpose()? {
        Some(image) => {
            ensure!(fit.is_none(), "--fit needs a board file");
            (
                image.bytes.into(),
                format!("to be loaded at {:#x}", image.load_addr),
            )
        }
        None => {
            let (planned, image) = job.build()?;
            let board = &planned.model.board;
            match fit {
                Some(key) => (
                    loader::fit::signed(image, board, key)?.into(),
                    "a signed FIT, for U-Boot's `bootm`".into(),
                ),
                None => loader::file(image, board),
            }
        }
    };
    files::replace_with(output, |file| bytes.write_to(file))?;
    eprintln!("{}: {}, {how}", output.display(), Size(bytes.len() as u64));
    Ok(())
}

pub fn audit(args: &SystemArgs, image: Option<&Path>) -> Result<()> {
    let summary = Job::open(args)?.audit(image)?;
    let subject = image.unwrap_or(&args.file).display();
    Ok(writeln!(stdout(), "{summary}{subject}: every rule holds")?)
}

pub fn pack(args: &SystemArgs, options: &PackArgs, output: &Path) -> Result<()> {
    files::keep_apart(output, &args.file)?;
    let bytes = Job::open(args)?.pack(options)?;
    files::replace(output, &bytes)?;
    let (
        size,
        PackArgs {
            version, partition, ..
        },
    ) = (Size(bytes.len() as u64), options);
    eprintln!(
        "{}: {size}, version {version} of `{partition}`",
        output.display()
    );
    Ok(())
}

pub fn keygen(output: &Path) -> Result<()> {
    let public = output.with_extension("pub");
    ensure!(
        public != output,
        "the public half goes in {}; give the key another extension",
        public.display()
    );
    ensure!(!public.exists(), "{} exists already", public.display());
    let is_made = septum_attestation::make_key(output)
        .with_context(|| format!("cannot make {}", output.display()))?;
    ensure!(is_made, "{} exists already", output.display());
    eprintln!(
        "{}: the private key, to keep secret; {}: its public half",
        output.display(),
        public.display()
    );
    Ok(())
}

pub fn verify(args: &SystemArgs, options: &VerifyArgs) -> Result<()> {
    let path = &options.report;
    let report = septum_attestation::read_report(path)?;
    let unpack = |path: &Path| {
        septum_update::unpack(&files::read(path, 8 << 30)?)
            .with_context(|| format!("{}", path.display()))
    };
    let updated = options.payload.as_deref().map(unpack).transpose()?;
    let secret = options
        .secret
        .as_deref()
        .map(septum_attestation::read_secret)
        .transpose()?;
    let job = Job::open(args)?;
    let planned = job.reporting(|report| job.plan(Purpose::Image, report))?;
    septum_attestation::verify(
        (path, report),
        (&args.file, &job.subject(&planned)),
        &secret.map_or(Signer::Image(job.key()), Signer::Device),
        options.nonce,
        updated,
    )
}

pub fn setup(board: Option<&str>) -> Result<()> {
    let names = board.map_or_else(|| BUILT_IN.map(|(name, _)| name).into(), |it| vec![it]);
    let mut done: Vec<Arch> = Vec::new();
    for name in names {
        let board = Board::find(name, Path::new(""))?;
        if done.contains(&board.arch) {
            continue;
        }
        done.push(board.arch);
        let install = Install::find(board.arch)?;
        let files = [Install::essentials(&board), Install::guests(&board)].concat();
        install.build(install.describe(&files).is_err())?;
        writeln!(stdout(), "{}", install.describe(&files)?)?;
    }
    Ok(())
}

pub fn schema() -> Result<()> {
    Ok(stdout().write_all(septum_source::schema(&septum_model::SYSTEM).as_bytes())?)
}

pub fn completions(shell: Shell) -> Result<()> {
    let all = Command::command();
    let visible = all.get_subcommands().filter(|each| !each.is_hide_set());
    let mut septum = clap::Command::new("septum").subcommands(visible.cloned());
    // Written straight out, a closed pipe would be a panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut septum, "septum", &mut script);
    Ok(stdout().write_all(&script)?)
}
