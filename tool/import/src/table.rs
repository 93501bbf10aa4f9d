//! A device's table in the board file.

use std::collections::BTreeMap;

use septum_board::node::{Node, Property, Reference};
use septum_board::{Board, Device, Irq, Trigger};

use super::notation::{hex, list, quoted, range};

pub fn irq(Irq { irq, trigger }: Irq) -> String {
    let trigger = match trigger {
        Trigger::Edge => "edge",
        Trigger::Level => "level",
    };
    format!("{{ irq = {irq}, trigger = \"{trigger}\" }}")
}

fn strings(texts: &[String]) -> String {
    list(texts.iter().map(|text| quoted(text)))
}

fn numbers(cells: &[impl ToString]) -> String {
    list(cells.iter().map(ToString::to_string))
}

fn reference(Reference { to, cells }: &Reference) -> String {
    match cells[..] {
        [] => format!("{{ to = {} }}", quoted(to)),
        _ => format!("{{ to = {}, cells = {} }}", quoted(to), numbers(cells)),
    }
}

/// A key, in quotes if it needs them.
fn key(name: &str) -> String {
    match name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        true => name.into(),
        false => quoted(name),
    }
}

/// The tables below `path` that hold a node's contents.
pub fn contents(
    path: &str,
    properties: &BTreeMap<String, Property>,
    children: &BTreeMap<String, Node>,
) -> String {
    let mut text = format!("[{path}.properties]\n");
    for (name, value) in properties {
        let value = match value {
            Property::Flag(flag) => flag.to_string(),
            Property::Cell(number) => number.to_string(),
            Property::Cells(cells) => numbers(cells),
            Property::Text(text) => quoted(text),
            Property::Texts(texts) if texts.len() == 1 => quoted(&texts[0]),
            Property::Texts(texts) => strings(texts),
            Property::References(all) => list(all.iter().map(reference)),
            Property::Bytes { bytes } => format!("{{ bytes = {} }}", numbers(bytes)),
        };
        text += &format!("{} = {value}\n", key(name));
    }
    for (name, child) in children {
        text += &contents(
            &format!("{path}.children.{}", key(name)),
            &child.properties,
            &child.children,
        );
    }
    text
}

/// A device's table, with the body of its `uart`. It gets the `quiesce` writes of its twin on any of `boards`.
pub fn device(name: &str, device: &Device, uart: Option<&str>, boards: &[Board]) -> String {
    let mut table = format!("[devices.{name}]\nnode = {}\n", quoted(&device.node));
    table += &format!("compatible = {}\n", strings(&device.compatible));
    let twin = boards
        .iter()
        .flat_map(|board| board.devices.values())
        .find(|known| {
            known.compatible.first() == device.compatible.first()
                && known.uart() == device.uart()
                && (known.quiesce.iter()).all(|write| write.offset + 4 <= device.regs[0].size)
        });
    let writes = twin.iter().flat_map(|twin| &twin.quiesce).map(|write| {
        let (offset, value) = (hex(write.offset), hex(write.value.into()));
        format!("{{ offset = {offset}, value = {value} }}")
    });
    let dma = device.dma.map(|master| match master.stream {
        Some(id) => format!("{{ stream = {} }}", hex(id.into())),
        None => "{}".into(),
    });
    for (key, value) in [
        ("regs", list(device.regs.iter().copied().map(range))),
        ("irqs", list(device.irqs.iter().copied().map(irq))),
        ("clocks", strings(&device.clocks)),
        ("quiesce", list(writes)),
        ("dma", dma.unwrap_or_default()),
    ] {
        if !["", "[]"].contains(&value.as_str()) {
            table += &format!("{key} = {value}\n");
        }
    }
    table.extend(uart.map(|body| format!("[devices.{name}.uart]\n{body}")));
    if !device.properties.is_empty() || !device.children.is_empty() {
        table += &contents(
            &format!("devices.{name}"),
            &device.properties,
            &device.children,
        );
    }
    table
}
