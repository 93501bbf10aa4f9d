//! Draws a board's main latencies as an SVG image: for `septum bench --chart`, and for the manual.

#![forbid(unsafe_code)]

/// Finds a number by its group, figure and column.
pub type Lookup<'a> = &'a dyn Fn(&str, &str, &str) -> Option<i64>;

/// Each panel's title, group and figure.
const PANELS: [(&str, &str, &str); 4] = [
    (
        "Device interrupt to its handler",
        "interrupts",
        "device_latency",
    ),
    (
        "Urgent interrupt in a storm, worst case",
        "priority",
        "storm_latency_max",
    ),
    ("Interrupt to another core", "ipi", "latency"),
    ("Doorbell to another partition", "doorbell", "latency"),
];
/// The bars, from the top: a column, its label and its colour. A star marks a peer.
const BARS: [(&str, &str, &str); 8] = [
    ("bare", "no hypervisor", OTHERS),
    ("opensbi", "no hypervisor", OTHERS),
    ("direct", "Septum direct", OURS),
    ("fast", "Septum fast", OURS),
    ("checked", "Septum checked", OURS),
    ("bao", "Bao 2.0 *", OTHERS),
    ("xen", "Xen 4.20", OTHERS),
    ("libvmm", "seL4 + libvmm *", OTHERS),
];

/// The group that measures Xen, and Septum once more beside it.
const LIVE_PEER: &str = "xen";

const MARGIN: i64 = 24;
const PANEL_WIDTH: i64 = 416;
const LABELS: i64 = 120;
const LONGEST_BAR: i64 = 230;
const ROW: i64 = 24;
const INK: &str = "#1f2328";
const FAINT: &str = "#59636e";
const OURS: &str = "#1f6feb";
const OTHERS: &str = "#afb8c1";

struct Bar {
    label: &'static str,
    value: i64,
    is_ours: bool,
}

fn text(x: i64, y: i64, style: &str, text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x}\" y=\"{y}\" {style}>{text}</text>\n")
}

/// A count, with a comma before each three digits.
pub fn with_commas(value: i64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", with_commas(value / 1000), value % 1000),
    }
}

/// A panel whose title is at `x` and `y`. A bar of `longest` fills it.
fn panel(x: i64, y: i64, title: &str, bars: &[Bar], longest: i64) -> String {
    let mut svg = text(x, y, &format!("fill=\"{INK}\" font-weight=\"bold\""), title);
    for (row, bar) in (1..).zip(bars) {
        let (left, line) = (x + LABELS, y + row * ROW);
        let width = (bar.value * LONGEST_BAR / longest).max(1);
        let (fill, ink) = match bar.is_ours {
            true => (OURS, format!("fill=\"{INK}\"")),
            false => (OTHERS, format!("fill=\"{FAINT}\"")),
        };
        svg += &text(x, line, &ink, bar.label);
        svg += &format!(
            "<rect x=\"{left}\" y=\"{}\" width=\"{width}\" height=\"16\" fill=\"{fill}\"/>\n",
            line - 13
        );
        svg += &text(left + width + 6, line, &ink, &with_commas(bar.value));
    }
    svg
}

/// The panels that have a bar of Septum's own benchmark.
fn panels(lookup: Lookup) -> Vec<(&'static str, Vec<Bar>)> {
    let panel = |(title, group, figure)| {
        let bar = |(column, label, colour)| {
            Some(Bar {
                label,
                value: lookup(group, figure, column)
                    .or_else(|| lookup(LIVE_PEER, figure, column))?,
                is_ours: colour == OURS,
            })
        };
        let bars = Vec::from_iter(BARS.into_iter().filter_map(bar));
        let is_measured = bars.iter().any(|bar| !bar.label.ends_with('*'));
        is_measured.then_some((title, bars))
    };
    PANELS.into_iter().filter_map(panel).collect()
}

/// The image, unless there is nothing to draw. `kernel` and `board` go in its heading.
pub fn draw(kernel: &str, board: &str, lookup: Lookup) -> Option<String> {
    let panels = Some(panels(lookup)).filter(|panels| !panels.is_empty())?;
    let bars = || panels.iter().flat_map(|(_, bars)| bars);
    let longest = bars().map(|bar| bar.value).max().unwrap_or(0).max(1);

    let heading = format!("Latency in instructions: {kernel} on {board}. Fewer is better.");
    let mut body = text(
        MARGIN,
        34,
        &format!("fill=\"{INK}\" font-size=\"17\""),
        &heading,
    );
    let mut y = 72;
    for pair in panels.chunks(2) {
        for (column, (title, bars)) in (0..).zip(pair) {
            body += &panel(MARGIN + column * PANEL_WIDTH, y, title, bars, longest);
        }
        let rows = pair.iter().map(|(_, bars)| bars.len()).max().unwrap_or(0);
        y += (rows as i64 + 1) * ROW + 16;
    }
    let mut footnote = "Counted in QEMU, which has no caches or pipelines.".to_owned();
    if bars().any(|bar| bar.label.ends_with('*')) {
        footnote += " * Recorded in a separate run, by the same method.";
    }
    body += &text(
        MARGIN,
        y - 4,
        &format!("fill=\"{FAINT}\" font-size=\"12\""),
        &footnote,
    );
    let (width, height) = (2 * (MARGIN + PANEL_WIDTH) - MARGIN, y + 16);
    Some(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"13\">\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"6\" fill=\"#ffffff\"/>\n{body}</svg>\n"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_to_scale_and_a_name_stays_text() {
        let lookup = |group: &str, _: &str, column: &str| match (group, column) {
            ("ipi", "bare") => Some(500),
            ("ipi", "fast") => Some(1000),
            _ => None,
        };
        let svg = draw("seL4", "<a&b>", &lookup).unwrap();
        assert!(svg.contains("width=\"115\"") && svg.contains("width=\"230\""));
        assert!(svg.contains(">1,000<") && !svg.contains("Septum checked"));
        assert!(svg.contains("on &lt;a&amp;b>."));
    }

    #[test]
    fn peers_alone_make_no_chart() {
        assert!(draw("seL4", "a", &|_, _, column| (column == "bao").then_some(1)).is_none());
    }
}
