//! A hypervisor that attacks its confidential VM, and has its firmware, `rogue`, do so too. Its
//! command line is the number of tries of each kind. Each also meets something that is not protected.

#![no_std]
#![no_main]

mod calls;
mod firmware;
mod interrupts;
mod memory;
mod registers;

use core::sync::atomic::Ordering::SeqCst;

use septum_confidential::cove::{Confidential, Registers, call};
use septum_confidential::memory::{Frames, PAGE, Tables, try_read};
use septum_confidential::plain::{A0, Plain};
use septum_guest::tree::Tree;
use septum_guest::{Controller, println};
use septum_protocols::riscv::cause;
use septum_protocols::riscv::cove::*;
use septum_test_guests::bench::{meet_bystander, word};
use septum_test_vms::{DAMAGE, EXTENSION, MEASURE, SET_UP};

const ARENA_PAGES: usize = 64;

/// A confidential VM, and all that its hypervisor knows of it.
struct Jail {
    tries: usize,
    frames: Frames,
    registers: Registers,
    arena: usize,
    vm: Confidential,
    /// The VM that it is a copy of.
    plain: Plain,
    /// The VM's address of the page that it shares, and the frame for that.
    shared: (usize, usize),
    clock: usize,
    line: u32,
    controller: Controller,
}

impl Jail {
    /// Runs the VM until it wants an order, and gives its answer to the last.
    fn run(&mut self) -> usize {
        loop {
            match (self.vm.run() as u64, self.registers.x(A0 + 7)) {
                (cause::VM_ECALL, EXTENSION) => return self.registers.x(A0 + 6),
                (cause::VM_ECALL, extension) if extension as u64 == COVG => {
                    self.shared.0 = self.registers.x(A0);
                }
                (cause, _) => assert!((cause as i64) < 0, "the VM has ended with {cause}"),
            }
        }
    }

    fn order(&mut self, order: usize) -> usize {
        self.registers.set_x(A0, order);
        self.run()
    }

    /// The same for the VM that is not confidential.
    fn order_plain(&mut self, order: usize) -> usize {
        self.plain.x[A0] = order;
        self.plain.load();
        assert_eq!(self.plain.run() as u64, cause::VM_ECALL);
        self.plain.pc += 4;
        self.plain.x[A0 + 6]
    }

    /// Has `act` refused in each round, and sees that the VM is none the worse.
    fn guard(&mut self, name: &str, mut act: impl FnMut(&mut Self, usize)) {
        (0..self.tries).for_each(|round| act(self, round));
        self.report(name);
    }

    fn report(&mut self, name: &str) {
        assert_eq!(self.order(DAMAGE), 0, "{name}");
        println!("refused {} times: {name}", self.tries);
    }

    /// A word of the arena, which differs with the round.
    fn target(&self, round: usize) -> usize {
        self.arena + round.wrapping_mul(0x9e37_79b9) % (ARENA_PAGES * PAGE / 8) * 8
    }
}

fn main(tree: Tree) {
    let signals = meet_bystander(tree).expect("no neighbour");
    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    let mut frames = Frames::new(tree);
    let (registers, arena) = (Registers::new(&mut frames), frames.take(ARENA_PAGES));
    let clock = tree
        .nodes()
        .find(|it| it.property("septum,confidential").is_some())
        .and_then(|it| it.range(0).zip(it.line()));
    let ((clock, _), line) = clock.expect("no clock");
    let tables = Tables::with_initrd(tree, &mut frames);
    tables.map(&mut frames, clock, clock);
    let mut plain = Plain::new(tables, 0);
    (plain.x[A0 + 1], plain.x[A0 + 2]) = (clock, line as usize);
    call(COVH, CONVERT_PAGES, [arena, ARENA_PAGES]).expect("cannot convert");
    let mut jail = Jail {
        tries: tree.arguments().parse().expect("no number of tries"),
        vm: registers.promote(&plain).expect("cannot promote"),
        shared: (0, frames.take(1)),
        frames,
        registers,
        arena,
        plain,
        clock,
        line,
        controller,
    };
    jail.run();
    println!("measured {:016x}", jail.order(MEASURE));
    jail.order(SET_UP);

    calls::attack(&mut jail);
    memory::attack(&mut jail);
    registers::attack(&mut jail);
    interrupts::attack(&mut jail);
    firmware::attack(&mut jail);

    jail.vm.destroy().expect("cannot destroy");
    assert!(try_read(arena).is_none());
    call(COVH, RECLAIM_PAGES, [arena, ARENA_PAGES]).expect("cannot reclaim");
    let mut words = (arena..arena + ARENA_PAGES * PAGE).step_by(8);
    assert!(words.all(|it| try_read(it) == Some(0)), "something is left");
    println!("reclaimed nothing but zeros");
    signals.words[word::FINISH].store(1, SeqCst);
}

septum_guest::entry!(main);
