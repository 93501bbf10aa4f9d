//! A board's UARTs: how the console drives one, and what guests see in its place.

use anyhow::{Result, ensure};
use septum_protocols::port::{self, MAX_START, Port};
use septum_protocols::uart::Kind;
use serde::Deserialize;

use crate::extent::{Extent, PAGE};
use crate::{Arch, Board, Device, Irq, Property, Trigger};

/// The kinds, for messages.
pub const KINDS: &str = "PL011, Cadence or 16550";
/// The `console` of a board that has no UART for it.
pub const NONE: &str = "none";
/// The clock of an emulated PL011 that stands in for another kind.
const CLOCK: (&str, u32) = ("emulated_uart_clk", 24_000_000);

/// A device's `uart`: see [`Port`].
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    width: u32,
    send: u32,
    receive: u32,
    room: Condition,
    input: Condition,
    idle: Condition,
    switch_on: Option<Write>,
    #[serde(default)]
    start: Vec<Write>,
    acknowledge: Option<Write>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Condition {
    offset: u32,
    #[serde(default)]
    set: u32,
    #[serde(default)]
    clear: u32,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    offset: u32,
    value: u32,
    #[serde(default)]
    keep: u32,
}

/// A board's `guest_uart`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) enum Shown {
    #[serde(rename = "pl011")]
    Pl011,
    #[serde(rename = "16550")]
    Ns16550,
}

impl Description {
    /// That of a kind that Septum knows.
    fn of(kind: Kind) -> Self {
        let layout = kind.layout();
        let (width, data) = (layout.width as u32, layout.data as u32);
        let says = |bits: u32| Condition {
            offset: layout.status as u32,
            set: bits & !layout.inverted,
            clear: bits & layout.inverted,
        };
        let write = |offset, value| Write {
            offset,
            value,
            keep: 0,
        };
        let (start, acknowledge) = match kind {
            // `UARTEN`, `TXE` and `RXE`; then the interrupts for input and for its timeout.
            Kind::Pl011 => (
                vec![
                    Write {
                        keep: !0,
                        ..write(0x30, 0x301)
                    },
                    write(0x38, 0x50),
                ],
                None,
            ),
            // No interrupt but that for a FIFO with one byte, whose status is sticky.
            Kind::Cadence => (
                vec![write(0xc, 0x3fff), write(0x20, 1), write(8, 1)],
                Some(write(0x14, 1)),
            ),
            // Many boards gate the interrupt with `OUT2`.
            Kind::Ns16550 | Kind::Ns16550Wide => {
                (vec![write(4 * width, 0xb), write(width, 1)], None)
            }
        };
        Self {
            width,
            send: data,
            receive: data,
            room: says(layout.can_send),
            input: says(layout.has_input),
            idle: says(layout.idle),
            switch_on: kind
                .wake_up()
                .map(|(offset, value)| write(offset as u32, value)),
            start,
            acknowledge,
        }
    }

    fn port(&self) -> Port {
        let condition = |Condition { offset, set, clear }| port::Condition { offset, set, clear };
        let write = |it: Option<Write>| {
            it.map_or_else(
                Default::default,
                |Write {
                     offset,
                     value,
                     keep,
                 }| port::Write {
                    offset,
                    value,
                    keep,
                },
            )
        };
        Port {
            width: self.width,
            send: self.send,
            receive: self.receive,
            room: condition(self.room),
            input: condition(self.input),
            idle: condition(self.idle),
            switch_on: write(self.switch_on),
            start: std::array::from_fn(|at| write(self.start.get(at).copied())),
            acknowledge: write(self.acknowledge),
        }
    }

    /// Checks it against the registers of its device.
    pub fn check(&self, regs: Extent) -> Result<()> {
        ensure!(matches!(self.width, 1 | 4), "`width` must be 1 or 4");
        ensure!(
            self.start.len() <= MAX_START,
            "`start` has at most {MAX_START} writes"
        );
        let conditions = [self.room, self.input, self.idle];
        ensure!(
            conditions
                .iter()
                .all(|it| it.set | it.clear != 0 && it.set & it.clear == 0),
            "`room`, `input` and `idle` each need bits to be `set` or `clear`, and none both"
        );
        ensure!(
            self.room.set.count_ones() <= 1,
            "`room.set` must be one bit"
        );
        let writes = self
            .start
            .iter()
            .chain(&self.switch_on)
            .chain(&self.acknowledge);
        let offsets = writes
            .map(|it| it.offset)
            .chain(conditions.map(|it| it.offset));
        for offset in offsets.chain([self.send, self.receive]).map(u64::from) {
            let (address, width) = (regs.base + offset, u64::from(self.width));
            ensure!(
                offset + width <= regs.size
                    && address % width == 0
                    && address / PAGE == regs.base / PAGE,
                "{offset:#x} is no register in the first page of its `regs`"
            );
        }
        Ok(())
    }
}

