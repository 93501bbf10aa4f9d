//! The loops of Rust's own libraries, where the compiler has not inlined them.

use super::Rounds::{self, Apart, BySize, Fixed};
use super::Statement;

#[rustfmt::skip]
pub const LOOPS: &[Statement<Rounds>] = &[
    ("compiler-builtins/src/macros.rs",  "memcpy memset", BySize),
    ("compiler-builtins/src/mem/mod.rs", "memcpy", BySize),
    ("specialized_div_rem/",             "", Apart("at most three rounds, for a budget at boot")),
    ("core/src/fmt/",                    "", Apart("one round for each piece or character of a report")),
    // The registers of a fault's message, and the PMP entries of a PD.
    ("core/src/array/mod.rs",            "try_from_fn", Fixed(16)),
    // It skips the words of a message that travel in registers.
    ("core/src/iter/adapters/take.rs",   "nth", Fixed(septum_protocols::sel4::REGISTER_WORDS as u64)),
];
