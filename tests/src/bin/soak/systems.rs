//! A seed's system: hostile partitions of every kind, beside a neighbour that checks itself.

use std::fmt::Write;

use fastrand::Rng;
use septum_test_guests::signals::NEIGHBOUR_RAM;
use septum_tests::Platform;

/// A board, how many of its cores can run a guest, and the devices that a hostile guest may own.
type Board = (Platform, u32, &'static [&'static str]);

const fn like(platform: Platform, board: &'static str) -> Platform {
    Platform { board, ..platform }
}

/// QEMU's `edu` and Cadence timers are not among them, since random accesses to those harm QEMU itself.
const BOARDS: [Board; 12] = [
    (Platform::GICV2, 4, &["gpio0"]),
    (Platform::GICV3, 4, &["gpio0"]),
    (Platform::GICV3_SECURE, 4, &["gpio0"]),
    (Platform::PORTABLE, 4, &["gpio0"]),
    (Platform::ZCU102, 4, &["uart1"]),
    (like(Platform::GICV2, "raspi4b"), 4, &[]),
    (like(Platform::GICV3, "imx8mp_evk"), 4, &[]),
    (like(Platform::GICV3, "versal"), 2, &["uart1"]),
    (Platform::RISCV, 4, &[]),
    (Platform::AIA, 4, &[]),
    (Platform::ICICLE, 4, &["uart2"]),
    (Platform::GICV2_RESTLESS, 4, &["gpio0"]),
];

/// QEMU 10.0.2 gives this board no virtual interrupts.
pub fn is_direct_only(platform: Platform) -> bool {
    platform.board == "imx8mp_evk"
}

/// Where the guests are linked. On RISC-V they go anywhere.
const ARM_RAM: &str = "ram_base='0x4000_0000'";

pub struct System {
    pub platform: Platform,
    pub body: String,
    /// Whether each core has a thread of the host's. Otherwise they take turns, and the run repeats exactly.
    pub is_parallel: bool,
}

struct Maker {
    rng: Rng,
    platform: Platform,
    devices: Vec<&'static str>,
    /// How long the neighbour lasts, in periods of 2 ms.
    periods: u32,
}

