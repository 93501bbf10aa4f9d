//! The PLIC's registers, through each kind of instruction, and the delivery of its sources.

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use core::time::Duration;

use septum_guest::mmio::Mmio;
use septum_guest::plic::{CLAIM, THRESHOLD};
use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt};
use septum_test_guests::bench::{NORMAL, Source, doze_until, sleep, take};

use crate::paging::{self, PAGE, Page, R, U, W, X};
use crate::second::{GLANCE, beside};
use crate::trap::{ECALL_FROM_U, INSTRUCTION_PAGE_FAULT, LOAD_PAGE_FAULT, attempt};

const MOMENT: Duration = Duration::from_millis(1);

/// A real device and the console's UART. Under Septum that one is emulated.
fn sources(tree: Tree) -> [Source; 2] {
    [Source::device(tree), Source::console()]
}

/// Stores `value` at `address` and loads it again, in each way that there is.
#[track_caller]
fn each_way(address: usize, value: usize) {
    macro_rules! check {
        ($($instructions:literal),*) => {$(
            // SAFETY: it is a register.
            unsafe { Mmio::new(address) }.write(0, 0);
            let ending = attempt!(S, $instructions, value, address);
            assert_eq!((ending.cause, ending.result), (None, value), $instructions);
        )*};
    }
    check!(
        ".option push; .option norvc; sw a0, (a1); li a0, -1; lw a0, (a1); .option pop",
        "addi ra, a1, 2047; sw a0, -2047(ra); li a0, -1; lwu a0, -2047(ra)",
        "addi a1, a1, -124; c.sw a0, 124(a1); li a0, -1; c.lw a0, 124(a1)",
        "mv ra, sp; mv sp, a1; c.swsp a0, 0(sp); li a0, -1; c.lwsp a0, 0(sp); mv sp, ra",
        // The address's own register is loaded, and so is the one that stays zero.
        "sw a0, (a1); lw zero, (a1); lw a1, (a1); add a0, a1, zero",
        "mv ra, s11; mv s11, a0; sw s11, (a1); li s11, -1; lw s11, (a1); mv a0, s11; mv s11, ra",
        "sw a0, (a1); sw zero, (a1); lw a1, (a1); add a0, a0, a1"
    );
}

/// The registers that `source` has a part in, each with a value that it can hold.
fn words(plic: Controller, source: u32) -> [(usize, usize); 3] {
    [
        (plic.priority(source).address(), 5),
        (plic.enables(source).address(), 1 << (source % 32)),
        (plic.page().address() + THRESHOLD, 3),
    ]
}

pub fn registers(tree: Tree, plic: Controller) {
    for source in sources(tree) {
        for (address, value) in words(plic, source.line()) {
            each_way(address, value);
        }
    }
}

pub fn paged(tree: Tree, plic: Controller) {
    static CODE: [Page; 3] = [const { Page::new() }; 3];
    const LW_A0_A0: usize = 0x0005_2503;
    const C_LW_A0_A0: usize = 0x4108;
    const C_RET: usize = 0x8082;
    const ECALL: usize = 0x73;
    // An instruction across two pages that are the other way round in memory, a short one that
    // ends its page with nothing after it, and one for U-mode. None can be read as data.
    let last = PAGE / 8 - 1;
    CODE[1].0[last].store(LW_A0_A0 << 48, SeqCst);
    CODE[0].0[0].store(LW_A0_A0 >> 16 | C_RET << 16, SeqCst);
    CODE[0].0[last].store(C_LW_A0_A0 << 48, SeqCst);
    CODE[2].0[0].store(LW_A0_A0 | ECALL << 32, SeqCst);
    let across = paging::map(2, CODE[1].address() + PAGE - 2, X);
    let at_end = paging::map(3, CODE[0].address() + PAGE - 2, X);
    let user = paging::map(5, CODE[2].address(), X | U);

    for (address, value) in words(plic, sources(tree)[0].line()) {
        let small = paging::map(6, address, R | W);
        let for_user = paging::map(7, address, R | U);
        paging::with(|| {
            each_way(paging::DEVICES + address, value);
            each_way(small, value);
            // SAFETY: it is a register.
            let register = unsafe { Mmio::new(small) };
            register.write(0, value as u32);
            for (ending, cause) in [
                (attempt!(S, "jalr a1", small, across), None),
                (
                    attempt!(S, "jr a1", small, at_end),
                    Some(INSTRUCTION_PAGE_FAULT),
                ),
                (
                    attempt!(
                        S,
                        "csrw sepc, a1; li a1, 0x120; csrc sstatus, a1; sret",
                        for_user,
                        user
                    ),
                    Some(ECALL_FROM_U),
                ),
            ] {
                assert_eq!((ending.cause, ending.result), (cause, value));
            }
            // The guest's own tables still say who may.
            let ending = attempt!(S, "lw a0, (a1)", 0, for_user);
            assert_eq!(
                (ending.cause, ending.value),
                (Some(LOAD_PAGE_FAULT), for_user)
            );
            register.write(0, 0);
        });
    }
}

