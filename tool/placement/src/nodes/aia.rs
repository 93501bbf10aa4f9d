//! The nodes of an APLIC's domain for S-mode, and of a guest's IMSIC files.

use anyhow::{Context, Result};
use dtoolkit::Node as _;
use dtoolkit::model::DeviceTreeNode;
use septum_board::Aplic;
use septum_board::extent::{Extent, PAGE};
use septum_device_tree::cell;

use super::riscv::{SUPERVISOR_EXTERNAL, find, is, remove};
use super::writer::{Build, CONTROLLER, Cells, EMPTY, Phandles};

const APLIC: [&str; 2] = ["riscv,aplic"; 2];
const IMSICS: [&str; 2] = ["riscv,imsics"; 2];

/// Adds the domain, as yet with no files, and returns its path.
pub fn aplic(root: &mut DeviceTreeNode, aplic: &Aplic, cells: Cells) -> Result<String> {
    Ok(root
        .at("interrupt-controller", &[aplic.supervisor_domain], cells)?
        .set("compatible", APLIC[0])
        .set("interrupt-controller", EMPTY)
        .set("#interrupt-cells", 2u32)
        .set("#address-cells", 0u32)
        .set("riscv,num-sources", aplic.lines - 1)
        .set("phandle", CONTROLLER)
        .path())
}

/// Replaces all files, and the domain for M-mode, by the files of some harts. Each has the phandle of
/// its own controller. Returns the phandle of the domain that is left.
pub fn files(
    root: &mut DeviceTreeNode,
    aplic: &Aplic,
    harts: &[(usize, u32)],
    cells: Cells,
    phandles: &mut Phandles,
) -> Result<u32> {
    remove(root, &|node| {
        is(node, IMSICS) || is(node, APLIC) && node.property("riscv,children").is_some()
    });
    let domain = find(root, APLIC).context("it has no APLIC")?;
    let [own, parent] =
        ["phandle", "msi-parent"].map(|name| cell(domain, name).unwrap_or_else(|| phandles.take()));
    domain.set("phandle", own).set("msi-parent", parent);
    let pages = Vec::from_iter(harts.iter().map(|&(hart, _)| aplic.files_of(hart)));
    let lines = harts
        .iter()
        .flat_map(|&(_, phandle)| [phandle, SUPERVISOR_EXTERNAL]);
    // With the board's own widths, a guest finds each hart's real index in its file's address.
    root.at("interrupt-controller", &pages, cells)?
        .set("compatible", IMSICS[0])
        .set("interrupt-controller", EMPTY)
        .set("#interrupt-cells", 0u32)
        .set("msi-controller", EMPTY)
        .set("#msi-cells", 0u32)
        .set("interrupts-extended", Vec::from_iter(lines))
        .set("riscv,num-ids", aplic.identities)
        .set("riscv,guest-index-bits", aplic.guest_index_bits)
        .set("riscv,hart-index-bits", aplic.hart_bits)
        .set("phandle", parent);
    // Septum's own host bridge is there before the files are.
    let bridges = root
        .children_mut()
        .filter(|node| node.property("septum,messages").is_some());
    bridges.for_each(|bridge| {
        _ = bridge
            .set("msi-parent", parent)
            .remove_property("septum,messages")
    });
    Ok(own)
}

/// Adds the virtual files of a partition's firmware. `lines` has a phandle and a cause for each hart.
pub fn machine_files(
    root: &mut DeviceTreeNode,
    aplic: &Aplic,
    lines: Vec<u32>,
    cells: Cells,
) -> Result<()> {
    let size = (lines.len() as u64 / 2).next_power_of_two() * PAGE;
    root.at(
        "interrupt-controller",
        &[Extent::new(aplic.machine_files, size)],
        cells,
    )?
    .set("compatible", IMSICS[0])
    .set("interrupt-controller", EMPTY)
    .set("#interrupt-cells", 0u32)
    .set("interrupts-extended", lines)
    .set("riscv,num-ids", 63u32);
    Ok(())
}
