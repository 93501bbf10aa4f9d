//! `<update>`.

use std::time::Duration;

use septum_protocols::wiring::broker::SLOT_STRIDE;
use septum_source::kind::{NUMBER, SIZE, TEXT, TIME};
use septum_source::{Diagnostics, Element, Field, Shape, Spanned, value};

use super::pages::page_size;

pub static UPDATE: Shape = Shape {
    name: "Update",
    about: "Lets a manager replace the guest with a signed one.",
    attributes: &[
        Field::required("key", TEXT)
            .about("The public Ed25519 key that payloads are signed with, in PEM."),
        Field::required("size", SIZE).about("The size of the largest payload."),
        Field::required("confirm", TIME)
            .about("The time that a new guest has to confirm that it works."),
        Field::optional("version", NUMBER).about("That of the guest in the image; 0 by default."),
    ],
    ..Shape::EMPTY
};

/// An `<update>`.
pub struct Update {
    /// The path of the public key.
    pub key: Spanned<String>,
    /// The size of each of its two slots.
    pub size: Spanned<u64>,
    /// How long a trial may last.
    pub confirm: Duration,
    /// The version of the guest that the file names.
    pub version: u64,
}

pub fn read(element: Element, report: &mut Diagnostics) -> Option<Update> {
    element.check_attributes(report);
    element.children(report);
    let size = |text| match page_size(text)? {
        size @ ..=SLOT_STRIDE => Ok(size),
        _ => Err(format!("it is at most {}", value::format_size(SLOT_STRIDE))),
    };
    let sensible = Duration::from_millis(20)..=Duration::from_secs(3600);
    let confirm = |text| match value::time(text)? {
        time if sensible.contains(&time) => Ok(time),
        _ => Err("it must be from 20ms to 3600s".to_owned()),
    };
    let key = element.get("key", value::non_empty, report);
    let (size, confirm) = (
        element.get("size", size, report),
        element.get("confirm", confirm, report),
    );
    let version = element.get("version", value::number, report);
    Some(Update {
        key: key?,
        size: size?,
        confirm: confirm?.value,
        version: version.map_or(0, |it| it.value),
    })
}