impl Maker {
    /// `text` once in so many times.
    fn maybe(&mut self, times: u32, text: &str) -> String {
        let is_chosen = self.rng.u32(..times) == 0;
        String::from_iter(is_chosen.then(|| format!(" {text}")))
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    /// The device that the neighbour can drive, on a board that has such a one.
    fn device(&self) -> Option<(&'static str, u64)> {
        let has_one = self.platform.is_riscv() || self.platform.board.starts_with("qemu_virt");
        has_one.then(|| self.platform.device())
    }

    fn has_windows(&self) -> bool {
        !is_direct_only(self.platform)
            && !self.platform.portable
            && !self.platform.board.ends_with("aia")
    }

    /// It is not `direct` by choice, since it would then depend on the others' good will: see docs/threat-model.md.
    fn neighbour(&mut self) -> String {
        let periods = self.periods;
        let (delivery, ram) = match self.platform.is_riscv() {
            true => ("checked", format!("ram_base='{NEIGHBOUR_RAM:#x}'")),
            _ if is_direct_only(self.platform) => ("direct", ARM_RAM.into()),
            false => (self.pick(&["checked", "fast"]), ARM_RAM.into()),
        };
        let (device, _) = self.device().unwrap_or_default();
        format!(
            r#"<partition name="neighbour" cpus="0" memory="8MiB" critical="true" delivery="{delivery}" {ram}>
                 <kernel path="bystander.elf" cmdline="for {periods}"/>{device}
               </partition>"#
        )
    }

    fn vandal(&mut self, index: usize, cpus: &str, takes_turns: bool) -> String {
        let is_riscv = self.platform.is_riscv();
        let is_portable = self.platform.portable;
        let delivery = self.pick(match (is_riscv, takes_turns || is_portable) {
            (true, _) => &["checked", "direct"],
            _ if is_direct_only(self.platform) => &["direct"],
            (_, true) => &["checked", "fast"],
            _ => &["checked", "fast", "direct"],
        });
        let mut attributes = format!(
            "delivery='{delivery}' watchdog='{}ms' on_fault='restart'",
            self.periods / 3
        );
        // Without it, a guest that strays as often as this one does would hardly live.
        let strays = self.rng.u8(..8) == 0 || is_portable && cpus.len() > 1;
        attributes += if strays { "" } else { " on_stray='abort'" };
        if self.platform.board.starts_with("qemu_virt") && !is_portable {
            attributes += &self.maybe(4, "pmu='true'");
        }
        attributes += &self.maybe(6, "dump='true'");
        let mut children = self.maybe(2, "<vmm path='wild-vmm.elf'/>");
        if is_riscv {
            let policy = self.pick(&["open", "sandbox", "enclave"]);
            children += &self.maybe(
                2,
                &format!("<firmware path='rogue.elf' policy='{policy}'/>"),
            );
        } else {
            attributes += &format!(" {ARM_RAM}");
            attributes += &self.maybe(10, &format!("colors='{}-{}'", 4 * index, 4 * index + 3));
            if !is_portable && self.platform.board != "versal" {
                attributes += &self.maybe(10, "bandwidth='200000/1ms'");
            }
        }
        if let Some(name) = self.devices.pop() {
            children += &self.maybe(2, &format!("<device name='{name}'/>"));
        }
        let device = self.device().map_or(0, |(_, address)| address);
        let foreign = [
            NEIGHBOUR_RAM as u64 + (4 << 20),
            // Septum's own image.
            if is_riscv { self.platform.ram() } else { 0 },
            0x200_0000,
            device,
        ];
        let foreign = foreign.iter().take(if strays { 1 } else { 4 });
        let numbers = foreign.fold(self.rng.u32(..).to_string(), |all, it| {
            format!("{all} {it}")
        });
        format!(
            r#"<partition name="v{index}" cpus="{cpus}" memory="8MiB" {attributes}>
                 <kernel path="vandal.elf" cmdline="{numbers}"/>{children}
               </partition>"#
        )
    }

    fn body(&mut self, cores: u32) -> String {
        let layouts: &[&[&str]] = match cores {
            2 => &[&["1"], &["1", "1"], &["0"]],
            _ => &[
                &["1"],
                &["1-2"],
                &["1", "2"],
                &["1-2", "3"],
                &["1-3"],
                &["1", "1"],
                &["0"],
                &["0", "1"],
            ],
        };
        let shares_a_core = |it: &[&str]| matches!(it, ["0", ..] | ["1", "1"]);
        let layouts = layouts
            .iter()
            .filter(|it| self.has_windows() || !shares_a_core(it));
        let layouts = Vec::from_iter(layouts);
        let layout = *layouts[self.rng.usize(..layouts.len())];
        let tenants = match layout {
            ["0", ..] => Some((0, ["neighbour", "v0"])),
            ["1", "1"] => Some((1, ["v0", "v1"])),
            _ => None,
        };
        let mut body = self.neighbour();
        let names = Vec::from_iter((0..layout.len()).map(|index| format!("v{index}")));
        (layout.iter().enumerate())
            .for_each(|(index, cpus)| body += &self.vandal(index, cpus, tenants.is_some()));
        if let Some((core, tenants)) = tenants {
            let windows = tenants
                .map(|it| format!("<window partition='{it}' duration='800us'/>"))
                .concat();
            let (core, background) = (self.platform.core(core), self.maybe(3, "background='v0'"));
            _ = write!(
                body,
                "<schedule cpu='{core}' period='2ms'{background}>{windows}</schedule>"
            );
        }
        let members = |count| {
            String::from_iter(
                names
                    .iter()
                    .take(count)
                    .map(|it| format!("<member partition='{it}'/>")),
            )
        };
        let shared = format!(
            "<shared_memory name='m' size='4KiB'><member partition='neighbour' interval='1ms'/>{}</shared_memory>",
            members(2)
        );
        let wild = self.maybe(2, "<back_end path='saboteur.elf'/>");
        body += &self.maybe(2, &shared);
        if body.contains("<firmware") {
            return body;
        }
        body += &self.maybe(
            3,
            &format!("<disk name='wild' size='1MiB'>{}{wild}</disk>", members(1)),
        );
        for kind in ["network", "vsock"].iter().filter(|_| names.len() > 1) {
            body += &self.maybe(3, &format!("<{kind} name='{kind}'>{}</{kind}>", members(2)));
        }
        body
    }
}

impl System {
    /// The tool may refuse it.
    pub fn of(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (platform, cores, devices) = BOARDS[seed as usize % BOARDS.len()];
        let is_parallel = rng.bool();
        let devices = devices.to_vec();
        let periods = if is_parallel { 600 } else { 60 };
        let body = Maker {
            rng,
            platform,
            devices,
            periods,
        }
        .body(cores);
        Self {
            platform,
            body,
            is_parallel,
        }
    }
}
