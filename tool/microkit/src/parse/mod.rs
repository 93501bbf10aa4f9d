//! From XML elements to a [`System`]. Rules that also bind generated systems are left to `check`.

mod domains;
mod pd;
mod reader;
mod region;

use septum_source::{Diagnostics, Element};

use crate::{Channel, End, SearchPath, System};
use reader::Reader;

/// The children of `<system>` that Microkit knows.
pub const ELEMENTS: &[&str] = &[
    "memory_region",
    "protection_domain",
    "channel",
    "domains",
    "io_address_space",
];

/// Which spellings [`parse`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Exactly those of Microkit's tool. What that tool overlooks draws a warning.
    Microkit,
    /// Those of `<partition>` too: `16MiB`, and spaces round values. Nothing is overlooked.
    Septum,
}

/// Reads those of `elements` that are in [`ELEMENTS`].
///
/// After an error the result has as much as could be read, so that checking it finds other
/// mistakes rather than echoes of that one.
pub fn parse(
    elements: &[Element],
    dialect: Dialect,
    search: &SearchPath,
    report: &mut Diagnostics,
) -> System {
    let mut reader = Reader {
        dialect,
        search,
        report,
    };
    let mut system = System::default();
    for &element in elements {
        let domains = system
            .domains
            .as_ref()
            .filter(|all| !all.domains.is_empty());
        match (element.name(), domains) {
            ("memory_region", _) => system.regions.extend(reader.region(element)),
            ("protection_domain", _) => {
                system
                    .pds
                    .extend(reader.pd(element, false, domains.is_some()))
            }
            ("channel", _) => system.channels.extend(reader.channel(element)),
            ("domains", None) => system.domains = Some(reader.domains(element)),
            ("domains", Some(first)) => {
                reader
                    .report
                    .error(element.span(), "<system> may have only one <domains>")
                    .also(first.span, "the first is here");
            }
            ("io_address_space", _) => reader.x86_only(element),
            _ => {}
        }
    }
    system
}

impl Reader<'_> {
    fn channel(&mut self, element: Element) -> Option<Channel> {
        element.allow(&[], self.report);
        let [a, b] = self.children(element, &["end"])[..] else {
            self.report
                .error(element.span(), "a <channel> must have exactly two <end>s");
            return None;
        };
        let (a, b) = (self.end(a), self.end(b));
        Some(Channel {
            ends: [a?, b?],
            span: Some(element.span()),
        })
    }

    fn end(&mut self, element: Element) -> Option<End> {
        self.leaf(element, &["pd", "id", "pp", "notify", "setvar_id"]);
        let pd = self.required(element, "pd", Dialect::text);
        let id = self.required(element, "id", Dialect::decimal);
        let pp = self
            .optional(element, "pp", Dialect::boolean)
            .unwrap_or(false);
        let notify = self
            .optional(element, "notify", Dialect::boolean)
            .unwrap_or(true);
        let setvar_id = self.optional(element, "setvar_id", Dialect::text);
        Some(End {
            pd: pd?,
            id: id?,
            pp,
            notify,
            setvar_id,
            span: Some(element.span()),
        })
    }
}
