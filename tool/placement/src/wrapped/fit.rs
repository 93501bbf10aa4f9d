//! A Flattened Image Tree (fitspec.osfw.foundation): a device tree that holds programs.
//!
//! Its own device trees describe a whole board, so they are left out.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use dtoolkit::model::DeviceTreeNode;
use dtoolkit::{Node, Property};
use septum_board::Board;
use sha2::{Digest, Sha256};

use super::{Contents, part};
use crate::image::NO_LZO;

pub const MARK: &[u8] = b"\xd0\x0d\xfe\xed";

/// Takes the images of the default configuration.
pub fn open(file: &Bytes, board: &Board) -> Result<Contents> {
    let tree = septum_device_tree::unpack(file).context("is a damaged FIT image")?;
    let images = child(&tree.root, "images").context("is a device tree, and holds no program")?;
    let all = child(&tree.root, "configurations");
    let chosen = all.and_then(|all| match text(all, "default") {
        Some(name) => child(all, &name),
        None => all.children().next(),
    });
    let chosen = chosen.context("is a FIT image with no default configuration")?;
    ensure!(
        chosen.property("loadables").is_none(),
        "is a FIT image with `loadables`, which Septum does not load"
    );
    let image = |role| {
        let found = text(chosen, role).map(|name| {
            child(images, &name).with_context(|| format!("is a FIT image that lacks its {role}"))
        });
        found.transpose()
    };
    let program = (image("kernel")?.or(image("firmware")?))
        .context("is a FIT image whose default configuration has no kernel")?;
    let arch = text(program, "arch");
    let is_aarch32 = (board.arch.u_boot_32()).is_some_and(|it| arch.as_deref() == Some(it.1));
    if let Some(other) = arch.filter(|arch| !is_aarch32 && arch != board.arch.u_boot().1) {
        bail!(
            "is a FIT image for `{other}`, and the board is {}",
            board.arch
        );
    }
    ensure!(
        text(program, "compression").is_none_or(|name| name != "lzo"),
        NO_LZO
    );
    let stays = text(program, "type").is_some_and(|kind| kind == "kernel_noload");
    let load = number(program, "load").filter(|_| !stays);
    Ok(Contents {
        is_aarch32,
        program: data(file, program)?,
        addresses: load.map(|load| (load, number(program, "entry").unwrap_or(load))),
        initrd: image("ramdisk")?.map(|it| data(file, it)).transpose()?,
    })
}

/// An image's bytes, which are in the tree or after it.
fn data(file: &Bytes, image: &DeviceTreeNode) -> Result<Bytes> {
    let outside = || {
        let tree_size = u32::from_be_bytes(*file.get(4..)?.first_chunk()?);
        let after_tree = |offset: u64| offset.checked_add(u64::from(tree_size).next_multiple_of(4));
        let offset =
            number(image, "data-position").or_else(|| after_tree(number(image, "data-offset")?));
        part(file, offset?, number(image, "data-size")?)
    };
    let damaged = |how| format!("is a damaged FIT image: `{}` {how}", Node::name(image));
    let inside = image.property("data").map(|it| it.value().to_vec().into());
    let data: Bytes = (inside.or_else(outside)).with_context(|| damaged("is cut short"))?;
    for hash in image.children() {
        let sum = match text(hash, "algo").as_deref() {
            Some("crc32") => crc32fast::hash(&data).to_be_bytes().to_vec(),
            Some("sha256") => Sha256::digest(&data).to_vec(),
            _ => continue,
        };
        let is_right = hash.property("value").is_none_or(|it| it.value() == sum);
        ensure!(is_right, damaged("has a wrong hash"));
    }
    Ok(data)
}

fn child<'a>(node: &'a DeviceTreeNode, name: &str) -> Option<&'a DeviceTreeNode> {
    node.children().find(|child| Node::name(*child) == name)
}

/// The first string of a property, made safe to print.
fn text(node: &DeviceTreeNode, name: &str) -> Option<String> {
    let property = node.property(name)?;
    let first = property.value().split(|&byte| byte == 0).next()?;
    Some(first.escape_ascii().to_string())
}

/// A property of one or two cells.
fn number(node: &DeviceTreeNode, name: &str) -> Option<u64> {
    let property = node.property(name)?;
    let bytes = Some(property.value()).filter(|bytes| matches!(bytes.len(), 4 | 8))?;
    Some(
        bytes
            .iter()
            .fold(0, |high, &byte| high << 8 | u64::from(byte)),
    )
}
