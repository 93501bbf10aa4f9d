//! `<partition>`.

use std::time::Duration;

use septum_board::Board;
use septum_board::extent::Extent;
use septum_board::pci::Pci;
use septum_source::kind::{FLAG, Kind, LIST, NUMBER, RATE, SIZE, TEXT, TIME};
use septum_source::{Child, Diagnostics, Element, Field, Shape, Span, Spanned, value};

use super::bandwidth::{self, Bandwidth};
use super::delivery::{self, DELIVERY, Delivery};
use super::device::{self, OwnedDevice};
use super::firmware::{self, Firmware};
use super::kernel::{self, GuestKernel};
use super::names::{self, NAME};
use super::pages::{page_address, page_size};
use super::update::{self, Update};
use super::{banks, cache, manages, pmu};

pub static PARTITION: Shape = Shape {
    name: "Partition",
    about: "A guest with its own cores, RAM and devices.",
    attributes: &[
        Field::required("name", NAME).about("The prefix of its console lines."),
        Field::required("cpus", LIST).about("Its cores, such as 0,2-3."),
        Field::required("memory", SIZE).about("The size of its RAM, such as 16MiB."),
        Field::optional("ram_base", NUMBER).about("Where the guest sees its RAM."),
        Field::optional("delivery", DELIVERY)
            .about("How its interrupts reach it, and the default for its devices."),
        Field::optional("critical", FLAG)
            .about("It starts first, and shared PDs keep off its cores."),
        Field::optional("on_fault", RESPONSE).about("What follows a fault; stop by default."),
        Field::optional("on_reset", RESPONSE)
            .about("What follows the guest's reboot; restart by default."),
        Field::optional("on_stray", STRAY)
            .about("What follows an access to what it does not own; stop by default."),
        Field::optional("clear", FLAG).about("Its RAM is zeroed at power-on too; true by default."),
        Field::optional("dump", FLAG).about("A fault keeps its registers and a copy of its RAM."),
        Field::optional("pmu", FLAG).about("Its guest has performance counters."),
        Field::optional("watchdog", TIME)
            .about("The time within which the guest must feed its watchdog."),
        Field::optional("colors", LIST).about("Its colours of the last-level cache."),
        Field::optional("cache_ways", LIST).about("Its ways of the last-level cache."),
        Field::optional("bandwidth", RATE).about("Its memory events a period, such as 20000/1ms."),
    ],
    children: &[
        Child::new("kernel", &kernel::KERNEL),
        Child::new("ram", &banks::RAM),
        Child::new("initrd", &FILE),
        Child::new("device_tree", &FILE),
        Child::new("overlay", &FILE),
        Child::new("device", &device::DEVICE),
        Child::new("vmm", &FILE),
        Child::new("firmware", &firmware::FIRMWARE),
        Child::new("update", &update::UPDATE),
        Child::new("manages", &manages::MANAGES),
    ],
    ..Shape::EMPTY
};

pub(super) static FILE: Shape = Shape {
    name: "File",
    attributes: &[Field::required("path", TEXT).about("Relative to the system file.")],
    ..Shape::EMPTY
};

