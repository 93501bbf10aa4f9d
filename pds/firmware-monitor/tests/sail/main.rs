//! The virtual hart against the official Sail model of RISC-V, from seeded random states.

mod emulation;
mod pair;
mod protection;
