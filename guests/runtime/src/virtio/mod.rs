//! Shared devices: a [`Card`] in a `<network>`, and the [`Sockets`] of a `<vsock>`.
//!
//! Nothing here waits for the other side. A guest can poll, or enable a device's `line` and call
//! `acknowledge` when that interrupts.

mod card;
mod device;
mod queue;
mod sockets;

pub use card::Card;
pub use sockets::{Closed, Socket, Sockets};
