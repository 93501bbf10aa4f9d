//! `<system>`.

use std::path::Path;

use septum_board::{BUILT_IN, Board};
use septum_microkit::{Dialect, SearchPath};
use septum_protocols::boot::MAX_CORES;
use septum_protocols::config::MAX_BACK_ENDS;
use septum_protocols::wiring::MAX_PARTITIONS;
use septum_source::kind::{FLAG, Kind, TEXT};
use septum_source::{Child, Diagnostics, Element, Field, Shape, blame, nearest, value};

use crate::elements::partition::{self, Partition};
use crate::elements::shared_memory::{self, SharedMemory};
use crate::elements::{console, driver, manages, names, schedule, shared_device};
use crate::model::Model;
use crate::rules;

/// The grammar of a system file.
pub static SYSTEM: Shape = Shape {
    name: "System",
    attributes: &[
        Field::optional("board", TEXT)
            .about("A built-in board, such as qemu_virt_aarch64, or the path of a board file."),
        Field::optional("version", Kind::one_of("version", &VERSIONS))
            .about("The format's version."),
        Field::optional("console", TEXT).about("The console's UART, or none."),
        Field::optional("measure", FLAG).about("Whether guests can get attestation reports."),
    ],
    children: &[
        Child::new("partition", &partition::PARTITION),
        Child::new("shared_memory", &shared_memory::SHARED_MEMORY),
        Child::new("network", &shared_device::NETWORK),
        Child::new("disk", &shared_device::DISK),
        Child::new("vsock", &shared_device::VSOCK),
        Child::new("schedule", &schedule::SCHEDULE),
        Child::new(PD, &driver::PD),
    ],
    extends: Some(&septum_microkit::SYSTEM),
    ..Shape::EMPTY
};

const PD: &str = "protection_domain";
const VERSIONS: [(&str, ()); 1] = [("1", ())];
/// Each is compared with every other, so their number is bounded before they are read.
const MOST: [(&str, usize); 6] = [
    ("schedule", MAX_CORES),
    ("partition", MAX_PARTITIONS),
    ("shared_memory", 256),
    ("network", MAX_BACK_ENDS),
    ("disk", MAX_BACK_ENDS),
    ("vsock", MAX_BACK_ENDS),
];
const MOST_CHILDREN: usize = 256;

/// Reads a system. A `board` from the command line overrides the file's, which is relative to `folder`.
pub fn read(
    root: Element,
    board: Option<Board>,
    cores: Option<u8>,
    folder: &Path,
    search: &SearchPath,
    report: &mut Diagnostics,
) -> Option<Model> {
    let elements = root.children(report);
    let is_plain = elements.iter().all(|&element| match element.name() {
        PD => !["device", "manages"]
            .iter()
            .any(|name| driver::has(element, name)),
        name => !SYSTEM.has_own_child(name),
    });
    let dialect = if is_plain {
        Dialect::Microkit
    } else {
        Dialect::Septum
    };
    // Microkit's tool takes any attribute on <system>.
    if !is_plain {
        root.check_attributes(report);
        root.get("version", value::choice(&VERSIONS), report);
    }
    let measure = root.get("measure", value::boolean, report);
    let all = |name| {
        elements
            .iter()
            .copied()
            .filter(move |element| element.name() == name)
    };
    report.stage(|report| {
        for (name, most) in MOST {
            if let Some(extra) = all(name).nth(most) {
                report.error(
                    extra.span(),
                    format!("a system has at most {most} of <{name}>"),
                );
            }
            let mut parents = all(name).flat_map(|e| e.elements().chain([e]));
            if let Some((name, extra)) =
                parents.find_map(|e| Some((e.name(), e.elements().nth(MOST_CHILDREN)?)))
            {
                report.error(
                    extra.span(),
                    format!("a <{name}> holds at most {MOST_CHILDREN} elements"),
                );
            }
        }
        Some(())
    })?;

    let mut plain = septum_microkit::parse(&elements, dialect, search, report);
    plain.span = Some(root.span());
    let board = board.or_else(|| read_board(root, dialect, folder, report))?;
    let board = blame(board.cut_to(cores), None, report)?;
    let mut partitions: Vec<_> = all("partition")
        .map(|e| partition::read(e, &board, report))
        .collect();
    let bridges = crate::pci_layout::arrange(&board, &mut partitions, report);
    let drivers = all(PD).filter_map(|it| driver::read(it, &board, &mut plain, report));
    let mut drivers = Vec::from_iter(drivers);
    let shared = all("shared_memory")
        .filter_map(|e| shared_memory::read(e, &board, &partitions, &plain, report));
    let mut shared: Vec<_> = shared.collect();
    let devices = (elements.iter()).filter(|it| shared_device::ELEMENTS.contains(&it.name()));
    let rest = (&board, &plain, &partitions[..]);
    let shared_devices = (devices.enumerate())
        .filter_map(|(number, &it)| shared_device::read(it, number, rest, &mut drivers, report))
        .collect();
    check_names(&partitions, &shared, report);
    shared.extend(manages::read(root, &partitions, &plain, report));
    let schedules =
        all("schedule").map(|e| schedule::read(e, &board, (&partitions, &plain), report));
    let schedules = Vec::from_iter(schedules);
    // Without it, its partitions would each be reported for sharing a core.
    let schedules = schedules.into_iter().collect::<Option<_>>()?;
    let (console, console_span) = match partitions.is_empty() {
        true => (None, None),
        false => console::read(root, &board, &partitions, &plain, report),
    };
    let measure = measure.filter(|measure| measure.value);
    if let Some(measure) = measure.filter(|_| partitions.is_empty()) {
        report
            .error(measure.span, "`measure` needs a partition")
            .help("only guests get attestation reports; remove the attribute");
    }

    let model = Model {
        board,
        console,
        measure: measure.is_some(),
        partitions,
        shared,
        shared_devices,
        schedules,
        drivers,
        bridges,
        plain,
    };
    rules::check(&model, root, console_span, report);
    Some(model)
}

fn check_names(partitions: &[Partition], shared: &[SharedMemory], report: &mut Diagnostics) {
    let named = partitions.iter().map(|partition| &partition.name);
    names::unique(
        "partition",
        named.clone().filter(|name| !name.value.is_empty()),
        report,
    );
    names::unique("shared memory", shared.iter().map(|it| &it.name), report);
    for name in named.filter(|name| name.value == "septum") {
        report
            .error(name.span, "a partition cannot be called `septum`")
            .help("its lines would pass for Septum's own reports; choose another name");
    }
}

fn read_board(
    root: Element,
    dialect: Dialect,
    folder: &Path,
    report: &mut Diagnostics,
) -> Option<Board> {
    let built_in = BUILT_IN.map(|(name, _)| name);
    if root.attribute("board").is_none() {
        // A plain Microkit file has no place for a board.
        if dialect == Dialect::Microkit {
            return Board::find(built_in[0], folder).ok();
        }
        report
            .error(root.span(), "<system> is missing its `board` attribute")
            .help(format!("add board=\"{}\", or pass --board", built_in[0]));
        return None;
    }
    let name = root.get("board", value::non_empty, report)?;
    let found = Board::find(&name.value, folder).map_err(|why| {
        let error = report.error(name.span, format!("{why:#}"));
        if let Some(near) = nearest(&name.value, built_in) {
            error.help(format!("did you mean `{near}`?"));
        }
    });
    found.ok()
}
