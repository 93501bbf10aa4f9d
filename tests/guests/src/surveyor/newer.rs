//! The extensions of RVA23 that M-mode must turn on, or that the broker must know.

use septum_guest::tree::Tree;
use septum_guest::{console, println};

use crate::paging::{self, PAGE, Page, R, W};
use crate::trap::attempt;

/// Prints the names of those that work.
pub fn features() {
    static BLOCK: Page = Page::new();
    const UNCACHED: usize = 1 << 61;
    let (plain, typed) = (
        BLOCK.address(),
        paging::map(1, BLOCK.address(), R | UNCACHED),
    );
    for (name, ending) in [
        ("sstc", attempt!(S, "csrr a0, 0x14d", 0, 0)),
        (
            "zicbom",
            attempt!(S, ".insn i 0x0f, 2, x0, a0, 2", plain, 0),
        ),
        (
            "zicboz",
            attempt!(S, ".insn i 0x0f, 2, x0, a0, 4", plain, 0),
        ),
        ("zkr", attempt!(S, "csrrw a0, 0x15, zero", 0, 0)),
        (
            "svpbmt",
            paging::with(|| attempt!(S, "ld a0, (a0)", typed, 0)),
        ),
    ] {
        if ending.cause.is_none() {
            console::print(format_args!("{name} "));
        }
    }
    println!("work");
}

/// Reaches the emulated UART's scratch register with Zcb's accesses, through a page of 64 KiB.
pub fn compact(tree: Tree) {
    const NAPOT: usize = 1 << 63;
    let uart = tree
        .find("ns16550a")
        .and_then(|it| it.range(0))
        .expect("no UART")
        .0;
    // Its sixteen entries are alike.
    (16..32).for_each(|slot| _ = paging::map(slot, uart + 8 * PAGE, R | W | NAPOT));
    let first = paging::map(16, uart + 8 * PAGE, R | W | NAPOT);
    for value in [0x5a, 0xa5] {
        // `c.sb a1, 3(a0)`, and `c.lbu a0, 3(a0)`.
        let ending = paging::with(|| attempt!(S, ".2byte 0x896c; .2byte 0x8168", first + 4, value));
        assert_eq!((ending.cause, ending.result), (None, value));
    }
}
