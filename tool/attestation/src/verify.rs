//! `septum verify`.

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ed25519_dalek::{Signature, VerifyingKey};
use septum_host::files;
use septum_plan::source_of;
use septum_protocols::attestation::{Body, Declared, Digest, Evidence, MAGIC, Report, VERSION};
use septum_protocols::config::{NAME_SIZE, part, source};
use septum_protocols::{Bits, name};
use sha2::{Digest as _, Sha256};
use zerocopy::{FromBytes, IntoBytes};

use crate::key::KeyFile;
use crate::subject::Subject;

/// A guest that has come from a payload.
pub struct Updated {
    /// Its partition's name.
    pub name: [u8; NAME_SIZE],
    /// Its version.
    pub version: u64,
    /// The digests of its kernel, initrd and tree.
    pub images: [Digest; 3],
}

/// Whom a report must be from.
pub enum Signer<'a> {
    /// Any image that holds this key.
    Image(&'a KeyFile),
    /// The device that has this secret.
    Device([u8; 32]),
}

impl Signer<'_> {
    fn check(&self, body: &Body, signature: &Signature, has_secret: bool) -> Result<()> {
        let derive = |secret| {
            septum_attest::derive(secret, &body.declared, &body.evidence.measured).verifying_key()
        };
        let is_by = |key: VerifyingKey| key.verify_strict(body.as_bytes(), signature).is_ok();
        match (self, has_secret) {
            (Self::Image(key), false) => ensure!(
                is_by(key.verifying()?),
                "bad signature: the report is altered, or another key signed it"
            ),
            (Self::Device(secret), true) => {
                ensure!(
                    !is_by(derive(&[0; 32])),
                    "the report is worthless: the board's loader has left no secret"
                );
                ensure!(
                    is_by(derive(secret)),
                    "bad signature: the report is altered, or from another device"
                );
            }
            (Self::Image(_), true) => {
                bail!("this board's keys come from its `secret`; give the device's with --secret")
            }
            (Self::Device(_), false) => bail!("--secret needs a board file that has `secret`"),
        }
        Ok(())
    }
}

/// Reads the report at `path`.
pub fn read_report(path: &Path) -> Result<Report> {
    parse(files::read(path, 1 << 16)?).with_context(|| format!("{}", path.display()))
}

/// Checks the report from `path` against the system in `file`. What it says is printed only if it
/// is authentic. The guest must be the file's own, or else the `updated` one.
pub fn verify(
    (path, Report { body, signature }): (&Path, Report),
    (file, subject): (&Path, &Subject),
    signer: &Signer,
    nonce: [u8; 32],
    updated: Option<Updated>,
) -> Result<()> {
    let file = file.display();
    ensure!(subject.model.measure, "{file} lacks measure=\"true\"");
    let has_secret = subject.model.board.secret.is_some();
    signer.check(&body, &Signature::from_bytes(&signature), has_secret)?;

    let declarations = subject.declare()?;
    let name = name(&body.declared.name).escape_debug().to_string();
    let index = (declarations.iter())
        .position(|declared| declared.name == body.declared.name)
        .with_context(|| format!("the report is of partition `{name}`, which {file} lacks"))?;
    let reported = items(&body.declared, &body.evidence);
    let mut expected = body.evidence;
    expected.nonce = nonce;
    for (kind, digest) in (0..).zip(&mut expected.measured.images) {
        let pieces = subject.placement.guests[index]
            .pieces()
            .filter(|piece| piece.0 == kind);
        let hash = pieces.fold(Sha256::new(), |hash, piece| {
            hash.chain_update(&piece.1.bytes)
        });
        *digest = hash.finalize().into();
    }
    if let Some(updated) = &updated {
        ensure!(
            updated.name == body.declared.name,
            "the payload is not for partition `{name}`"
        );
        expected.measured.images = updated.images;
    }
    let table = subject.table(subject.plan.roles.broker(index))?;
    expected.measured.table = Sha256::digest(table).into();

    let (mut out, mut differences) = (stdout().lock(), Vec::new());
    writeln!(out, "partition `{name}`, start {}", body.evidence.starts)?;
    let expected = items(&declarations[index], &expected);
    for ((what, got), (_, wanted)) in reported.into_iter().zip(expected) {
        if got == wanted {
            writeln!(out, "{what}: ok")?;
        } else {
            let (got, wanted) = (hex::encode(got), hex::encode(wanted));
            writeln!(
                out,
                "{what}: differs\n  reported {got}\n  expected {wanted}"
            )?;
            differences.push(what.to_owned());
        }
    }
    for (what, known) in holdings(subject, index, &body.evidence) {
        let (text, known) = known.map_or(("not in the system file".into(), false), |t| (t, true));
        writeln!(out, "{what}: {text}")?;
        differences.extend((!known).then_some(what));
    }
    if !differences.is_empty() {
        let may_be_updated = subject.model.partitions[index].update.is_some() && updated.is_none();
        let advice = if may_be_updated {
            "\nif the guest has been updated, name its payload with --payload"
        } else {
            ""
        };
        bail!("the report differs in: {}{advice}", differences.join(", "));
    }
    let version = updated.map_or(String::new(), |it| {
        format!(", updated to version {}", it.version)
    });
    Ok(writeln!(
        out,
        "{}: matches {file}{version}",
        path.display()
    )?)
}

