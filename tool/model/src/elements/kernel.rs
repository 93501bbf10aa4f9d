//! `<kernel>`.

use septum_board::Board;
use septum_source::kind::{ANY, Kind, NUMBER, TEXT};
use septum_source::{Diagnostics, Element, Field, Shape, Spanned, value};

/// Whether a program is AArch32 code.
const STATES: [(&str, bool); 2] = [("aarch64", false), ("aarch32", true)];

pub static KERNEL: Shape = Shape {
    name: "Kernel",
    about: "A Linux Image or zImage, an ELF or a flat binary, which may be compressed, or in a uImage or FIT.",
    attributes: &[
        Field::required("path", TEXT).about("A file, or a built-in guest such as builtin:linux."),
        Field::optional("cmdline", ANY).about("The guest's command line."),
        Field::optional("load_addr", NUMBER).about("Where an Image or a flat binary goes."),
        Field::optional("entry", NUMBER).about("Where it starts."),
        Field::optional("state", Kind::one_of("state", &STATES))
            .about("On Arm: whether a flat binary is 64-bit code, as by default, or 32-bit."),
    ],
    ..Shape::EMPTY
};

/// Linux's `COMMAND_LINE_SIZE`, past which it cuts the line short in silence.
const LONGEST_CMDLINE: usize = 2047;

/// A `<kernel>`.
pub struct GuestKernel {
    /// A file, or `builtin:` and a name.
    pub path: Spanned<String>,
    /// The guest's command line.
    pub cmdline: Option<String>,
    /// Where an `Image` or a flat binary goes.
    pub load_addr: Option<Spanned<u64>>,
    /// Where it starts, in place of what its file says.
    pub entry: Option<Spanned<u64>>,
    /// Whether it is AArch32 code, if the file says.
    pub is_aarch32: Option<Spanned<bool>>,
}

/// Checks a guest's command line.
pub fn cmdline(text: &str) -> Result<String, String> {
    match text.trim() {
        text if text.len() > LONGEST_CMDLINE => Err(format!("it is over {LONGEST_CMDLINE} bytes")),
        text => Ok(text.to_owned()),
    }
}

pub fn read(element: Element, board: &Board, report: &mut Diagnostics) -> Option<GuestKernel> {
    element.check_attributes(report);
    element.children(report);
    let instruction = |text| match value::number(text)? {
        address if address % 4 == 0 => Ok(address),
        _ => Err("it must be a multiple of 4, one instruction".to_owned()),
    };
    let cmdline = element
        .get("cmdline", cmdline, report)
        .map(|line| line.value);
    let load_addr = element.get("load_addr", instruction, report);
    let entry = element.get("entry", instruction, report);
    let state = |text| match board.arch.has_32_bit_guests() {
        true => value::choice(&STATES)(text),
        false => Err(format!("a guest on {} has one state", board.family())),
    };
    let is_aarch32 = element.get("state", state, report);
    let path = element.get("path", value::non_empty, report)?;
    Some(GuestKernel {
        path,
        cmdline,
        load_addr,
        entry,
        is_aarch32,
    })
}
