//! `pci`, `id`, `bars`, `pin` and `msi` of a `<device>`.

use septum_board::dma::Master;
use septum_board::extent::{ADDRESS_LIMIT, Extent};
use septum_board::pci::Function;
use septum_board::{Board, Device};
use septum_source::kind::Kind;
use septum_source::{Diagnostics, Element, Spanned, value};

const PINS: [(&str, Option<u32>); 5] = [
    ("A", Some(0)),
    ("B", Some(1)),
    ("C", Some(2)),
    ("D", Some(3)),
    ("none", None),
];
pub const PIN: Kind = Kind::one_of("pin", &PINS);
/// The most bridges on the way to a function.
const DEEPEST: usize = 4;

/// What is left to settle of a function once all are known.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    /// If the system file names it: whether each of its BARs goes in the high window.
    pub is_high: Option<Vec<bool>>,
    /// The number of its messages.
    pub messages: Option<Spanned<u32>>,
}

fn hexadecimal(text: &str, most: u32) -> Option<u32> {
    let is_digits = text.chars().all(|c| c.is_ascii_hexdigit());
    u32::from_str_radix(text, 16)
        .ok()
        .filter(|&number| is_digits && number <= most)
}

/// A slot and a function for each bus on the way.
fn path(text: &str) -> Result<Vec<u8>, String> {
    let step = |step: &str| {
        let (slot, function) = step.split_once('.')?;
        Some((hexadecimal(slot, 0x1f)? << 3 | hexadecimal(function, 7)?) as u8)
    };
    // `lspci` puts the bus first.
    let steps = text
        .trim()
        .trim_start_matches("0000:")
        .strip_prefix("00:")
        .unwrap_or(text.trim());
    let steps = steps.split('/').map(step).collect::<Option<Vec<_>>>();
    steps.filter(|steps| steps.len() <= DEEPEST + 1).ok_or_else(|| {
        format!("expected SLOT.FUNCTION in hexadecimal, such as `06.1`; behind up to {DEEPEST} bridges, theirs first, as in `1c.0/00.0`")
    })
}

fn identity(text: &str) -> Result<[u16; 2], String> {
    let (vendor, device) = text.trim().split_once(':').unwrap_or_default();
    let both = hexadecimal(vendor, 0xfffe).zip(hexadecimal(device, 0xffff));
    (both.map(|(vendor, device)| [vendor as u16, device as u16]))
        .ok_or_else(|| "expected VENDOR:DEVICE in hexadecimal, as `lspci -n` prints them".into())
}

/// Each BAR's number, its size, and whether it goes in the high window.
fn bars(text: &str) -> Result<Vec<(usize, u64, bool)>, String> {
    const FORM: &str = "expected NUMBER:SIZE for each memory BAR from 0 to 5, in rising order, such as `0:16KiB 2:8GiB:high`";
    let mut all = Vec::new();
    for bar in text.split([' ', ',']).filter(|bar| !bar.is_empty()) {
        let (bar, is_high) = bar
            .strip_suffix(":high")
            .map_or((bar, false), |bar| (bar, true));
        let (number, size) = bar.split_once(':').ok_or(FORM)?;
        let size = value::size(size)?;
        if !size.is_power_of_two() || !(16..ADDRESS_LIMIT).contains(&size) {
            return Err(format!(
                "a BAR's size is a power of two from 16 bytes up, and not {size:#x}"
            ));
        }
        all.push((hexadecimal(number, 5).ok_or(FORM)? as usize, size, is_high));
    }
    (!all.is_empty() && all.is_sorted_by(|a, b| a.0 < b.0))
        .then_some(all)
        .ok_or_else(|| FORM.into())
}

/// The function that an element with `pci` names. Its registers have no address yet.
pub fn function(
    element: Element,
    board: &Board,
    report: &mut Diagnostics,
) -> Option<(Device, Vec<bool>)> {
    let steps = element.get("pci", path, report);
    let (id, listed) = (
        element.need("id", identity, report),
        element.get("bars", bars, report),
    );
    let pin = element.get("pin", value::choice(&PINS), report);
    let (
        Spanned {
            value: mut behind,
            span,
        },
        [vendor, model],
    ) = (steps?, id?.value);
    let Some(bus) = board.pci.as_ref().filter(|pci| pci.window.is_some()) else {
        let message = format!(
            "`{}` has no `pci.window` for the BARs of a function",
            board.name
        );
        report.error(span, message);
        return None;
    };
    let is_twin = |it: &&Device| {
        (it.pci.as_ref()).is_some_and(|it| [it.vendor, it.device] == [vendor, model])
    };
    let twin = board.devices.values().find(is_twin);
    let of_twin = |twin: &Device| {
        let numbers = twin.pci.iter().flat_map(|it| &it.bars);
        Vec::from_iter(
            numbers
                .zip(&twin.regs)
                .map(|(&bar, regs)| (bar, regs.size, false)),
        )
    };
    let bars = match (listed, twin) {
        (None, Some(twin)) => of_twin(twin),
        (Some(listed), _) => listed.value,
        (None, None) => element.need("bars", bars, report)?.value,
    };
    // What is known of a twin's registers holds only if they are laid out alike.
    let twin = twin.filter(|&twin| {
        of_twin(twin)
            .first()
            .is_some_and(|it| (it.0, it.1) == (bars[0].0, bars[0].1))
    });
    let turns: u32 = behind.iter().map(|&place| u32::from(place >> 3)).sum();
    let line = (pin.map_or(Some(0), |pin| pin.value))
        .zip(bus.irqs)
        .map(|(pin, irqs)| septum_board::Irq {
            irq: irqs[(turns + pin) as usize % 4],
            trigger: septum_board::Trigger::Level,
        });
    let place = u32::from(behind.pop()?);
    let device = Device {
        node: twin.map_or("pci", |it| &it.node).into(),
        compatible: twin.map(|it| it.compatible.clone()).unwrap_or_default(),
        regs: bars
            .iter()
            .map(|&(_, size, _)| Extent::new(0, size))
            .collect(),
        irqs: line.into_iter().collect(),
        dma: Some(Master {
            stream: None,
            busy: twin.and_then(|it| it.dma?.busy),
        }),
        quiesce: twin.map(|it| it.quiesce.clone()).unwrap_or_default(),
        pci: Some(Function {
            slot: place >> 3,
            function: place & 7,
            vendor,
            device: model,
            bars: bars.iter().map(|bar| bar.0).collect(),
            behind,
            ..Function::default()
        }),
        ..Device::default()
    };
    Some((device, bars.iter().map(|bar| bar.2).collect()))
}

/// The value of `msi`, for this device.
pub fn messages(
    element: Element,
    board: &Board,
    device: &Device,
    report: &mut Diagnostics,
) -> Option<Spanned<u32>> {
    let count = |text: &str| match value::number(text)? {
        _ if device.pci.is_none() => Err("only a PCI function sends messages".into()),
        _ if board.pci.iter().all(|pci| pci.msi.is_none())
            && board.interrupt_controller.aplic().is_none() =>
        {
            Err(format!("`{}` has no `pci.msi`", board.name))
        }
        count @ 1..=256 => Ok(count as u32),
        _ => Err(String::from("expected 1 to 256")),
    };
    element.get("msi", count, report)
}
