//! `<ram>`: a further bank of a guest's RAM.

use septum_board::extent::Extent;
use septum_protocols::config::MAX_BANKS;
use septum_source::kind::{NUMBER, SIZE};
use septum_source::{Diagnostics, Element, Field, Shape, Spanned};

use super::pages::{page_address, page_size};

pub static RAM: Shape = Shape {
    name: "Ram",
    about: "A further bank of the guest's RAM.",
    attributes: &[
        Field::required("base", NUMBER).about("Where the guest sees it."),
        Field::required("size", SIZE).about("Its size, such as 1GiB."),
    ],
    ..Shape::EMPTY
};

/// Reads the `<ram>` elements of a partition.
pub fn read(partition: Element, report: &mut Diagnostics) -> Vec<Spanned<Extent>> {
    let named = |name| partition.elements().filter(move |it| it.name() == name);
    if let Some((bank, firmware)) = named("ram").zip(named("firmware")).next() {
        report
            .error(
                bank.span(),
                "a partition with <firmware> has one bank of RAM",
            )
            .also(firmware.span(), "its firmware is here");
    } else if let Some(bank) = named("ram").nth(MAX_BANKS) {
        let message = format!("a partition may have at most {MAX_BANKS} <ram> elements");
        report.error(bank.span(), message);
    }
    let bank = |element: Element| {
        element.check_attributes(report);
        element.children(report);
        let base = element.get("base", page_address, report);
        let size = element.get("size", page_size, report)?;
        Some(Spanned {
            value: Extent::new(base?.value, size.value),
            span: element.span(),
        })
    };
    named("ram").take(MAX_BANKS).filter_map(bank).collect()
}