/// A `<partition>`.
pub struct Partition {
    /// Unique among partitions.
    pub name: Spanned<String>,
    /// The core of each vCPU. Only a model with errors has none.
    pub cpus: Spanned<Vec<usize>>,
    /// The size of its first bank of RAM. Only a model with errors lacks it.
    pub memory: Option<Spanned<u64>>,
    /// Where the guest sees its RAM, if the file says.
    pub ram_base: Option<Spanned<u64>>,
    /// The further banks of its RAM.
    pub banks: Vec<Spanned<Extent>>,
    /// Where the file says that a stray access is the guest's own abort, if it does.
    pub aborts: Option<Span>,
    /// Where the file gives the guest performance counters, if it does.
    pub pmu: Option<Span>,
    /// That of its timer and doorbells, and the default for its devices.
    pub delivery: Delivery,
    /// Whether it starts first, and shared PDs keep off its cores.
    pub critical: bool,
    /// The ways of the cache that it names.
    pub cache_ways: Option<Spanned<Vec<u64>>>,
    /// What follows a fault.
    pub on_fault: Response,
    /// What follows the guest's reboot.
    pub on_reset: Response,
    /// The time within which the guest must feed its watchdog.
    pub watchdog: Option<Spanned<Duration>>,
    /// The colours of the cache that it names.
    pub colors: Option<Spanned<Vec<u64>>>,
    /// Its budget of memory events.
    pub bandwidth: Option<Spanned<Bandwidth>>,
    /// Its own M-mode code.
    pub firmware: Option<Firmware>,
    /// Its program. Firmware can run without one.
    pub kernel: Option<GuestKernel>,
    /// The path of its initrd.
    pub initrd: Option<Spanned<String>>,
    /// The path of a tree to use in place of the generated one.
    pub device_tree: Option<Spanned<String>>,
    /// The paths of overlays, in the order in which they apply.
    pub overlays: Vec<Spanned<String>>,
    /// The devices that are passed through to it.
    pub devices: Vec<OwnedDevice>,
    /// The path of a VMM to use in place of Septum's.
    pub vmm: Option<Spanned<String>>,
    /// How its guest may be replaced.
    pub update: Option<Update>,
    /// Where the file says that its RAM is not zeroed at power-on, if it does.
    pub keeps_ram: Option<Span>,
    /// Where the file asks for a dump at each fault, if it does.
    pub dump: Option<Span>,
}

impl Partition {
    /// The size of each bank of its RAM that the file gives.
    pub fn ram_sizes(&self) -> impl Iterator<Item = Spanned<u64>> {
        let further = self.banks.iter().map(|bank| bank.map(|place| place.size));
        self.memory.into_iter().chain(further)
    }

    /// The size of them all, at the place of the first.
    pub fn all_memory(&self) -> Option<Spanned<u64>> {
        Some((self.memory?).map(|_| self.ram_sizes().map(|size| size.value).sum()))
    }

    /// The devices that it has for good.
    pub fn fixed(&self) -> impl Iterator<Item = &OwnedDevice> {
        self.devices
            .iter()
            .filter(|owned| owned.attachable.is_none())
    }

    /// The devices that its guest may attach, in the order of their numbers.
    pub fn attachable(&self) -> impl Iterator<Item = &OwnedDevice> {
        self.devices
            .iter()
            .filter(|owned| owned.attachable.is_some())
    }

    /// Those that only its confidential VMs can have.
    pub fn confidential(&self) -> impl Iterator<Item = &OwnedDevice> {
        self.fixed().filter(|owned| owned.confidential.is_some())
    }

    /// The number by which its guest attaches the device called `name`.
    pub fn device_number(&self, name: &str) -> Option<usize> {
        self.attachable().position(|owned| owned.name.value == name)
    }

    /// Its devices that do DMA.
    pub fn masters(&self) -> impl Iterator<Item = &OwnedDevice> {
        (self.devices.iter()).filter(|owned| owned.device.dma.is_some())
    }

    /// The first place where the file gives it a device that reaches all memory.
    pub fn unprotected(&self) -> Option<Span> {
        self.masters().find_map(|owned| owned.unprotected)
    }

    /// Whether its guest's addresses are physical.
    pub fn is_physical(&self, board: &Board) -> bool {
        !board.translates_guests() || self.unprotected().is_some()
    }

    /// Where its VMM shows it the PCI functions that it has for good, if it has any.
    pub fn pci_bus(&self, board: &Board) -> Option<Extent> {
        let has_any = self.fixed().any(|owned| owned.device.pci.is_some());
        board.pci.as_ref().filter(|_| has_any).map(Pci::root_bus)
    }
}

/// What health does when a guest faults or resets itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Response {
    /// The partition stays down.
    Stop,
    /// The partition starts afresh.
    Restart,
}

const RESPONSES: [(&str, Response); 2] = [("stop", Response::Stop), ("restart", Response::Restart)];

const RESPONSE: Kind = Kind::one_of("response", &RESPONSES);

/// Whether a stray access is the guest's own abort.
const STRAYS: [(&str, bool); 2] = [("stop", false), ("abort", true)];

const STRAY: Kind = Kind::one_of("stray", &STRAYS);

impl Response {
    /// As a system file writes it.
    pub fn word(self) -> &'static str {
        value::word(&RESPONSES, self)
    }
}

