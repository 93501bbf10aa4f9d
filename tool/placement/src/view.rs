//! Where things are in a guest's physical address space, and which lines they have.

use septum_board::extent::Extent;
use septum_board::{Board, Device, FIRST_SPI, Irq, Trigger};
use septum_model::{Model, Partition};
use septum_protocols::config::MAX_WIDE_SPIS;
use septum_source::{Diagnostics, Span, Spanned};

use crate::banks::Bank;
use crate::devices::emulated::Emulated;
use crate::devices::schedule::{self, WindowBell, Windows};
use crate::devices::shared_memory::{self, SharedView};
use crate::devices::virtio::{self, Virtio};
use crate::devices::{passed_through, pmu, uart, watchdog};
use crate::space::Space;

/// What a guest sees, apart from the board's own devices.
pub struct View {
    /// Where it sees the first bank of its RAM.
    pub ram: Extent,
    /// The other banks.
    pub banks: Vec<Bank>,
    /// The overflow interrupt of each vCPU's performance counters, if it has those.
    pub counter_lines: Vec<u32>,
    /// The UART that its VMM emulates, unless it has the real one.
    pub uart: Option<Device>,
    /// Its watchdog's registers.
    pub watchdog: Option<Extent>,
    /// Its memberships, in the file's order.
    pub shared: Vec<SharedView>,
    /// Its shared devices, likewise.
    pub virtio: Vec<Virtio>,
    /// Its windows, if its cores have a schedule.
    pub(crate) windows: Option<Windows>,
    /// What marks their start, if anything does.
    pub window_bell: Option<WindowBell>,
}

impl View {
    /// Places everything round the RAM of partition `index`, which `ram_span` is to blame for.
    /// `shared` has the physical address of each shared memory, if that is fixed.
    pub(crate) fn place(
        model: &Model,
        shared: &[Option<Spanned<u64>>],
        index: usize,
        (ram, ram_span): (Extent, Span),
        banks: Vec<Bank>,
        report: &mut Diagnostics,
    ) -> Option<Self> {
        let (board, partition) = (&model.board, &model.partitions[index]);
        let is_physical = partition.is_physical(board);
        let memberships = shared_memory::memberships(model, shared, index, report)?;
        let spare = match model.lent(index) {
            Some(lent) => lent.doorbells,
            None => board.spare.irqs.range().collect(),
        };
        let space = &mut Space::new(board.spare.window, spare);

        // First what cannot move.
        for frame in (board.interrupt_controller).guest_frames(partition.cpus.value.len()) {
            space.note(frame, "the interrupt controller", None);
        }
        passed_through::fix(board, partition, space);
        let uart = uart::place(model, index, space, report);
        if let Some(bus) = partition.pci_bus(board) {
            space.note(bus, "the PCI bus", None);
        }
        if let Some(page) = crate::devices::pci::message_frame(board, partition) {
            space.note(page, "the controller of MSIs", None);
        }
        if !is_physical {
            space.fix(ram, "the guest's RAM", ram_span, report);
            for bank in &banks {
                space.fix(bank.place, "a bank of the guest's RAM", bank.span, report);
            }
        }
        for membership in &memberships {
            membership.fix(is_physical, space, report);
        }

        let shared = memberships
            .iter()
            .map(|it| it.place(is_physical, space, report));
        let shared = shared.collect::<Option<_>>()?;
        let watchdog = match partition.watchdog {
            Some(time) => Some(watchdog::place(time.span, space, report)?),
            None => None,
        };
        let view = Self {
            ram,
            banks,
            counter_lines: pmu::lines(model, index),
            uart,
            watchdog,
            shared,
            virtio: virtio::place(model, index, space, report)?,
            windows: schedule::windows(model, index),
            window_bell: match model.hears_of_windows(index) {
                true => Some(schedule::place_bell(
                    model,
                    index,
                    memberships.len(),
                    space,
                    report,
                )?),
                false => None,
            },
        };

        let lines = view.count_lines(partition);
        if lines > MAX_WIDE_SPIS {
            let message =
                format!("this partition has {lines} interrupt lines; the most is {MAX_WIDE_SPIS}");
            report.error(partition.name.span, message);
            return None;
        }
        Some(view)
    }

    /// The number of its shared lines, of every kind.
    pub fn count_lines(&self, partition: &Partition) -> usize {
        let real = partition.devices.iter().flat_map(|owned| owned.irqs());
        real.count() + self.emulated_lines().count() + self.shared_counter_lines().count()
    }

    /// Every bank of its RAM.
    pub fn all_ram(&self) -> impl Iterator<Item = Extent> {
        let further = self.banks.iter().map(|bank| bank.place);
        [self.ram].into_iter().chain(further)
    }

    /// Those lines of its counters that it owns as it does a device's.
    pub fn shared_counter_lines(&self) -> impl Iterator<Item = Irq> {
        let shared = self.counter_lines.iter().filter(|&&irq| irq >= FIRST_SPI);
        shared.map(|&irq| Irq {
            irq,
            trigger: Trigger::Level,
        })
    }

    /// Every device that Septum adds.
    pub fn emulated(&self) -> impl Iterator<Item = Emulated> {
        (self.uart.iter().map(uart::emulated))
            .chain(self.shared.iter().map(shared_memory::emulated))
            .chain(self.watchdog.map(watchdog::emulated))
            .chain(self.virtio.iter().map(virtio::emulated))
            .chain(self.window_bell.iter().map(WindowBell::emulated))
    }

    /// Those that have a line, each with that.
    pub fn emulated_lines(&self) -> impl Iterator<Item = (Emulated, Irq)> {
        self.emulated()
            .filter_map(|device| device.line.map(|line| (device, line)))
    }

    /// The devices that the guest takes for the board's, by name: the emulated UART, and its own.
    pub(crate) fn board_devices<'a>(
        &'a self,
        board: &'a Board,
        partition: &'a Partition,
    ) -> impl Iterator<Item = (&'a String, &'a Device)> {
        let owned = partition.devices.iter();
        (self
            .uart
            .iter()
            .map(|uart| (board.default_uart_name(), uart)))
        .chain(owned.map(|owned| (&owned.name.value, &owned.device)))
    }
}
