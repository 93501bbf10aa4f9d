//! `dma` and `stream_id` of a `<device>`.

use septum_board::Board;
use septum_board::dma::Master;
use septum_source::kind::Kind;
use septum_source::{Diagnostics, Element, Span, Spanned, value};

/// Whether an IOMMU confines the device, if it does DMA.
const MODES: [(&str, Option<bool>); 3] = [
    ("protected", Some(true)),
    ("unprotected", Some(false)),
    ("false", None),
];
pub const DMA: Kind = Kind::one_of("dma", &MODES);

/// What a `<device>` says of DMA.
#[derive(Clone, Copy)]
pub struct Stated {
    /// Where it says `dma="unprotected"`.
    pub unprotected: Option<Span>,
    pub stream: Option<Spanned<u32>>,
    protected: bool,
}

impl Stated {
    pub fn read(element: Element, board: &Board, report: &mut Diagnostics) -> Self {
        let mode = Self::read_mode(element, report);
        let stream = element.get("stream_id", |text| stream(text, board), report);
        Self { stream, ..mode }
    }

    /// The same, for an element that has only `dma`.
    pub fn read_mode(element: Element, report: &mut Diagnostics) -> Self {
        // `false` is the same as saying nothing, so an error does not offer it.
        let dma =
            |text: &str| value::choice(&MODES)(text).or_else(|_| value::choice(&MODES[..2])(text));
        let dma = element.get("dma", dma, report);
        Self {
            unprotected: (dma.filter(|dma| dma.value == Some(false))).map(|dma| dma.span),
            protected: dma.is_some_and(|dma| dma.value == Some(true)),
            stream: None,
        }
    }

    /// How a device that the file describes does DMA, if it does.
    pub fn master(self) -> Option<Master> {
        let does_dma = self.protected || self.unprotected.is_some() || self.stream.is_some();
        does_dma.then_some(Master {
            stream: self.stream.map(|stream| stream.value),
            busy: None,
        })
    }
}

fn stream(text: &str, board: &Board) -> Result<u32, String> {
    let number = value::number(text)?;
    match board.iommu.as_ref().map(|iommu| iommu.streams) {
        None => Err(format!("`{}` has no IOMMU", board.name)),
        Some(streams) if number >= streams.into() => {
            Err(format!("the IOMMU's streams end at {:#x}", streams - 1))
        }
        Some(_) => Ok(number as u32),
    }
}
