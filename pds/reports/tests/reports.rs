//! From what health appends to the lines that people read.

use std::sync::atomic::Ordering::Relaxed;

use septum_protocols::config::{Health, Symbol};
use septum_protocols::journal::{EVENTS, Journal, Kind, WORDS};
use septum_protocols::operation::{REGISTERS, Registers};
use septum_protocols::status::Cause;
use septum_reports::{Reader, Wording};
use zerocopy::FromZeros;

/// The lines for partition `a` on Arm, with functions `f` and `g`, and for `b` on RISC-V.
fn lines(write: impl FnOnce(&Journal)) -> Vec<String> {
    let (journal, mut table) = (Journal::new_zeroed(), Health::new_zeroed());
    table.count = 2;
    let [a, b, ..] = &mut table.partitions;
    (a.name[0], a.symbols, b.name[0], b.is_riscv, b.is_direct) = (b'a', 2, b'b', 1, 1);
    let symbol = |at| {
        let mut symbol = Symbol::new_zeroed();
        (symbol.start, symbol.size, symbol.name[0]) = (0x100 * (at + 1), 0x10, b'f' + at as u8);
        Some(symbol)
    };
    let (table, symbol) = (&table, &symbol);
    write(&journal);
    let (mut reader, mut lines) = (Reader::default(), Vec::new());
    while let Some(report) = reader.next(&journal, journal.written.load(Relaxed)) {
        Wording { table, symbol }.lines(&report, &mut |line| lines.push(line.to_string()));
    }
    lines
}

fn fault(cause: Cause, pc: u64, detail: u64, slot: u64) -> String {
    let words = [cause as u64, 0, 1, pc, detail, slot];
    lines(|journal| journal.append(Kind::Faulted, 0, 0, &words)).concat()
}

fn registers(subject: u8, change: impl FnOnce(&mut Registers)) -> String {
    let mut all: Registers = std::array::from_fn(|at| 0x100 + at as u64);
    change(&mut all);
    let append = |journal: &Journal| {
        (all.chunks(WORDS)).for_each(|words| journal.append(Kind::Registers, subject, 0, words));
    };
    lines(append).join("\n")
}

#[test]
fn only_a_pc_in_a_function_of_the_first_images_has_a_symbol() {
    let place = |pc, slot| fault(Cause::StrayRead, pc, 8, slot);
    assert_eq!(
        place(0x204, 0),
        "a: fault: stray read at 0x8, vCPU 1, pc 0x204 (g+0x4)"
    );
    assert!(place(0x10f, 0).ends_with("(f+0xf)"));
    for (pc, slot) in [(0xff, 0), (0x110, 0), (0x210, 0), (0x204, 1)] {
        assert!(place(pc, slot).ends_with(&format!("pc {pc:#x}")));
    }
}

#[test]
fn a_trap_is_named() {
    for (syndrome, words) in [
        (0x6232_0421, "mrs ACTLR_EL1"),
        (0x6232_7c04, "msr CPUECTLR_EL1"),
        (0x623e_7c1f, "mrs S3_1_C15_C15_7"),
        (0x6214_1c1c, "sys #0, c7, c14, #2"),
        (0x0fe2_0401, "mrc p15, 0, c1, c0, 1"),
        (0xbe00_0000, "a system error"),
        (0xfc00_0000, "exception class 0x3f"),
    ] {
        let expected = format!("a: fault: unsupported instruction ({words}), vCPU 1, pc 0x4");
        assert_eq!(fault(Cause::Trap, 4, syndrome, 0), expected);
    }
}

#[test]
fn registers_have_the_names_of_the_mode_that_the_guest_was_in() {
    let with_status = |status| registers(0, |all| all[2] = status);
    let kernel = with_status(0x3c5);
    assert!(kernel.starts_with("a:   pc=0x100 pstate=0x3c5 sp=0x124 x0=0x103 x1=0x104\n"));
    assert!(kernel.ends_with("x29=0x10f x30=0x110"));
    assert!(with_status(0).contains(" sp=0x101 "));
    // A supervisor's stack pointer and link register are x19 and x18.
    assert!(with_status(0x1d3).ends_with("r13=0x118 r14=0x10e"));
    assert!(with_status(0x10).ends_with("r13=0x115 r14=0x116"));
    let riscv = registers(1, |_| {});
    assert!(riscv.starts_with("b:   pc=0x100 ra=0x101 sp=0x102") && riscv.ends_with("tp=0x11f"));
    assert_eq!(registers(1, |all| *all = [0; REGISTERS]), "");
}

#[test]
fn counts_say_what_they_leave_out() {
    let counts = |subject, words: [u64; 3]| lines(|it| it.append(Kind::Counts, subject, 0, &words));
    assert_eq!(
        counts(0, [5, 5, 0]),
        ["a: recorded 5, delivered 5, refused 0"]
    );
    let [_, rest, unseen] = &counts(1, [88, 30, 0])[..] else {
        panic!("not three lines");
    };
    assert!(rest.starts_with("b:   58 still pending") && unseen.contains("not counted: timers"));
}

#[test]
fn a_reader_that_is_overtaken_says_how_much_it_has_lost() {
    let all = 0..EVENTS as u64 + 9;
    let lines = lines(|it| (all.clone()).for_each(|n| it.append(Kind::Restarting, 0, 0, &[n])));
    assert_eq!(
        lines[..2],
        ["10 reports are lost", "a: restarting in 10 ms"]
    );
    assert_eq!(lines.len(), EVENTS);
}
