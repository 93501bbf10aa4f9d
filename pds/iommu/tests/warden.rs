//! What QEMU cannot be made to do: a broker that crashes, an IOMMU that sticks, and firmware that
//! leaves things on.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;

use septum_iommu::driver::{Access, Bus, Driver, Fault, Flaw};
use septum_iommu::mpu::{self, Mpu};
use septum_iommu::warden::{Parts, Warden};
use septum_protocols::iommu::call::FIXED;
use septum_protocols::iommu::{Mpus, NONE, Placed, Table, wiring};
use septum_protocols::status::{Dma, Trouble};
use zerocopy::FromZeros;

/// The stream of the device that partition 0 has for good.
const OWN: u32 = 5;
/// That of the one for which partitions 0 and 1 take turns, and their name for it.
const SHARED: u32 = 6;
const TURNS: u64 = 2;
const BUSY: u64 = wiring::DEVICES;

#[derive(Default)]
struct Board {
    words: BTreeMap<u64, u32>,
    locked: Option<u64>,
    streams: BTreeMap<u32, Access>,
    faults: VecDeque<Fault>,
    is_stuck: bool,
}

struct Model<'a>(&'a RefCell<Board>);

impl Bus for Model<'_> {
    fn read(&mut self, address: u64) -> u32 {
        let absent = if address < wiring::REGISTERS { !0 } else { 0 };
        *self.0.borrow().words.get(&address).unwrap_or(&absent)
    }

    fn write(&mut self, address: u64, value: u32) {
        let mut board = self.0.borrow_mut();
        if board.locked != Some(address & !7) {
            board.words.insert(address, value);
        }
    }
}

impl Driver for Model<'_> {
    fn start(&mut self, _: &mut dyn Bus) -> Result<(), Flaw> {
        Ok(())
    }

    fn connect(&mut self, _: &mut dyn Bus, _: usize, id: u32, to: Access) -> Result<(), Flaw> {
        let mut board = self.0.borrow_mut();
        if board.is_stuck {
            return Err(Flaw::Stuck);
        }
        board.streams.insert(id, to);
        Ok(())
    }

    fn fault(&mut self, _: &mut dyn Bus) -> Option<Fault> {
        self.0.borrow_mut().faults.pop_front()
    }
}

fn table() -> Table {
    let mut table = Table::new_zeroed();
    let [own, shared, ..] = &mut table.devices;
    (own.users, own.stream, own.slot) = (0b01, OWN, NONE);
    (own.busy, own.busy_mask) = (BUSY, 1);
    (shared.users, shared.stream, shared.slot) = (0b11, SHARED, NONE);
    shared.attachable = 1;
    table
}

fn with(table: &Table, board: Board, test: impl FnOnce(&mut Warden, &RefCell<Board>, &[Dma; 2])) {
    let (board, reports) = (RefCell::new(board), <[Dma; 2]>::new_zeroed());
    let (mut bus, mut driver) = (Model(&board), Model(&board));
    let tree = FromZeros::new_zeroed();
    let mut warden = Warden::new(Parts {
        table,
        drivers: 0,
        tree: &tree,
        placed: Placed::default(),
        reports: std::array::from_fn(|partition| reports.get(partition)),
        bus: &mut bus,
        driver: Some(&mut driver),
    });
    test(&mut warden, &board, &reports);
}

fn trouble(report: &Dma) -> Option<Trouble> {
    let code = report.trouble.load(Relaxed) as usize;
    Trouble::ALL.get(code.wrapping_sub(1)).copied()
}

#[test]
fn a_partition_opens_and_closes_only_what_it_has() {
    with(&table(), Board::default(), |warden, board, _| {
        assert!(!warden.open(1, FIXED, 0) && !warden.open(1, 1, 0) && !warden.open(2, TURNS, 0));
        assert!(warden.open(0, FIXED, 0) && warden.open(0, TURNS, 0));
        warden.close(1, FIXED, 0);
        warden.close(1, TURNS, 0);
        assert!(!warden.open(1, TURNS, 0));
        assert!(
            !board
                .borrow()
                .streams
                .values()
                .any(|&to| to == Access::Blocked)
        );
        warden.close(0, TURNS, 0);
        assert!(warden.open(1, TURNS, 0));
    });
}

#[test]
fn a_crashed_brokers_devices_are_cut_off_for_good() {
    with(&table(), Board::default(), |warden, board, reports| {
        assert!(warden.open(0, FIXED, 0) && warden.open(0, TURNS, 0));
        reports[0].abandoned.store(1, Relaxed);
        warden.tend(0);
        let blocked = [(OWN, Access::Blocked), (SHARED, Access::Blocked)];
        assert_eq!(board.borrow().streams, blocked.into());
        assert!(!warden.open(1, TURNS, 0));
    });
}

