//! From XML elements to a [`System`]. Rules that also bind generated systems are left to `check`.

mod dialect;
mod domains;
mod grammar;
mod pd;
mod reader;
mod region;

pub use dialect::Dialect;
pub use grammar::{PD, SYSTEM};
use reader::Reader;
use septum_source::{Diagnostics, Element};

use crate::{Channel, End, SearchPath, System};

/// Reads those of `elements` that are children of [`SYSTEM`].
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
        element.check_attributes(self.report);
        let [a, b] = self.children(element)[..] else {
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
        self.leaf(element);
        let pd = self.get(element, "pd", Dialect::text);
        let id = self.get(element, "id", Dialect::decimal);
        let pp = self.get(element, "pp", Dialect::boolean).unwrap_or(false);
        let notify = self
            .get(element, "notify", Dialect::boolean)
            .unwrap_or(true);
        let setvar_id = self.get(element, "setvar_id", Dialect::text);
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