pub fn read(element: Element, board: &Board, report: &mut Diagnostics) -> Partition {
    element.check_attributes(report);
    let children = element.children(report);
    let all = |name| {
        children
            .iter()
            .copied()
            .filter(move |child| child.name() == name)
    };
    let kernel = element.at_most_one("kernel", report);
    if kernel.is_none() && all("firmware").next().is_none() {
        report
            .error(element.span(), "<partition> has no <kernel>")
            .help("add <kernel path=\"…\"/>, with a Linux Image, an ELF or a flat binary");
    }

    let span = element.span();
    // A bad name still serves in messages, and keeps members that use it from being errors too.
    let name = element
        .get("name", names::parse, report)
        .unwrap_or_else(|| {
            let given = element
                .attribute("name")
                .map_or("", |name| name.text.trim());
            Spanned {
                value: given.into(),
                span,
            }
        });
    let usual = match board.injects_interrupts() {
        true => Delivery::Checked,
        false => Delivery::Direct,
    };
    let delivery = delivery::read(element, board, usual, report);
    let mut response = |name, default| {
        element
            .get(name, value::choice(&RESPONSES), report)
            .map_or(default, |r| r.value)
    };
    let on_fault = response("on_fault", Response::Stop);
    let on_reset = response("on_reset", Response::Restart);
    let mut file = |name| path(element.at_most_one(name, report)?, report);
    let (initrd, device_tree, vmm) = (file("initrd"), file("device_tree"), file("vmm"));
    let devices: Vec<_> = all("device")
        .filter_map(|d| device::read(d, board, delivery, report))
        .collect();
    Partition {
        name,
        cpus: element
            .get("cpus", |text| cpus(text, board), report)
            .unwrap_or(Spanned {
                value: Vec::new(),
                span,
            }),
        memory: element.get("memory", page_size, report),
        ram_base: element.get("ram_base", page_address, report),
        banks: banks::read(element, report),
        aborts: (element.get("on_stray", value::choice(&STRAYS), report))
            .and_then(|it| it.value.then_some(it.span)),
        pmu: pmu::read(element, board, report),
        delivery,
        critical: element
            .get("critical", value::boolean, report)
            .is_some_and(|c| c.value),
        cache_ways: cache::read_ways(element, board, report),
        on_fault,
        on_reset,
        watchdog: element.get("watchdog", watchdog, report),
        colors: cache::read_colors(element, board, report),
        bandwidth: bandwidth::read(element, board, report),
        kernel: kernel.and_then(|kernel| kernel::read(kernel, board, report)),
        initrd,
        device_tree,
        overlays: all("overlay")
            .filter_map(|overlay| path(overlay, report))
            .collect(),
        firmware: firmware::read(element, &devices, board, report),
        devices,
        vmm,
        update: (element.at_most_one("update", report)).and_then(|it| update::read(it, report)),
        keeps_ram: (element.get("clear", value::boolean, report))
            .and_then(|it| (!it.value).then_some(it.span)),
        dump: (element.get("dump", value::boolean, report))
            .and_then(|it| it.value.then_some(it.span)),
    }
}

pub(super) fn cpus(text: &str, board: &Board) -> Result<Vec<usize>, String> {
    let cpus = value::list(text)?;
    let last = board.cpus.ids.len() as u64 - 1;
    let name = &board.name;
    let check = |cpu: u64| match cpu as usize {
        _ if cpu > last => Err(format!(
            "`{name}` has no core {cpu}; its cores are 0-{last}"
        )),
        core if !board.can_use_core(core) => Err(format!(
            "hart {cpu} of `{name}` has no S-mode, so it cannot run a guest"
        )),
        core => Ok(core),
    };
    cpus.into_iter().map(check).collect()
}

fn watchdog(text: &str) -> Result<Duration, String> {
    let time = value::time(text)?;
    let sensible = Duration::from_millis(1)..=Duration::from_secs(3600);
    sensible
        .contains(&time)
        .then_some(time)
        .ok_or("it must be from 1ms to 3600s".into())
}

/// Reads an element that has a `path` and nothing else.
pub(super) fn path(element: Element, report: &mut Diagnostics) -> Option<Spanned<String>> {
    element.check_attributes(report);
    element.children(report);
    element.get("path", value::non_empty, report)
}