#[test]
fn a_busy_device_holds_its_partition_back() {
    with(&table(), Board::default(), |warden, board, reports| {
        assert!(warden.open(0, FIXED, 0));
        board.borrow_mut().words.insert(BUSY, 1);
        warden.close(0, FIXED, 0);
        warden.tend(1_000_000);
        assert!(reports[0].ready.load(Relaxed) == 0 && !warden.open(0, FIXED, 1_000_000));
        board.borrow_mut().words.insert(BUSY, 2);
        warden.tend(1_000_000);
        assert_eq!(reports[0].ready.load(Relaxed), 1);
    });
}

#[test]
fn a_device_that_cannot_be_blocked_is_never_opened_again() {
    with(&table(), Board::default(), |warden, board, reports| {
        assert!(warden.open(0, TURNS, 0));
        board.borrow_mut().is_stuck = true;
        warden.close(0, TURNS, 0);
        board.borrow_mut().is_stuck = false;
        assert_eq!(trouble(&reports[0]), Some(Trouble::NoIommu));
        assert_eq!(reports[0].address.load(Relaxed), Flaw::Stuck as u64);
        assert!(!warden.open(1, TURNS, 0));
    });
}

#[test]
fn a_fault_is_blamed_on_the_owner_of_its_time() {
    with(&table(), Board::default(), |warden, board, reports| {
        assert!(warden.open(0, TURNS, 0));
        let fault = |address| Fault {
            stream: SHARED,
            address,
            write: true,
        };
        board.borrow_mut().faults.extend([7, 8].map(fault));
        warden.close(0, TURNS, 0);
        assert!(warden.open(1, TURNS, 0));
        warden.tend(0);
        assert_eq!(
            reports.each_ref().map(trouble),
            [Some(Trouble::StrayWrite), None]
        );
        assert_eq!(reports[0].address.load(Relaxed), 7);
    });
}

#[test]
fn functions_that_nobody_owns_are_turned_off() {
    const ON: u32 = 7;
    let function = |slot: u64, number: u64| wiring::PCI + (slot << 15 | number << 12);
    let (bridge, first, sixth) = (function(0, 0), function(9, 0), function(9, 5));
    let mut board = Board::default();
    for (at, class) in [(bridge, 0x0600), (first, 0x0200), (sixth, 0x0200)] {
        let header = [
            (at, 1),
            (at + 4, ON),
            (at + 8, class << 16),
            (at + 12, 1 << 23),
        ];
        board.words.extend(header);
    }
    let mut table = table();
    table.devices[0].slot = 2;
    with(&table, board, |_, board, reports| {
        let commands = [bridge, first, sixth].map(|at| board.borrow().words[&(at + 4)]);
        assert_eq!(commands, [ON, 0x400, 0x400]);
        assert_eq!(trouble(&reports[0]), Some(Trouble::NoDevice));
        assert_eq!(reports[0].ready.load(Relaxed), 0);
    });
}

#[test]
fn an_mpu_with_a_locked_entry_is_not_trusted() {
    let mpus = Mpus {
        violations: wiring::VIOLATIONS,
        counts: [4; 16],
        ..Mpus::default()
    };
    for (is_locked, outcome) in [(false, Ok(())), (true, Err(Flaw::Locked))] {
        let (board, entry) = (RefCell::default(), wiring::REGISTERS + 0x718);
        Model(&board).write_wide(entry, mpu::entry(0, 1 << 38, true));
        board.borrow_mut().locked = is_locked.then_some(entry);
        assert_eq!(Mpu::new(&mpus).start(&mut Model(&board)), outcome);
    }
}

#[test]
fn an_mpus_violation_names_its_master() {
    let mpus = Mpus {
        violations: wiring::VIOLATIONS,
        ..Mpus::default()
    };
    let (board, mut mpu) = (RefCell::default(), Mpu::new(&mpus));
    let bus = &mut Model(&board);
    assert_eq!(mpu.fault(bus), None);
    bus.write_wide(wiring::REGISTERS + 0x480, 1 << 43 | 0x20_0000_1000);
    bus.write_wide(wiring::REGISTERS + 0x780, 1 << 43 | 1 << 38 | 0x2000);
    for (stream, address, write) in [(4, 0x20_0000_1000, false), (7, 0x2000, true)] {
        // Both go on violating.
        bus.write(wiring::VIOLATIONS, 1 << 4 | 1 << 7);
        let fault = Fault {
            stream,
            address,
            write,
        };
        assert_eq!(mpu.fault(bus), Some(fault));
        assert_eq!(bus.read(wiring::VIOLATIONS), 1 << stream);
    }
}