fn is_pending(plic: Controller, source: Source) -> bool {
    plic.pending(source.line()).read(0) >> (source.line() % 32) & 1 != 0
}

fn serve(plic: Controller, source: Source) {
    let interrupt = take(plic, source.line());
    source.drive(false);
    plic.end(interrupt);
}

/// Nothing may come for a while.
#[track_caller]
fn assert_quiet(plic: Controller) {
    sleep(plic, MOMENT);
    assert_eq!(plic.acknowledge(), None);
}

pub fn delivery(tree: Tree, plic: Controller) {
    let both = sources(tree);
    for source in both {
        let (line, threshold) = (source.line(), plic.page().at(THRESHOLD));
        // Held back by its enable, then by its priority, then by the threshold.
        source.drive(true);
        doze_until(plic, GLANCE, || is_pending(plic, source));
        plic.priority(line).write(0, 1);
        assert_quiet(plic);
        plic.priority(line).write(0, 0);
        plic.enables(line).write(0, 1 << (line % 32));
        assert_quiet(plic);
        threshold.write(0, 2);
        plic.priority(line).write(0, 2);
        assert_quiet(plic);
        threshold.write(0, 1);
        serve(plic, source);
        threshold.write(0, 0);
        assert!(!is_pending(plic, source) && plic.page().read(CLAIM) == 0);

        // Through the vector.
        let came = AtomicBool::new(false);
        let handler = || {
            serve(plic, source);
            came.store(true, SeqCst);
        };
        interrupt::with_handler(handler, || {
            for _ in 0..50 {
                source.drive(true);
                while !came.swap(false, SeqCst) {}
            }
        });
        assert_quiet(plic);
        plic.disable(line);
    }

    // The more urgent goes first, and the other nests or follows.
    for (order, nests) in [
        ([0, 1], false),
        ([1, 0], false),
        ([0, 1], true),
        ([1, 0], true),
    ] {
        let [first, second] = order.map(|index| both[index]);
        for source in [second, first] {
            source.drive(true);
            doze_until(plic, GLANCE, || is_pending(plic, source));
        }
        plic.enable(second.line(), NORMAL);
        plic.enable(first.line(), 0);
        let outer = take(plic, first.line());
        first.drive(false);
        if nests {
            serve(plic, second);
            plic.end(outer);
        } else {
            plic.end(outer);
            serve(plic, second);
        }
        assert_quiet(plic);
        both.iter().for_each(|source| plic.disable(source.line()));
    }
}

/// A source goes to the hart that has enabled it, and wakes it.
pub fn routing(tree: Tree, plic: Controller) {
    for source in sources(tree) {
        let ready = AtomicBool::new(false);
        let there = || {
            let plic = Controller::for_this_cpu(tree).expect("no context");
            plic.enable(source.line(), NORMAL);
            ready.store(true, SeqCst);
            while !plic.has_pending() {
                interrupt::wait();
            }
            serve(plic, source);
            plic.disable(source.line());
        };
        beside(plic, there, || {
            doze_until(plic, GLANCE, || ready.load(SeqCst));
            assert_quiet(plic);
            source.drive(true);
        });
        assert_quiet(plic);
    }
}
