//! An image as a signed FIT, which U-Boot's `mkimage` makes.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use septum_board::Board;
use septum_host::cleanup::Scratch;
use septum_host::files;

use super::add_header;
use crate::image::Image;

/// The FIT, with its configuration signed by an RSA key of 2,048 bits. U-Boot knows the key by the
/// stem of its file's name.
pub fn signed(image: Image, board: &Board, key: &Path) -> Result<Vec<u8>> {
    ensure!(
        !board.kernel_is_firmware(),
        "--fit is for U-Boot, and on {} Septum runs before that, as the firmware",
        board.family()
    );
    files::open(key)?;
    files::note_input(key);
    let image = add_header(image, board);
    let folder = Scratch::new()?;
    let path = |name| folder.path().join(name);
    image.bytes.write_to(&File::create(path("image"))?)?;
    let name = key.file_stem().unwrap_or_default().to_string_lossy();
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
    ensure!(
        name.chars().all(is_plain),
        "U-Boot cannot have a key called `{}`; rename its file",
        name.escape_debug()
    );
    fs::write(path("source"), source(image.load_addr, &name))?;

    let mut mkimage = Command::new("mkimage");
    mkimage
        .current_dir(folder.path())
        .args(["-f", "source", "-G"]);
    mkimage.arg(std::path::absolute(key)?).arg("fit");
    // The same inputs then give the same bytes.
    let output = mkimage.env("SOURCE_DATE_EPOCH", "0").output();
    let output = output.context("cannot run `mkimage`; install u-boot-tools")?;
    ensure!(
        output.status.success(),
        "`mkimage` cannot sign with {}, which must be a private RSA key of 2048 bits in PEM:\n{}",
        key.display(),
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(fs::read(path("fit"))?)
}

/// See U-Boot's doc/usage/fit/source_file_format.rst.
fn source(address: u64, key: &str) -> String {
    format!(
        r#"/dts-v1/;
        / {{
            description = "Septum";
            #address-cells = <2>;
            images {{
                septum {{
                    description = "Septum";
                    data = /incbin/("image");
                    type = "kernel"; arch = "arm64"; os = "linux"; compression = "none";
                    load = /bits/ 64 <{address:#x}>;
                    entry = /bits/ 64 <{address:#x}>;
                    hash {{ algo = "sha256"; }};
                }};
            }};
            configurations {{
                default = "system";
                system {{
                    kernel = "septum";
                    signature {{ algo = "sha256,rsa2048"; key-name-hint = "{key}"; sign-images = "kernel"; }};
                }};
            }};
        }};"#
    )
}
