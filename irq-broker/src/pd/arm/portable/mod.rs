//! The effects on Arm with seL4's calls alone: on seL4, or with `--portable`.

mod detour;
mod effects;
mod interface;
mod lists;
mod restart;
mod sleep;

pub use self::effects::new;
