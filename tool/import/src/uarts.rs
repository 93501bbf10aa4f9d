//! The `uart` tables of the UARTs that Septum has no code for. The registers are those that Linux's
//! driver for each uses.

use super::tree::Node;

/// Vendors' names for a 16550, and the `reg-shift` and `reg-io-width` that each has by default.
const NS16550: [(&str, u32, u32); 13] = [
    ("snps,dw-apb-uart", 0, 1),
    ("ti,am654-uart", 2, 4),
    ("mediatek,mt6577-uart", 2, 4),
    ("nvidia,tegra20-uart", 2, 4),
    ("brcm,bcm2835-aux-uart", 2, 4),
    ("brcm,bcm7271-uart", 2, 4),
    ("marvell,armada-38x-uart", 0, 1),
    ("intel,xscale-uart", 0, 1),
    ("ns16550a", 0, 1),
    ("ns16550", 0, 1),
    ("ns16750", 0, 1),
    ("ns16850", 0, 1),
    ("ns8250", 0, 1),
];

const OTHERS: [(&[&str], &str); 7] = [
    (
        &["fsl,imx6q-uart", "fsl,imx21-uart"],
        "width = 4
send = 0x40
receive = 0
room = { offset = 0xb4, clear = 0x10 }
input = { offset = 0x98, set = 1 }
idle = { offset = 0x98, set = 8 }
switch_on = { offset = 0x84, value = 7, keep = 0xffff }
start = [{ offset = 0x90, value = 1, keep = 0xffc0 }, { offset = 0x8c, value = 0, keep = 0xfc00 }, { offset = 0x80, value = 0x201 }]
",
    ),
    (
        &["fsl,imx7ulp-lpuart", "fsl,imx8qxp-lpuart", "fsl,imx8ulp-lpuart"],
        "width = 4
send = 0x1c
receive = 0x1c
room = { offset = 0x14, set = 0x80_0000 }
input = { offset = 0x28, clear = 0x40_0000 }
idle = { offset = 0x14, set = 0x40_0000 }
switch_on = { offset = 0x18, value = 0xc_0000, keep = 0xffff }
start = [{ offset = 0x2c, value = 0, keep = 0xffff }, { offset = 0x18, value = 0x2c_0000, keep = 0xffff }]
acknowledge = { offset = 0x14, value = 0x8_0000, keep = 0x3e00_0000 }
",
    ),
    (
        &["amlogic,meson-gx-uart", "amlogic,meson-ao-uart", "amlogic,meson-s4-uart", "amlogic,meson-a1-uart"],
        "width = 4
send = 0
receive = 4
room = { offset = 0xc, clear = 0x20_0000 }
input = { offset = 0xc, clear = 0x10_0000 }
idle = { offset = 0xc, set = 0x40_0000, clear = 0x200_0000 }
switch_on = { offset = 8, value = 0x3000, keep = 0xe7ff_ffff }
start = [{ offset = 0x10, value = 1, keep = 0xffff_ff00 }, { offset = 8, value = 0x800_0000, keep = 0xffff_ffff }]
",
    ),
    (
        &["sifive,uart0"],
        "width = 4
send = 0
receive = 4
room = { offset = 0, clear = 0x8000_0000 }
input = { offset = 4, clear = 0x8000_0000 }
idle = { offset = 0x14, set = 1 }
switch_on = { offset = 8, value = 0x1_0001, keep = 2 }
start = [{ offset = 0xc, value = 1 }, { offset = 0x10, value = 2 }]
",
    ),
    (
        &["arm,sbsa-uart"],
        "width = 4
send = 0
receive = 0
room = { offset = 0x18, clear = 0x20 }
input = { offset = 0x18, clear = 0x10 }
idle = { offset = 0x18, clear = 8 }
start = [{ offset = 0x38, value = 0x50 }]
",
    ),
    (
        &["samsung,exynos4210-uart", "samsung,exynos5433-uart", "samsung,exynos850-uart"],
        "width = 4
send = 0x20
receive = 0x24
room = { offset = 0x18, clear = 0x100_0000 }
input = { offset = 0x18, set = 0x1ff }
idle = { offset = 0x10, set = 4 }
start = [{ offset = 4, value = 0x85, keep = 0xffff_fff0 }, { offset = 0x38, value = 0xe }]
acknowledge = { offset = 0x30, value = 1 }
",
    ),
    (
        &["fsl,ls1028a-lpuart"],
        "width = 4
send = 0xc
receive = 0xc
room = { offset = 4, set = 0x80_0000 }
input = { offset = 0x18, clear = 0x40_0000 }
idle = { offset = 4, set = 0x40_0000 }
switch_on = { offset = 8, value = 0xc_0000, keep = 0xffff }
start = [{ offset = 0x1c, value = 0, keep = 0xffff }, { offset = 8, value = 0x2c_0000, keep = 0xffff }]
acknowledge = { offset = 4, value = 0x8_0000, keep = 0x3e00_0000 }
",
    ),
];

fn ns16550(node: &Node) -> Option<String> {
    let &(_, shift, width) = NS16550.iter().find(|(name, ..)| node.is(&[name]))?;
    let shift = Some(node.cell("reg-shift").unwrap_or(shift)).filter(|&shift| shift <= 4)?;
    let width = node.cell("reg-io-width").unwrap_or(width);
    if !matches!((width, shift), (1, _) | (4, 2..))
        || node.has("big-endian")
        || node.has("reg-offset")
    {
        return None;
    }
    let [interrupts, modem, status] = [1, 4, 5].map(|register| format!("{:#x}", register << shift));
    // A Tegra has a bit of its own for the timeout of input.
    let on_input = if node.is(&["nvidia,tegra20-uart"]) {
        "0x11"
    } else {
        "1"
    };
    Some(format!(
        "width = {width}
send = 0
receive = 0
room = {{ offset = {status}, set = 0x20 }}
input = {{ offset = {status}, set = 1 }}
idle = {{ offset = {status}, set = 0x40 }}
start = [{{ offset = {modem}, value = 0xb }}, {{ offset = {interrupts}, value = {on_input} }}]
"
    ))
}

/// The table for a node, if its registers have room for what that names.
pub fn table(node: &Node) -> Option<String> {
    let other = || Some(OTHERS.iter().find(|(names, _)| node.is(names))?.1.into());
    let text = ns16550(node).or_else(other)?;
    let uart: septum_board::uart::Description = toml::from_str(&text).ok()?;
    uart.check(node.regs[0]).is_ok().then_some(text)
}