impl Device {
    /// The kind of UART that it is, if it is one that Septum knows, with an interrupt.
    pub fn uart(&self) -> Option<Kind> {
        let number = |name, default| match self.properties.get(name) {
            Some(Property::Cell(number)) => *number,
            Some(Property::Cells(numbers)) if numbers.len() == 1 => numbers[0],
            _ => default,
        };
        let kind = |compatible: &String| match compatible.as_str() {
            "arm,pl011" => Some(Kind::Pl011),
            "cdns,uart-r1p12" | "cdns,uart-r1p8" | "xlnx,xuartps" | "xlnx,zynqmp-uart" => {
                Some(Kind::Cadence)
            }
            "ns16550a" | "ns16550" => match (number("reg-shift", 0), number("reg-io-width", 1)) {
                (0, 1) => Some(Kind::Ns16550),
                (2, 4) => Some(Kind::Ns16550Wide),
                _ => None,
            },
            _ => None,
        };
        let kind = self.compatible.iter().find_map(kind);
        kind.filter(|_| !self.irqs.is_empty())
    }

    /// The same, as the number in a table, for a device that is known to be such a UART.
    pub fn uart_code(&self) -> u32 {
        self.uart().map_or(0, |kind| kind as u32)
    }

    /// How the console drives it, if it can.
    pub fn port(&self) -> Option<Port> {
        let described = self.uart.clone().filter(|_| !self.irqs.is_empty());
        Some(described.or(self.uart().map(Description::of))?.port())
    }
}

impl Board {
    /// The UART that the console takes by default, if the board has one.
    pub fn console_uart(&self) -> Option<&Device> {
        self.devices.get(&self.console)
    }

    /// The UART that guests see emulated.
    pub fn default_uart(&self) -> &Device {
        (self.stand_in.as_ref()).map_or_else(|| &self.devices[&self.console], |(_, uart)| uart)
    }

    /// Whether a device is that, or the real one in its place.
    pub fn is_default_uart(&self, device: &Device) -> bool {
        let mut both = self.console_uart().into_iter().chain([self.default_uart()]);
        both.any(|uart| uart.regs == device.regs)
    }

    /// Its label in their trees.
    pub fn default_uart_name(&self) -> &String {
        self.stand_in
            .as_ref()
            .map_or(&self.console, |(name, _)| name)
    }

    /// Gives guests a UART of a kind that a VMM emulates, unless the console's is one. It has the
    /// console's place and line, or else the last of the spare ones.
    pub(crate) fn add_stand_in(&mut self) -> Result<()> {
        let (name, base, irq) = match self.console_uart() {
            Some(real) if real.uart().is_some() && self.guest_uart.is_none() => return Ok(()),
            Some(real) => (self.console.clone(), real.regs[0].base, real.irqs[0].irq),
            None => {
                let spare = &mut self.spare;
                ensure!(
                    spare.irqs.count > 0,
                    "with no `console`, guests' UARTs need one of `spare.irqs`"
                );
                spare.irqs.count -= 1;
                spare.window.size -= PAGE;
                (
                    "emulated_uart".into(),
                    spare.window.end(),
                    spare.irqs.range().end,
                )
            }
        };
        let mut uart = Device {
            node: "serial".into(),
            irqs: vec![Irq {
                irq,
                trigger: Trigger::Level,
            }],
            ..Device::default()
        };
        let usual = if self.arch == Arch::Aarch64 {
            Shown::Pl011
        } else {
            Shown::Ns16550
        };
        let page = base - base % PAGE;
        let (models, size, (key, value)): (&[&str], _, _) = match self.guest_uart.unwrap_or(usual) {
            Shown::Pl011 => {
                self.clocks.insert(CLOCK.0.into(), CLOCK.1);
                uart.clocks = vec![CLOCK.0.into(); 2];
                let names = Property::Texts(vec!["uartclk".into(), "apb_pclk".into()]);
                (
                    &["arm,pl011", "arm,primecell"],
                    PAGE,
                    ("clock-names", names),
                )
            }
            Shown::Ns16550 => (
                &["ns16550a"],
                0x100,
                ("clock-frequency", Property::Cell(3_686_400)),
            ),
        };
        uart.compatible = models.iter().map(|&model| model.into()).collect();
        uart.regs = vec![Extent::new(page, size)];
        uart.properties.insert(key.into(), value);
        self.stand_in = Some((name, uart));
        Ok(())
    }
}
