//! A vCPU: its system registers, its virtual CPU interface, and the routes to it.

mod counters;
mod debug;
pub mod events;
mod lists;
mod mask;
mod registers;
pub mod routes;
mod state;

pub use lists::decode_listing;
pub use state::{TIMERS, Vcpu};
