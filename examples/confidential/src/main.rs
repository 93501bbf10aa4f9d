//! A hypervisor with one VM, which it makes confidential when that asks. It then tries to read the
//! VM's memory and to forge its interrupt. With `bench` on its command line it times exits instead.

#![no_std]
#![no_main]

use septum_confidential::cove::{Confidential, Registers, call};
use septum_confidential::memory::{Frames, PAGE, Tables, at, try_read};
use septum_confidential::plain::{A0, Plain};
use septum_guest::tree::Tree;
use septum_guest::{Controller, console, interrupt, println, timer};
use septum_protocols::riscv::cove::*;
use septum_protocols::riscv::{cause, sbi};

const ARENA_PAGES: usize = 64;
const ROUNDS: u64 = 1000;

fn main(tree: Tree) {
    let mut frames = Frames::new(tree);
    let (registers, arena) = (Registers::new(&mut frames), frames.take(ARENA_PAGES));
    let tables = Tables::with_initrd(tree, &mut frames);
    call(COVH, CONVERT_PAGES, [arena, ARENA_PAGES]).expect("cannot convert");
    if tree.arguments() == "bench" {
        return bench(registers, Plain::new(tables, 1));
    }

    // The clock is the VM's alone. The hypervisor only says where it goes, and hears of its line.
    let clock = tree
        .nodes()
        .find(|node| node.property("septum,confidential").is_some());
    let (clock, line) = clock
        .and_then(|it| it.range(0).zip(it.line()))
        .expect("no confidential device");
    tables.map(&mut frames, clock.0, clock.0);
    let mut plain = Plain::new(tables, 0);
    (plain.x[A0 + 1], plain.x[A0 + 2]) = (clock.0, line as usize);
    plain.load();
    assert_eq!(
        (plain.run() as u64, plain.x[A0 + 7] as u64),
        (cause::VM_ECALL, COVH)
    );
    (plain.pc, plain.x[A0]) = (plain.pc + 4, 0);
    let vm = registers.promote(&plain).expect("cannot promote");
    println!(
        "promoted the VM; the hypervisor can read it: {}",
        try_read(arena).is_some()
    );

    let controller = Controller::for_this_cpu(tree).expect("no interrupt controller");
    controller.enable(line, 0);
    serve(vm, registers, controller, line, frames.take(1));

    vm.destroy().expect("cannot destroy");
    call(COVH, RECLAIM_PAGES, [arena, ARENA_PAGES]).expect("cannot reclaim");
    let words = (arena..arena + ARENA_PAGES * PAGE).step_by(8);
    println!(
        "reclaimed; {} words are left",
        words.filter(|&it| try_read(it) != Some(0)).count()
    );
}

/// Runs the VM until it powers off.
fn serve(vm: Confidential, registers: Registers, controller: Controller, line: u32, shared: usize) {
    loop {
        let exit = vm.run() as u64;
        match (exit, registers.x(A0 + 7) as u64, registers.x(A0 + 6) as u64) {
            // It has only its console emulated.
            (cause::STORE_GUEST_PAGE, ..) => {
                console::print(format_args!("{}", registers.x(A0) as u8 as char))
            }
            (cause::VM_ECALL, COVG, SHARE_MEMORY_REGION) => _ = vm.lend(registers.x(A0), shared),
            (cause::VM_ECALL, COVG, UNSHARE_MEMORY_REGION) => {
                println!("the shared page holds {}", at(shared).read64(0));
                println!(
                    "a forged interrupt is refused: {}",
                    vm.inject(line).is_err()
                );
            }
            (cause::VM_ECALL, sbi::SRST, _) => return,
            (cause::VIRTUAL_INSTRUCTION, ..) => interrupt::wait(),
            _ => {}
        }
        if let Some(interrupt) = controller.acknowledge() {
            vm.inject(interrupt.line()).expect("cannot inject");
            controller.end(interrupt);
        }
    }
}

/// The VM does nothing but call. A round is from one of its calls to the next.
fn bench(registers: Registers, mut plain: Plain) {
    let time = |name, round: &mut dyn FnMut() -> usize| {
        round();
        let start = timer::now();
        (0..ROUNDS).for_each(|_| assert_eq!(round() as u64, cause::VM_ECALL));
        println!(
            "probe {name} {}",
            timer::nanoseconds(timer::now() - start) / ROUNDS
        );
    };
    plain.load();
    time("plain_exit", &mut || {
        let cause = plain.run();
        plain.pc += 4;
        cause
    });
    let vm = registers.promote(&plain).expect("cannot promote");
    time("confidential_exit", &mut || vm.run());
    println!("probe done");
}

septum_guest::entry!(main);