/// Reads a report's bytes, or their hexadecimal digits.
fn parse(mut bytes: Vec<u8>) -> Result<Report> {
    if !bytes.starts_with(&MAGIC) {
        bytes.retain(|byte| !byte.is_ascii_whitespace());
        bytes = hex::decode(bytes).unwrap_or_default();
    }
    let version = bytes.strip_prefix(&MAGIC).and_then(<[u8]>::first_chunk);
    let version = u64::from_le_bytes(*version.context("it is not an attestation report")?);
    ensure!(
        version == VERSION,
        "its format has version {version}, and this command reads version {VERSION}"
    );
    Report::read_from_bytes(&bytes).map_err(|_| {
        let (has, wanted) = (bytes.len(), size_of::<Report>());
        anyhow!("it has {has} bytes, and a report has {wanted}")
    })
}

/// All that must be equal, by name.
fn items(declared: &Declared, evidence: &Evidence) -> [(&'static str, Digest); 8] {
    let image = |kind: u64| evidence.measured.images[kind as usize];
    [
        ("nonce", evidence.nonce),
        ("kernel", image(part::KERNEL)),
        ("initrd", image(part::INITRD)),
        ("device tree", image(part::DEVICE_TREE)),
        ("partition configuration", evidence.measured.table),
        ("system configuration", declared.system),
        ("VMM", declared.vmm),
        ("other PDs", declared.programs),
    ]
}

/// The devices and interrupts that the guest holds, each described if the system file allows it.
fn holdings(subject: &Subject, index: usize, evidence: &Evidence) -> Vec<(String, Option<String>)> {
    let (partition, view) = (
        &subject.model.partitions[index],
        &subject.placement.guests[index].view,
    );
    let attachable = |number| partition.attachable().nth(number);
    let devices = Bits(evidence.attached).map(|number| {
        let text = attachable(number).map(|owned| format!("{}, attached", owned.name.value));
        (format!("device {number}"), text)
    });
    let lines = evidence.lines.iter().filter(|line| line.source != 0);
    let lines = lines.map(|line| {
        let (physical, function) = (u32::from(line.physical), usize::from(line.function));
        let owner = match line.source {
            source::ATTACHED => attachable(line.device.into())
                .filter(|owned| owned.device.irqs.get(function).map(|i| i.irq) == Some(physical))
                .map(|owned| format!("{} function {function}", owned.name.value)),
            source::DEVICE => (partition.fixed())
                .find(|owned| owned.irqs().any(|(irq, _)| irq.irq == physical))
                .map(|owned| owned.name.value.clone()),
            other => (view.emulated_lines())
                .find(|(device, line)| source_of(device.by) == other && line.irq == physical)
                .map(|(device, _)| format!("the {}", device.name)),
        };
        let text = owner.map(|owner| format!("{owner}, priority {:#04x}", line.priority));
        (format!("interrupt {}", line.intid), text)
    });
    devices.chain(lines).collect()
}
